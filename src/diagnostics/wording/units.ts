// Amounts, counts and times as a person would say them.
import { GPU, modelOfResource, toSteps, type Amount } from '../../resources/gpus.js';
import { isCountedInBytes } from '../../resources/hours.js';

const BYTE_UNITS = ['bytes', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
const NOUNS = new Map([
  ['vcore', 'core'],
  ['nvidia.com/gpu', 'GPU'],
  ['pods', 'pod slot'],
]);

const digits = new Intl.NumberFormat('en-US', { maximumFractionDigits: 3 });
const conjunction = new Intl.ListFormat('en-GB');

export function listOf(items: readonly string[]): string {
  return conjunction.format(items);
}

/** `1 job`, `5,000 jobs`. */
export function count(number: number, noun: string): string {
  return `${digits.format(number)} ${noun}${number === 1 ? '' : 's'}`;
}

export function numberOf(number: number): string {
  return digits.format(number);
}

const percent = new Intl.NumberFormat('en-US', { style: 'percent', maximumSignificantDigits: 3 });

/** `48.5%`, `0.0173%`: small parts must still be told apart. */
export function percentOf(part: number): string {
  return percent.format(part);
}

function nounOf(resource: string): string | undefined {
  const model = modelOfResource(resource);
  return model === undefined ? NOUNS.get(resource) : `${model} GPU`;
}

/** As in "short of GPUs". */
export function nameOf(resource: string): string {
  const noun = nounOf(resource);
  return noun === undefined ? resource : `${noun}s`;
}

/** Where the resource is already named: `1.5`, `4`, `7.5 GiB`. */
export function figureOf(resource: string, amount: Amount): string {
  if (resource === 'vcore') return digits.format(Number(amount) / 1000);
  if (!isCountedInBytes(resource) || Number(amount) === 0) return digits.format(amount);
  const power = Math.min(Math.floor(Math.log2(Math.abs(Number(amount))) / 10), BYTE_UNITS.length - 1);
  return `${digits.format(Number((Number(amount) / 1024 ** power).toFixed(2)))} ${BYTE_UNITS[power] ?? ''}`;
}

/** `1.5 cores`, `1 GPU`, `7.5 GiB of memory`, `2 licence`. */
export function amountOf(resource: string, amount: Amount): string {
  const figure = figureOf(resource, amount);
  if (figure === '0') return `no ${nameOf(resource)}`;
  if (isCountedInBytes(resource)) return `${figure} of ${resource}`;
  return `${figure} ${figure === '1' ? (nounOf(resource) ?? resource) : nameOf(resource)}`;
}

export function amountsOf(amounts: Readonly<Record<string, Amount>>): string {
  const parts = Object.entries<Amount>(amounts).map(([resource, amount]) => ({ resource, amount }));
  return listOf(onceEach(parts, ({ amount }) => amount).map(({ resource, amount }) => amountOf(resource, amount)));
}

/** Leaves out the GPUs in all where those of some models already say as much, so that none is read as two. */
export function onceEach<Part extends { readonly resource: string }>(
  parts: readonly Part[],
  amountIn: (part: Part) => Amount,
): Part[] {
  const stepsIn = (part: Part): bigint => toSteps(part.resource, amountIn(part));
  const ofModels = parts.reduce(
    (sum, part) => (modelOfResource(part.resource) === undefined ? sum : sum + stepsIn(part)),
    0n,
  );
  return parts.filter((part) => part.resource !== GPU || ofModels === 0n || stepsIn(part) > ofModels);
}

const TIME_UNITS = [
  ['d', 86_400, Infinity],
  ['h', 3600, 24],
  ['m', 60, 60],
  ['s', 1, 60],
] as const;

/** To its two largest units: `3d 4h`, `2m 5s`, `30s`. */
export function spanOf(milliseconds: number): string {
  const seconds = Math.max(1, Math.round(milliseconds / 1000));
  const parts = TIME_UNITS.map(([unit, length, wrap]) => ({ unit, amount: Math.floor(seconds / length) % wrap }));
  const first = parts.findIndex(({ amount }) => amount > 0);
  return parts
    .slice(first, first + 2)
    .flatMap(({ unit, amount }) => (amount > 0 ? [`${amount}${unit}`] : []))
    .join(' ');
}

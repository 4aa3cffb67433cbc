// The pages use the command line's words for amounts and times, and add only what a screen needs.
import { amountOf, figureOf, nameOf, spanOf } from '../../src/diagnostics/wording/units';
import { GPU, WHOLE_GPU } from '../../src/resources/gpus';
import { isCountedInBytes } from '../../src/resources/hours';
import { isModelType, modelSuffixOf } from '../../src/resources/models';

export { amountOf, count, figureOf, listOf, nameOf, numberOf, spanOf } from '../../src/diagnostics/wording/units';
export { describeChange } from '../../src/diagnostics/wording/changes';
export { describeLongestWait, describePreemptor, describeWait } from '../../src/diagnostics/wording/past';

export type Amounts = Readonly<Record<string, number>>;

const dayAndTime = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  hourCycle: 'h23',
});
const exactly = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long', hourCycle: 'h23' });
const roughly = new Intl.NumberFormat('en-US', {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: 'morePrecision',
});

export const timeOf = (at: number): string => dayAndTime.format(at);
export const exactTimeOf = (at: number): string => exactly.format(at);
/** `0.0417`, `12.5`, `48,210`. */
export const roundedOf = (value: number): string => roughly.format(value);

export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** The server's messages end without a full stop. */
export function sentenceOf(text: string): string {
  return capitalized(text) + (/[.?!:]$/.test(text) ? '' : '.');
}

/** 0% only for nothing, and 100% only for all. */
export function percentOf(share: number): string {
  const whole = Math.round(share * 100);
  if (share > 0 && whole === 0) return '<1%';
  return `${share < 1 ? Math.min(whole, 99) : whole}%`;
}

/** `GPUs`, `Cores`, `Memory`. A name that the cluster chose stays as it is. */
export function titleOf(resource: string): string {
  if (isModelType(resource)) return nameOf(resource);
  const isStandard = ['memory', 'ephemeral-storage'].includes(resource) || nameOf(resource) !== resource;
  return isStandard ? capitalized(nameOf(resource).replace('-', ' ')) : resource;
}

/** A resource may have any name, also `constructor`. */
export function amountIn(amounts: Amounts, resource: string): number | undefined {
  return Object.hasOwn(amounts, resource) ? amounts[resource] : undefined;
}

/** Shares of a GPU do not add up exactly in floating point, so a sum or a difference of amounts goes through this. */
export function exact(amount: number): number {
  return Number.isInteger(amount) ? amount : Math.round(amount * WHOLE_GPU) / WHOLE_GPU;
}

/** The scarcest first, and the models of the GPUs right after those. Every pod has one `pods`, which tells nothing. */
export function resourcesAndModelsIn(all: readonly Amounts[]): string[] {
  const rank = (resource: string): number => ['memory', 'vcore', GPU].indexOf(isModelType(resource) ? GPU : resource);
  const names = new Set<string>();
  for (const amounts of all) for (const resource in amounts) names.add(resource);
  names.delete('pods');
  return [...names].sort().sort((a, b) => rank(b) - rank(a) || Number(isModelType(a)) - Number(isModelType(b)));
}

/** Those that do not overlap, and so can stand side by side. */
export function resourcesIn(all: readonly Amounts[]): string[] {
  return resourcesAndModelsIn(all).filter((resource) => !isModelType(resource));
}

function quantityOf(resource: string, amount = 0): string {
  return (resource === 'memory' && amount !== 0 ? figureOf : amountOf)(resource, amount);
}

/** `4 GPUs (h100), 16 cores, 64 GiB`. */
export function sizeOf(amounts: Amounts): string {
  const models = modelSuffixOf(amounts, (amount) => figureOf(GPU, amount));
  return resourcesIn([amounts])
    .filter((resource) => amounts[resource] !== 0)
    .map((resource) => quantityOf(resource, amounts[resource]) + (resource === GPU ? models : ''))
    .join(', ');
}

/** As `sizeOf`. In a limit a zero counts, and a model may stand without the GPUs. */
export function limitOf(amounts: Amounts): string {
  const within = (resource: string): string => (isModelType(resource) && GPU in amounts ? 'of which ' : '');
  return resourcesAndModelsIn([amounts])
    .map((resource) => within(resource) + quantityOf(resource, amounts[resource]))
    .join(', ');
}

/** `12 of 64`, `1.5 of 2 TiB`, `512 GiB of 2 TiB`. */
export function partOf(resource: string, part: number, whole: number): string {
  const [first, second] = [figureOf(resource, part), figureOf(resource, whole)];
  const [figure, unit] = first.split(' ');
  return `${isCountedInBytes(resource) && unit === second.split(' ')[1] ? (figure ?? '') : first} of ${second}`;
}

/** What one counts in, at this size: a core, a GiB, a piece. */
export function unitOf(resource: string, amount: number): number {
  if (isCountedInBytes(resource)) return 1024 ** Math.floor(Math.log2(Math.max(amount, 1)) / 10);
  return resource === 'vcore' ? 1000 : 1;
}

/** `GPU-hours`, `core-hours`, `GiB-hours of memory`. */
export function hoursTitleOf(resource: string): string {
  return isCountedInBytes(resource)
    ? `GiB-hours of ${resource}`
    : `${amountOf(resource, unitOf(resource, 1)).replace(/^1 /, '')}-hours`;
}

/** As `spanOf`, which never says less than a second. */
export function waitOf(milliseconds: number): string {
  return milliseconds === 0 ? '0s' : milliseconds < 1000 ? '<1s' : spanOf(milliseconds);
}

// The kinds of value in a scenario. A bad one is reported and reads as absent or as a stand-in, so that one pass finds
// every error; a scenario with errors never runs.
import { quote, shorten, suggest } from '../../../config/findings.js';
import type { Field } from '../../../config/yaml/field.js';
import { parseDuration, parseLongDuration } from '../../../resources/duration.js';
import { fromSteps, isGpuType, toSteps, type Amount } from '../../../resources/gpus.js';
import { parseQuantity, type Resources, type Totals } from '../../../resources/quantity.js';
import { MAX_NAME_LENGTH } from './limits.js';

export function required(field: Field): Field {
  if (!field.isSet) field.missing(`${quote(field.key)} needs a value`);
  return field;
}

export function optionalName(field: Field): string | undefined {
  const text = field.text();
  if (text !== undefined && text.length > MAX_NAME_LENGTH) {
    field.error(`an id or key may have at most ${MAX_NAME_LENGTH} characters`);
  }
  return text;
}

export function name(field: Field): string {
  return optionalName(required(field)) ?? '';
}

export function names(field: Field): string[] {
  return field.list().map(name);
}

export function textByKey(field: Field): Record<string, string> {
  return Object.fromEntries([...field.entries()].map(([key, value]) => [key, value.text() ?? '']));
}

/** One of the choices, in any letter case. */
export function choice<Choice extends string>(field: Field, choices: readonly Choice[]): Choice | undefined {
  const text = field.text();
  if (text === undefined) return undefined;
  const chosen = choices.find((each) => each.toLowerCase() === text.toLowerCase());
  if (chosen === undefined) field.error(`unknown value ${quote(text)}; ${suggest(text, choices)}`);
  return chosen;
}

export function integer(field: Field, least: number, most = Infinity): number | undefined {
  const text = field.text();
  if (text === undefined) return undefined;
  const value = /^[-+]?\d+$/.test(text) ? Number(text) : NaN;
  if (value >= least && value <= most) return value;
  const range = most === Infinity ? `, ${least} or more` : ` from ${least} to ${most}`;
  field.error(`${quote(field.key)} must be a whole number${range}, not ${quote(text)}`);
  return undefined;
}

export function duration(field: Field): number | undefined {
  const text = field.text();
  if (text === undefined) return undefined;
  const milliseconds = parseDuration(text) ?? parseLongDuration(text);
  if (milliseconds !== undefined && milliseconds >= 0) return milliseconds;
  field.error(`${quote(text)} is not a duration such as 35s, 14m55s or 72h`);
  return undefined;
}

/** What one node has or one ask needs. */
export function resources(field: Field): Resources {
  return Object.fromEntries([...field.entries()].map(([type, entry]) => [type, amount(entry, type)]));
}

export function amount(field: Field, type: string): number {
  const value = Number(quantity(field, type, field.text() ?? ''));
  if (value > Number.MAX_SAFE_INTEGER) field.error('one node, ask or gang may have at most 2^53 - 1 base units');
  return value;
}

/** A total in a snapshot, which is negative for a node that holds more than it has. */
export function signedAmounts(field: Field): Totals {
  const entries = [...field.entries()].map(([type, entry]) => {
    const text = entry.text() ?? '';
    return [type, text.startsWith('-') ? -quantity(entry, type, text.slice(1)) : quantity(entry, type, text)] as const;
  });
  return Object.fromEntries(entries);
}

function quantity(field: Field, type: string, text: string): Amount {
  if (isGpuType(type) && /^\d{0,9}\.\d+$/.test(text)) {
    if (/\.\d{3}0*[1-9]/.test(text)) field.error(`GPUs come in steps of 0.001, and ${quote(text)} is finer`);
    return fromSteps(type, toSteps(type, Number(text)));
  }
  const parsed = parseQuantity(type, text);
  if (parsed.ok) return parsed.amount;
  if (!field.isFaulty) field.error(`${quote(text)} is not a quantity of ${shorten(field.key)}: ${parsed.problem}`);
  return 0n;
}

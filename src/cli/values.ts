// Readers for the values of flags. Commander puts the flag and the value before each message.
import { InvalidArgumentError, Option } from 'commander';
import { LIMITS } from '../api/native/limits.js';
import { sentence } from '../diagnostics/wording/sentence.js';
import type { Resources } from '../resources/quantity.js';
import { Mistyped, readAmount, readNeed, readResources, readSpan } from '../resources/typed.js';

export function parseNonEmpty(text: string): string {
  if (text === '') throw new InvalidArgumentError('It must not be empty.');
  return text;
}

/** The id of a job or the name of a node or user, which becomes one level of a URL. */
export function parseId(text: string): string {
  if (/^\.{0,2}$/.test(text.trim())) throw new InvalidArgumentError('It names nothing.');
  return text.trim();
}

/** Reads `7`, `7.3` and `7.3-9`. Slurm's `7_3` is the same as `7.3`. */
export function splitTasks(text: string): { id: string; tasks?: string } {
  const [, id, tasks] = /^(\d+)[._](.*)$/.exec(text.trim()) ?? [];
  return id === undefined ? { id: parseId(text) } : { id, tasks };
}

export function parseJobId(text: string): string {
  const { id, tasks } = splitTasks(text);
  if (tasks !== undefined) throw new InvalidArgumentError(`This takes a whole job, such as ${id}, and not its tasks.`);
  return id;
}

export function parseJobIds(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, ...text.split(',').map(parseJobId)];
}

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    const value = /^[+-]?\d+$/.test(text.trim()) ? Number(text) : NaN;
    if (!(value >= min && value <= max)) throw new InvalidArgumentError(`Use a whole number from ${min} to ${max}.`);
    return value;
  };
}

function parseChoice(text: string, choices: readonly string[]): string {
  const choice = text.trim().toLowerCase();
  if (!choices.includes(choice)) throw new InvalidArgumentError(`Use one of ${choices.join(', ')}.`);
  return choice;
}

/** Takes its value in any letter case. */
export function oneOf(flags: string, description: string, choices: readonly string[]): Option {
  return new Option(flags, description).choices(choices).argParser((text) => parseChoice(text, choices));
}

/** The same for a flag that may be repeated, or given a list with commas. */
export function someOf(flags: string, description: string, choices: readonly string[]): Option {
  return new Option(flags, `${description}; repeatable`)
    .choices(choices)
    .argParser((text, earlier: readonly string[] | undefined) => [
      ...new Set([...(earlier ?? []), ...text.split(',').map((word) => parseChoice(word, choices))]),
    ]);
}

/** For readers that the web UI or the server share, which know nothing of Commander. */
export function asFlag<Value>(read: () => Value): Value {
  try {
    return read();
  } catch (error) {
    if (error instanceof RangeError) throw new InvalidArgumentError(sentence(error.message));
    throw error instanceof Mistyped ? new InvalidArgumentError(error.message) : error;
  }
}

export function parseAmount(type: string, text: string): number {
  return asFlag(() => readAmount(type, text));
}

export function amountOf(type: string): (text: string) => number {
  return (text) => asFlag(() => readNeed(type, text));
}

export function parseResources(text: string, earlier?: Resources): Resources {
  return asFlag(() => readResources(text, earlier));
}

export function duration(leastMs: number, mostDays = LIMITS.timeLimitMs / 86_400_000): (text: string) => number {
  return (text) => asFlag(() => readSpan(text, leastMs, mostDays));
}

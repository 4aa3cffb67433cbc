// A request's query. A parameter that its route does not take is refused, so that no filter is ever ignored.
import { isLong, parseGuardedly, toJson, type JsonText } from '../../../history/timeline/json.js';
import { Refusal } from '../../../runtime/callers.js';

/** The first says who calls. jQuery adds the second to defeat caches. */
const ALWAYS_TAKEN = ['user.name', '_'];
const LONGEST_QUOTE = 100;
const LARGEST = 2 ** 52 - 1;

export function quote(text: string): string {
  return JSON.stringify(text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}...` : text);
}

export function invalid(parameter: string, cause: string): Refusal {
  return new Refusal('invalid', `${parameter} ${cause}`);
}

export function queryOf(url: string): URLSearchParams {
  return new URLSearchParams(/\?.*/s.exec(url)?.[0]);
}

export class Parameters {
  readonly #query: URLSearchParams;

  constructor(url: string, taken: readonly string[]) {
    this.#query = queryOf(url);
    const stray = [...this.#query.keys()].find((name) => !taken.includes(name) && !ALWAYS_TAKEN.includes(name));
    if (stray === undefined) return;
    const others = taken.length > 0 ? taken.join(', ') : 'no parameters';
    throw invalid(`The parameter ${quote(stray)}`, `is not supported. This route takes ${others}`);
  }

  /** An empty one counts as absent, as in Hadoop. */
  text(name: string): string | undefined {
    const [text, ...more] = this.#query.getAll(name).filter((each) => each.trim() !== '');
    if (more.length > 0) throw invalid(name, 'may be given only once');
    return text;
  }

  /** Its items have commas between them, and it may be repeated. */
  list(name: string): string[] | undefined {
    const items = this.#query.getAll(name).flatMap((text) => text.split(',').map((item) => item.trim()));
    return items.some(Boolean) ? items.filter(Boolean) : undefined;
  }

  /** Items in any case, each given back as `choices` spells it. */
  choices<Choice extends string>(name: string, choices: readonly Choice[]): Choice[] | undefined {
    return this.list(name)?.map((item) => {
      const choice = choices.find((each) => each.toLowerCase() === item.toLowerCase());
      if (choice === undefined) throw invalid(name, `takes ${choices.join(', ')}, not ${quote(item)}`);
      return choice;
    });
  }

  integer(name: string, least = -Infinity): number | undefined {
    const text = this.text(name);
    return text === undefined ? undefined : readInteger(name, text, least);
  }

  limit(fallback: number): number {
    return this.integer('limit', 1) ?? fallback;
  }

  /** Two inclusive bounds on a time. */
  range(first: string, last: string): [since: number | undefined, until: number | undefined] {
    const [since, until] = [this.integer(first, 0), this.integer(last, 0)];
    if (since !== undefined && until !== undefined && since > until) throw invalid(first, `is after ${last}`);
    return [since, until];
  }
}

/** Clients send Java's largest number for "no bound", so what is past any real time or count is cut down. */
export function readInteger(name: string, text: string, least = -Infinity): number {
  const digits = text.trim();
  if (!/^[+-]?\d+$/.test(digits) || !isLong(BigInt(digits))) {
    throw invalid(name, `must be a 64-bit integer, not ${quote(text)}`);
  }
  if (Number(digits) < least) throw invalid(name, `must be at least ${least}`);
  return Math.max(-LARGEST, Math.min(Number(digits), LARGEST));
}

/** A filter's value is JSON if it can be, and otherwise a string. */
export function readValue(text: string): JsonText {
  try {
    return toJson(parseGuardedly(text));
  } catch {
    return toJson(text);
  }
}

export function isWithin(time: number, since = -Infinity, until = Infinity): boolean {
  return time >= since && time <= until;
}

// Exact sums of resources by name. They are counted in steps, since 0.1 + 0.2 is not 0.3 in floating point.
import { fromSteps, stepsIn, toSteps, WHOLE_GPU, type Amount } from './gpus.js';
import type { Amounts, Totals } from './quantity.js';

const DECIMALS = String(WHOLE_GPU).length - 1;

export class ResourceSum {
  readonly #steps = new Map<string, bigint>();

  static parse(stored: string): ResourceSum {
    return new ResourceSum().addStored(stored);
  }

  /** Adds the amounts so many times: once for each task that holds them, or for each millisecond. */
  add(amounts: Totals, times = 1): this {
    if (times <= 0) return this;
    const factor = BigInt(times);
    for (const [type, amount] of Object.entries(amounts))
      if (amount > 0) this.#add(type, toSteps(type, amount) * factor);
    return this;
  }

  addStored(stored: string): this {
    if (stored === '{}') return this;
    for (const [type, text] of Object.entries(JSON.parse(stored) as Record<string, string>)) {
      const [whole = '', decimals] = text.split('.');
      this.#add(type, decimals === undefined ? toSteps(type, BigInt(whole)) : BigInt(whole + decimals));
    }
    return this;
  }

  toTotals(): Totals {
    return this.#byName(fromSteps);
  }

  /** Each to the nearest whole number, which for a sum over time is a millisecond of one GPU. */
  toWhole(): Amounts {
    return this.#byName(nearestWhole);
  }

  /** JSON with each sum as decimal text, since a terabyte held for a day is past 2^64. */
  toStored(): string {
    return JSON.stringify(Object.fromEntries(Array.from(this.#steps, ([type, steps]) => [type, textOf(type, steps)])));
  }

  #add(type: string, steps: bigint): void {
    this.#steps.set(type, (this.#steps.get(type) ?? 0n) + steps);
  }

  #byName<Value extends Amount>(valueOf: (type: string, steps: bigint) => Value): Record<string, Value> {
    const entries = Array.from(this.#steps, ([type, steps]) => [type, valueOf(type, steps)] as const);
    return Object.fromEntries(entries.sort(([a], [b]) => (a < b ? -1 : 1)));
  }
}

export function sumOfTotals(...all: readonly Totals[]): Totals {
  return all.reduce((sum, each) => sum.add(each), new ResourceSum()).toTotals();
}

export function nearestWhole(type: string, steps: bigint): bigint {
  const one = BigInt(stepsIn(type));
  return (steps + one / 2n) / one;
}

function textOf(type: string, steps: bigint): string {
  const one = BigInt(stepsIn(type));
  const rest = steps % one;
  return rest === 0n ? String(steps / one) : `${steps / one}.${String(rest).padStart(DECIMALS, '0')}`;
}

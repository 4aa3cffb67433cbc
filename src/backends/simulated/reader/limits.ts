import type { Field } from '../../../config/yaml/field.js';

export const MAX_SCENARIO_BYTES = 4 * 2 ** 20;
/** `count` copies a name up to a million times. */
export const MAX_NAME_LENGTH = 256;

const TOTALS = {
  steps: 100_000,
  'expect steps': 10_000,
  configurations: 1000,
  nodes: 100_000,
  asks: 1_000_000,
  releases: 1_000_000,
  'simulated hours': 10_000,
};

/** What one scenario has used of each limit on its totals. */
export class Budget {
  private readonly used = new Map<keyof typeof TOTALS, number>();

  /** False past the limit, which is reported once, at the field that crossed it. */
  spend(what: keyof typeof TOTALS, amount: number, field: Field): boolean {
    const limit = TOTALS[what];
    const before = this.used.get(what) ?? 0;
    this.used.set(what, before + amount);
    if (before + amount <= limit) return true;
    if (before <= limit) field.error(`a scenario may have at most ${limit.toLocaleString('en-US')} ${what}`);
    return false;
  }
}

/** A node with more in its `capacity` only counts them. */
export const MAX_GPUS_PER_NODE = 64;

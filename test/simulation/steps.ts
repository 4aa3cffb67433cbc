// What can happen in a run: the steps of a scenario file, and a few that the format has no word for.
import type { Step as ScenarioStep } from '../../src/backends/simulated/index.js';
import type { Configuration } from '../../src/config/index.js';
import type { AskRef } from '../../src/engine/index.js';

export type Step =
  | Exclude<ScenarioStep, { kind: 'config' }>
  | { readonly kind: 'config'; readonly configuration: Configuration }
  /** With `rounds`, stops early, after so many rounds of decisions. */
  | { readonly kind: 'schedule'; readonly rounds?: number }
  | ({ readonly kind: 'confirm' } & AskRef)
  | { readonly kind: 'releaseAll'; readonly id: string }
  /** Moves a node to the other zone. */
  | { readonly kind: 'relabel'; readonly id: string }
  | { readonly kind: 'attributes'; readonly id: string; readonly attributes: Readonly<Record<string, string>> }
  | ({ readonly kind: 'constrain'; readonly constraint: string | undefined } & AskRef)
  | ({ readonly kind: 'expectRelease'; readonly withinMs: number } & AskRef)
  | { readonly kind: 'completeApp'; readonly id: string }
  | { readonly kind: 'withdraw'; readonly id: string }
  | { readonly kind: 'timeLimit'; readonly id: string; readonly timeLimitMs: number; readonly key?: string }
  | { readonly kind: 'priority'; readonly id: string; readonly priority: number }
  | { readonly kind: 'drainTime'; readonly id: string; readonly at: number | undefined }
  | { readonly kind: 'restart' };

/** A broken invariant. Shrinking keeps to failures of the same `rule`. */
export class Violation extends Error {
  constructor(
    readonly rule: string,
    detail: string,
  ) {
    super(`${rule}: ${detail}`);
  }
}

export const show = (value: unknown): string =>
  JSON.stringify(value, (_, each: unknown) => (typeof each === 'bigint' ? String(each) : each));

export const nameOf = ({ application, key }: AskRef): string => `${application}/${key}`;

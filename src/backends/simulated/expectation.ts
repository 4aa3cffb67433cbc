import { isDeepStrictEqual } from 'node:util';
import type { Totals } from '../../resources/quantity.js';
import type { ApplicationSnapshot, NodeSnapshot, QueueSnapshot, Snapshot } from './snapshot.js';

export type Collection = 'apps' | 'queues' | 'nodes';
export type EntryField = keyof ApplicationSnapshot | keyof QueueSnapshot | keyof NodeSnapshot;
export type Value = string | number | boolean | null | Totals | ReadonlyMap<string, string> | readonly string[];

export type Claim =
  /** An entry is there or is not. */
  | { readonly kind: 'present' | 'absent'; readonly collection: Collection; readonly id: string }
  /** A field of an entry. It says nothing if the entry is missing, which `present` is there to report. */
  | {
      readonly kind: 'field';
      readonly collection: Collection;
      readonly id: string;
      readonly field: EntryField;
      readonly value: Value;
    }
  | { readonly kind: Exclude<keyof Snapshot, Collection>; readonly value: Value };

/** One thing that an `expect` step says about its snapshot, and where it says so. */
export type Expectation = Claim & { readonly line: number; readonly column: number };

export function holds(claim: Claim, snapshot: Snapshot): boolean {
  if (!('value' in claim)) return snapshot[claim.collection].has(claim.id) === (claim.kind === 'present');
  const found = valueFound(claim, snapshot);
  return found === undefined || isDeepStrictEqual(found, claim.value);
}

export function valueFound(claim: Extract<Claim, { value: Value }>, snapshot: Snapshot): Value | undefined {
  if (claim.kind !== 'field') return snapshot[claim.kind];
  const entry: Partial<Record<EntryField, Value>> | undefined = snapshot[claim.collection].get(claim.id);
  return entry?.[claim.field];
}

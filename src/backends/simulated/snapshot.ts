import { stringify } from 'lossless-json';
import type { ApplicationState, ApplicationView, EvictionCause, NodeView, QueueView } from '../../engine/index.js';
import type { Totals } from '../../resources/quantity.js';
import type { ApplicationFindings, QueueFindings } from './inquiries.js';

export type ReleaseCause = EvictionCause | 'stopped';

/** What `allot simulate --json` prints and an `expect` is held against. Totals of zero are left out. */
export interface Snapshot {
  readonly apps: ReadonlyMap<string, ApplicationSnapshot>;
  readonly queues: ReadonlyMap<string, QueueSnapshot>;
  readonly nodes: ReadonlyMap<string, NodeSnapshot>;
  /** By key, since the previous snapshot. */
  readonly released: ReadonlyMap<string, ReleaseCause>;
  /** Sorted keys of the asks refused since the previous snapshot. */
  readonly rejected: readonly string[];
  readonly configAccepted: boolean;
}

export interface ApplicationSnapshot extends Partial<ApplicationFindings> {
  readonly state: ApplicationState;
  readonly queue: string | null;
  readonly allocated: Totals;
  readonly pending: Totals;
  readonly placeholders: Totals;
  readonly nodes: ReadonlyMap<string, string>;
  readonly reserved: ReadonlyMap<string, string>;
}

export interface QueueSnapshot extends Partial<QueueFindings> {
  readonly state: QueueView['state'];
  readonly allocated: Totals;
  readonly pending: Totals;
  readonly max: Totals;
  readonly guaranteed: Totals;
}

export interface NodeSnapshot {
  readonly allocated: Totals;
  readonly available: Totals;
  readonly allocations: number;
}

export function withoutZeros(amounts: Totals): Totals {
  return Object.fromEntries(Object.entries(amounts).filter(([, amount]) => amount !== 0n));
}

export function applicationEntry(view: ApplicationView): [string, ApplicationSnapshot] {
  const nodes = new Map<string, string>();
  const reserved = new Map<string, string>();
  for (const { key, node, reservedNode } of view.asks) {
    if (node !== undefined) nodes.set(key, node);
    if (reservedNode !== undefined) reserved.set(key, reservedNode);
  }
  return [
    view.id,
    {
      state: view.state,
      queue: view.queue ?? null,
      allocated: withoutZeros(view.allocated),
      pending: withoutZeros(view.pending),
      placeholders: withoutZeros(view.placeholders),
      nodes,
      reserved,
    },
  ];
}

export function queueIdOf(partition: string, path: string): string {
  return partition === 'default' ? path : `${partition}/${path}`;
}

export function queueEntry(view: QueueView): [string, QueueSnapshot] {
  return [
    queueIdOf(view.partition, view.path),
    {
      state: view.state,
      allocated: withoutZeros(view.allocated),
      pending: withoutZeros(view.pending),
      max: withoutZeros(view.max),
      guaranteed: withoutZeros(view.guaranteed),
    },
  ];
}

export function nodeEntry({ id, allocated, available, allocations }: NodeView): [string, NodeSnapshot] {
  return [id, { allocated: withoutZeros(allocated), available: withoutZeros(available), allocations }];
}

/** One line of JSON, with amounts past 2^53 written digit for digit. */
export function snapshotToJson(snapshot: Snapshot): string {
  return stringify(snapshot, (_, value) => (value instanceof Map ? Object.fromEntries<unknown>(value) : value)) ?? '';
}

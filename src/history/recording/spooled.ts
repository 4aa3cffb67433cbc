// Stores what a server has spooled: batches of records, one to a line of JSON.
import type { Batch, RunUpdate } from '../model.js';
import type { Store } from '../store/open.js';
import { record } from './writer.js';

/** PostgreSQL's classes for bad data, a broken constraint and a value past its limits, and SQLite's like them. */
const UNSTORABLE = /^(22|23|54)...$|^SQLITE_(CONSTRAINT|TOOBIG|MISMATCH)/;

/** A line of the spool. A later release may have to read it, so a field keeps its meaning. */
export interface SpooledBatch extends Batch {
  readonly at: number;
  /** With the lines before it, it tells of all that had happened by then. */
  readonly isComplete: boolean;
  /** Up to when the store had then confirmed that it was complete. */
  readonly confirmedUntil: number;
}

export interface SpoolDelivery {
  readonly writer: string;
  readonly lines: string;
  /** How many records have ever been dropped. */
  readonly lost: number;
  readonly origin:
    | { readonly kind: 'own'; readonly confirmedUntil: number; readonly isComplete: boolean }
    /** An earlier server left them behind, and the store was found to be complete until the given time. */
    | { readonly kind: 'inherited'; readonly completeUntil: number };
}

export interface Receipt {
  readonly hasGoneBack: boolean;
  readonly completeUntil: number | undefined;
  /** For each record that the database will never take, why not. */
  readonly dropped: readonly string[];
}

export function isUnstorable(error: unknown): error is Error {
  return error instanceof RangeError || UNSTORABLE.test((error as NodeJS.ErrnoException).code ?? '');
}

/** All the lines go in one transaction, unless one of their records cannot be stored. */
export async function recordSpooled(store: Store, { writer, lines, lost, origin }: SpoolDelivery): Promise<Receipt> {
  const isOwn = origin.kind === 'own';
  const batches = lines
    .split('\n')
    .flatMap(parseLine)
    .map((batch) => (!isOwn && batch.at < origin.completeUntil ? whatHadEnded(batch) : batch));
  const whole = {
    runs: batches.flatMap(({ runs, at }) => runs.map((run) => ({ ...run, toldAt: at }))),
    nodes: batches.flatMap(({ nodes }) => nodes),
    configurations: batches.flatMap(({ configurations }) => configurations),
  };
  const confirmedUntil = isOwn ? origin.confirmedUntil : (batches.at(-1)?.confirmedUntil ?? 0);
  const completeUntil = isOwn && !origin.isComplete ? undefined : batches.findLast((each) => each.isComplete)?.at;
  const delivery = { writer, now: Date.now(), lost, confirmedUntil };
  const dropped: string[] = [];

  // One record that can never be stored must not hold up the others.
  async function recordParts(batch: Batch): Promise<void> {
    try {
      await record(store, { ...delivery, batch });
    } catch (error) {
      if (!isUnstorable(error)) throw error;
      const halves = halvesOf(batch);
      if (halves.length === 0) dropped.push(error.message);
      for (const half of halves) await recordParts(half);
    }
  }
  const { hasGoneBack } = await record(store, { ...delivery, completeUntil, batch: whole }).catch(
    async (error: unknown) => {
      if (!isUnstorable(error)) throw error;
      await recordParts(whole);
      return record(store, { ...delivery, completeUntil, lost: lost + dropped.length, batch: NOTHING });
    },
  );
  return { hasGoneBack, completeUntil, dropped };
}

const NOTHING: Batch = { runs: [], nodes: [], configurations: [] };

/** A write that a crash or a full disk cut short leaves a part of a line, which is skipped. */
function parseLine(line: string): SpooledBatch[] {
  try {
    return line === '' ? [] : [JSON.parse(line) as SpooledBatch];
  } catch {
    return [];
  }
}

/**
 * Another replica has led since this was spooled. What was running then must not be opened now, since it would be
 * billed for all the time in between.
 */
function whatHadEnded(batch: SpooledBatch): SpooledBatch {
  const runs = batch.runs
    .map((run): RunUpdate => ({ ...run, allocations: run.allocations.filter(({ end }) => end !== undefined) }))
    .filter(({ allocations, end }) => allocations.length > 0 || end !== undefined);
  return { ...batch, runs, nodes: [], isComplete: false };
}

/** Smaller batches that together say the same, or none if it is a single record. */
function halvesOf({ runs, nodes, configurations }: Batch): Batch[] {
  const halve = <Item>(items: readonly Item[]): Item[][] => [
    items.slice(0, items.length >> 1),
    items.slice(items.length >> 1),
  ];
  const [run] = runs;
  if (Number(runs.length > 0) + Number(nodes.length > 0) + configurations.length > 1) {
    const each = configurations.map((configuration) => ({ ...NOTHING, configurations: [configuration] }));
    return [{ ...NOTHING, runs }, { ...NOTHING, nodes }, ...each];
  }
  if (nodes.length > 1) return halve(nodes).map((half) => ({ ...NOTHING, nodes: half }));
  if (runs.length > 1) return halve(runs).map((half) => ({ ...NOTHING, runs: half }));
  if (run === undefined || run.allocations.length < 2) return [];
  return halve(run.allocations).map((allocations, index) => ({
    ...NOTHING,
    runs: [{ ...run, allocations, end: index === 0 ? undefined : run.end }],
  }));
}

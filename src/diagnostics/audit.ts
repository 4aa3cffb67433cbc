// The periodic check of the engine: a recount of its totals, and a count of what it has lately rejected.
import type { Discrepancy, Engine, EngineEvent } from '../engine/index.js';
import type { Totals } from '../resources/quantity.js';

/** How long a rejected ask is counted. */
const REJECTION_WINDOW_MS = 5 * 60_000;

type AuditedEngine = Pick<Engine, 'auditInSteps' | 'eachNode' | 'partitions'>;

interface Recount {
  /** Where a total that the engine keeps differs from the sum of its parts. */
  readonly discrepancies: readonly Discrepancy[];
  readonly negativePartitions: readonly string[];
  readonly negativeNodes: readonly string[];
  /** One figure for each partition. */
  readonly reservationsPerNode: readonly number[];
}

export interface Audit extends Recount {
  /** In the last five minutes. */
  readonly rejectedAsks: number;
  /** Since the server started. */
  readonly rejectedNodes: number;
}

export class Auditor {
  readonly #engine: AuditedEngine;
  /** By the second in which they were rejected. */
  readonly #rejectedAsks = new Map<number, number>();
  #rejectedNodes = 0;
  #hasChanged = true;
  #recount: Recount | undefined;

  constructor(engine: AuditedEngine) {
    this.#engine = engine;
  }

  note(event: EngineEvent): void {
    this.#hasChanged = true;
    if (event.kind === 'node-rejected') this.#rejectedNodes++;
    if (event.kind !== 'ask-rejected') return;
    const second = Math.floor(event.at / 1000);
    if (!this.#rejectedAsks.has(second)) this.#forgetOldRejections(event.at);
    this.#rejectedAsks.set(second, (this.#rejectedAsks.get(second) ?? 0) + 1);
  }

  /** Yields wherever other work may run. The recount is costly, so it is repeated only after the engine has changed. */
  *audit(now: number): Generator<void, Audit> {
    if (this.#hasChanged || this.#recount === undefined) {
      this.#hasChanged = false;
      this.#recount = undefined;
      this.#recount = yield* recount(this.#engine);
    }
    this.#forgetOldRejections(now);
    const rejectedAsks = [...this.#rejectedAsks.values()].reduce((sum, count) => sum + count, 0);
    return { ...this.#recount, rejectedAsks, rejectedNodes: this.#rejectedNodes };
  }

  #forgetOldRejections(now: number): void {
    const oldest = (now - REJECTION_WINDOW_MS) / 1000;
    for (const second of this.#rejectedAsks.keys()) if (second < oldest) this.#rejectedAsks.delete(second);
  }
}

function* recount(engine: AuditedEngine): Generator<void, Recount> {
  const discrepancies: Discrepancy[] = [];
  for (const step of engine.auditInSteps()) {
    for (const discrepancy of step) discrepancies.push(discrepancy);
    yield;
  }
  const negativeNodes: string[] = [];
  for (const { id, capacity, allocated, foreign, available } of engine.eachNode()) {
    if ([capacity, allocated, foreign, available].some(hasNegative)) negativeNodes.push(id);
    yield;
  }
  const partitions = engine.partitions();
  return {
    discrepancies,
    negativeNodes,
    negativePartitions: partitions
      .filter(({ capacity, allocated }) => [capacity, allocated].some(hasNegative))
      .map(({ name }) => name),
    reservationsPerNode: partitions.map(({ reservations, nodes }) => reservations / Math.max(nodes, 1)),
  };
}

function hasNegative(amounts: Totals): boolean {
  return Object.values(amounts).some((amount) => amount < 0n);
}

// What a back end tells the history. The engine's events add waits, states, preemptions, nodes and configurations.
import type { EngineEvent, NodeView } from '../../engine/index.js';
import type { NodeChange, RunFacts } from '../../history/model.js';
import type { Resources, Totals } from '../../resources/quantity.js';
import type { Runtime } from '../runtime.js';
import { forEachInSlices } from '../slices.js';
import type { RecordBuffer } from './buffer.js';
import { RunEntry, type WaitSource } from './run-entry.js';

/** What others use of a node may change all the time, and only a replay reads it. */
const FOREIGN_USAGE_EVERY_MS = 300_000;

export class Journal {
  readonly #runtime: Runtime;
  readonly #buffer: RecordBuffer;
  /** By application: the runs that the engine has yet to report, and those that its events are about. */
  readonly #announced = new Map<string, { entry: RunEntry; times: number }>();
  readonly #current = new Map<string, RunEntry>();
  /** Where the last review of waits stopped. */
  #toReview: Iterator<RunEntry, undefined> | undefined;
  readonly #source: WaitSource;
  /** The nodes whose foreign usage has changed since that was last recorded. */
  readonly #shared = new Set<string>();
  #sharedNotedAt: number;

  constructor(runtime: Runtime, buffer: RecordBuffer) {
    this.#runtime = runtime;
    this.#buffer = buffer;
    this.#sharedNotedAt = runtime.now();
    this.#source = { waitOf: (id) => runtime.read((engine) => engine.currentWait(id)), waiting: new Set() };
    runtime.onEvents((events, turnAt) => {
      buffer.resume();
      for (const event of events) this.#hear(event, turnAt);
      if (turnAt - this.#sharedNotedAt >= FOREIGN_USAGE_EVERY_MS) this.#noteShared(turnAt);
    });
  }

  /** For a run that the engine will not hear of, unless it is `announce`d. */
  open(facts: RunFacts): RunEntry {
    return new RunEntry(this.#buffer, facts, this.#source);
  }

  /** Call it each time that the run is submitted to the engine. Events come later, and some may be of its predecessor. */
  announce(application: string, entry: RunEntry): void {
    const known = this.#announced.get(application);
    this.#announced.set(application, { entry, times: known?.entry === entry ? known.times + 1 : 1 });
  }

  /**
   * Writes again those of the next so many waiting runs whose cause has changed, which the engine says only of the first
   * in a line. Returns whether any run waits.
   */
  reviewWaits(most: number): boolean {
    const { waiting } = this.#source;
    for (let left = Math.min(most, waiting.size); left > 0 && this.#buffer.size < this.#buffer.capacity; left--) {
      const entry = this.#toReview?.next().value ?? (this.#toReview = waiting.values()).next().value;
      entry?.reviewWait();
    }
    return waiting.size > 0;
  }

  /** Says again what nodes there are, and which configuration is in force. */
  async recountCluster(): Promise<void> {
    const at = this.#runtime.date();
    this.#noteConfiguration(at);
    const nodes = this.#runtime.read((engine) => engine.eachNode());
    await forEachInSlices(nodes, (node) => this.#buffer.addNode(changeOf(node.id, this.#runtime.date(), node)));
  }

  #hear(event: EngineEvent, turnAt: number): void {
    if ('application' in event) {
      const { id } = event.application;
      const announced = event.kind === 'application-submitted' ? this.#announced.get(id) : undefined;
      if (announced !== undefined) this.#current.set(id, announced.entry);
      if (announced !== undefined && --announced.times === 0) this.#announced.delete(id);
      this.#current.get(id)?.hear(event, turnAt);
      const isRejected = event.kind === 'application-state' && event.state === 'Rejected';
      if (event.kind === 'application-left' || isRejected) this.#current.delete(id);
    } else if (event.kind === 'configuration-loaded') this.#noteConfiguration(this.#runtime.date());
    else if (event.kind === 'foreign-added' || event.kind === 'foreign-removed') this.#shared.add(event.node);
    else if (event.kind.startsWith('node-') && event.kind !== 'node-rejected' && 'node' in event) {
      const node = this.#runtime.read((engine) => engine.node(event.node));
      this.#buffer.addNode(changeOf(event.node, this.#runtime.date(), node));
    }
  }

  #noteShared(turnAt: number): void {
    for (const id of this.#shared) {
      const node = this.#runtime.read((engine) => engine.node(id));
      if (node !== undefined) this.#buffer.addNode(changeOf(id, this.#runtime.date(), node));
    }
    this.#shared.clear();
    this.#sharedNotedAt = turnAt;
  }

  #noteConfiguration(at: number): void {
    const { checksum, text } = this.#runtime.read((engine) => engine.configuration);
    this.#buffer.addConfiguration({ at, checksum, text });
  }
}

function changeOf(node: string, at: number, view: NodeView | undefined): NodeChange {
  if (view === undefined) return { node, at, state: undefined };
  const { partition, capacity, drained, attributes, foreign } = view;
  const devices = view.devices?.flatMap(({ id, model, memoryBytes, health }) =>
    health === 'failed' ? [] : { id, model, memoryBytes },
  );
  const traits = { attributes, foreign: asNumbers(foreign), devices };
  return { node, at, state: { partition, capacity: asNumbers(capacity), drained, traits } };
}

function asNumbers(amounts: Totals): Resources {
  return Object.fromEntries(Object.entries(amounts).map(([type, amount]) => [type, Number(amount)]));
}

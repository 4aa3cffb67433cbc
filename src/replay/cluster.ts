// Gives the engine the nodes of a replay as they come, change and go.
import type { Engine } from '../engine/index.js';
import { asTasks, devicesOf } from './devices.js';
import type { Meter } from './meter.js';
import { Unreplayable, type NodeChange, type NodeState } from './workload.js';

/** A configuration may have renamed the partition, or never have had the one of a trace. */
export function partitionFor({ configuration }: Engine, wanted = 'default'): string {
  const { partitions } = configuration;
  return (partitions.find(({ name }) => name === wanted) ?? partitions[0])?.name ?? wanted;
}

export class Cluster {
  readonly #engine: Engine;
  readonly #meter: Meter;
  readonly #changes: readonly NodeChange[];
  #next = 0;
  readonly #nodes = new Map<string, NodeState>();
  /** Other tasks run on a node in a replay than did in the record, so one that went stays, drained, until they end. */
  readonly #leaving = new Set<string>();

  constructor(engine: Engine, meter: Meter, changes: readonly NodeChange[]) {
    this.#engine = engine;
    this.#meter = meter;
    this.#changes = changes;
  }

  get nextChangeAt(): number {
    return this.#changes[this.#next]?.at ?? Infinity;
  }

  has(id: string): boolean {
    return this.#nodes.has(id);
  }

  applyChanges(): void {
    while (this.nextChangeAt <= this.#engine.now) {
      const { id, state } = this.#changes[this.#next++] as NodeChange;
      if (state !== undefined) this.#put(id, state);
      else if (this.#nodes.has(id)) {
        this.#engine.setDrained(id, true);
        this.#leaving.add(id);
        this.removeIfLeft(id);
      }
    }
  }

  /** Call it when a task has left the node. */
  removeIfLeft(id: string): void {
    if (!this.#leaving.has(id) || (this.#engine.node(id)?.allocations ?? 0) > 0) return;
    this.#meter.count('capacity', this.#engine.now, this.#nodes.get(id)?.capacity ?? {}, -1);
    this.#engine.removeNode(id);
    this.#leaving.delete(id);
    this.#nodes.delete(id);
  }

  /** A reload that drops a partition takes its nodes with it. */
  restoreAfterReload(): void {
    for (const [id, state] of this.#nodes) if (this.#engine.node(id) === undefined) this.#add(id, state);
  }

  #put(id: string, state: NodeState): void {
    const engine = this.#engine;
    const before = this.#nodes.get(id);
    this.#nodes.set(id, state);
    this.#leaving.delete(id);
    this.#meter.count('capacity', engine.now, state.capacity, 1);
    if (before === undefined) {
      this.#add(id, state);
      return;
    }
    this.#meter.count('capacity', engine.now, before.capacity, -1);
    engine.setDevices(id, devicesOf(state));
    engine.resizeNode(id, state.capacity);
    engine.setNodeAttributes(id, state.attributes ?? {});
    engine.setDrained(id, state.drained ?? false);
    this.#share(id, state);
  }

  #add(id: string, state: NodeState): void {
    const partition = partitionFor(this.#engine, state.partition);
    const outcome = this.#engine.addNode({ ...state, id, partition, devices: devicesOf(state) });
    if (!outcome.ok) throw new Unreplayable(`Node ${id} cannot be used: ${outcome.message}`);
    this.#share(id, state);
  }

  #share(id: string, { foreign = {} }: NodeState): void {
    asTasks(foreign).forEach((resources, part) => {
      const key = `${part} ${id}`;
      if (Object.keys(resources).length > 0) this.#engine.setForeignUsage({ key, node: id, resources });
      else this.#engine.removeForeignUsage(key);
    });
  }
}

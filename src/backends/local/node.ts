// This machine as the engine's one node.
import type { Nodes } from '../../jobs/executor.js';
import type { Store } from '../../jobs/store/store.js';
import { Refusal } from '../../runtime/callers.js';
import type { Runtime } from '../../runtime/runtime.js';
import { GPU, type Machine } from './machine.js';

const FOREIGN_GPUS_KEY = 'tasks-of-other-servers';

/** Whether it is drained, or the time from which it is to be. */
type Drain = boolean | number;

export class LocalNode implements Nodes {
  partition: string | undefined;
  readonly soleNode: string;
  readonly #runtime: Runtime;
  readonly #store: Store;
  #capacity: Machine['capacity'];
  #drain: Drain;
  #foreignGpus = 0;

  private constructor(runtime: Runtime, store: Store, { name, capacity }: Machine, drain: Drain) {
    this.#runtime = runtime;
    this.#store = store;
    this.soleNode = name;
    this.#capacity = capacity;
    this.#drain = drain;
    this.#add();
  }

  static async open(runtime: Runtime, store: Store, machine: Machine): Promise<LocalNode> {
    const stored = await store.read((db) =>
      db.selectFrom('settings').select('value').where('name', '=', 'drained').executeTakeFirst(),
    );
    return new LocalNode(runtime, store, machine, JSON.parse(stored?.value ?? 'false') as Drain);
  }

  async setDrained(node: string, drained: boolean, at: number | undefined): Promise<void> {
    if (node !== this.soleNode) {
      throw new Refusal('not-found', `There is no node ${JSON.stringify(node)}; this machine is ${this.soleNode}`);
    }
    const setting = { name: 'drained', value: JSON.stringify(at ?? drained) } as const;
    await this.#store.commit((db) => db.replaceInto('settings').values(setting).execute());
    this.#drain = at ?? drained;
    this.#applyDrain();
  }

  setGpuCount(count: number): void {
    this.#capacity = { ...this.#capacity, [GPU]: count };
    this.#runtime.use((engine) => engine.resizeNode(this.soleNode, this.#capacity));
  }

  /** They stay part of the capacity, so a job that needs them waits and is not refused. */
  setForeignGpus(count: number): void {
    this.#foreignGpus = count;
    const usage = { key: FOREIGN_GPUS_KEY, node: this.soleNode, resources: { [GPU]: count } };
    this.#runtime.use((engine) => (count > 0 ? engine.setForeignUsage(usage) : engine.removeForeignUsage(usage.key)));
  }

  restoreIfGone(): boolean {
    if (this.#runtime.read((engine) => engine.node(this.soleNode)) !== undefined) return false;
    this.#add();
    this.setForeignGpus(this.#foreignGpus);
    return true;
  }

  #add(): void {
    const outcome = this.#runtime.use((engine) => {
      const partitions = engine.queues().map(({ partition }) => partition);
      const partition = (this.partition = partitions.includes('default') ? 'default' : partitions[0]);
      return engine.addNode({ id: this.soleNode, capacity: this.#capacity, partition, drained: this.#drain === true });
    });
    if (!outcome.ok) throw new Refusal('invalid', `This machine cannot be used: ${outcome.message}`);
    this.#applyDrain();
  }

  #applyDrain(): void {
    const drain = this.#drain;
    // The engine's clock does not follow when the system's is set.
    const at = typeof drain === 'number' ? drain + this.#runtime.now() - this.#runtime.date() : undefined;
    this.#runtime.use((engine) => {
      engine.setDrained(this.soleNode, drain === true);
      engine.setDrainTime(this.soleNode, at);
    });
  }
}

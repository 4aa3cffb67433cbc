// This machine as the engine's one node.
import { availableParallelism, hostname, totalmem } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import type { DeviceShare, DeviceSpec } from '../../engine/index.js';
import type { Nodes } from '../../jobs/executor.js';
import type { TaskAttempt } from '../../jobs/records.js';
import type { GpuReport } from '../../jobs/service.js';
import type { Store } from '../../jobs/store/store.js';
import { isGpuType } from '../../resources/gpus.js';
import type { Resources } from '../../resources/quantity.js';
import { Refusal } from '../../runtime/callers.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { LocalGpus } from './gpus/index.js';

/** Whether it is drained, or the time from which it is to be. */
type Drain = boolean | number;

export class LocalNode implements Nodes {
  partition: string | undefined;
  readonly soleNode = hostname();
  readonly #runtime: Runtime;
  readonly #store: Store;
  readonly #gpus: LocalGpus;
  readonly #capacity: Resources;
  /** As the engine has them. */
  #devices: readonly DeviceSpec[];
  #drain: Drain;

  private constructor(runtime: Runtime, store: Store, gpus: LocalGpus, overrides: Resources, drain: Drain) {
    this.#runtime = runtime;
    this.#store = store;
    this.#gpus = gpus;
    this.#capacity = {
      vcore: availableParallelism() * 1000,
      memory: Math.min(totalmem(), process.constrainedMemory() || Infinity),
      ...Object.fromEntries(Object.entries(overrides).filter(([type]) => !isGpuType(type))),
    };
    this.#devices = gpus.devices;
    this.#drain = drain;
    this.#add();
    gpus.onChange = () => this.#updateDevices();
  }

  /** `overrides` replace what is detected, type by type. */
  static async open(runtime: Runtime, store: Store, gpus: LocalGpus, overrides: Resources): Promise<LocalNode> {
    const stored = await store.read((db) =>
      db.selectFrom('settings').select('value').where('name', '=', 'drained').executeTakeFirst(),
    );
    return new LocalNode(runtime, store, gpus, overrides, JSON.parse(stored?.value ?? 'false') as Drain);
  }

  async setDrained(node: string, drained: boolean, at: number | undefined): Promise<void> {
    this.#require(node);
    const setting = { name: 'drained', value: JSON.stringify(at ?? drained) } as const;
    await this.#store.commit((db) => db.replaceInto('settings').values(setting).execute());
    this.#drain = at ?? drained;
    this.#applyDrain();
  }

  setGpuDrained(node: string, gpu: string, drained: boolean): Promise<string[]> {
    this.#require(node);
    return this.#gpus.setDrained(node, gpu, drained);
  }

  gpuReports(): Promise<ReadonlyMap<string, GpuReport>> {
    return this.#gpus.reports();
  }

  describeGpus(_node: string, devices: readonly DeviceShare[]): Pick<TaskAttempt, 'gpus' | 'devices'> {
    return this.#gpus.describe(devices);
  }

  refreshGpus(): Promise<void> {
    return this.#gpus.refresh();
  }

  restoreIfGone(): boolean {
    if (this.#runtime.read((engine) => engine.node(this.soleNode)) !== undefined) return false;
    this.#add();
    return true;
  }

  #require(node: string): void {
    if (node === this.soleNode) return;
    throw new Refusal('not-found', `There is no node ${JSON.stringify(node)}; this machine is ${this.soleNode}`);
  }

  /** A check that finds nothing new does not wake the scheduler. */
  #updateDevices(): void {
    const { devices } = this.#gpus;
    if (isDeepStrictEqual(devices, this.#devices)) return;
    this.#devices = devices;
    this.#runtime.use((engine) => engine.setDevices(this.soleNode, devices));
  }

  #add(): void {
    const outcome = this.#runtime.use((engine) => {
      const partitions = engine.queues().map(({ partition }) => partition);
      const partition = (this.partition = partitions.includes('default') ? 'default' : partitions[0]);
      const [capacity, devices] = [this.#capacity, this.#devices];
      return engine.addNode({ id: this.soleNode, capacity, devices, partition, drained: this.#drain === true });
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

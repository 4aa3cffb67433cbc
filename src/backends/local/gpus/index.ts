// This machine's GPUs: what the engine is told of them, what a task calls them, and why one is not given out.
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import { modelOf } from '../../../config/gpu-settings.js';
import type { DeviceHealth, DeviceShare, DeviceSpec } from '../../../engine/index.js';
import { gpusNamed } from '../../../jobs/gpus.js';
import type { HeldGpu, TaskAttempt } from '../../../jobs/records.js';
import type { GpuReport } from '../../../jobs/service.js';
import type { Store } from '../../../jobs/store/store.js';
import { Refusal } from '../../../runtime/callers.js';
import { messageOf } from '../../../runtime/errors.js';
import type { Runtime } from '../../../runtime/runtime.js';
import { Checks } from './checks.js';
import { DrainedGpus } from './drained.js';
import { hasUuid, Inventory } from './inventory.js';
import { Neighbours } from './neighbours.js';
import { NotInstalled, NvidiaSmi } from './nvidia-smi.js';
import { mayBeUsedFromOutside, outsideUseOf, type OutsideUse } from './outside-use.js';
import { GpuReader, type Gpu } from './reader.js';

export interface GpuOptions {
  readonly dataDir: string;
  readonly runtime: Runtime;
  readonly store: Store;
  readonly logger: Logger;
  /** A count that overrides what is detected. */
  readonly wanted: number | undefined;
  /** Neither claims its GPUs nor leaves out those of other servers. */
  readonly shareGpus: boolean;
}

interface Condition {
  readonly health: DeviceHealth;
  readonly cause?: string;
}

const MOST_GPUS = 1024;
/** After this long the server starts without its GPUs, and takes them up when they are found. */
const START_WAITS_MS = 10_000;
const FAILED_TASK_WAITS_MS = 5000;

export class LocalGpus {
  /** Called whenever `devices` may have changed. */
  onChange: (() => void) | undefined;
  /** Undefined for a server that shares its GPUs with others. */
  readonly neighbours: Neighbours | undefined;
  readonly #options: GpuOptions;
  readonly #drained: DrainedGpus;
  readonly #smi: NvidiaSmi;
  readonly #reader: GpuReader;
  readonly #inventory: Inventory;
  readonly #checks: Checks;
  /** By run id. */
  readonly #open = new Map<string, TaskAttempt>();
  /** A check may still see the memory of those that have ended since it began. */
  #endedDuringCheck: TaskAttempt[] = [];
  #outsideUse = new Map<string, OutsideUse | undefined>();
  #conditions = new Map<string, DeviceHealth>();
  /** Why the cards' state is not known, or why none was found. */
  #problem: string | undefined;
  #isClosed = false;

  private constructor(options: GpuOptions, drained: DrainedGpus) {
    const { dataDir, runtime, logger, wanted, shareGpus } = (this.#options = options);
    this.#drained = drained;
    this.#smi = new NvidiaSmi(() => runtime.settings.gpu.checkTimeoutMs);
    this.#reader = new GpuReader(this.#smi);
    const inventory = (this.#inventory = new Inventory({ visible: process.env.CUDA_VISIBLE_DEVICES, wanted }));
    this.#checks = new Checks(
      () => this.#check(),
      () => runtime.settings.gpu.checkIntervalMs,
    );
    const onChange = (warning: string | undefined): void => {
      if (warning !== undefined) this.#announce('warn', warning);
      this.#publish();
    };
    const held = (): string[] => [...this.#open.values()].flatMap(({ devices }) => devices.map(({ id }) => id));
    this.neighbours = shareGpus ? undefined : new Neighbours({ dataDir, inventory, logger, held, onChange });
    runtime.onSettings(() => {
      this.#checks.reschedule();
      this.#publish();
    });
  }

  /** `running` are the attempts that an earlier server left, whose memory is no stranger's. */
  static async open(options: GpuOptions, running: readonly TaskAttempt[]): Promise<LocalGpus> {
    const { wanted = 0, store } = options;
    if (wanted > MOST_GPUS) throw new Refusal('invalid', `A machine can have at most ${MOST_GPUS} GPUs, not ${wanted}`);
    const gpus = new LocalGpus(options, await DrainedGpus.load(store));
    for (const attempt of running) gpus.attemptOpened(attempt);
    if (options.wanted === 0) gpus.#checks.close();
    await gpus.#checks.next(START_WAITS_MS);
    if (gpus.#checks.isRunning) gpus.#setProblem('No GPUs are known yet, as nvidia-smi has not answered');
    return gpus;
  }

  get devices(): DeviceSpec[] {
    return this.#offered.map((gpu) => {
      const { id, memoryBytes } = gpu;
      return { id, model: this.#modelOf(gpu), memoryBytes, health: this.#conditionOf(gpu).health };
    });
  }

  async reports(): Promise<Map<string, GpuReport>> {
    await this.refresh();
    return new Map(
      this.#offered.map((gpu) => {
        const { id, number, usedBytes } = gpu;
        return [id, { number, usedBytes, cause: this.#conditionOf(gpu).cause, outsideUse: this.#outsideUse.get(id) }];
      }),
    );
  }

  refresh(): Promise<void> {
    return this.#checks.refresh();
  }

  /** A task gets the cards' numbers where it can, as some programs read nothing else from `CUDA_VISIBLE_DEVICES`. */
  describe(shares: readonly DeviceShare[]): Pick<TaskAttempt, 'gpus' | 'devices'> {
    const inventory = this.#inventory;
    return {
      gpus: shares.map(({ id }) => (inventory.areNumbersReliable ? (inventory.find(id)?.number ?? id) : id)),
      devices: shares.map(({ id, share }) => ({ id, share, model: this.#modelOf(inventory.find(id)) ?? null })),
    };
  }

  /** Finds the cards of an attempt that knows them only by number: one of Allot 0.1.0, or one on made-up GPUs. */
  identify({ gpus, devices }: TaskAttempt): HeldGpu[] {
    return gpus.map((name, at) => {
      const held = devices[at] ?? { id: name, share: 1, model: null };
      const gpu = held.id === name && held.model === null ? this.#inventory.findByName(name) : undefined;
      return gpu === undefined ? held : { ...held, id: gpu.id, model: this.#modelOf(gpu) ?? null };
    });
  }

  attemptOpened(attempt: TaskAttempt): void {
    if (attempt.gpus.length > 0) this.#open.set(attempt.runId, attempt);
  }

  attemptEnded({ runId }: TaskAttempt): void {
    const attempt = this.#open.get(runId);
    if (attempt === undefined) return;
    this.#open.delete(runId);
    if (this.#checks.isRunning) this.#endedDuringCheck.push(attempt);
    if ([...this.#conditions.values()].includes('busy')) this.#publish();
  }

  /** Checks the cards of a task that has failed. Resolves to the fault of one, if it has any. */
  async faultAfter({ devices }: TaskAttempt): Promise<string | undefined> {
    await this.#checks.next(this.#problem === undefined ? FAILED_TASK_WAITS_MS : 0);
    const failed = devices.map(({ id }) => this.#inventory.find(id)).find((gpu) => gpu?.fault !== undefined);
    return failed && describeFault(failed);
  }

  async setDrained(node: string, typed: string, drained: boolean): Promise<string[]> {
    // A card that has been taken out can still be undrained, by its whole UUID.
    const absent = this.#drained.has(typed) && !this.#offered.some(({ id }) => id === typed);
    const gpus = absent ? [{ id: typed, number: typed }] : gpusNamed(typed, this.#offered, node);
    if (drained && gpus.some((gpu) => gpu.fault !== undefined && !hasUuid(gpu))) {
      throw new Refusal('conflict', `GPU ${typed} has failed and does not tell its UUID, so it cannot be drained`);
    }
    const ids = gpus.map(({ id }) => id);
    await this.#drained.set(ids, drained);
    this.#publish();
    return ids;
  }

  close(): void {
    this.#isClosed = true;
    this.#checks.close();
    this.#smi.close();
    this.neighbours?.close();
  }

  get #offered(): Gpu[] {
    return [...this.#inventory.offered, ...this.#inventory.madeUp];
  }

  #modelOf(gpu: Gpu | undefined): string | undefined {
    return modelOf(gpu?.name ?? '', this.#options.runtime.settings.gpu);
  }

  #conditionOf(gpu: Gpu): Condition {
    if (gpu.fault !== undefined) return { health: 'failed', cause: gpu.fault };
    if (this.#drained.has(gpu.id)) return { health: 'drained' };
    const holder = this.neighbours?.awaitedHolderOf(gpu);
    if (holder !== undefined) return { health: 'busy', cause: `held by ${holder}` };
    const isAvoided = this.#outsideUse.get(gpu.id) && this.#options.runtime.settings.gpu.avoidsOutsideUse;
    if (isAvoided) return { health: 'busy', cause: 'used from outside Allot' };
    // The task was given this number, or taken over with it, while the card could not be seen.
    const isHeldByNumber = (attempt: TaskAttempt): boolean => attempt.devices.some(({ id }) => id === gpu.number);
    if (gpu.id !== gpu.number && [...this.#open.values()].some(isHeldByNumber))
      return { health: 'busy', cause: 'used by a task that started before the card was found' };
    return { health: 'healthy' };
  }

  /** If `nvidia-smi` gives no answer, the cards count as they were last seen. */
  async #check(): Promise<void> {
    this.#endedDuringCheck = [];
    try {
      const reading = await this.#reader.read();
      const suspects = reading.gpus.filter((gpu) => gpu.fault === undefined && mayBeUsedFromOutside(gpu));
      const processes = suspects.length > 0 ? await this.#reader.processesOn(suspects).catch(() => []) : [];
      if (this.#isClosed) return;
      if (this.neighbours) this.neighbours.admit(reading);
      else this.#inventory.update(reading, () => true);
      const attempts = [...this.#open.values(), ...this.#endedDuringCheck];
      const identified = attempts.map((attempt) => ({ ...attempt, devices: this.identify(attempt) }));
      this.#outsideUse = new Map(suspects.map((gpu) => [gpu.id, outsideUseOf(gpu, processes, identified)]));
      const failure = this.#inventory.isEmpty ? reading.failure : undefined;
      this.#setProblem(failure && `No GPUs were detected: ${failure}`);
    } catch (error) {
      if (error instanceof NotInstalled && this.#inventory.isEmpty) this.#checks.close();
      else if (!this.#isClosed) this.#setProblem(`The GPUs cannot be checked: ${messageOf(error)}`);
    }
  }

  #setProblem(problem: string | undefined): void {
    if (problem !== undefined && problem !== this.#problem) this.#announce('warn', problem);
    this.#problem = problem;
    this.#publish();
  }

  #publish(): void {
    if (this.#isClosed) return;
    const earlier = this.#conditions;
    const gpus = this.#offered;
    this.#conditions = new Map(gpus.map((gpu) => [gpu.id, this.#conditionOf(gpu).health]));
    for (const gpu of gpus) {
      const [was = 'healthy', is] = [earlier.get(gpu.id), this.#conditions.get(gpu.id)];
      if (is === was) continue;
      if (is === 'failed') this.#announce('error', describeFault(gpu));
      else if (was === 'failed') this.#announce('info', `${nameOf(gpu)} works again`);
      else if (is === 'busy' && this.#outsideUse.get(gpu.id))
        this.#announce('warn', `${nameOf(gpu)} is used from outside Allot, so no task starts on it`);
    }
    const having = (health: DeviceHealth): Gpu[] => gpus.filter(({ id }) => this.#conditions.get(id) === health);
    const [faults, drained] = [having('failed').map(describeFault), having('drained').map(nameOf)];
    const isWorthTelling = gpus.length > 0 || this.#problem !== undefined;
    this.#options.runtime.gpuHealth = isWorthTelling
      ? { gpus: gpus.length, faults, drained, problem: this.#problem }
      : undefined;
    this.onChange?.();
  }

  #announce(level: 'info' | 'warn' | 'error', message: string): void {
    const { logger, runtime } = this.#options;
    logger[level](message);
    runtime.notice({ level, message, node: hostname() });
  }
}

function nameOf({ id, number }: Gpu): string {
  return id === number ? `GPU ${id}` : `GPU ${number} (${id})`;
}

function describeFault(gpu: Gpu): string {
  return `${nameOf(gpu)} has failed: ${gpu.fault}`;
}

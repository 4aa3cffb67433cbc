// The building blocks of the workloads.
import {
  parseConfiguration,
  type AskSpec,
  type Configuration,
  type Decision,
  type Engine,
  type Resources,
} from '../../src/index.js';

export const GiB = 2 ** 30;
export const GPU = 'nvidia.com/gpu';
export const NODE: Resources = { vcore: 64_000, memory: 256 * GiB };
export const PLAIN_ASK: Resources = { vcore: 1000, memory: 4 * GiB };

/** As much of the engine as a workload needs, so that the tests' reference scheduler can run one too. */
export type Scheduler = Pick<Engine, 'addNode' | 'submit' | 'ask' | 'release' | 'schedule' | 'takeDecisions'>;

export interface Observer {
  takeEvents(): unknown;
}

export type PlannedAsk = Pick<AskSpec, 'resources' | 'priority' | 'timeLimitMs' | 'gang'>;

/** As many steps as the runtime takes in one turn. */
const STEPS_PER_TURN = 500;

/** Drives a scheduler as a back end would, and keeps the `start` decisions. */
export class Cluster {
  readonly scheduler: Scheduler;
  readonly started: Decision[] = [];
  evictions = 0;
  readonly #observer: Observer;

  constructor(scheduler: Scheduler, observer: Observer) {
    this.scheduler = scheduler;
    this.#observer = observer;
  }

  addNodes(count: number, capacity: Resources = NODE): void {
    for (let index = 0; index < count; index++) this.scheduler.addNode({ id: `node-${index}`, capacity });
    this.#observer.takeEvents();
  }

  /** Each has 8 GPUs of one of the models. */
  addGpuNodes(count: number, models: readonly string[]): void {
    for (let index = 0; index < count; index++) {
      const devices = times(8, (card) => ({ id: `gpu-${card}`, model: models[index % models.length] }));
      this.scheduler.addNode({ id: `node-${index}`, capacity: NODE, devices });
    }
    this.#observer.takeEvents();
  }

  submit(id: string, queue: string, user: string, asks: number, resources: Resources, gpuModels?: string[]): void {
    const admission = this.scheduler.submit({ id, queue, user });
    if (!admission.ok) throw new Error(admission.message);
    for (let index = 0; index < asks; index++) {
      this.scheduler.ask({ application: id, key: `${id}-${index}`, resources, gpuModels });
      if (index % STEPS_PER_TURN === STEPS_PER_TURN - 1) this.#observer.takeEvents();
    }
    this.#observer.takeEvents();
  }

  submitPlanned(id: string, queue: string, user: string, asks: number, each: PlannedAsk): void {
    this.submit(id, queue, user, 0, each.resources);
    const { resources, priority, timeLimitMs, gang } = each;
    for (let index = 0; index < asks; index++) {
      this.scheduler.ask({ application: id, key: `${id}-${index}`, resources, priority, timeLimitMs, gang });
    }
    this.#observer.takeEvents();
  }

  /** `answer` hears each decision, and may give the scheduler commands. */
  settle(answer?: (decision: Decision) => void): void {
    for (let isSettled = false; !isSettled;) {
      isSettled = this.scheduler.schedule(STEPS_PER_TURN);
      for (const decision of this.scheduler.takeDecisions()) {
        if (decision.kind === 'start') this.started.push(decision);
        if (decision.kind === 'evict') {
          this.evictions++;
          // The answer to an eviction frees room.
          if (answer !== undefined) isSettled = false;
        }
        answer?.(decision);
      }
      this.#observer.takeEvents();
    }
  }
}

/** The text of a `queues.yaml`. */
export function queuesWith(queues: readonly object[], nodeSort = 'fair', properties = {}): string {
  const partition = {
    name: 'default',
    nodesortpolicy: { type: nodeSort },
    queues: [{ name: 'root', submitacl: '*', properties, queues }],
  };
  return JSON.stringify({ partitions: [partition] });
}

export function configurationWith(queues: readonly object[], nodeSort = 'fair', properties = {}): Configuration {
  return configurationOf(queuesWith(queues, nodeSort, properties));
}

export function configurationOf(text: string): Configuration {
  const result = parseConfiguration(text);
  if (!result.ok) throw new Error(result.findings.map(({ message }) => message).join('\n'));
  return result.configuration;
}

export function times<Item>(count: number, make: (index: number) => Item): Item[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

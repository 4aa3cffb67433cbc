// The engine as seen from outside: its public views, its configuration, and what the back end knows.
import type { Configuration, LimitConfig, QueueConfig } from '../../src/config/index.js';
import type { ApplicationView, AskSpec, AskView, Engine, NodeView } from '../../src/engine/index.js';
import type { QueueView, UsageView } from '../../src/engine/index.js';
import { WORLD } from '../../src/engine/model/world.js';
import type { Resources } from '../../src/resources/quantity.js';
import type { Backend } from './backend.js';
import { allInSteps, exact, GPU, isModel, less, type Amounts } from './reference/amounts.js';
import { typeOf } from './reference/cards.js';

export interface Task {
  readonly name: string;
  readonly application: ApplicationView;
  readonly view: AskView;
  readonly spec: AskSpec;
  readonly size: Amounts;
  readonly models: readonly string[] | undefined;
  readonly memory: number | undefined;
  /** Allocated, and not told to go. */
  readonly isStaying: boolean;
  /** Its room is on its way: it is being stopped, and is not overdue. */
  readonly isLeaving: boolean;
  /** When its time limit is up. Infinity if it has none, is overdue, or has not started. */
  readonly endsAt: number;
}

const sizes = new WeakMap<Resources, Amounts>();

function sizeFrom(resources: Resources): Amounts {
  if (!sizes.has(resources)) sizes.set(resources, exact(resources));
  return sizes.get(resources)!;
}

export type SeenNode = NodeView & {
  /** What nothing holds, with each card as a type of its own. */ readonly room: Amounts;
};

function withRoom(node: NodeView): SeenNode {
  const room = { ...less(node.capacity, [{ size: node.allocated }, { size: node.foreign }]) };
  for (const card of node.devices ?? [])
    room[typeOf(card)] = card.holders.reduce((free, { share }) => free - BigInt(Math.round(1000 * share)), 1000n);
  return { ...node, room };
}

/** Its totals and limits are in steps. */
export class Sight {
  readonly applications: ApplicationView[];
  readonly tasks: Task[] = [];
  readonly queues = new Map<string, QueueView>();
  readonly nodes: SeenNode[];
  readonly usage: UsageView[];
  readonly now: number;

  constructor(
    engine: Engine,
    readonly configuration: Configuration,
    readonly backend: Backend,
    /** The real asks that wait only for a placeholder to go. The views leave them out of pending, but do not mark them. */
    readonly swapping: readonly string[] = [],
    /** By placeholder, the real ask that is to take its room. The back end is told of that one instead. */
    readonly heirs: ReadonlyMap<string, string> = new Map(),
  ) {
    // Without GPUs, the views are in steps as they are.
    const inSteps = engine.resourceTypes().some((type) => type === GPU || isModel(type))
      ? allInSteps
      : <T>(view: T) => view;
    this.applications = Array.from(engine[WORLD].applications.keys(), (id) => inSteps(engine.application(id)!));
    this.now = engine.now;
    this.nodes = inSteps(engine.nodes()).map(withRoom);
    this.usage = inSteps(engine.usage());
    for (const queue of inSteps(engine.queues())) this.queues.set(queue.path, queue);
    for (const application of this.applications) {
      for (const view of application.asks) {
        const name = `${application.id}/${view.key}`;
        const { startedAt = Infinity, goneBy } = backend.runs.get(name) ?? {};
        const isOverdue = goneBy !== undefined && goneBy <= engine.now;
        const isTold = goneBy !== undefined || view.evicting === 'preempted' || view.evicting === 'time-limit';
        this.tasks.push({
          name,
          application,
          view,
          spec: backend.asks.get(name)!,
          size: sizeFrom(view.resources),
          models: backend.asks.get(name)?.gpuModels,
          memory: backend.asks.get(name)?.gpuMemoryBytes,
          isStaying: view.node !== undefined && !view.evicting && !isTold,
          isLeaving: isTold && !isOverdue,
          endsAt: isOverdue ? Infinity : startedAt + (view.timeLimitMs ?? Infinity),
        });
      }
    }
  }

  /** What a running task is charged, with its cards. */
  chargeOf({ size, view }: Task): Amounts {
    return {
      ...size,
      ...Object.fromEntries((view.devices ?? []).map((it) => [typeOf(it), BigInt(Math.round(1000 * it.share))])),
    };
  }

  task(name: string): Task | undefined {
    return this.tasks.find((task) => task.name === name);
  }

  /** All the members of its whole gang, or else the task alone. */
  gangOf(task: Task): Task[] {
    const { gang, application } = task.view;
    if (gang === undefined) return [task];
    return this.tasks.filter(({ view }) => view.application === application && view.gang?.name === gang.name);
  }

  node(id: string | undefined): SeenNode | undefined {
    return this.nodes.find((node) => node.id === id);
  }

  /** The application's leaf, then its ancestors. */
  pathOf({ queue }: ApplicationView): QueueView[] {
    const path = [];
    for (let each = this.queues.get(queue ?? ''); each; each = this.queues.get(each.parent ?? '')) path.push(each);
    return path;
  }

  /** Every limit that may bind the application. The views do not tell which of its groups it is charged to. */
  limitsOn(application: ApplicationView): { limit: LimitConfig; usage: UsageView | undefined }[] {
    return this.pathOf(application).flatMap(({ path }) => {
      const limits = this.configOf(path)?.limits ?? [];
      const naming = (list: 'users' | 'groups', name: string) => limits.find((limit) => limit[list].includes(name));
      const entry = (kind: string, name: string, limit: LimitConfig | undefined) => {
        if (limit === undefined) return [];
        return { limit, usage: this.usage.find((it) => it.kind === kind && it.name === name && it.queue === path) };
      };
      return [
        entry('user', application.user, naming('users', application.user) ?? naming('users', '*')),
        ...[...application.groups, '*'].map((group) => entry('group', group, naming('groups', group))),
      ].flat();
    });
  }

  private configOf(path: string): QueueConfig | undefined {
    const descend = (queue: QueueConfig | undefined, name: string) => queue?.children.find((it) => it.name === name);
    return path.split('.').slice(1).reduce(descend, allInSteps(this.configuration.partitions[0])?.root);
  }
}

// One application's placeholders, from their creation until all are bound or the gang gives up.
import type { GangSpec } from '../../../engine/index.js';
import { formatDuration } from '../../../resources/duration.js';
import type { Managed, Pod } from '../cluster/model.js';
import type { Application, Failure } from '../scheduling/application.js';
import type { Context } from '../scheduling/context.js';
import { delayAfter } from '../scheduling/delays.js';
import type { ClusterEvent, CreateFailure, Deferral } from '../scheduling/ports.js';
import type { Task } from '../scheduling/task.js';
import type { Declaration, GangPolicy, TaskGroup } from './declaration.js';
import { gangNews, gangWarning } from './events.js';
import { placeholderName, placeholderPod } from './placeholder.js';

const CREATED_AT_ONCE = 16;

export interface GangOptions {
  readonly application: Application;
  readonly stated: Managed;
  readonly declaration: Declaration;
  readonly policy: GangPolicy;
  /** A real pod of it is bound already, so it reserves nothing more. */
  readonly isRunning: boolean;
  readonly fail: (failure: Failure) => void;
}

export class Gang {
  readonly #options: GangOptions;
  readonly #context: Context;
  /** The placeholders that count towards each group. */
  readonly #groups: ReadonlyMap<string, { readonly group: TaskGroup; readonly placeholders: Set<Task> }>;
  readonly #members: number;
  readonly #bound = new Set<Task>();
  /** `reserved` lets the real pods take the placeholders' places. `disbanded` wants no placeholder. */
  #phase: 'reserving' | 'reserved' | 'disbanded';
  #isFilling = false;
  #rounds = 0;
  #createFailure: string | undefined = undefined;
  #hasExpired = false;
  readonly #greeted = new WeakSet<Task>();

  constructor(options: GangOptions, context: Context) {
    const { groups } = options.declaration;
    this.#options = options;
    this.#context = context;
    this.#groups = new Map(groups.map((group) => [group.name, { group, placeholders: new Set() }]));
    this.#members = groups.reduce((sum, { members }) => sum + members, 0);
    this.#phase = options.isRunning ? 'reserved' : 'reserving';
  }

  get isReserving(): boolean {
    return this.#phase === 'reserving';
  }

  get hasPlaceholders(): boolean {
    return [...this.#groups.values()].some(({ placeholders }) => placeholders.size > 0);
  }

  /** What keeps the real pods waiting. */
  get deferral(): Deferral | undefined {
    if (!this.isReserving) return undefined;
    const message = this.#createFailure ?? `Its gang's ${this.#members} placeholders are not all bound yet`;
    return { kind: 'gang', message };
  }

  /** For the engine. The time-out runs from the first placeholder's bind, whichever leader made that. */
  spec(): GangSpec | undefined {
    const { application, declaration, policy } = this.#options;
    const { now } = this.#context.engine;
    if (this.#phase === 'disbanded') return undefined;
    const bindTimes = [...application.tasks].flatMap(({ isPlaceholder, pod }) =>
      isPlaceholder && pod.node !== undefined ? (pod.scheduled?.since ?? pod.createdAt) : [],
    );
    // One that was complete when its leader stopped has not failed, however long ago that was.
    const wasComplete = this.isReserving && bindTimes.length >= this.#members;
    const elapsed = wasComplete ? 0 : now - bindTimes.reduce((first, time) => Math.min(first, time), now);
    // The engine takes the application's age off.
    const age = Math.max(0, now - application.originator.createdAt);
    const timeoutMs = Math.max(1, policy.timeoutMs - elapsed) + age;
    return { total: declaration.total, style: policy.isHard ? 'hard' : 'soft', timeoutMs };
  }

  /** The task group that the engine should know it by. */
  groupOf({ pod }: Task): string | undefined {
    return this.#phase === 'disbanded' ? undefined : this.#groups.get(pod.managed?.taskGroup ?? '')?.group.name;
  }

  /** Takes note of a task of its application. Returns false for a placeholder that is of no use. */
  see(task: Task, isNodeKnown: boolean): boolean {
    const isBound = task.pod.node !== undefined;
    if (!task.isPlaceholder) {
      if (isBound && this.isReserving) this.#enter('reserved');
      if (!isBound) this.#greet(task);
      return true;
    }
    const entry = this.#groups.get(task.pod.managed?.taskGroup ?? '');
    if (entry === undefined) return false;
    if (entry.placeholders.size < entry.group.members) entry.placeholders.add(task);
    const isWanted = this.isReserving || (this.#phase === 'reserved' && isBound);
    if (!isWanted || !isNodeKnown || !entry.placeholders.has(task) || task.isEvicted) {
      this.#bound.delete(task);
      return false;
    }
    if (this.isReserving && isBound && !this.#bound.has(task)) this.#noteBound(task, entry.group);
    return true;
  }

  /** Call it when a task has left the application. */
  lose(task: Task): void {
    this.#groups.get(task.pod.managed?.taskGroup ?? '')?.placeholders.delete(task);
    this.#bound.delete(task);
    if (!this.isReserving) return;
    if (this.#owner() === undefined) this.disband();
    else if (task.isPlaceholder) this.fill();
  }

  /** Creates the placeholders that are missing, and goes on until the mirror shows them all. */
  fill(): void {
    if (this.#isFilling || !this.isReserving) return;
    this.#isFilling = true;
    // Something may be deleting them as fast as they are made.
    this.#context.later(this.#rounds === 0 ? 0 : delayAfter(this.#rounds), () => void this.#createMissing());
  }

  /** The engine has begun to take the placeholders away. */
  expire(): void {
    if (this.isReserving) this.timeOut();
    else if (!this.#hasExpired) this.#tell(gangWarning('PlaceholderTimeOut', 'Unused placeholders are released'));
    this.#hasExpired = true;
  }

  timeOut(): void {
    if (this.#phase === 'disbanded') return;
    const within = formatDuration(this.#options.policy.timeoutMs);
    const message = `Only ${this.#bound.size} of the gang's ${this.#members} placeholders were bound within ${within}`;
    this.#hasExpired = true;
    this.#tell(gangWarning('PlaceholderTimeOut', message));
    this.#giveUp({ reason: 'ResourceReservationTimeout', message });
  }

  disband(): void {
    this.#enter('disbanded');
  }

  #enter(phase: 'reserved' | 'disbanded'): void {
    if (this.#phase === phase) return;
    this.#phase = phase;
    this.#context.touchAll(this.#options.application.tasks);
  }

  #giveUp(failure: Failure): void {
    if (this.#options.policy.isHard) this.#options.fail(failure);
    else this.#tell(gangWarning('GangSchedulingFailed', 'The gang is Soft, so its pods are scheduled one by one'));
    this.disband();
  }

  #greet(task: Task): void {
    const name = task.pod.managed?.taskGroup;
    if (name === undefined || this.#phase === 'disbanded' || this.#greeted.has(task)) return;
    this.#greeted.add(task);
    const message = this.#groups.has(name)
      ? `It is a member of task group ${name}`
      : `Its gang reserves nothing for task group ${name}, so it takes no placeholder's room`;
    this.#context.reporter.podEvent(task.pod, gangNews('TaskGroupMatch', message));
  }

  #noteBound(task: Task, { name }: TaskGroup): void {
    this.#bound.add(task);
    this.#tell(gangNews('PlaceholderAllocated', `A placeholder of task group ${name} is bound`));
    if (this.#bound.size < this.#members) return;
    this.#tell(gangNews('GangReservationComplete', `All ${this.#members} placeholders are bound`));
    this.#enter('reserved');
  }

  async #createMissing(): Promise<void> {
    const { actions, settings } = this.#context;
    const { application, stated } = this.#options;
    const missing = this.isReserving ? this.#missing() : [];
    if (missing.length === 0) {
      this.#isFilling = false;
      return;
    }
    if (this.#rounds++ === 0) this.#tell(gangNews('CreatingPlaceholders', `Creating ${missing.length} placeholders`));
    let failure: CreateFailure | undefined;
    const next = missing.values();
    const work = async (): Promise<void> => {
      for (const plan of next) {
        const owner = this.isReserving && failure === undefined ? this.#owner() : undefined;
        if (owner === undefined) return;
        const pod = placeholderPod({ ...plan, stated, owner, settings: settings.placeholder });
        failure = (await actions.create(application.namespace, pod)) ?? failure;
      }
    };
    await Promise.all(Array.from({ length: CREATED_AT_ONCE }, work));
    this.#context.run(() => {
      this.#isFilling = false;
      if (this.isReserving) this.#noteCreation(failure);
      this.fill();
    });
  }

  /** A Hard gang waits for what may pass, such as a ResourceQuota that is used up. A Soft one does without. */
  #noteCreation(failure: CreateFailure | undefined): void {
    const message = failure && `A placeholder could not be created: ${failure.message}`;
    if (message !== this.#createFailure) this.#context.touchAll(this.#options.application.tasks);
    this.#createFailure = message;
    if (failure === undefined || message === undefined) return;
    this.#tell(gangWarning('PlaceholderCreateFailed', message));
    if (failure.kind === 'invalid' || (failure.kind === 'denied' && !this.#options.policy.isHard)) {
      this.#giveUp({ reason: 'ApplicationRejected', message });
    }
  }

  /** Those that are there may have any name, since YuniKorn's are random. */
  #missing(): { name: string; group: TaskGroup }[] {
    return [...this.#groups.values()].flatMap(({ group, placeholders }) => {
      const taken = new Set(Array.from(placeholders, ({ pod }) => pod.name));
      const plans = [];
      for (let index = 0; taken.size + plans.length < group.members; index++) {
        const name = placeholderName(this.#options.application.stated.applicationId, group.name, index);
        if (!taken.has(name)) plans.push({ name, group });
      }
      return plans;
    });
  }

  /** The originator while it lives, and then the oldest real pod beside it. */
  #owner(): Pod | undefined {
    const { application } = this.#options;
    return application.find(({ isPlaceholder }) => !isPlaceholder)?.pod;
  }

  #tell(event: ClusterEvent): void {
    const owner = this.#owner();
    if (owner !== undefined) this.#context.reporter.podEvent(owner, event);
  }
}

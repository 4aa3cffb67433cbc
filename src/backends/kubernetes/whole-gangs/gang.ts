// The pods of one whole gang. The engine places them together; this sees to it that they are bound together, or not at all.
import { isDeepStrictEqual } from 'node:util';
import type { WholeGangSpec } from '../../../engine/index.js';
import { boundAt, type Pod } from '../cluster/model.js';
import { PREEMPTED, type Membership } from '../conventions/index.js';
import type { Domain } from '../filters/node-rules.js';
import { gangWarning } from '../gangs/events.js';
import type { Context } from '../scheduling/context.js';
import { delayAfter } from '../scheduling/delays.js';
import type { Deferral, Permit } from '../scheduling/ports.js';
import type { Task } from '../scheduling/task.js';
import { Breakage } from './breakage.js';
import { Launch } from './launch.js';
import { Successes } from './successes.js';
import { conflictWith, type GangSettings } from './settings.js';

/** `placed` is bound or being bound. `lost` is on a node that the engine does not have. */
type Standing = 'waiting' | 'placed' | 'leaving' | 'lost';

/** How long the members of a gang that an earlier leader left half bound may wait for the rest to be placed. */
const COMPLETE_WITHIN_MS = 2000;
const LEAVING: Deferral = { kind: 'regrouping', message: 'The earlier pods of its gang have not all gone yet' };

export class WholeGang {
  /** For its members' asks. The object is replaced when it changes. */
  spec: WholeGangSpec;
  readonly successes: Successes;
  readonly #context: Context;
  readonly #readSettings: (oldest: Pod, stated: Membership) => GangSettings | Deferral;
  /** In order of arrival. */
  readonly #members = new Map<Task, Standing>();
  readonly #standing: Record<Standing, Set<Task>> = {
    waiting: new Set(),
    placed: new Set(),
    leaving: new Set(),
    lost: new Set(),
  };
  #settings: GangSettings | undefined;
  #deferral: Deferral | undefined;
  #launch: Launch | undefined;
  /** Those that must give their room back, until they are known not to be bound, with the cause. */
  readonly #undone = new Map<Task, string>();
  #failures = 0;
  #backOff: Deferral | undefined;
  readonly #breakage: Breakage;
  /** Since it last had its size, a running member has gone other than by succeeding. */
  #hasLostMember = false;
  /** Where it runs, if it requires a topology. */
  #domain: Domain | undefined;

  constructor(
    name: string,
    first: Pod,
    context: Context,
    readSettings: (pod: Pod, stated: Membership) => GangSettings | Deferral,
  ) {
    this.spec = { name, size: 1 };
    this.successes = new Successes(first.createdAt);
    this.#context = context;
    this.#readSettings = readSettings;
    this.#breakage = new Breakage(context, this.#standing.placed, (timeout) => this.#release(timeout));
  }

  get isEmpty(): boolean {
    return this.#members.size === 0;
  }

  /** Call it whenever a member may have changed. */
  see(task: Task): void {
    if (!this.#members.has(task)) this.successes.countLive(task.pod, 1);
    if (task.node === undefined) this.#undone.delete(task);
    const standing = this.#standingOf(task);
    this.#file(task, standing);
    if (task.pod.node !== undefined) this.#sawBound(task);
    else if (standing === 'lost') this.fail(task, `node ${task.node ?? ''} was removed`);
    this.review();
  }

  lose(task: Task): void {
    if (task.pod.node !== undefined) this.#sawBound(task);
    else this.fail(task, `pod ${task.pod.name} ended before it was bound`);
    this.#file(task, undefined);
    this.#undone.delete(task);
    this.successes.countLive(task.pod, -1);
    this.review();
  }

  /** Why this member must not be placed now. */
  deferralOf({ pod }: Task): Deferral | undefined {
    const stated = pod.managed?.gang;
    return (this.#settings && stated && conflictWith(this.#settings, stated)) ?? this.#deferral;
  }

  /** Call it for a waiting member. The engine places those that join a running gang one by one, on any node. */
  confine({ pod, application }: Task): void {
    const { engine, filters } = this.#context;
    const domain = this.#domain;
    const ask = domain && application && engine.askOf(application.id, pod.uid);
    if (domain !== undefined && ask?.node !== undefined) {
      if (this.#valueOn(ask.node, domain.label) === domain.value) return;
      // It was placed in the same cycle as the gang, before the domain was known here.
      engine.returnToPending(ask.application, ask.key);
    }
    filters.confine(pod.uid, domain);
  }

  /** Why this member must give its room back, if it must. */
  causeOfUndoing(task: Task): string | undefined {
    return this.#undone.get(task);
  }

  /** Call it as a member's bind begins. One that joins a running gang, or is the only one needed, waits for no turn. */
  launch(task: Task): Permit | undefined {
    if (this.#launch === undefined && this.#standing.placed.size === 0 && this.spec.size > 1) this.#begin([]);
    const launch = this.#launch;
    launch?.add(task);
    this.#file(task, 'placed');
    return launch && (() => launch.permitFor(task));
  }

  /** Call it once all pods are restored. It takes over a preemption or a launch that an earlier leader did not finish. */
  resume(): void {
    const { waiting, placed } = this.#standing;
    const preemptedAt = [...this.#members.keys()].reduce(
      (at, { pod }) => Math.max(at, pod.preemptedAt ?? at),
      -Infinity,
    );
    // A gang that has its size without the marked members has lost only those beyond it.
    const marked = [...placed].filter(({ pod }) => pod.preemptedAt !== undefined);
    for (const task of placed.size - marked.length < this.spec.size ? placed : marked) {
      if ((boundAt(task.pod) ?? Infinity) > preemptedAt) continue;
      this.#undone.set(task, PREEMPTED);
      this.#context.touch(task);
    }
    const unbound = new Set(Array.from(waiting, ({ pod }) => pod.uid));
    const isPartial = [...placed].some(({ pod }) => unbound.has(pod.lastOfGang ?? ''));
    if (isPartial && placed.size < this.spec.size) this.#begin(placed);
    this.#hasLostMember =
      this.#breakage.resume(this.#members.keys()) || this.#standing.lost.size + this.#standing.leaving.size > 0;
    this.#reviewBreakage();
  }

  /** The member will not be bound. If the gang was starting with it, the gang is undone. */
  fail(task: Task, cause: string): void {
    if (this.#launch?.awaits(task) === true) this.#undo(this.#launch, cause);
  }

  /** Call it when its PodGroup or its successes have changed. */
  review(): void {
    this.#reviewSettings();
    this.#reviewDomain();
    this.#reviewBreakage();
  }

  /**
   * A gang is also short once the pods that succeeded have been deleted. So it counts as broken only if a member is known
   * to have been lost, or one waits to join it.
   */
  #reviewBreakage(): void {
    const { waiting, placed } = this.#standing;
    const isRunning = placed.size > 0 && this.#launch === undefined && this.#settings !== undefined;
    const isShort = isRunning && placed.size + this.successes.departed < this.spec.size;
    this.#hasLostMember &&= isShort;
    this.#breakage.set(isShort && (this.#hasLostMember || waiting.size > 0));
  }

  #reviewDomain(): void {
    const [{ topology: label }, [first]] = [this.spec, this.#standing.placed];
    const value = label && this.#valueOn(first?.node ?? '', label);
    const domain = label === undefined || value === undefined ? undefined : { label, value };
    if (isDeepStrictEqual(domain, this.#domain)) return;
    this.#domain = domain;
    this.#context.touchAll(this.#standing.waiting);
  }

  #valueOn(node: string, label: string): string | undefined {
    return this.#context.cluster.node(node)?.labels[label];
  }

  #release(timeout: string): void {
    const { placed } = this.#standing;
    const message =
      `Gang ${this.spec.name} has had only ${placed.size} of the ${this.spec.size} members that it needs for ${timeout}, ` +
      "its queue's allot.gang.timeout, so the rest are deleted and it can queue again whole";
    this.#takeBack([...placed], 'GangReleased', message);
    this.review();
  }

  #takeBack(tasks: readonly Task[], action: string, message: string): void {
    for (const task of tasks) {
      if (!this.#members.has(task)) continue;
      this.#undone.set(task, message);
      this.#file(task, this.#standingOf(task));
      task.bind?.stop.abort('undone');
      this.#context.reporter.podEvent(task.pod, gangWarning(action, message));
      this.#context.touch(task);
    }
  }

  #reviewSettings(): void {
    const [oldest] = this.#members.keys();
    const stated = oldest?.pod.managed?.gang;
    if (oldest === undefined || stated === undefined) return;
    const read = this.#readSettings(oldest.pod, stated);
    const [settings, refusal] = 'kind' in read ? [undefined, read] : [read, undefined];
    const { waiting, placed, leaving } = this.#standing;
    // The engine would take the pods that are leaving for a running gang, and add their successors one by one.
    const deferral = refusal ?? this.#backOff ?? (leaving.size > 0 && placed.size === 0 ? LEAVING : undefined);
    const spec = settings && {
      name: this.spec.name,
      size: this.successes.lessen(settings.size),
      topology: settings.topology,
      preferredTopology: settings.preferredTopology,
    };

    const isNewToAll = deferral?.message !== this.#deferral?.message || !haveSameEffect(settings, this.#settings);
    [this.#settings, this.#deferral] = [settings, deferral];
    if (isNewToAll) this.#context.touchAll(waiting);
    if (spec === undefined || isDeepStrictEqual(spec, this.spec)) return;
    this.spec = spec;
    // One member's ask tells the engine. It needs a running gang's size too, to know which members are beyond it.
    for (const task of placed.size > 0 ? placed : waiting) {
      if (task.node === undefined && this.deferralOf(task) !== undefined) continue;
      this.#context.touch(task);
      break;
    }
  }

  #standingOf(task: Task): Standing {
    if (task.node === undefined) return 'waiting';
    if (!this.#context.hasNode(task.node)) return 'lost';
    const isLeaving = task.pod.isTerminating || task.ending !== undefined || this.#undone.has(task);
    return isLeaving ? 'leaving' : 'placed';
  }

  #file(task: Task, standing: Standing | undefined): void {
    const previous = this.#members.get(task);
    if (previous === standing) return;
    if (previous === 'placed' && (task.pod.phase !== 'Succeeded' || task.pod.wasStopped)) this.#hasLostMember = true;
    if (previous !== undefined) this.#standing[previous].delete(task);
    if (standing === undefined) this.#members.delete(task);
    else {
      this.#members.set(task, standing);
      this.#standing[standing].add(task);
    }
  }

  #begin(bound: Iterable<Task>): void {
    const launch = (this.#launch = new Launch(this.spec.size, bound));
    this.#context.later(COMPLETE_WITHIN_MS, () => {
      if (this.#launch !== launch || launch.isFullyPlaced) return;
      this.#undo(launch, 'its binding was interrupted, and the other pods cannot be placed now');
    });
  }

  #sawBound(task: Task): void {
    this.#launch?.sawBound(task);
    if (this.#launch?.isDone !== true) return;
    this.#launch = undefined;
    this.#failures = 0;
  }

  #undo(launch: Launch, cause: string): void {
    const message = `Gang ${this.spec.name} could not start whole, and was undone: ${cause}`;
    const backOff: Deferral = { kind: 'regrouping', message };
    this.#launch = undefined;
    this.#backOff = backOff;
    this.#takeBack(launch.callOff(), 'GangUndone', message);
    this.#context.later(delayAfter(++this.#failures), () => {
      if (this.#backOff === backOff) this.#backOff = undefined;
      this.review();
    });
    this.review();
  }
}

function haveSameEffect(a: GangSettings | undefined, b: GangSettings | undefined): boolean {
  const hasSameLevels = a?.preferredTopology?.join() === b?.preferredTopology?.join();
  return a?.size === b?.size && a?.topology === b?.topology && hasSameLevels && a?.api === b?.api;
}

// Brings one task up to date. It compares what the mirror says with what the engine says, and never asks which change
// came last, so a decision that a watch event has overtaken does no harm.
import { quote } from '../../../config/findings.js';
import type { AskView } from '../../../engine/index.js';
import { withoutModels } from '../../../resources/models.js';
import { isOver } from '../cluster/model.js';
import { ANNOTATIONS, NOBODY, PREEMPTED } from '../conventions/index.js';
import { holderOf, isCancelled } from '../jobs/pods.js';
import type { WholeGangs } from '../whole-gangs/index.js';
import { misdeclared } from '../whole-gangs/settings.js';
import type { Applications } from './applications.js';
import type { Cache } from './cache.js';
import type { Charges } from './charges.js';
import type { Context } from './context.js';
import { delayAfter } from './delays.js';
import type { BindOutcome, Deferral } from './ports.js';
import { Stop } from './stop.js';
import type { Bind, Task } from './task.js';
import { decideTimeChange, endOverdue, maxGraceOf, sendTimeAnswer } from './time-limits.js';

const GATED: Deferral = { kind: 'gated', message: 'It has scheduling gates' };
const UNWANTED: Deferral = { kind: 'ending', message: 'Nothing needs this placeholder any more' };
const CANCELLED: Deferral = { kind: 'ending', message: 'Its task has been cancelled' };
/** Given a reason, an abort does not build an error with a stack. */
const SETTLED = 'settled';

export class Reconciler {
  readonly #context: Context;
  readonly #applications: Applications;
  readonly #cache: Cache;
  readonly #wholeGangs: WholeGangs;
  readonly #charges: Charges;

  constructor(context: Context, applications: Applications, cache: Cache, wholeGangs: WholeGangs, charges: Charges) {
    this.#charges = charges;
    this.#context = context;
    this.#applications = applications;
    this.#cache = cache;
    this.#wholeGangs = wholeGangs;
  }

  /** Returns false once the task is over. */
  reconcile(task: Task): boolean {
    const consumer = this.#context.filters.devices.consumer(task.pod.uid);
    const isLive = this.#update(task);
    if (consumer === undefined || consumer.claims.length === 0) return isLive;
    const ask = this.#cache.askOf(task);
    if (ask !== undefined) task.pod.withClaims = withoutModels(ask.resources);
    this.#charges.settle(consumer, task.node !== undefined && ask?.node !== undefined);
    return isLive;
  }

  #update(task: Task): boolean {
    const { pod } = task;
    if (pod.node !== undefined) this.#sawBound(task);
    if (isOver(pod)) {
      if (this.#linger(task)) return true;
      this.#end(task);
      return false;
    }
    this.join(task, false);
    this.#wholeGangs.see(task);
    if (isCancelled(pod)) this.#cancel(task);
    decideTimeChange(this.#context, task);
    if (task.node !== undefined) this.#place(task, task.node);
    else if (pod.managed !== undefined) this.#wait(task);
    else this.#cache.keepNominatedRoom(task);
    if (pod.node !== undefined) sendTimeAnswer(this.#context, task);
    if (pod.changes.length > 0 && task.application) this.#context.recorder?.changed(task.application.job, pod.changes);
    return true;
  }

  join(task: Task, isRecovering: boolean): void {
    const { managed, isGated } = task.pod;
    if (isRecovering && task.node !== undefined) task.grantedMs = task.pod.grantedMs ?? managed?.timeLimitMs ?? null;
    if (task.application?.state === 'retired') {
      // The next gang of this id must not adopt it, and with it the time that it has used up.
      if (task.isPlaceholder) this.#delete(task, undefined);
      // What runs in spite of its application's failure needs another.
      if (task.node !== undefined) this.#applications.leave(task);
    }
    if (managed === undefined || isGated || task.application !== undefined) return;
    if ((managed.fault ?? managed.awaitsPodGroup) !== undefined && task.node === undefined) return;
    if (managed.isPlaceholder && task.ending !== undefined) return;
    const application = this.#applications.join(task, managed, isRecovering);
    if (managed.conflict !== undefined && task.node === undefined) this.#warn(task, 'Scheduling', managed.conflict);
    if (managed.unvouchedUser !== undefined && !managed.isPlaceholder && application?.user === NOBODY.user) {
      const message =
        `It counts as nobody's: it names user ${quote(managed.unvouchedUser)} in ${ANNOTATIONS.userInfo}, but Allot's ` +
        "webhook was not in force when it was created. Where the site's own admission writes that annotation, run " +
        'Allot with --trust-user-annotation';
      this.#warn(task, 'UserNotVouched', message);
    }
  }

  #sawBound(task: Task): void {
    const { bind, pod } = task;
    if (bind === undefined) return;
    if (bind.node === pod.node && bind.isOwn) this.#context.reporter.bound(task, bind.node);
    bind.stop.abort(SETTLED);
    task.bind = task.bindFailure = undefined;
  }

  #linger(task: Task): boolean {
    const until = this.#charges.lingersUntil(task);
    const ask = until === undefined ? undefined : this.#cache.askOf(task);
    if (until === undefined || ask === undefined) return false;
    return this.#context.engine.expectRelease(ask.application, ask.key, until).ok;
  }

  #end(task: Task): void {
    task.bind?.stop.abort(SETTLED);
    task.bind = undefined;
    task.ending?.abort(SETTLED);
    task.answering?.abort(SETTLED);
    this.#context.recorder?.ended(task);
    this.#cache.forget(task);
    this.#stopWaiting(task);
    if (task.pod.managed !== undefined) this.#context.reporter.ended(task);
    this.#wholeGangs.leave(task);
    this.#applications.leave(task);
  }

  /** A bind that is under way holds its room like one that has succeeded, even on a node that has gone and come back. */
  #place(task: Task, node: string): void {
    const { application } = task;
    this.#stopWaiting(task);
    const isNodeKnown = this.#context.hasNode(node);
    const isAdmitted = isNodeKnown && application !== undefined && this.#applications.admit(application);
    const isWanted = this.#keepInGang(task, isNodeKnown);
    if (!isNodeKnown) {
      task.bind?.stop.abort(SETTLED);
      this.#cache.forget(task);
    } else if (isAdmitted && (isWanted || this.#cache.askOf(task)) && this.#cache.ask(task, application, node).ok) {
      const ask = this.#cache.askOf(task);
      this.#evictIfTold(task, ask);
      if (ask !== undefined && (ask.evicting !== undefined || task.pod.isTerminating))
        this.#cache.expectRelease(task, ask);
    } else this.#cache.countAsForeign(task, node);
    const undoing = task.pod.node === undefined ? undefined : task.wholeGang?.causeOfUndoing(task);
    if (undoing !== undefined) this.#delete(task, undoing);
    if (task.ending !== undefined) task.wholeGang?.see(task);
    this.#context.recorder?.running(task);
    if (application?.state === 'retired') this.#context.touch(task);
  }

  #wait(task: Task): void {
    const { application, pod } = task;
    // Admitting it would create its placeholders, which would take room.
    const isHeldBack = pod.managed?.taskGroups !== undefined && holderOf(pod, pod.managed) !== null;
    const isAdmitted = application !== undefined && !isHeldBack && this.#applications.admit(application);
    if (isAdmitted && application.isStranded && !task.isPlaceholder) {
      // It joined before that was known. When it is looked at again, it goes to a branch.
      this.#cache.forget(task);
      this.#wholeGangs.leave(task);
      this.#applications.leave(task);
      this.#context.touch(task);
      return;
    }
    const isWanted = this.#keepInGang(task, true);
    const deferral = isWanted ? this.#deferralOf(task) : UNWANTED;
    task.wholeGang?.confine(task);
    const outcome = deferral === undefined && isAdmitted ? this.#cache.ask(task, application, undefined) : undefined;
    if (outcome?.ok !== true) {
      this.#cache.forget(task);
      if (outcome !== undefined && task.deferral?.message !== outcome.message) {
        this.#warn(task, 'TaskRejected', outcome.message);
      }
      this.#startWaiting(task, outcome === undefined ? deferral : { kind: 'refused', message: outcome.message });
      return;
    }
    const ask = this.#cache.askOf(task);
    if (ask?.node === undefined) this.#startWaiting(task, undefined);
    else if (ask.evicting === undefined) this.#bind(task, ask.node, ask.timeLimitMs);
    else if (task.isPlaceholder) this.#evictIfTold(task, ask);
    else {
      // It was preempted before its bind began, so it has lost nothing.
      this.#context.engine.returnToPending(ask.application, pod.uid);
      this.#startWaiting(task, undefined);
    }
  }

  #deferralOf(task: Task): Deferral | undefined {
    const { application, pod } = task;
    if (application === undefined) {
      const { fault, awaitsPodGroup } = (pod.isGated ? undefined : pod.managed) ?? {};
      if (fault !== undefined) return misdeclared(fault);
      return awaitsPodGroup === undefined ? GATED : { kind: 'no-pod-group', message: awaitsPodGroup };
    }
    const { failure, awaits } = application;
    if (failure !== undefined) {
      if (task.ending === undefined) {
        task.ending = new AbortController();
        this.#warn(task, 'ApplicationFailed', `${failure.reason}: ${failure.message}`);
        void this.#context.actions.fail(pod, failure.reason, failure.message, task.ending.signal);
      }
      return { kind: 'ending', message: failure.message };
    }
    if (isCancelled(pod)) return CANCELLED;
    const by = holderOf(pod, pod.managed);
    if (by !== null) return { kind: 'on-hold', by, message: `User ${by} has put it on hold` };
    if (task.isEvicted) return { kind: 'ending', message: 'It has been preempted' };
    if (awaits !== undefined) return { kind: 'admitting', message: awaits };
    const quotaFault = this.#context.cluster.namespace(pod.namespace)?.fault;
    if (quotaFault !== undefined) return { kind: 'invalid-quota', message: quotaFault };
    return task.isPlaceholder ? undefined : (application.gang?.deferral ?? task.wholeGang?.deferralOf(task));
  }

  /** Tells its gang of it, and deletes it if it is a placeholder that is not wanted. */
  #keepInGang(task: Task, isNodeKnown: boolean): boolean {
    const { application } = task;
    // Its application has yet to be looked at, so whether there is a gang is not known.
    if (isNodeKnown && application?.state === 'new' && application.failure === undefined) return true;
    const isWanted = application?.gang?.see(task, isNodeKnown) ?? !task.isPlaceholder;
    if (!isWanted) this.#delete(task, undefined);
    return isWanted;
  }

  #evictIfTold(task: Task, ask: AskView | undefined): void {
    if (ask?.evicting === undefined || task.isEvicted) return;
    if (ask.evicting === 'time-limit' && !task.isPlaceholder) {
      if (task.ending !== undefined || task.pod.node === undefined) return;
      if (task.pod.isTerminating) this.#delete(task, undefined);
      else endOverdue(this.#context, task, ask.timeLimitMs ?? 0, (graceMs) => this.#delete(task, undefined, graceMs));
      return;
    }
    if (ask.evicting === 'timeout') task.application?.gang?.expire();
    this.#delete(task, ask.evicting === 'preempted' ? PREEMPTED : undefined);
  }

  /** A bind that is under way is left to finish, since how a pod is ended depends on whether it has a node. */
  #cancel(task: Task): void {
    const { pod } = task;
    if (task.ending !== undefined || task.bind !== undefined || pod.isTerminating) return;
    task.ending = new AbortController();
    pod.stopCause = 'cancelled';
    void this.#context.actions.cancel(pod, task.ending.signal);
  }

  /** Its owner chooses its grace period, also when deleting it, and must not be able to outstay a limit that way. */
  #delete(task: Task, disruption: string | undefined, longestGraceMs = maxGraceOf(this.#context, task)): void {
    if (task.isEvicted) return;
    const { pod } = task;
    const mark = pod.isTerminating ? undefined : disruption;
    if (mark !== undefined) pod.stopCause ??= 'preempted';
    task.isEvicted = true;
    task.ending ??= new AbortController();
    const ownGraceMs = pod.graceEndsAt === undefined ? (pod.managed?.gracePeriodMs ?? 0) : pod.graceEndsAt - Date.now();
    const graceMs = ownGraceMs > longestGraceMs ? longestGraceMs : undefined;
    if (!pod.isTerminating || graceMs !== undefined)
      void this.#context.actions.delete(pod, mark, task.ending.signal, graceMs);
    if (task.node === undefined) this.#context.touch(task);
  }

  #bind(task: Task, node: string, timeLimitMs: number | undefined): void {
    const context = this.#context;
    const bind: Bind = { node, isOwn: true, stop: new Stop() };
    task.bind = bind;
    task.bindsClaims = context.filters.hasClaims(task.pod.uid) || task.pod.withClaims !== undefined;
    task.grantedMs = timeLimitMs ?? null;
    this.#stopWaiting(task);
    const options = { timeLimitMs, permit: task.wholeGang?.launch(task) };
    void context.actions.bind(task.pod, node, bind.stop, options).then((outcome) => {
      const isAsPlanned = outcome.kind === 'gone' || (outcome.kind === 'bound' && outcome.node === node);
      if (task.bind === bind && !isAsPlanned) context.run(() => this.#bindWentOtherwise(task, bind, outcome));
    });
  }

  #bindWentOtherwise(task: Task, bind: Bind, outcome: Exclude<BindOutcome, { kind: 'gone' }>): void {
    const { engine } = this.#context;
    this.#context.touch(task);
    if (outcome.kind === 'bound') {
      bind.node = outcome.node;
      bind.isOwn = false;
      return;
    }
    const { stage, node, message } = outcome;
    const isCalledOff = task.wholeGang?.causeOfUndoing(task) !== undefined;
    const delayMs = isCalledOff ? 0 : delayAfter(++task.failedBinds);
    task.bind = undefined;
    const ask = this.#cache.askOf(task);
    if (ask !== undefined) engine.returnToPending(ask.application, ask.key, delayMs);
    if (isCalledOff) return;
    task.bindFailure = { stage, node, message, retryAt: engine.now + delayMs };
    task.wholeGang?.fail(task, `binding pod ${task.pod.name} to node ${node} failed: ${message}`);
    const reason = stage === 'volumes' ? 'PodVolumesBindFailure' : 'PodBindFailure';
    this.#warn(task, reason, `Binding to node ${node} failed: ${message}`);
  }

  #startWaiting(task: Task, deferral: Deferral | undefined): void {
    if (task.isWaiting && task.deferral?.message === deferral?.message) return;
    task.isWaiting = true;
    task.deferral = deferral;
    this.#context.reporter.waiting(task);
  }

  #stopWaiting(task: Task): void {
    if (!task.isWaiting) return;
    task.isWaiting = false;
    task.deferral = undefined;
    this.#context.reporter.stoppedWaiting(task);
  }

  #warn({ pod }: Task, reason: string, message: string): void {
    this.#context.reporter.podEvent(pod, { type: 'Warning', reason, message });
  }
}

// Decides which waiting pods to tell what, and when. It writes nothing itself.
import type { Runtime } from '../../../runtime/runtime.js';
import { Slice } from '../../../runtime/slices.js';
import { isFinished } from '../cluster/model.js';
import type { TaskView } from '../scheduling/ports.js';
import type { PendingReasons } from './pending-reasons.js';
import { Verdicts, type Verdict } from './verdicts.js';

export interface Telling {
  readonly task: TaskView;
  readonly verdict: Verdict;
  /** The node that it is being bound to, or where its victims are leaving. */
  readonly nominatedNode: string | undefined;
  readonly needsCondition: boolean;
  readonly needsEvent: boolean;
}

interface Entry {
  readonly task: TaskView;
  /** It is told nothing before this, since most pods are bound by then. */
  quietUntil: number;
  gist: string | undefined;
  toldAt: number;
  eventAt: number;
}

const QUIET_MS = 750;
const QUIET_WHILE_BINDING_MS = 10_000;
/** Other schedulers and autoscalers must soon hear where a pod is going that waits for volumes or devices. */
const QUIET_WHILE_BINDING_CLAIMS_MS = 1500;
const ROUND = { tellings: 200, workMs: 20 };
/** An assessment reads every waiting ask, so the pause after one is this many times what it took. */
const ASSESSMENT_PAUSE = 40;
/** How soon a pod may be told again. The wait grows with the backlog, so that all of them stay within `perSecond`. */
const PACE = {
  gist: { leastMs: 3000, perSecond: 100 },
  numbers: { leastMs: 30_000, perSecond: 10 },
  /** The API server keeps an event for an hour, and `kubectl describe` shows no condition's message. */
  event: { leastMs: 45 * 60_000, perSecond: 50 },
};

export class WaitingPods {
  readonly #runtime: Runtime;
  readonly #pendingReasons: PendingReasons;
  readonly #entries = new Map<string, Entry>();
  /** These are looked at first: the pods that an autoscaler must hear of, and then those with news of their own. */
  readonly #urgent = new Set<Entry>();
  readonly #news = new Set<Entry>();
  /** The walk over all of them that is under way. It may take many rounds. */
  #sweep: Iterator<Entry, undefined> | undefined;
  #sweepAt = Infinity;
  #isAssessmentStale = false;
  #assessedAt = -Infinity;
  #nextAssessmentAt = 0;

  constructor(runtime: Runtime, pendingReasons: PendingReasons) {
    this.#runtime = runtime;
    this.#pendingReasons = pendingReasons;
    runtime.onTurn(() => (this.#isAssessmentStale = true));
  }

  get size(): number {
    return this.#entries.size;
  }

  /** It has begun to wait, or something of its own has changed. */
  note(task: TaskView, now: number): void {
    const known = this.#entries.get(task.pod.uid);
    if (known !== undefined && known.task !== task) this.remove(known.task);
    const isNew = known?.task !== task;
    const entry = isNew ? { task, quietUntil: now + QUIET_MS, gist: undefined, toldAt: -Infinity, eventAt: 0 } : known;
    entry.quietUntil = Math.min(entry.quietUntil, now + QUIET_MS);
    this.#entries.set(task.pod.uid, entry);
    this.#news.add(entry);
    this.#isAssessmentStale = true;
  }

  /** Its bind has begun. If that takes long, as volumes can, what it was told before must not stand. */
  hush(task: TaskView, now: number): void {
    const entry = this.#entries.get(task.pod.uid);
    if (entry === undefined) return;
    const quietMs = task.bindsClaims ? QUIET_WHILE_BINDING_CLAIMS_MS : QUIET_WHILE_BINDING_MS;
    if (task.bindFailure === undefined) entry.quietUntil = now + quietMs;
    this.#news.add(entry);
  }

  remove({ pod }: TaskView): void {
    const entry = this.#entries.get(pod.uid);
    if (entry === undefined) return;
    this.#entries.delete(pod.uid);
    this.#urgent.delete(entry);
    this.#news.delete(entry);
  }

  /** Its condition could not be written. */
  retry({ pod }: TaskView, at: number): void {
    const entry = this.#entries.get(pod.uid);
    if (entry === undefined) return;
    entry.quietUntil = at;
    entry.toldAt = -Infinity;
    this.#news.add(entry);
  }

  /** One round's worth, which the caller must tell. A round in which nothing has changed reads no pod. */
  async take(now: number): Promise<Telling[]> {
    if (this.#isAssessmentStale && now >= this.#nextAssessmentAt) this.#assess(now);
    if (this.#sweep === undefined && now >= this.#sweepAt) {
      this.#sweep = this.#entries.values();
      this.#sweepAt = Infinity;
    }
    if (this.#sweep === undefined && this.#urgent.size + this.#news.size === 0) return [];

    const tellings: Telling[] = [];
    const [slice, candidates] = [new Slice(), this.#candidates(now)];
    for (let workMs = 0, isDone = false; !isDone && workMs < ROUND.workMs;) {
      await slice.next();
      const began = performance.now();
      isDone = this.#review(candidates, slice, now, tellings);
      workMs += performance.now() - began;
    }
    return tellings;
  }

  #assess(now: number): void {
    const began = performance.now();
    for (const uid of this.#pendingReasons.assess()) {
      const entry = this.#entries.get(uid);
      if (entry !== undefined) this.#urgent.add(entry);
    }
    this.#isAssessmentStale = false;
    this.#assessedAt = this.#sweepAt = now;
    this.#nextAssessmentAt = now + ASSESSMENT_PAUSE * (performance.now() - began);
  }

  *#candidates(now: number): Iterator<Entry, undefined> {
    for (const line of [this.#urgent, this.#news]) {
      for (const entry of line) {
        if (!this.#isRipe(entry, now)) continue;
        line.delete(entry);
        yield entry;
      }
    }
    for (let entry = this.#sweep?.next().value; entry !== undefined; entry = this.#sweep?.next().value) {
      if (this.#isRipe(entry, now)) yield entry;
    }
    this.#sweep = undefined;
  }

  /** One that no assessment has seen might be told the wrong reason, and have to be told again at once. */
  #isRipe({ quietUntil, gist }: Entry, now: number): boolean {
    if (now < quietUntil) return false;
    return gist !== undefined || !this.#isAssessmentStale || quietUntil - QUIET_MS <= this.#assessedAt;
  }

  /** True if the round is over. */
  #review(candidates: Iterator<Entry, undefined>, slice: Slice, now: number, tellings: Telling[]): boolean {
    const verdicts = this.#runtime.read((engine) => new Verdicts(engine.inquire(), this.#pendingReasons, engine.now));
    do {
      const entry = candidates.next().value;
      if (entry === undefined) return true;
      const { pod } = entry.task;
      if (pod.node !== undefined || pod.isTerminating || isFinished(pod)) this.remove(entry.task);
      else if (entry.toldAt !== now) {
        const verdict = verdicts.of(entry.task);
        const telling = verdict && this.#tellingFor(entry, verdict, now);
        if (telling !== undefined && tellings.push(telling) === ROUND.tellings) return true;
      }
    } while (!slice.isOver);
    return false;
  }

  #tellingFor(entry: Entry, verdict: Verdict, now: number): Telling | undefined {
    const { task } = entry;
    const { reason, message } = task.pod.scheduled ?? {};
    const isNewReason = verdict.reason !== undefined && verdict.reason !== reason;
    const nominatedNode = task.node ?? this.#claimedNodeOf(task);
    const isNewNomination = verdict.reason !== undefined && nominatedNode !== task.pod.nominatedNode;
    const needsCondition =
      isNewReason || isNewNomination || (verdict.reason !== undefined && verdict.message !== message);
    if (entry.gist === undefined && verdict.reason !== undefined && !needsCondition) {
      // The leader before this one has told it the same.
      entry.gist = verdict.gist;
      entry.eventAt = now - this.#waitMs('event') / 2;
    }
    const isNewGist = verdict.gist !== entry.gist;
    const renewalAt = entry.eventAt + this.#waitMs('event');
    const conditionAt = needsCondition ? entry.toldAt + this.#waitMs(isNewGist ? 'gist' : 'numbers') : Infinity;
    const gistAt = isNewGist ? entry.toldAt + this.#waitMs('gist') : Infinity;
    const dueAt = isNewNomination || (isNewReason && isNewGist) ? now : Math.min(conditionAt, gistAt, renewalAt);
    if (now < dueAt) {
      this.#sweepAt = Math.min(this.#sweepAt, dueAt);
      return undefined;
    }
    const needsEvent = isNewGist || now >= renewalAt;
    if (needsEvent) entry.eventAt = now;
    entry.gist = verdict.gist;
    entry.toldAt = now;
    // The mirror may be behind the last telling, so a later look must find that the pod says what it should.
    this.#sweepAt = Math.min(this.#sweepAt, now + this.#waitMs('gist'));
    return { task, verdict, nominatedNode, needsCondition, needsEvent };
  }

  #claimedNodeOf({ pod, application }: TaskView): string | undefined {
    return application && this.#runtime.read((engine) => engine.askOf(application.id, pod.uid)?.claimedNode);
  }

  #waitMs(change: keyof typeof PACE): number {
    const { leastMs, perSecond } = PACE[change];
    return Math.max(leastMs, (1000 * this.#entries.size) / perSecond);
  }
}

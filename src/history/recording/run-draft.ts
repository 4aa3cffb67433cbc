// One run's row, while a transaction changes it. What has ended never changes again, so nothing is counted twice.
import type { JobChange } from '../../jobs/model/changes.js';
import { culpritOf, type TaskEnd } from '../../jobs/model/outcome.js';
import { timesOf } from '../../jobs/model/times.js';
import type { Resources } from '../../resources/quantity.js';
import { ResourceSum } from '../../resources/sum.js';
import {
  keyOfChange,
  type AllocationEnd,
  type AllocationUpdate,
  type RunEnd,
  type RunRequest,
  type RunUpdate,
  type StateChange,
} from '../model.js';
import { storable } from '../store/bulk.js';
import type { AllocationRow, RunRow } from '../store/schema.js';
import { OPEN, spanOf } from '../store/spans.js';
import {
  addWaits,
  cappedAt,
  scaledTo,
  sumOf,
  totalOf,
  type WaitAccount,
  type WaitCount,
  type Waits,
} from '../waits.js';
import type { DailyChanges } from './days.js';
import { NO_SPANS, RunningTimeDraft } from './running-time.js';

const MOST_STATES = 100;
const MOST_CHANGES = 2000;

export const TASK_COLUMNS = ['number', 'ask_key', 'started_at', 'ended_at', 'outcome', 'exit_code'] as const;
/** What a run's times and outcome take from an allocation that is no placeholder. */
export type TaskRow = Pick<AllocationRow, (typeof TASK_COLUMNS)[number]>;

/** When its last task ended, and an outcome other than success if any attempt had one. */
type LatestEnd = Pick<AllocationEnd, 'at' | 'outcome'>;

export class RunDraft {
  readonly #row: RunRow;
  readonly #used: ResourceSum;
  readonly #lostToPreemption: ResourceSum;
  readonly #time: RunningTimeDraft;
  readonly #throttle: number | undefined;
  /** The allocations that this transaction has added, without placeholders. */
  readonly #added: AllocationRow[] = [];
  #latestEnd: LatestEnd | null;
  #account: WaitAccount | null;
  #end: (RunEnd & { at: number }) | undefined;
  #isEarliestClosed = false;

  constructor(row: RunRow) {
    this.#row = row;
    this.#used = ResourceSum.parse(row.used);
    this.#lostToPreemption = ResourceSum.parse(row.lost_to_preemption);
    this.#time = new RunningTimeDraft(row);
    this.#throttle = (JSON.parse(row.request ?? '{}') as RunRequest).throttle;
    this.#latestEnd = JSON.parse(row.latest_end ?? 'null') as LatestEnd | null;
    this.#account = JSON.parse(row.wait_account ?? 'null') as WaitAccount | null;
  }

  static create(id: number, update: RunUpdate): RunDraft {
    return new RunDraft({
      id,
      application: storable(update.application),
      origin: update.origin,
      name: update.name,
      user_name: storable(update.user),
      group_name: '',
      group_names: '[]',
      partition_name: '',
      queue: '',
      namespace: storable(update.tags.namespace ?? ''),
      tags: JSON.stringify(update.tags),
      priority: update.priority,
      submitted_at: update.submittedAt,
      started_at: null,
      ended_at: null,
      outcome: null,
      exit_code: null,
      message: null,
      states: '[]',
      changes: null,
      allocations: 0,
      ran_ms: 0,
      running_since: null,
      spans: NO_SPANS,
      wait_account: null,
      waited_ms: 0,
      waits: '{}',
      used: '{}',
      lost_to_preemption: '{}',
      latest_end: null,
      request: update.request === undefined ? null : JSON.stringify(update.request),
      admitted_at: null,
      seen: 0,
    });
  }

  get id(): number {
    return this.#row.id;
  }

  /** `completeUntil` is the last time at which a server is known to have run. */
  update(update: RunUpdate, generation: number, completeUntil: number): void {
    const row = this.#row;
    row.origin = update.origin;
    row.seen = generation;
    row.admitted_at ??= update.admittedAt ?? null;
    // Its usage must stay under one heading, since the daily totals cannot be moved.
    if (row.allocations === 0 && row.ended_at === null) {
      row.partition_name = update.partition;
      row.queue = storable(update.queue);
      row.group_name = storable(update.group);
      row.group_names = JSON.stringify(update.groups);
    }
    const since = update.states[0]?.at;
    if (since !== undefined) {
      const earlier = (JSON.parse(row.states) as StateChange[]).filter(({ at }) => at < since);
      row.states = JSON.stringify([...earlier, ...update.states].slice(-MOST_STATES));
    }
    const { changes, waitCount, longestWithdrawn } = update;
    if (changes !== undefined) this.#addChanges(changes);
    if (waitCount !== undefined) this.#addCount(waitCount, completeUntil);
    if (longestWithdrawn !== undefined) this.#noteTaskWait(sumOf(longestWithdrawn), JSON.stringify(longestWithdrawn));
  }

  addAllocation(update: AllocationUpdate): AllocationRow {
    const run = this.#row;
    const waits = this.#waitsOfTask(update);
    const row: AllocationRow = {
      run_id: run.id,
      number: ++run.allocations,
      identity: update.identity,
      ask_key: update.key,
      attempt: update.attempt,
      name: update.name,
      node: update.node,
      resources: JSON.stringify(update.resources),
      is_placeholder: update.isPlaceholder ? 1 : 0,
      priority: update.priority,
      time_limit_ms: update.timeLimitMs,
      asked_at: Math.min(update.askedAt, update.startedAt),
      started_at: update.startedAt,
      first_started_at: null,
      ended_at: null,
      span: OPEN,
      outcome: null,
      exit_code: null,
      waits: waits === undefined ? null : JSON.stringify(waits),
      preempted_for: null,
      request: update.request === undefined ? null : JSON.stringify(update.request),
      held_ms: null,
      seen: 0,
    };
    if (!update.isPlaceholder) {
      run.started_at = Math.min(run.started_at ?? Infinity, row.started_at);
      this.#added.push(row);
      this.#time.note(row);
    }
    this.#noteTaskWait(row.started_at - row.asked_at, row.waits ?? '{}');
    return row;
  }

  /**
   * Returns a new row, closed, for the time at the old size. The given row goes on at the new size and keeps its
   * identity, which is all that a later server knows of it.
   */
  resizeAllocation(row: AllocationRow, resources: Resources, at: number, days: DailyChanges): AllocationRow {
    const before = { ...row, number: ++this.#row.allocations, identity: `${row.identity}@${at}` };
    this.closeAllocation(before, { at, outcome: 'resized', exitCode: null }, days);
    row.first_started_at ??= row.started_at;
    row.started_at = at;
    row.resources = JSON.stringify(resources);
    return before;
  }

  closeAllocation(row: AllocationRow, end: AllocationEnd, days: DailyChanges): void {
    const resources = JSON.parse(row.resources) as Resources;
    // Two clocks may have been read, or one may have been set.
    const at = Math.max(end.at, row.started_at);
    const heldMs = at - row.started_at;
    Object.assign(row, { ended_at: at, span: spanOf(heldMs), outcome: end.outcome, exit_code: end.exitCode });
    this.#used.add(resources, heldMs);
    if (end.outcome === 'preempted') this.#lostToPreemption.add(resources, heldMs);
    days.add(this.#row, row, resources, at);
    if (row.is_placeholder) return;
    this.#time.note(row);
    this.#isEarliestClosed ||= row.started_at <= (this.#row.running_since ?? -Infinity);
    if (end.outcome === 'resized') return;
    const known = this.#latestEnd ?? { at, outcome: end.outcome };
    this.#latestEnd = {
      at: Math.max(at, known.at),
      outcome: end.outcome === 'succeeded' ? known.outcome : end.outcome,
    };
  }

  /** An end that says no time is when its last task ended or was withdrawn or, if there was none, `now`. */
  close(end: RunEnd, now: number, withdrawnAt = 0): void {
    const at = end.at ?? (Math.max(this.#latestEnd?.at ?? 0, withdrawnAt) || now);
    if (this.#row.ended_at === null) this.#end ??= { ...end, at: Math.max(at, this.#row.submitted_at) };
  }

  get hasHeldAnything(): boolean {
    return this.#latestEnd !== null;
  }

  /** What `toRow` must be given, if anything. Most runs need nothing but the news. */
  get needs(): 'all-tasks' | 'earliest-open' | undefined {
    const isInDoubt = this.#latestEnd !== null && (this.#latestEnd.outcome !== 'succeeded' || this.#row.spans === null);
    if (this.#time.needsAll || (this.#end && this.#end.outcome === undefined && isInDoubt)) return 'all-tasks';
    return this.#isEarliestClosed ? 'earliest-open' : undefined;
  }

  /** Call it once. `found` is what it `needs`, as stored with this transaction's changes. */
  toRow(found: readonly TaskRow[] | undefined): RunRow {
    const row = this.#row;
    const all = this.needs === 'all-tasks' ? found : undefined;
    if (all) this.#time.recount(all, all.length >= row.allocations);
    let earliest = (found ? null : row.running_since) ?? Infinity;
    for (const each of found ?? this.#added) if (each.ended_at === null) earliest = Math.min(earliest, each.started_at);
    const { ranMs, runningSince } = this.#time.settle(earliest === Infinity ? null : earliest);
    if (this.#end) {
      const { at, message = null } = this.#end;
      const { outcome, exitCode = null } = this.#end.outcome ? this.#end : this.#endOf(all ?? []);
      Object.assign(row, { ended_at: at, outcome, exit_code: exitCode, message });
    }
    this.#measureOutage();
    return {
      ...row,
      ran_ms: ranMs,
      running_since: runningSince,
      spans: row.ended_at !== null && runningSince === null ? null : this.#time.toStored(),
      wait_account: this.#account && JSON.stringify(this.#account),
      used: this.#used.toStored(),
      lost_to_preemption: this.#lostToPreemption.toStored(),
      latest_end: this.#latestEnd && JSON.stringify(this.#latestEnd),
    };
  }

  /** Where the back end names no outcome. Each task ends as its last attempt did. */
  #endOf(all: readonly TaskRow[]): RunEnd {
    const tasks = new Map<string, TaskEnd>();
    for (const { ask_key, number, ended_at, outcome, exit_code } of all.toSorted(
      (a, b) => a.started_at - b.started_at,
    )) {
      if (outcome === null || outcome === 'replaced' || outcome === 'resized') continue;
      tasks.set(ask_key, { task: number, outcome, endedAt: ended_at, exitCode: exit_code, message: null });
    }
    const culprit = culpritOf(tasks.values(), false);
    if (culprit) return { outcome: culprit.outcome, exitCode: culprit.exitCode || null };
    return this.hasHeldAnything ? { outcome: 'succeeded', exitCode: 0 } : { outcome: 'cancelled' };
  }

  #addChanges(told: readonly JobChange[]): void {
    const row = this.#row;
    const all = [...(JSON.parse(row.changes ?? '[]') as JobChange[]), ...told];
    const changes = [...new Map(all.map((change) => [keyOfChange(change), change])).values()];
    for (const change of changes.sort((a, b) => a.at - b.at)) {
      if (change.kind === 'update')
        [row.name, row.priority] = [change.name ?? row.name, change.priority ?? row.priority];
    }
    row.changes = JSON.stringify(changes.slice(-MOST_CHANGES));
  }

  #addCount(count: WaitCount, completeUntil: number): void {
    const [row, known] = [this.#row, this.#account];
    if (known?.since === count.since) {
      if (count.until >= known.until) this.#account = { ...count, earlier: known.earlier, outage: known.outage };
      return;
    }
    if (row.ended_at !== null || (known !== null && count.since < known.since)) return;
    const lastUp = Math.max(completeUntil, known?.until ?? 0);
    const from = Math.min(count.since, Math.max(lastUp, row.submitted_at));
    // A run that release 0.1.0 recorded has only the causes of its longest task's wait.
    const times = { submittedAt: row.submitted_at, endedAt: from, ranMs: row.ran_ms, runningSince: row.running_since };
    const earlier = known
      ? totalOf(known, from)
      : cappedAt(JSON.parse(row.waits) as Waits, timesOf(times, from).waitedMs);
    const outage = count.isRestored ? { from, waitedMs: count.since - from } : undefined;
    this.#account = { ...count, earlier: sumOf(earlier) > 0 ? earlier : undefined, outage };
  }

  /** It is measured again each time, since the ends of tasks that ended in it are heard of late. */
  #measureOutage(): void {
    const account = this.#account;
    if (account?.outage === undefined) return;
    const { from } = account.outage;
    const until = Math.max(from, Math.min(account.since, this.#row.ended_at ?? Infinity));
    const ranMs = this.#time.ranBetween(from, until);
    if (ranMs !== undefined) this.#account = { ...account, outage: { from, waitedMs: until - from - ranMs } };
  }

  /** Adds what the server that saw the task start could not count: a throttle, and the time before that server. */
  #waitsOfTask({ waits, askedAt, startedAt, attempt }: AllocationUpdate): Waits | undefined {
    const account = this.#account;
    const wasThrottled = attempt === 1 && this.#row.allocations >= (this.#throttle ?? Infinity);
    const isOlder = account?.outage !== undefined && askedAt < account.since;
    if (!isOlder && !wasThrottled) return waits;
    const from = account?.outage?.from ?? 0;
    const downMs = isOlder ? Math.min(account.since, startedAt) - Math.max(from, askedAt) : 0;
    const known = addWaits(waits, { 'server-down': downMs });
    const restMs = startedAt - askedAt - sumOf(known);
    if (wasThrottled) return addWaits(known, { throttle: restMs });
    // Nothing is stored for a task until it starts, so the causes are the run's or, if that was running, its own later ones.
    const beforeMs = Math.min(restMs, from - askedAt);
    const ofRun = cappedAt(account?.earlier, beforeMs);
    return addWaits(known, ofRun, scaledTo(waits, beforeMs - sumOf(ofRun)));
  }

  #noteTaskWait(waitedMs: number, waits: string): void {
    if (waitedMs <= this.#row.waited_ms) return;
    this.#row.waited_ms = waitedMs;
    this.#row.waits = waits;
  }
}

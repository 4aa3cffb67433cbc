// One job of a replay, from its arrival to its end: stands in for its processes and for its back end.
import { describeReason } from '../diagnostics/wording/index.js';
import type { AskSpec, Decision, Engine, WaitTimes } from '../engine/index.js';
import type { DeadlineQueue, Timer } from '../engine/structures/deadlines.js';
import type { Admissions } from './admission.js';
import type { Cluster } from './cluster.js';
import type { Fate } from './fate.js';
import { addTo, type Meter } from './meter.js';
import type { Job, Tasks, Terms } from './workload.js';

/** A replay must end, even under a configuration whose queues preempt each other for ever. */
const MOST_PREEMPTIONS = 1000;

export interface Stage {
  readonly engine: Engine;
  readonly meter: Meter;
  readonly timers: DeadlineQueue;
  readonly cluster: Cluster;
  readonly admissions: Admissions;
  started(job: LiveJob): void;
  ended(job: LiveJob): void;
}

interface Task {
  readonly job: LiveJob;
  readonly key: string;
  readonly kind: Tasks;
  readonly gang: Gang | undefined;
  state: 'unasked' | 'waiting' | 'running' | 'done';
  attempt: number;
  preemptions: number;
  /** When it was first wanted, and when it entered its state. */
  createdAt: number;
  since: number;
  waitedMs: number;
  waits: Map<string, number> | undefined;
  ranMs: number;
  end: Timer | undefined;
}

interface Gang {
  running: number;
  unfinished: number;
  /** Members that run again, once the others have stopped too. */
  readonly returning: Task[];
}

export class LiveJob {
  readonly job: Job;
  readonly fate: Fate;
  /** How many jobs must still end before it is submitted. */
  awaited = 0;
  readonly dependents: LiveJob[] = [];
  readonly #stage: Stage;
  readonly #id: string;
  /** A task's key is its index here. */
  readonly #tasks: Task[] = [];
  #unfinished = 0;
  #waiting = 0;
  /** A gang's real tasks are held back until these have all been placed or given up. */
  #awaitedPlaceholders = 0;
  readonly #heldBack: Task[] = [];

  constructor(job: Job, fate: Fate, stage: Stage) {
    this.job = job;
    this.fate = fate;
    this.#stage = stage;
    this.#id = job.application.id;
  }

  submit(): void {
    const { engine, admissions } = this.#stage;
    const { queue, refusal } = admissions.submit(this.job);
    this.fate.queue = queue;
    this.fate.readyAt = engine.now;
    if (refusal !== undefined) {
      this.abandon(refusal);
      return;
    }
    this.#makeTasks();
    this.#wantTasksAfter('arrival');
  }

  act(decision: Decision): void {
    const task = this.#tasks[Number(decision.key)];
    if (task === undefined || task.state === 'done') return;
    if (decision.kind === 'start') this.#start(task);
    else if (decision.kind === 'drop') this.#drop(task);
    else if (decision.kind === 'evict' && task.state === 'running') this.#evict(task, decision.cause);
  }

  /** Tells of the wait that the `start` decision, which follows, ends. */
  noteWaits(key: string, waits: WaitTimes): void {
    const task = this.#tasks[Number(key)];
    if (task !== undefined) addTo((task.waits ??= new Map<string, number>()), waits, 1);
  }

  /** Nothing more can happen, and it has not ended. */
  giveUp(): void {
    const stuck = this.#tasks.find(({ state }) => state === 'waiting');
    const reason = stuck && this.#stage.engine.askOf(this.#id, stuck.key)?.lastRefusal;
    this.abandon(`it would wait for ever${reason === undefined ? '' : `: ${describeReason(reason)}`}`);
  }

  abandon(reason: string): void {
    this.fate.failure ??= reason;
    if (this.#unfinished === 0) {
      this.#stage.ended(this);
      return;
    }
    for (const task of this.#tasks) if (task.state !== 'done') this.#finish(task);
  }

  #makeTasks(): void {
    const gangs = new Map<string | undefined, Gang>();
    for (const kind of this.job.tasks) {
      const name = kind.terms.gang?.name;
      if (name !== undefined && !gangs.has(name)) gangs.set(name, { running: 0, unfinished: 0, returning: [] });
      const gang = gangs.get(name);
      if (gang !== undefined) gang.unfinished += kind.count;
      if (kind.terms.placeholder) this.#awaitedPlaceholders += kind.count;
      else this.#unfinished += kind.count;
      for (let made = 0; made < kind.count; made++) this.#tasks.push(newTask(this, this.#tasks.length, kind, gang));
    }
  }

  #wantTasksAfter(event: 'arrival' | 'start'): void {
    const { engine, timers } = this.#stage;
    let end = 0;
    for (const kind of this.job.tasks) {
      const first = end;
      end += kind.count;
      const { after = 'arrival', ms = 0 } = kind.delay ?? {};
      if (after !== event) continue;
      const alike = this.#tasks.slice(first, end);
      if (ms > 0) timers.set(engine.now + ms, (tasks) => this.#want(tasks), alike);
      else this.#want(alike);
    }
  }

  #want(alike: readonly Task[]): void {
    const [first] = alike;
    if (first?.state !== 'unasked') return;
    const { delay, terms, running } = first.kind;
    const { now } = this.#stage.engine;
    for (const task of alike) {
      task.createdAt = delay === undefined ? (this.job.application.submittedAt ?? now) : now;
      this.#enter(task, 'waiting');
    }
    if (this.#awaitedPlaceholders > 0 && !terms.placeholder) for (const task of alike) this.#heldBack.push(task);
    else if (running === undefined && terms.taskGroup === undefined) this.#ask(first, alike.length);
    else for (const task of alike) this.#ask(task);
  }

  static readonly #endAttempt = (task: Task): void => {
    if (++task.attempt < task.kind.runsMs.length) task.job.#requeue(task);
    else task.job.#finish(task);
  };

  /** With a count, it asks for the tasks that follow this one too, as an array. */
  #ask(task: Task, count = 1): void {
    if (task.state !== 'waiting') return;
    const { engine, cluster, admissions } = this.#stage;
    const { terms, running } = task.kind;
    const admission = engine.stateOf(this.#id) === undefined ? admissions.submitAgain(this.job) : undefined;
    const isFirst = task.attempt + task.preemptions === 0;
    // `--nodes` may have replaced the node that it ran on, or needed.
    const node = isFirst && running && cluster.has(running.node) ? running.node : undefined;
    const requiredNode = terms.requiredNode && cluster.has(terms.requiredNode) ? terms.requiredNode : undefined;
    // Members that have finished do not come back.
    const isShort = terms.gang && task.gang && !isFirst;
    const gang = isShort ? { ...terms.gang, size: Math.min(terms.gang.size, task.gang.unfinished) } : terms.gang;
    // Field by field, since a spread here is a twentieth of a whole replay.
    const spec = {
      application: this.#id,
      key: count > 1 ? '' : task.key,
      count: count > 1 ? count : undefined,
      firstIndex: Number(task.key),
      createdAt: task.createdAt,
      resources: terms.resources,
      priority: terms.priority,
      timeLimitMs: terms.timeLimitMs,
      ignoresTimeMax: terms.ignoresTimeMax,
      graceMs: terms.graceMs,
      taskGroup: terms.taskGroup,
      placeholder: terms.placeholder,
      preemptible: terms.preemptible,
      mayPreempt: terms.mayPreempt,
      originator: terms.originator,
      endless: terms.endless,
      gang,
      requiredNode,
      node,
      grantedTimeLimitMs: node === undefined ? undefined : running?.limitMs,
    } satisfies Record<Exclude<keyof Terms, 'count' | 'firstIndex'>, unknown> & AskSpec;
    const outcome = admission?.ok === false ? admission : engine.ask(spec);
    if (!outcome.ok) this.abandon(outcome.message.replace(`application ${this.#id} `, 'the job '));
    else if (node !== undefined) this.#start(task);
  }

  #start(task: Task): void {
    const { engine, timers } = this.#stage;
    this.#enter(task, 'running');
    if (task.kind.terms.placeholder) {
      this.#settlePlaceholder();
      return;
    }
    const runMs = task.kind.runsMs[task.attempt];
    if (runMs !== undefined) task.end = timers.set(engine.now + runMs, LiveJob.#endAttempt, task);
    if (this.fate.startedAt !== undefined) return;
    this.fate.startedAt = engine.now;
    this.#stage.started(this);
    this.#wantTasksAfter('start');
  }

  #settlePlaceholder(): void {
    if (--this.#awaitedPlaceholders > 0) return;
    for (const task of this.#heldBack.splice(0)) {
      (task.waits ??= new Map()).set('gang', this.#stage.engine.now - task.since);
      this.#ask(task);
    }
  }

  #drop(task: Task): void {
    if (!task.kind.terms.placeholder) {
      this.abandon('its gang timed out');
      return;
    }
    this.#enter(task, 'done');
    this.#settlePlaceholder();
  }

  #evict(task: Task, cause: Extract<Decision, { kind: 'evict' }>['cause']): void {
    const { engine } = this.#stage;
    if (cause === 'preempted') this.fate.preemptions++;
    if (task.kind.terms.placeholder) {
      this.#enter(task, 'done');
      engine.confirmRelease(this.#id, task.key);
    } else if (cause === 'time-limit') {
      this.fate.hasTimedOut = true;
      if (task.attempt === task.kind.runsMs.length - 1) this.fate.isCutShort = true;
      if (engine.now - task.since !== task.kind.stoppedByLimitMs) LiveJob.#endAttempt(task);
    } else if (++task.preemptions < MOST_PREEMPTIONS) this.#requeue(task);
    else this.abandon(`a task was preempted ${MOST_PREEMPTIONS} times`);
  }

  #requeue(task: Task): void {
    const { engine } = this.#stage;
    // A member does not wait for the scheduler while the others still run.
    this.#enter(task, task.gang === undefined ? 'waiting' : 'unasked');
    if (task.gang === undefined) return void engine.returnToPending(this.#id, task.key);
    engine.release(this.#id, task.key);
    task.gang.returning.push(task);
    this.#regroup(task.gang);
  }

  #regroup(gang: Gang): void {
    if (gang.running > 0 || this.fate.failure !== undefined) return;
    const members = gang.returning.splice(0);
    for (const task of members) this.#enter(task, 'waiting');
    for (const task of members) this.#ask(task);
  }

  #finish(task: Task): void {
    const { engine } = this.#stage;
    const hasRun = task.state === 'running';
    this.#enter(task, 'done');
    engine.release(this.#id, task.key);
    if (task.gang !== undefined) {
      task.gang.unfinished--;
      this.#regroup(task.gang);
    }
    if (task.kind.terms.placeholder) return;
    if (hasRun) this.#noteTask(task);
    if (--this.#unfinished > 0) return;
    // Placeholders that no task has taken are left.
    for (const left of this.#tasks) if (left.state !== 'done') this.#enter(left, 'done');
    engine.completeApplication(this.#id);
    this.fate.endedAt = engine.now;
    this.#stage.ended(this);
  }

  /** As in the history, a job's wait is that of the task that waited longest. */
  #noteTask({ waitedMs, waits, ranMs }: Task): void {
    const { fate } = this;
    fate.ranMs = Math.max(fate.ranMs, ranMs);
    if (waitedMs <= fate.waitedMs) return;
    fate.waitedMs = waitedMs;
    fate.waits = waits;
  }

  #enter(task: Task, state: Task['state']): void {
    const { engine, meter } = this.#stage;
    const { now } = engine;
    const wasWaiting = this.#waiting > 0;
    if (task.state === 'waiting') task.waitedMs += now - task.since;
    if (task.state === 'running') task.ranMs = now - task.since;
    this.#waiting += Number(state === 'waiting') - Number(task.state === 'waiting');
    if (task.gang !== undefined) task.gang.running += Number(state === 'running') - Number(task.state === 'running');
    if (wasWaiting !== this.#waiting > 0) meter.countWaiting(now, wasWaiting ? -1 : 1);
    task.end?.cancel();
    task.end = undefined;
    task.state = state;
    task.since = now;
  }
}

function newTask(job: LiveJob, index: number, kind: Tasks, gang: Gang | undefined): Task {
  return {
    job,
    key: String(index),
    kind,
    gang,
    state: 'unasked',
    attempt: 0,
    preemptions: 0,
    createdAt: 0,
    since: 0,
    waitedMs: 0,
    waits: undefined,
    ranMs: 0,
    end: undefined,
  };
}

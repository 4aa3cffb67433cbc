// One job of a replay, from its arrival to its end. Its tasks go through the same life cycle as a server's, on a virtual
// clock: this stands in for their processes, which take as long as the workload says.
import { describeReason } from '../diagnostics/wording/index.js';
import type { AskSpec, Decision, Engine, WaitTimes } from '../engine/index.js';
import type { DeadlineQueue, Timer } from '../engine/structures/deadlines.js';
import { IndexSet, type IndexRange } from '../jobs/model/indexes.js';
import { Lifecycle } from '../jobs/model/lifecycle.js';
import type { JobOutcome } from '../jobs/model/states.js';
import type { Admissions } from './admission.js';
import type { Cluster } from './cluster.js';
import type { Fate } from './fate.js';
import { addTo, type Meter } from './meter.js';
import { REPLAY_LIMITS, type Job, type TaskRequest, type Tasks } from './workload.js';

/** A replay must end, even under a configuration whose queues preempt each other for ever. */
const MOST_PREEMPTIONS = 1000;

export interface Stage {
  readonly engine: Engine;
  readonly meter: Meter;
  readonly timers: DeadlineQueue;
  readonly cluster: Cluster;
  readonly admissions: Admissions;
  started(job: ReplayedJob): void;
  ended(job: ReplayedJob): void;
}

interface Task {
  readonly job: ReplayedJob;
  /** Its place in the job, and so its key. */
  readonly index: number;
  readonly kind: Tasks;
  readonly life: Lifecycle;
  /** Which of its kind's `runsMs` it is at. It is past the last once its work is done. */
  run: number;
  preemptions: number;
  /** When it was first wanted, and since when it has waited, if it does. */
  createdAt: number;
  waitsSince: number | undefined;
  waitedMs: number;
  waits: Map<string, number> | undefined;
  end: Timer | undefined;
}

export class ReplayedJob {
  readonly job: Job;
  readonly fate: Fate;
  /** How many jobs must still end before it is submitted. */
  awaited = 0;
  readonly dependents: ReplayedJob[] = [];
  readonly #stage: Stage;
  readonly #id: string;
  readonly #tasks: Task[] = [];
  /** Of its real tasks. An application on Kubernetes can have several gangs, and tasks that belong to none. */
  readonly #lives: Lifecycle[] = [];
  #hasEnded = false;
  #waiting = 0;
  /** Real tasks are held back until all placeholders have been placed or given up, and while the throttle is full. */
  #awaitedPlaceholders = 0;
  #freeSlots: number;
  readonly #heldBack: Task[] = [];
  #nextHeldBack = 0;

  constructor(job: Job, fate: Fate, stage: Stage) {
    this.job = job;
    this.fate = fate;
    this.#stage = stage;
    this.#id = job.application.id;
    this.#freeSlots = job.throttle ?? Infinity;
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
    if (task === undefined || this.#hasEnded) return;
    if (decision.kind === 'start' && decision.devices !== undefined) {
      const starts = (this.fate.gpuStarts ??= []);
      if (starts.length < REPLAY_LIMITS.startsWithDevices) starts.push(decision);
    }
    if (decision.kind === 'start') this.#start(task);
    else if (decision.kind === 'drop') this.#drop(task);
    else if (decision.kind === 'evict' && task.life.running.has(task.index)) this.#evict(task, decision.cause);
  }

  /** Tells of the wait that the `start` decision, which follows, ends. */
  noteWaits(key: string, waits: WaitTimes): void {
    const task = this.#tasks[Number(key)];
    if (task !== undefined) addTo((task.waits ??= new Map<string, number>()), waits, 1);
  }

  /** Nothing more can happen, and it has not ended. */
  giveUp(): void {
    const stuck = this.#tasks.find(({ waitsSince }) => waitsSince !== undefined);
    const reason = stuck && this.#stage.engine.askOf(this.#id, String(stuck.index))?.lastRefusal;
    this.abandon(`it would wait for ever${reason === undefined ? '' : `: ${describeReason(reason)}`}`);
  }

  abandon(reason: string): void {
    this.fate.failure ??= reason;
    this.#end();
  }

  /** Tasks share a life cycle if they are one gang or, outside any, if they run again by the same rules. */
  #makeTasks(): void {
    const groups = new Map<string, { ranges: IndexRange[]; kinds: Tasks[] }>();
    let end = 0;
    for (const kind of this.job.tasks) {
      const { gang, placeholder } = kind.request;
      const key = placeholder ? '' : gang ? `gang ${gang.name}` : `${kind.runsMs.length} ${kind.requeue !== false}`;
      const group = groups.get(key) ?? { ranges: [], kinds: [] };
      groups.set(key, group);
      group.ranges.push({ first: end, end: (end += kind.count) });
      group.kinds.push(kind);
      if (placeholder) this.#awaitedPlaceholders += kind.count;
    }
    for (const [key, { ranges, kinds }] of groups) {
      const life = new Lifecycle(new IndexSet(ranges), {
        isGang: key.startsWith('gang'),
        retries: kinds.reduce((most, { runsMs }) => Math.max(most, runsMs.length - 1), 0),
        requeue: kinds.every(({ requeue }) => requeue !== false),
      });
      if (key !== '') this.#lives.push(life);
      ranges.forEach(({ first, end }, at) => {
        for (let index = first; index < end; index++)
          this.#tasks[index] = newTask(this, index, kinds[at] as Tasks, life);
      });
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
    if (first === undefined || this.#hasEnded) return;
    const { delay, request, running } = first.kind;
    const { now } = this.#stage.engine;
    for (const task of alike) {
      task.createdAt = delay === undefined ? (this.job.application.submittedAt ?? now) : now;
      this.#setWaiting(task, true);
    }
    if (!request.placeholder && (this.#awaitedPlaceholders > 0 || this.job.throttle !== undefined)) {
      for (const task of alike) this.#heldBack.push(task);
      this.#askForHeldBack();
    } else if (running === undefined && request.taskGroup === undefined) this.#ask(first, alike.length);
    else for (const task of alike) this.#ask(task);
  }

  #askForHeldBack(): void {
    while (this.#awaitedPlaceholders === 0 && this.#freeSlots > 0 && this.#nextHeldBack < this.#heldBack.length) {
      const task = this.#heldBack[this.#nextHeldBack++] as Task;
      const { now } = this.#stage.engine;
      const cause = this.job.throttle === undefined ? 'gang' : 'throttle';
      (task.waits ??= new Map()).set(cause, now - (task.waitsSince ?? now));
      this.#freeSlots--;
      this.#ask(task);
    }
  }

  /** With a count, it asks for the tasks that follow this one too, as an array. `gangSize` is for a gang that returns. */
  #ask(task: Task, count = 1, gangSize?: number): void {
    if (this.#hasEnded) return;
    const { engine, cluster, admissions } = this.#stage;
    const { request, running } = task.kind;
    const admission = engine.stateOf(this.#id) === undefined ? admissions.submitAgain(this.job) : undefined;
    // `--nodes` may have replaced the node that it ran on, or needed.
    const node = gangSize === undefined && running && cluster.has(running.node) ? running.node : undefined;
    const requiredNode = request.requiredNode && cluster.has(request.requiredNode) ? request.requiredNode : undefined;
    const { gang } = request;
    // Field by field, since a spread here is a twentieth of a whole replay.
    const spec = {
      application: this.#id,
      key: count > 1 ? '' : String(task.index),
      count: count > 1 ? count : undefined,
      firstIndex: task.index,
      createdAt: task.createdAt,
      resources: request.resources,
      gpuModels: request.gpuModels,
      gpuMemoryBytes: request.gpuMemoryBytes,
      priority: request.priority,
      timeLimitMs: request.timeLimitMs,
      ignoresTimeMax: request.ignoresTimeMax,
      graceMs: request.graceMs,
      taskGroup: request.taskGroup,
      placeholder: request.placeholder,
      preemptible: request.preemptible,
      mayPreempt: request.mayPreempt,
      originator: request.originator,
      endless: request.endless,
      gang: gang && gangSize !== undefined ? { ...gang, size: Math.min(gang.size, gangSize) } : gang,
      requiredNode,
      node,
      grantedTimeLimitMs: node === undefined ? undefined : running?.limitMs,
    } satisfies Record<keyof TaskRequest, unknown> & AskSpec;
    const outcome = admission?.ok === false ? admission : engine.ask(spec);
    if (!outcome.ok) this.abandon(outcome.message.replace(`application ${this.#id} `, 'the job '));
    else if (node !== undefined) this.#start(task);
  }

  #start(task: Task): void {
    const { engine, timers } = this.#stage;
    const { runsMs, request } = task.kind;
    this.#setWaiting(task, false);
    task.life.start(task.index, engine.now, null, NOTHING_MORE);
    if (request.placeholder) {
      this.#settlePlaceholder();
      return;
    }
    const runMs = runsMs[task.run] ?? runsMs.at(-1) ?? 0;
    task.end = timers.set(engine.now + runMs, ReplayedJob.#runIsOver, task);
    if (this.fate.startedAt !== undefined) return;
    this.fate.startedAt = engine.now;
    this.#stage.started(this);
    this.#wantTasksAfter('start');
  }

  /** A run that another follows was a failure. */
  static readonly #runIsOver = (task: Task): void => {
    task.job.#endAttempt(task, ++task.run < task.kind.runsMs.length ? 'failed' : 'succeeded');
  };

  #settlePlaceholder(): void {
    this.#awaitedPlaceholders--;
    this.#askForHeldBack();
  }

  #drop(task: Task): void {
    if (!task.kind.request.placeholder) {
      this.abandon('its gang timed out');
      return;
    }
    this.#setWaiting(task, false);
    this.#settlePlaceholder();
  }

  #evict(task: Task, cause: Extract<Decision, { kind: 'evict' }>['cause']): void {
    const { engine } = this.#stage;
    const { request, runsMs, stoppedByLimitMs } = task.kind;
    if (cause === 'preempted') this.fate.preemptions++;
    if (request.placeholder) engine.confirmRelease(this.#id, String(task.index));
    else if (cause === 'time-limit') {
      this.fate.hasTimedOut = true;
      if (task.run >= runsMs.length - 1) this.fate.isCutShort = true;
      // Stopped by the same limit as in the record, it takes as long to stop as it did then.
      if (engine.now - Number(task.life.running.get(task.index)?.startedAt) === stoppedByLimitMs) return;
      task.run++;
      this.#endAttempt(task, 'timed-out');
    } else if (++task.preemptions < MOST_PREEMPTIONS) this.#endAttempt(task, 'preempted');
    else this.abandon(`a task was preempted ${MOST_PREEMPTIONS} times`);
  }

  #endAttempt(task: Task, outcome: JobOutcome): void {
    const { engine } = this.#stage;
    const { life, index } = task;
    const attempt = life.running.get(index);
    if (attempt === undefined) return;
    task.end?.cancel();
    life.end(attempt, { outcome, endedAt: engine.now, exitCode: null, signal: null, message: null });
    if (!attempt.isFinal) {
      this.#setWaiting(task, true);
      engine.returnToPending(this.#id, String(index));
      return;
    }
    engine.release(this.#id, String(index));
    if (outcome !== 'preempted') this.#noteDone(task, engine.now - attempt.startedAt);
    else if (life.rules.requeue === false) this.fate.failure ??= 'it was preempted, and was not to be queued again';
    this.#askForGangAgain(life);
    this.#freeSlots++;
    this.#askForHeldBack();
    if (this.#lives.every(({ hasEnded }) => hasEnded)) this.#end();
  }

  /** A gang on one machine runs again whole. On Kubernetes, nothing replaces a pod that has done its work. */
  #askForGangAgain(life: Lifecycle): void {
    const { now } = this.#stage.engine;
    const members = life.returnGang(now).map(({ task }) => this.#tasks[task] as Task);
    if (members.length === 0) return;
    if (this.job.application.tags?.namespace !== undefined) {
      for (const index of life.tasks.from()) {
        const { run, kind } = this.#tasks[index] as Task;
        if (run >= kind.runsMs.length) life.cancelWaiting(index, now);
      }
    }
    const returning = members.filter(({ index }) => life.waiting.has(index));
    for (const task of returning) this.#setWaiting(task, true);
    for (const task of returning) this.#ask(task, 1, life.waiting.size);
  }

  /** A report goes by the task that waited longest, since a job's own wait ends when its first task starts. */
  #noteDone({ waitedMs, waits }: Task, ranMs: number): void {
    const { fate } = this;
    fate.ranMs = Math.max(fate.ranMs, ranMs);
    if (waitedMs <= fate.waitedMs) return;
    fate.waitedMs = waitedMs;
    fate.waits = waits;
  }

  #end(): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    const { engine } = this.#stage;
    // What is left are placeholders that no task has taken, or the tasks of a job that is given up.
    for (const task of this.#tasks) {
      task.end?.cancel();
      this.#setWaiting(task, false);
    }
    if (this.#tasks.length > 0) {
      engine.completeApplication(this.#id);
      this.fate.endedAt = engine.now;
    }
    this.#stage.ended(this);
  }

  #setWaiting(task: Task, waits: boolean): void {
    if (waits === (task.waitsSince !== undefined)) return;
    const { engine, meter } = this.#stage;
    task.waitedMs += engine.now - (task.waitsSince ?? engine.now);
    task.waitsSince = waits ? engine.now : undefined;
    this.#waiting += waits ? 1 : -1;
    if (this.#waiting === Number(waits)) meter.countWaiting(engine.now, waits ? 1 : -1);
  }
}

const NOTHING_MORE = {};

function newTask(job: ReplayedJob, index: number, kind: Tasks, life: Lifecycle): Task {
  return {
    job,
    index,
    kind,
    life,
    run: 0,
    preemptions: 0,
    createdAt: 0,
    waitsSince: undefined,
    waitedMs: 0,
    waits: undefined,
    end: undefined,
  };
}

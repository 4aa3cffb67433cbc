// Finds the work that a recorded run had to do. What preemption did to it is taken out, for a replay to decide anew.
import type { TaskRequest as RecordedRequest } from '../../history/model.js';
import type { PeriodAllocation, PeriodRun } from '../../history/queries/period.js';
import { GPU } from '../../resources/gpus.js';
import { withoutModels } from '../../resources/models.js';
import type { Resources } from '../../resources/quantity.js';
import type { Tasks, TaskRequest } from '../workload.js';

type Attempts = [PeriodAllocation, ...PeriodAllocation[]];

/** A controller replaces a pod as soon as that begins to stop, which is usually up to so long before it ends. */
const GRACE_MS = 60_000;

export class TaskReader {
  readonly #since: number;
  readonly #now: number;
  /** Alike tasks share their request, which saves most of the memory of a long period. */
  readonly #requests = new Map<string, TaskRequest>();

  constructor(since: number, now: number) {
    this.#since = since;
    this.#now = now;
  }

  tasksOf(run: PeriodRun, allocations: readonly PeriodAllocation[], requeue: boolean | undefined): Tasks[] {
    const startedAt = run.started_at ?? Infinity;
    const isUnderWay = startedAt < this.#since;
    const placeholders = allocations
      .filter(({ is_placeholder, request }) => is_placeholder && request !== null && !isUnderWay)
      .map((allocation) => ({ count: 1, request: this.#requestOf(allocation), runsMs: [] }))
      .filter(({ request }) => request.taskGroup !== undefined);
    const byTask = attemptsByTask(allocations.filter(({ is_placeholder }) => !is_placeholder));
    const lostByGangs = new Set(
      byTask.flatMap((attempts) =>
        attempts.flatMap((each, index) => (each.outcome === 'preempted' ? (this.#gangTry(each, index) ?? []) : [])),
      ),
    );
    const tasks = byTask.map((attempts): Tasks => {
      const [{ node, started_at, time_limit_ms }] = attempts;
      const ranBeforeMs = this.#since - started_at;
      const limitMs = time_limit_ms === null ? null : Math.max(1, time_limit_ms - ranBeforeMs);
      const stopped = attempts.find(({ outcome }) => outcome === 'timed-out');
      return {
        count: 1,
        request: this.#requestOf(attempts[0]),
        runsMs: this.#runsOf(attempts, lostByGangs),
        // On one machine, only `--no-requeue` makes a task a victim of last resort.
        requeue: requeue ?? (run.namespace !== '' || this.#requestOf(attempts[0]).preemptible !== false),
        delay: this.#delayOf(attempts[0], run),
        running: ranBeforeMs > 0 ? { node, limitMs } : undefined,
        stoppedByLimitMs: (ranBeforeMs > 0 && stopped === attempts[0] ? limitMs : stopped?.time_limit_ms) ?? undefined,
      };
    });
    // Something must come with the job itself, even if its first tasks were over before the period.
    const [first] = tasks;
    if (first && tasks.every(({ delay }) => delay?.after === 'start')) tasks[0] = { ...first, delay: undefined };
    return [...placeholders, ...withGangsAsFound(tasks)];
  }

  /** The same for all members of a gang in one try. */
  #gangTry(allocation: PeriodAllocation, index: number): string | undefined {
    const { gang } = this.#requestOf(allocation);
    return gang && `${index} ${gang.name}`;
  }

  /**
   * A task that was preempted, or had finished when its gang was, needs as long as its longest try took. A retry after
   * a failure is work of its own.
   */
  #runsOf(attempts: Attempts, lostByGangs: ReadonlySet<string | undefined>): number[] {
    const runs: number[] = [];
    let longest = 0;
    for (const [index, attempt] of attempts.entries()) {
      const { started_at, ended_at, held_ms, outcome } = attempt;
      const heldMs = held_ms ?? (ended_at ?? this.#now) - started_at;
      longest = Math.max(longest, heldMs - Math.max(0, this.#since - started_at));
      const isLast = index === attempts.length - 1;
      if (!isLast && (outcome === 'preempted' || lostByGangs.has(this.#gangTry(attempt, index)))) continue;
      runs.push(longest);
      longest = 0;
    }
    return runs;
  }

  /** What a running job asks for, such as Spark's executors, moves with that job's start. */
  #delayOf({ asked_at }: PeriodAllocation, run: PeriodRun): Tasks['delay'] {
    const [arrival, start] = [Math.max(run.submitted_at, this.#since), run.started_at ?? Infinity];
    if (asked_at <= arrival) return undefined;
    const isAfterStart = asked_at > start && start >= this.#since;
    return isAfterStart ? { after: 'start', ms: asked_at - start } : { after: 'arrival', ms: asked_at - arrival };
  }

  #requestOf({ resources, priority, is_placeholder, request: stored, time_limit_ms }: PeriodAllocation): TaskRequest {
    const key = `${priority} ${is_placeholder} ${resources} ${stored ?? time_limit_ms}`;
    const known = this.#requests.get(key);
    if (known !== undefined) return known;
    const recorded: RecordedRequest =
      stored === null ? { timeLimitMs: time_limit_ms ?? undefined } : (JSON.parse(stored) as RecordedRequest);
    const request = {
      ...recorded,
      resources: askedFor(resources, recorded),
      priority,
      placeholder: is_placeholder === 1,
    };
    this.#requests.set(key, request);
    return request;
  }
}

/**
 * The history has what a task was charged. The model that it got was not its choice, unless its request names it, and
 * the share that an amount of memory came to may be another on another card.
 */
function askedFor(charged: string, { gpuMemoryBytes }: RecordedRequest = {}): Resources {
  const resources = withoutModels(JSON.parse(charged) as Resources);
  const { [GPU]: gpus = 0, ...others } = resources;
  return gpuMemoryBytes !== undefined && gpus < 1 ? others : resources;
}

/** A preempted pod does not return. The next one of its size that is made is taken for its second try. */
function attemptsByTask(allocations: readonly PeriodAllocation[]): Attempts[] {
  const byKey = new Map<string, Attempts>();
  for (const each of allocations.toSorted((a, b) => a.asked_at - b.asked_at || a.started_at - b.started_at)) {
    if (byKey.get(each.ask_key)?.push(each) === undefined) byKey.set(each.ask_key, [each]);
  }
  const lastOf = (attempts: Attempts): PeriodAllocation => attempts.at(-1) ?? attempts[0];
  const stopOf = ({ started_at, ended_at }: PeriodAllocation): number =>
    Math.max(started_at, (ended_at ?? 0) - GRACE_MS);
  const sizeOf = ({ resources }: PeriodAllocation): string => JSON.stringify(askedFor(resources));
  const lastTries = Array.from(byKey.values(), lastOf);
  // By size, with the earliest last.
  const victims = new Map<string, PeriodAllocation[]>();
  for (const victim of lastTries
    .filter(({ outcome }) => outcome === 'preempted')
    .sort((a, b) => stopOf(b) - stopOf(a))) {
    if (victims.get(sizeOf(victim))?.push(victim) === undefined) victims.set(sizeOf(victim), [victim]);
  }
  const tasks: Attempts[] = [];
  for (const [key, attempts] of byKey) {
    const [first] = attempts;
    const alike = victims.size === 0 ? undefined : victims.get(sizeOf(first));
    const victim = alike?.at(-1);
    const task = victim && stopOf(victim) < first.asked_at ? byKey.get(victim.ask_key) : undefined;
    if (task === undefined || task === attempts) tasks.push(attempts);
    else {
      alike?.pop();
      task.push(...attempts);
      byKey.set(key, task);
    }
  }
  return tasks;
}

/** A gang of which members ended before the period, or never started, must not wait for those. */
function withGangsAsFound(tasks: readonly Tasks[]): Tasks[] {
  const sizes = new Map<string, number>();
  for (const { gang } of tasks.map(({ request }) => request))
    if (gang) sizes.set(gang.name, (sizes.get(gang.name) ?? 0) + 1);
  return tasks.map((task) => {
    const { gang } = task.request;
    const size = sizes.get(gang?.name ?? '') ?? 0;
    return gang && size < gang.size ? { ...task, request: { ...task.request, gang: { ...gang, size } } } : task;
  });
}

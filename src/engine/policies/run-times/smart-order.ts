// `allot.backfill: smart`: each job stands in line as if it had been submitted earlier, by a head start that is the
// longer the shorter and smaller the job is. The head start is bounded, so waiting is all the ageing that is needed:
// once a job has waited that long, no new one gets ahead of it.
import type { Size } from '../../../resources/size.js';
import type { Tally } from '../../../resources/tally.js';
import { amountIn, setAmount, type Vector } from '../../../resources/vector.js';
import type { Application } from '../../model/application.js';
import type { Ask } from '../../model/ask.js';
import type { Partition } from '../../model/partition.js';
import { markUnranked } from '../../pending/ranks.js';
import type { JobPrediction, PastRun, TaskKind } from '../../public/run-times.js';
import { OrderedSet } from '../../structures/ordered-set.js';
import { isSameKind, RunTimePredictor } from './predictor.js';
import { endsByItself, kindOf } from './run-times.js';

const [MINUTE_MS, HOUR_MS] = [60_000, 3_600_000];

/** That of a job that takes no time at all. */
export const LONGEST_HEAD_START_MS = 48 * HOUR_MS;
/** A job that takes the whole cluster for this long is halfway between the longest head start and its least. */
const HALFWAY_MS = 20 * MINUTE_MS;
/**
 * The least head start of a job that needs the whole cluster at once; a narrower one gets its part of this. A wide job
 * cannot use the gaps that backfill offers, so it would otherwise pay for all the jobs that pass it.
 */
const WIDE_HEAD_START_MS = 12 * HOUR_MS;
/** A prediction can be wrong, or be rigged by a few short jobs, so a tenth of the time limit is added, up to a point. */
const PART_OF_LIMIT = 0.1;
const LONGEST_MARGIN_MS = 30 * MINUTE_MS;
/** When a job ends, this many of its user's waiting jobs get a new prediction, in turn. */
const REVIEWED_AT_ONCE = 16;

/** All that a job has asked for since it last had no ask, so that asking for its tasks bit by bit gains it nothing. */
export interface JobRecord {
  readonly demand: Vector;
  /** By type, the most that must start at once: for one task, or for a whole gang. */
  readonly width: Vector;
  /** The kind of its tasks that is expected to run longest. */
  kind: TaskKind;
  endsByItself: boolean;
  runMs: number;
  /** Its place among its user's jobs that await a new prediction. Undefined if it is not among them. */
  turn: number | undefined;
  hasStarted: boolean;
}

export function copyOf(job: JobRecord): JobRecord {
  return { ...job, demand: job.demand.slice(), width: job.width.slice() };
}

export function isSmart({ leaf }: Application): boolean {
  return leaf.settings.backfill === 'smart';
}

export class SmartOrder {
  /** Of the applications in smart leaves that have asked for something. */
  readonly jobs = new Map<Application, JobRecord>();
  readonly #partition: Partition;
  readonly #predictor: RunTimePredictor;
  /** By user: the jobs that may still be waiting, with the oldest prediction first. */
  readonly #turns = new Map<string, OrderedSet<Application>>();
  #lastTurn = 0;

  constructor(partition: Partition) {
    this.#partition = partition;
    this.#predictor = partition.stateOf(RunTimePredictor);
  }

  /** Call it for each new ask in a smart leaf, and for a resized one with the size that it had. */
  noteAsk(ask: Ask, formerSize?: Size): void {
    const { application } = ask;
    const job = this.#recordWith(ask);
    this.jobs.set(application, job);
    // A gang that asks again after a preemption is no larger than it was.
    if (application.asks.size === 1) job.demand.length = job.width.length = 0;
    else if (formerSize !== undefined) addDemand(job, ask, -ask.count, formerSize);
    addDemand(job, ask, ask.count);
    if (job.turn === undefined) this.#queue(application, job);
    this.#setPrecedence(application, precedenceOf(application, job));
  }

  /** For a dry run: the precedence that a new application would have with so many of these tasks. */
  precedenceWith(ask: Ask, count: number): number {
    const job = this.#recordWith(ask);
    addDemand(job, ask, count);
    return precedenceOf(ask.application, job);
  }

  /** Call it when something new is known of the user's jobs. Its cost does not grow with their number. */
  review(user: string): void {
    const turns = this.#turns.get(user);
    if (turns === undefined) return;
    const due: Application[] = [];
    for (const application of turns) {
      this.#unqueue(application);
      if (application.pendingAsks > 0 && due.push(application) === REVIEWED_AT_ONCE) break;
    }
    for (const application of due) {
      const job = this.jobs.get(application) as JobRecord;
      job.runMs = this.#runMsOf(job);
      this.#queue(application, job);
      this.#setPrecedence(application, precedenceOf(application, job));
    }
  }

  /** Call it after a reload, which may change limits or the policy itself. */
  reviewAll(applications: Iterable<Application>): void {
    for (const application of applications) {
      const before = this.jobs.get(application);
      if (before === undefined && !isSmart(application)) continue;
      this.forget(application);
      this.#setPrecedence(application, 0);
      if (!isSmart(application)) continue;
      for (const ask of application.asksInOrderOfArrival()) this.noteAsk(ask);
      const job = this.jobs.get(application);
      if (job !== undefined) job.hasStarted = before?.hasStarted ?? application.realAllocations > 0;
    }
  }

  /** Puts the runs of an earlier engine before those that this one has seen. */
  restore(past: readonly PastRun[]): void {
    this.#predictor.restore(past);
    this.reviewAll([...this.jobs.keys()]);
    if (this.jobs.size > 0) this.#partition.world.clock.noteChange();
  }

  forget(application: Application): void {
    this.#unqueue(application);
    this.jobs.delete(application);
  }

  /** For a copy of the engine, whose applications have their precedence already. */
  load(application: Application, job: JobRecord): void {
    this.jobs.set(application, job);
    if (job.turn !== undefined) this.#queue(application, job);
  }

  predictionOf(application: Application, { runMs, demand }: JobRecord): JobPrediction {
    return {
      likelyRunMs: runMs < Infinity ? runMs : undefined,
      share: dominantShare(demand, this.#partition.capacity),
      headStartMs: application.record.submittedAt - application.precedence,
    };
  }

  /** The record of the ask's job, which goes by this ask from now on if it is likely to outlast the others. */
  #recordWith(ask: Ask): JobRecord {
    const known = this.jobs.get(ask.application);
    const own = { kind: kindOf(ask), endsByItself: endsByItself(ask) };
    if (known?.endsByItself === own.endsByItself && isSameKind(known.kind, own.kind)) return known;
    const runMs = this.#runMsOf(own);
    if (known !== undefined) return runMs > known.runMs ? Object.assign(known, own, { runMs }) : known;
    return { demand: [], width: [], ...own, runMs, turn: undefined, hasStarted: false };
  }

  #runMsOf(job: Pick<JobRecord, 'kind' | 'endsByItself'>): number {
    return job.endsByItself ? this.#predictor.predict(job.kind) : job.kind.timeLimitMs || Infinity;
  }

  #setPrecedence(application: Application, precedence: number): void {
    application.world.changed?.add(application);
    if (precedence === application.precedence) return;
    application.precedence = precedence;
    markUnranked(application);
  }

  #queue(application: Application, job: JobRecord): void {
    const { user } = application.record;
    const turns = this.#turns.get(user) ?? new OrderedSet();
    this.#turns.set(user, turns);
    turns.add(application);
    job.turn = ++this.#lastTurn;
  }

  #unqueue(application: Application): void {
    const [job, turns] = [this.jobs.get(application), this.#turns.get(application.record.user)];
    if (job?.turn === undefined || turns === undefined) return;
    job.turn = undefined;
    application.world.changed?.add(application);
    turns.delete(application);
    if (turns.size === 0) this.#turns.delete(application.record.user);
  }
}

/** Gives the applications of a copy their records, and their turns in the original's order. */
export function loadJobs(jobs: readonly { readonly application: Application; readonly job: JobRecord }[]): void {
  for (const { application, job } of jobs.toSorted((a, b) => (a.job.turn ?? 0) - (b.job.turn ?? 0))) {
    application.partition.stateOf(SmartOrder).load(application, copyOf(job));
  }
}

function addDemand({ demand, width }: JobRecord, ask: Ask, count: number, size = ask.asked): void {
  const { gang, taskGroup, isPlaceholder } = ask;
  // A placeholder has asked for the room of the task that takes its place.
  const tasks = isPlaceholder || (taskGroup?.added ?? 0) === 0 ? count : 0;
  for (const type of size.types) {
    setAmount(demand, type, amountIn(demand, type) + tasks * size.of(type));
    setAmount(width, type, Math.max(amountIn(width, type), (gang?.size ?? 1) * size.of(type)));
  }
}

function precedenceOf({ record, partition }: Application, job: JobRecord): number {
  return record.submittedAt - headStartOf(job, partition.capacity);
}

function headStartOf({ runMs, kind, demand, width }: JobRecord, capacity: Tally): number {
  const marginMs = Math.min(LONGEST_MARGIN_MS, PART_OF_LIMIT * (kind.timeLimitMs || Infinity));
  const share = dominantShare(demand, capacity);
  // A long job holds up a wide one however narrow it is itself, so up to the whole cluster, size counts for less than
  // time does. An array that is larger still runs in waves, and counts in full.
  const costMs = share === 0 ? 0 : (runMs + marginMs) * Math.max(Math.sqrt(share), share);
  const leastMs = WIDE_HEAD_START_MS * Math.min(1, dominantShare(width, capacity));
  return Math.round(leastMs + (LONGEST_HEAD_START_MS - leastMs) / (1 + costMs / HALFWAY_MS));
}

/** A resource that no node has yet counts as wanted in full. */
function dominantShare(amounts: Readonly<Vector>, capacity: Tally): number {
  return amounts.reduce((most, amount, type) => Math.max(most, amount && amount / (capacity.of(type) || amount)), 0);
}

// The approximate forecast: read the backlog, put it in order of service, merge alike neighbours, and schedule the
// list once on each basis. Its cost is a few microseconds for each job, where the engine's is a few hundred.
import { amountIn, emptyVector, type Vector } from '../../../resources/vector.js';
import type { Engine } from '../../engine.js';
import { timelineOf } from '../../ledger/timeline.js';
import { WORLD } from '../../model/world.js';
import { nameOf, type Basis, type Outlook, type Premises, type Subject } from '../model.js';
import { Backlog } from './backlog.js';
import { add, finite, shareIn, type Job, type Quota } from './job.js';
import { ListScheduler } from './list-scheduler.js';

/** Undefined for a subject that came too late to be read. */
export type Approximation = (subject: Subject, basis: Basis) => Outlook | undefined;

/** So many at the front of the line are not merged. Behind them, a job moves forward by at most a part of its place. */
const UNMERGED = 2000;
const MOST_MOVED = 0.01;
const MOST_MERGED = 8;
/** A job of several parts takes at most this part of the pool or of a quota at once, or it would leave gaps. */
const WIDEST = 0.02;
const STEPS_PER_PAUSE = 100;

/** Yields wherever the caller may let the engine go on. */
export function* approximateStarts(
  engine: Engine,
  bases: readonly Basis[],
  premises: Premises = {},
): Generator<void, Approximation> {
  const backlogs = Array.from(engine[WORLD].partitions.values(), (partition) => new Backlog(partition, premises));
  for (const backlog of backlogs) {
    const steps = schedule(backlog, bases);
    for (let count = 1; steps.next().done !== true; count++) if (count % STEPS_PER_PAUSE === 0) yield;
  }
  // What the plan has promised is known better than any approximation of it.
  const promised = new Map<string, number>();
  for (const partition of engine[WORLD].partitions.values()) {
    for (const { ask, request, startsBy } of timelineOf(partition).plan) {
      if (startsBy === undefined) continue;
      promised.set(nameOf(ask.ref), startsBy);
      if (ask.application.pendingAsks === request.count) promised.set(ask.application.id, startsBy);
    }
  }
  return (subject, basis) => {
    const at = basis === 'limits' ? promised.get(nameOf(subject)) : undefined;
    if (at !== undefined) return { kind: 'expected', at };
    const job = backlogs.map((backlog) => backlog.jobOf(subject)).find((found) => found !== undefined);
    if (job === undefined) return undefined;
    return (job === 'never' ? undefined : (job.mergedInto ?? job).starts?.[basis]) ?? { kind: 'never' };
  };
}

function* schedule(backlog: Backlog, bases: readonly Basis[]): Generator<void, void> {
  yield* backlog.read();
  const waiting = yield* inOrderOfService(backlog);
  for (const job of waiting) {
    narrow(job, backlog.pool);
    yield;
  }
  for (const basis of bases)
    yield* new ListScheduler(backlog.pool, backlog.now, basis, backlog.closesAt).run(backlog.running, waiting);
}

function* inOrderOfService({ root, pool }: Backlog): Generator<void, Job[]> {
  const jobs: Job[] = [];
  /** For how long the jobs so far would keep each quota full. */
  const bookedMs = new Map<Quota, number>();
  const latestByClass = new Map<number, { readonly job: Job; merged: number }>();
  for (let [job, rank] = [root.next, 0]; job !== undefined; job = root.next, rank++) {
    // A job that a quota holds back does not use up its queue's turn, which goes to the jobs behind it.
    let isHeldBack = false;
    for (const quota of job.owner.quotas) {
      const [booked, runMs] = [bookedMs.get(quota) ?? 0, finite(job.likelyMs)];
      isHeldBack ||= booked > root.served + runMs;
      bookedMs.set(quota, booked + runMs * Math.max(shareIn(job.demand, quota.max), 1 / quota.maxApplications));
    }
    root.take(!isHeldBack);
    job.rank = rank;
    job.class = classOf(job, pool);
    const latest = latestByClass.get(job.class);
    if (latest !== undefined && latest.merged < MOST_MERGED && canMerge(job, latest.job)) {
      merge(job, latest.job, pool);
      latest.merged++;
    } else {
      latestByClass.set(job.class, { job, merged: 1 });
      jobs.push(job);
    }
    yield;
  }
  return jobs;
}

/** Jobs of a class use the same resources, and differ at most twofold in size and eightfold in length. */
function classOf({ demand, likelyMs }: Job, pool: Readonly<Vector>): number {
  let types = 0;
  for (let type = 0; type < demand.length; type++) if (amountIn(demand, type) > 0) types |= 1 << type;
  const size = Math.max(0, Math.min(31, Math.floor(-Math.log2(shareIn(demand, pool)))));
  return types * 512 + size * 16 + Math.min(15, Math.floor(Math.log2(1 + likelyMs) / 3));
}

function canMerge(job: Job, into: Job): boolean {
  const [a, b] = [job.owner, into.owner];
  if (job.rank - into.rank > MOST_MOVED * (job.rank - UNMERGED)) return false;
  if (job.limitMs < Infinity !== into.limitMs < Infinity) return false;
  if (a.isFollowed || b.isFollowed || a.after !== undefined || b.after !== undefined) return false;
  const hasSameQuotas = a.quotas === b.quotas || a.quotas.length + b.quotas.length === 0;
  return hasSameQuotas && a.quotas.every(({ maxApplications }) => maxApplications === Infinity);
}

/** The merged job has the work of both. */
function merge(job: Job, into: Job, pool: Readonly<Vector>): void {
  const share = shareIn(job.demand, pool);
  const weight = share / (share + shareIn(into.demand, pool)) || 0.5;
  into.limitMs = weight * job.limitMs + (1 - weight) * into.limitMs;
  into.likelyMs = weight * job.likelyMs + (1 - weight) * into.likelyMs;
  into.demand = add(into.demand.slice(), job.demand);
  into.parts += job.parts;
  job.mergedInto = into;
}

/** Lets the parts of a job that is too wide run fewer at a time, and for that much longer. */
function narrow(job: Job, pool: Readonly<Vector>): void {
  const { demand, parts, owner } = job;
  if (parts === 1) return;
  const share = Math.max(shareIn(demand, pool), ...owner.quotas.map(({ max }) => shareIn(demand, max)));
  const part = Math.ceil(parts * Math.min(1, WIDEST / share)) / parts;
  job.demand = add(emptyVector(), demand, part);
  job.limitMs /= part;
  job.likelyMs /= part;
}

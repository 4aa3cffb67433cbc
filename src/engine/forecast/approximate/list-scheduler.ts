// A much simpler scheduler than the engine. All nodes are one pool, jobs keep a fixed order, and nothing is preempted.
// It keeps the limits of queues, users and groups, and does EASY backfill.
import { amountIn, type Vector } from '../../../resources/vector.js';
import { Heap } from '../../structures/heap.js';
import type { Basis, Outlook } from '../model.js';
import { add, fits, type Job, type Owner, type Quota } from './job.js';
import { MostlySorted } from './service-order.js';

/** Room that is kept for the first job that lacks it. */
interface Plan {
  readonly job: Job;
  /** -Infinity if it is not known, so that no job ends in time. */
  readonly startsAt: number;
  /** What jobs that end after that time may still take. */
  readonly spare: Vector;
}

/** An application that others follow. */
interface Awaited {
  unfinished: number;
  readonly followers: Job[];
}

const BY_RANK = { isBefore: (a: Job, b: Job): boolean => a.rank < b.rank };

/** Only the first job of each class is tried, so a search costs the same however many wait. */
class WaitingJobs {
  readonly #byClass = new Map<number, MostlySorted<Job>>();
  readonly #classes: MostlySorted<Job>[] = [];

  add(job: Job): void {
    let jobs = this.#byClass.get(job.class);
    if (jobs === undefined) {
      this.#byClass.set(job.class, (jobs = new MostlySorted(BY_RANK)));
      this.#classes.push(jobs);
    }
    jobs.add(job);
  }

  takeFirst(isWanted: (job: Job) => boolean): Job | undefined {
    let best: MostlySorted<Job> | undefined;
    let bestRank = Infinity;
    for (const jobs of this.#classes) {
      const { first } = jobs;
      if (first === undefined || first.rank > bestRank || !isWanted(first)) continue;
      best = jobs;
      bestRank = first.rank;
    }
    return best?.take();
  }
}

/** What is left under a quota, and the jobs that wait for more. */
class Headroom {
  readonly room: Vector;
  slots: number;
  readonly blocked = new WaitingJobs();

  constructor({ max, maxApplications }: Quota) {
    this.room = max.slice();
    this.slots = maxApplications;
  }

  readonly admits = ({ demand, owner }: Job): boolean =>
    (this.slots > 0 || owner.running > 0) && fits(demand, this.room);
}

export class ListScheduler {
  readonly #pool: Readonly<Vector>;
  readonly #basis: Basis;
  readonly #closesAt: number;
  readonly #room: Vector;
  readonly #headrooms = new Map<Quota, Headroom>();
  readonly #awaited = new Map<Owner, Awaited>();
  readonly #waiting = new WaitingJobs();
  readonly #running = new Heap<Job>({ isBefore: (a, b) => a.endsAt < b.endsAt });
  /** Those without a known end are ended when nothing else is left, as in a projection. */
  readonly #endless: Job[] = [];
  #endlessEnded = 0;
  #plan: Plan | undefined = undefined;
  #now: number;
  /** What is said of a job that starts now. */
  #outlook: Outlook;

  constructor(pool: Readonly<Vector>, now: number, basis: Basis, closesAt: number) {
    this.#closesAt = closesAt;
    this.#pool = pool;
    this.#basis = basis;
    this.#room = pool.slice();
    this.#now = now;
    this.#outlook = { kind: 'expected', at: now };
  }

  /** Writes its start into each waiting job that has one, and yields after each step. */
  *run(running: readonly Job[], waiting: readonly Job[]): Generator<void, void> {
    for (const job of running) {
      this.#allocate(job);
      yield;
    }
    for (const job of waiting) {
      this.#waiting.add(job);
      yield;
    }
    // What the engine has left waiting does not fit yet, even if the pool has room, so it starts no sooner than this.
    const firstToEnd = this.#running.top ?? this.#endless[0];
    if (firstToEnd !== undefined) this.#outlook = outlookAfter(firstToEnd);
    while (this.#serveNext() || this.#endNext()) yield;
  }

  /** Starts, blocks or plans for the next job that may have its turn, if there is one. */
  #serveNext(): boolean {
    const job = this.#takePlanned() ?? this.#waiting.takeFirst(this.#mayPassPlan);
    if (job === undefined) return false;
    if (this.#now + job.limitMs > this.#closesAt) return true;
    const { owner } = job;
    const awaited = owner.after?.find((each) => this.#awaitedOf(each).unfinished > 0);
    const quota = owner.quotas.find((each) => !this.#headroomOf(each).admits(job));
    if (awaited !== undefined) this.#awaitedOf(awaited).followers.push(job);
    else if (quota !== undefined) this.#headroomOf(quota).blocked.add(job);
    else if (fits(job.demand, this.#room)) this.#start(job);
    else this.#plan = this.#planFor(job);
    this.#unblockUnder(owner.quotas);
    return true;
  }

  #takePlanned(): Job | undefined {
    const job = this.#plan?.job;
    if (job === undefined || !fits(job.demand, this.#room)) return undefined;
    this.#plan = undefined;
    return job;
  }

  readonly #mayPassPlan = (job: Job): boolean => {
    const plan = this.#plan;
    if (plan === undefined) return true;
    return fits(job.demand, this.#room) && (this.#endsBefore(job, plan) || fits(job.demand, plan.spare));
  };

  #endsBefore(job: Job, { startsAt }: Plan): boolean {
    return job.backfills && this.#endIfStartedNow(job) <= startsAt;
  }

  #endIfStartedNow({ limitMs, likelyMs }: Job): number {
    return this.#now + (this.#basis === 'limits' ? limitMs : likelyMs);
  }

  #planFor(job: Job): Plan {
    const { demand, overtaking } = job;
    const spare = this.#room.slice();
    let startsAt = -Infinity;
    for (const ending of this.#running.inOrder()) {
      if (!fits(demand, add(spare, ending.demand))) continue;
      startsAt = ending.endsAt;
      break;
    }
    // Without backfill, a job that waits for an unknown end holds up no more than a node.
    if (startsAt === -Infinity && !job.backfills) return { job, startsAt, spare: spare.fill(Infinity) };
    for (let type = 0; type < demand.length; type++) {
      const needed = amountIn(demand, type);
      const overtaken = Math.min(needed * overtaking, amountIn(this.#pool, type) - needed);
      spare[type] = amountIn(spare, type) - needed + overtaken;
    }
    return { job, startsAt, spare };
  }

  #start(job: Job): void {
    if (this.#plan !== undefined && !this.#endsBefore(job, this.#plan)) add(this.#plan.spare, job.demand, -1);
    this.#allocate(job);
    (job.starts ??= {})[this.#basis] = this.#outlook;
  }

  #allocate(job: Job): void {
    job.endsAt = this.#endIfStartedNow(job);
    if (job.endsAt < Infinity) this.#running.add(job);
    else this.#endless.push(job);
    this.#charge(job, 1);
  }

  #endNext(): boolean {
    const job = this.#running.top ?? this.#endless[this.#endlessEnded++];
    if (job === undefined) return false;
    const { owner, endsAt } = job;
    if (endsAt === Infinity || this.#outlook.kind === 'expected') this.#outlook = outlookAfter(job);
    if (endsAt < Infinity) {
      this.#running.remove(job);
      this.#now = endsAt;
    }
    this.#charge(job, -1);
    this.#unblockUnder(owner.quotas);
    const awaited = owner.isFollowed ? this.#awaitedOf(owner) : undefined;
    if (awaited !== undefined && --awaited.unfinished === 0)
      for (const each of awaited.followers) this.#waiting.add(each);
    return true;
  }

  /** One job for each quota is enough: when that job starts or is blocked again, the next follows. */
  #unblockUnder(quotas: readonly Quota[]): void {
    for (const quota of quotas) {
      const { blocked, admits } = this.#headroomOf(quota);
      const job = blocked.takeFirst(admits);
      if (job !== undefined) this.#waiting.add(job);
    }
  }

  #charge({ owner, demand }: Job, sign: 1 | -1): void {
    const slots = Number(owner.running + sign > 0) - Number(owner.running > 0);
    owner.running += sign;
    add(this.#room, demand, -sign);
    for (const quota of owner.quotas) {
      const headroom = this.#headroomOf(quota);
      add(headroom.room, demand, -sign);
      headroom.slots -= slots;
    }
  }

  #headroomOf(quota: Quota): Headroom {
    let headroom = this.#headrooms.get(quota);
    if (headroom === undefined) this.#headrooms.set(quota, (headroom = new Headroom(quota)));
    return headroom;
  }

  #awaitedOf(owner: Owner): Awaited {
    let awaited = this.#awaited.get(owner);
    if (awaited === undefined) this.#awaited.set(owner, (awaited = { unfinished: owner.jobs, followers: [] }));
    return awaited;
  }
}

function outlookAfter({ endsAt, owner }: Job): Outlook {
  return endsAt < Infinity ? { kind: 'expected', at: Math.round(endsAt) } : { kind: 'unknown', blocker: owner.id };
}

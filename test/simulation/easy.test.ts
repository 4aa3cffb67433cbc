// Backfill on a pool of alike cores, where what it should do can be said without the reference.
import { describe, expect, test } from 'vitest';
import { Cluster, cpu, queues } from '../engine/cluster.js';
import { Random } from './generator/random.js';

interface Job {
  id: string;
  at: number;
  cores: number;
  runs: number;
  limit: number;
}

/** EASY backfill as the literature gives it, on a pool of alike cores. Returns the start of each job. */
function textbook(jobs: Job[], cores: number, isShortestFirst: boolean) {
  const starts = new Map<string, number>();
  for (let now = 0; starts.size < jobs.length; now++) {
    const running = () => jobs.filter(({ id, runs }) => starts.has(id) && starts.get(id)! + runs > now);
    const free = () => running().reduce((left, job) => left - job.cores, cores);
    const waiting = jobs.filter(({ id, at }) => at <= now && !starts.has(id));
    while (waiting.length > 0 && waiting[0]!.cores <= free()) starts.set(waiting.shift()!.id, now);
    const first = waiting.shift();
    if (first === undefined) continue;
    const endOf = ({ id, limit }: Job) => starts.get(id)! + limit;
    const freeAt = (time: number) => running().reduce((left, job) => left - (endOf(job) > time ? job.cores : 0), cores);
    const shadow = Math.min(
      ...running()
        .map(endOf)
        .filter((time) => freeAt(time) >= first.cores),
    );
    if (isShortestFirst) waiting.sort((a, b) => a.limit - b.limit);
    for (const job of waiting) {
      const isHarmless = now + job.limit <= shadow || freeAt(shadow) - job.cores >= first.cores;
      if (job.cores <= free() && isHarmless) starts.set(job.id, now);
    }
  }
  return starts;
}

function streamOf(seed: number, isLimitExact = false): Job[] {
  const random = new Random(seed);
  return Array.from({ length: 60 }, (_, index) => {
    const [runs, cores] = [random.between(1, 12), random.pick([1, 1, 2, 3, 5, 9, 12])];
    const limit = isLimitExact ? runs : runs + random.between(1, 10);
    return { id: `j${index}`, at: index + (index & 1), cores, runs, limit };
  });
}

/** Returns the start of each job, and each start that `why` promised it on the way. */
function run(jobs: Job[], mode: string, depth = 1) {
  const nodes = Object.fromEntries(Array.from({ length: 12 }, (_, index) => [`n${index}`, cpu(1)]));
  const root = { properties: { 'allot.backfill': mode, 'allot.backfill.depth': `${depth}` } };
  const cluster = new Cluster(queues([{ name: 'a' }], { root }), nodes);
  const { engine } = cluster;
  const starts = new Map<string, number>();
  const promises: { id: string; startsBy: number }[] = [];
  for (let now = 0; starts.size < jobs.length && now < 1000; now++) {
    engine.advanceTo(now);
    for (const { id, at, cores, runs, limit } of jobs) {
      if (starts.get(id) === now - runs) engine.removeApplication(id);
      if (at !== now) continue;
      cluster.submit(id, 'a');
      cluster.ask(id, 'rank-', cpu(1), { count: cores, timeLimitMs: limit, gang: { name: 'all', size: cores } });
    }
    engine.schedule();
    for (const { kind, application } of engine.takeDecisions()) if (kind === 'start') starts.set(application, now);
    for (const { id } of jobs.filter((job) => job.at <= now && !starts.has(job.id)).slice(0, depth)) {
      promises.push({ id, startsBy: engine.why(id)?.waiting[0]?.plan?.startsBy ?? NaN });
    }
  }
  return { starts, promises };
}

describe.each(['in-order', 'shortest-first'])('on one-core nodes, %s', (mode) => {
  test.each([1, 2, 3])('starts every job of stream %i when textbook EASY backfill does', (seed) => {
    const jobs = streamOf(seed);
    expect(run(jobs, mode).starts).toEqual(textbook(jobs, 12, mode === 'shortest-first'));
  });

  // Deeper in the plan, a job that ends early can move one planned start forward and so another back.
  test.each([1, 2, 5])('promises the first %i waiting jobs a start, and backfill never delays one', (depth) => {
    const { starts, promises } = run(streamOf(depth, depth > 1), mode, depth);
    expect(promises.length).toBeGreaterThan(100);
    expect(promises.filter(({ id, startsBy }) => !(starts.get(id)! <= startsBy))).toEqual([]);
  });
});

// Under each policy, the approximate forecast must come near the exact one, and nearer than it does without the policy.
import { expect, test } from 'vitest';
import type { Outlook } from '../../src/engine/forecast/index.js';
import { Engine } from '../../src/engine/index.js';
import { cpu, guaranteed, must, queues } from '../engine/cluster.js';
import { Random } from '../simulation/generator/random.js';
import { approximate, project } from './project.js';

const HOUR = 3_600_000;

interface Policy {
  readonly a?: object;
  readonly b?: object;
  readonly properties?: Record<string, string>;
  readonly hasPriorities?: boolean;
}

/** A job holds all 16 cores for an hour. Behind it are 150 jobs of ann and then 150 of bo, each user's in both queues. */
function backlogUnder({ a, b, properties, hasPriorities }: Policy): Engine {
  const leaves = [{ name: 'a', ...a }, { name: 'b', ...b }, { name: 'first' }];
  const engine = new Engine(queues(leaves, { root: { properties } }));
  const random = new Random(1);
  must(engine.addNode({ id: 'n', capacity: cpu(16) }));
  must(engine.submit({ id: 'first', user: 'cy', queue: 'root.first' }));
  must(engine.ask({ application: 'first', key: 'task', resources: cpu(16), timeLimitMs: HOUR }));
  engine.schedule();
  for (let job = 0; job < 300; job++) {
    const [id, priority, timeLimitMs] = [`${job}`, random.between(0, 9), random.between(HOUR / 2, 2 * HOUR)];
    must(engine.submit({ id, user: job < 150 ? 'ann' : 'bo', queue: job % 2 ? 'root.a' : 'root.b' }));
    const terms = { resources: cpu(1), timeLimitMs, priority: hasPriorities ? priority : 0, mayPreempt: false };
    must(engine.ask({ application: id, key: 'task', ...terms }));
  }
  engine.schedule();
  return engine;
}

function meanHoursBetween(a: Record<string, Outlook | undefined>, b: Record<string, Outlook | undefined>): number {
  const timeOf = (outlook: Outlook | undefined) => (outlook?.kind === 'expected' ? outlook.at : NaN);
  const errors = Object.keys(a).map((id) => Math.abs(timeOf(a[id]) - timeOf(b[id])));
  return errors.reduce((sum, error) => sum + error) / errors.length / HOUR;
}

const POLICIES: Record<string, Policy> = {
  priorities: { hasPriorities: true },
  'a priority offset': { a: { properties: { 'priority.offset': '5' } } },
  guarantees: { a: guaranteed(12), b: guaranteed(4) },
  "a queue's maximum": { a: { resources: { max: { vcore: 2 } } } },
  'user limits': { a: { limits: [{ users: ['*'], maxresources: { vcore: 2 } }] } },
  maxapplications: { b: { maxapplications: 3 } },
  'fair share': { properties: { 'allot.fairshare.halflife': '7d' } },
};

test.for(Object.keys(POLICIES))('it follows %s', (name) => {
  const engine = backlogUnder(POLICIES[name]!);
  const exact = project(engine, { completes: true });
  const ids = Object.keys(exact);
  expect(ids).toHaveLength(300);
  expect(meanHoursBetween(exact, approximate(engine, ids))).toBeLessThan(0.75);
  expect(meanHoursBetween(exact, approximate(backlogUnder({}), ids))).toBeGreaterThan(2);
});

test('the tasks of huge arrays count in full', () => {
  const engine = new Engine(queues([{ name: 'a' }]));
  must(engine.addNode({ id: 'n', capacity: cpu(1000) }));
  for (let job = 0; job <= 10; job++) {
    must(engine.submit({ id: `${job}`, user: 'ann', queue: 'root.a' }));
    must(engine.ask({ application: `${job}`, key: 'task', count: 100_000, resources: cpu(1), timeLimitMs: HOUR }));
  }
  engine.schedule();
  const hours = meanHoursBetween({ 10: { kind: 'expected', at: 1000 * HOUR } }, approximate(engine, ['10']));
  expect(hours).toBeLessThan(10);
});

test('deep in a long line, where alike jobs are merged, a start still follows from the work ahead', () => {
  const engine = new Engine(queues([{ name: 'a' }]));
  const random = new Random(1);
  must(engine.addNode({ id: 'n', capacity: cpu(100) }));
  let coreMs = 0;
  for (let job = 0; job < 10_000; job++) {
    const [cores, timeLimitMs] = [random.between(2, 3), random.between(HOUR, 2 * HOUR)];
    must(engine.submit({ id: `${job}`, user: 'ann', queue: 'root.a' }));
    must(engine.ask({ application: `${job}`, key: 'task', resources: cpu(cores), timeLimitMs }));
    coreMs += cores * timeLimitMs;
  }
  const at = coreMs / 100;
  expect(meanHoursBetween({ 9999: { kind: 'expected', at } }, approximate(engine, ['9999']))).toBeLessThan(
    (0.03 * at) / HOUR,
  );
});

test('a top job gets the start that the plan has promised it', () => {
  const engine = new Engine(queues([{ name: 'a', properties: { 'allot.backfill': 'in-order' } }]));
  for (const id of ['m', 'n']) must(engine.addNode({ id, capacity: cpu(4) }));
  // Together the two nodes have room for the last job at once, but neither has alone.
  for (const [id, cores] of Object.entries({ first: 2, second: 2, wide: 4 })) {
    must(engine.submit({ id, user: 'ann', queue: 'root.a' }));
    must(engine.ask({ application: id, key: 'task', resources: cpu(cores), timeLimitMs: HOUR }));
  }
  engine.schedule();
  expect(approximate(engine, ['wide']).wide).toEqual({ kind: 'expected', at: HOUR });
});

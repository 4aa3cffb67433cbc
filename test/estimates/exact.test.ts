// With exact time limits and no later arrivals, every estimate equals the real start. Along the way, copies of the
// engine must make each of its decisions.
import { expect, test } from 'vitest';
import { nameOf, type Outlook } from '../../src/engine/forecast/index.js';
import { Engine, type AskRef } from '../../src/engine/index.js';
import { cpu, must, queues } from '../engine/cluster.js';
import { Random } from '../simulation/generator/random.js';
import { project } from './project.js';
import { seedsOr } from './seeds.js';
import { keepTwins } from './twins.js';

const LEAVES = ['a', 'b', 'c'];
const USERS = ['ann', 'bo', 'cy'];

function configurationFrom(random: Random) {
  const properties = {
    'allot.backfill': random.pick(['off', 'in-order', 'shortest-first', 'smart']),
    'allot.fairshare.halflife': random.maybe(0.5, () => random.pick(['10m', '7d'])),
    'allot.time.max': random.maybe(0.3, () => '20m'),
  };
  const leaves = LEAVES.map((name) => ({
    name,
    resources: {
      guaranteed: random.maybe(0.5, () => ({ vcore: random.between(2, 6) })),
      max: random.maybe(0.4, () => ({ vcore: random.between(6, 16) })),
    },
    maxapplications: random.maybe(0.2, () => random.between(1, 3)),
    limits: random.maybe(0.3, () => [{ users: ['*'], maxresources: { vcore: 6 } }]),
    properties: { 'application.sort.policy': random.pick(['fifo', 'fifo', 'fair']) },
  }));
  return queues(leaves, { root: { properties } });
}

/** A back end whose tasks end by themselves, at the moment that their time is up. */
class Site {
  /** The first start of each ask and application since it was last cleared. */
  readonly starts = new Map<string, number>();
  readonly seen = new Set<string>();
  readonly #ends = new Map<string, AskRef & { at: number }>();

  constructor(
    readonly engine: Engine,
    readonly completes: boolean,
  ) {}

  runUntil(end: number): void {
    const { engine } = this;
    for (this.#settle(); engine.now < end; this.#settle()) {
      const ends = Array.from(this.#ends.values(), ({ at }) => at);
      const next = Math.min(end, engine.nextDeadline() ?? Infinity, ...ends);
      if (next === Infinity) return;
      engine.advanceTo(next);
      for (const [name, { application, key, at }] of this.#ends) {
        if (at <= next && this.#ends.delete(name)) this.#end(application, key);
      }
    }
  }

  #end(application: string, key: string): void {
    const { engine } = this;
    must(engine.release(application, key));
    if (this.completes && engine.stateOf(application) === 'Completing') must(engine.completeApplication(application));
  }

  #settle(): void {
    do this.engine.schedule();
    while (this.#act());
  }

  #act(): boolean {
    const { engine, starts } = this;
    const decisions = engine.takeDecisions();
    for (const decision of decisions) {
      const [name, { application, key }] = [nameOf(decision), decision];
      if (decision.kind === 'start') {
        this.#ends.set(name, { application, key, at: engine.now + decision.timeLimitMs! });
        for (const each of [name, application]) if (!starts.has(each)) starts.set(each, engine.now);
        if (engine.askOf(application, key)?.gang) this.seen.add('gang');
      } else if (decision.kind === 'evict' && decision.cause === 'preempted' && this.#ends.delete(name)) {
        must(engine.returnToPending(application, key));
        this.seen.add('preemption');
      }
    }
    for (const event of engine.takeEvents()) if (event.kind === 'blocked') this.seen.add(event.reason.kind);
    return decisions.length > 0;
  }
}

function submitOne(engine: Engine, id: string, random: Random): void {
  must(engine.submit({ id, user: random.pick(USERS), queue: `root.${random.pick(LEAVES)}` }));
  const size = random.pick([1, 1, 2, 3, 5]);
  const common = {
    application: id,
    resources: cpu(random.pick([1, 1, 2, 3, 4, 8])),
    priority: random.pick([0, 0, 0, 5]),
    timeLimitMs: random.pick([60_000, 600_000, random.between(500, 3_600_000)]),
    gang: random.maybe(0.35, () => ({ name: 'all', size, topology: random.maybe(0.3, () => 'rack') })),
  };
  for (let task = 0; task < size; task++) must(engine.ask({ ...common, key: `${task}` }));
}

const seen = new Set<string>();

test.for(seedsOr(Array.from({ length: 60 }, (_, seed) => seed)))('seed %i', (seed) => {
  const random = new Random(seed);
  const site = new Site(new Engine(configurationFrom(random), { now: 1_700_000_000_000 }), seed % 2 === 1);
  const { engine } = site;
  const abandonCopy = keepTwins(engine, new Random(-seed), { copies: 0, decisions: 0 });
  for (let node = random.between(1, 5); node > 0; node--) {
    must(engine.addNode({ id: `n${node}`, capacity: cpu(random.pick([4, 8])), attributes: { rack: `r${node % 2}` } }));
  }
  for (let job = 0; job < 30; job++) {
    site.runUntil(engine.now + random.pick([0, 0, 300, 5000, 120_000]));
    submitOne(engine, `job${job}`, random);
  }
  if (random.chance(0.7)) site.runUntil(engine.now + random.between(0, 60_000));

  const waiting = engine.applications().flatMap(({ id }) => {
    const asks = [...engine.eachAskOf(id)].filter(({ node }) => node === undefined);
    return asks.length === 0 ? [] : [id, ...asks.map(({ key }) => nameOf({ application: id, key }))];
  });
  abandonCopy();
  const estimates = project(engine, { requeues: true, completes: site.completes, asksByKey: true });
  site.starts.clear();
  site.seen.clear();
  site.runUntil(Infinity);

  const realOf = (at: number | undefined): Outlook => (at === undefined ? { kind: 'never' } : { kind: 'expected', at });
  expect(estimates).toEqual(Object.fromEntries(waiting.map((name) => [name, realOf(site.starts.get(name))])));
  for (const kind of [...site.seen, ...Object.values(estimates).map(({ kind }) => kind)]) seen.add(kind);
});

test('between them, the futures have every policy in them', () => {
  const kinds = ['expected', 'never', 'gang', 'preemption', 'resource-limit', 'application-limit', 'held-for'];
  expect(kinds.filter((kind) => !seen.has(kind))).toEqual([]);
});

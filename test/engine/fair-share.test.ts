import { describe, expect, test } from 'vitest';
import { FairShare, MOST_IDLE_ACCOUNTS } from '../../src/engine/policies/fair-share/fair-share.js';
import { WORLD } from '../../src/engine/model/world.js';
import { Cluster, cpu, must, queues } from './cluster.js';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const [ann, bo] = [{ user: 'ann' }, { user: 'bo' }];
const fair = (halfLife: string, more = {}) => ({ properties: { 'allot.fairshare.halflife': halfLife, ...more } });
const oneLeaf = (halfLife = '1d', more = {}) => queues([{ name: 'a', ...fair(halfLife, more) }]);

const sharesIn = ({ engine }: Cluster) =>
  Object.fromEntries(Array.from(engine.eachShare(), ({ name, share }) => [name, Number(share.toFixed(2))]));

/** Ann has had all four cores for a day, and still has. */
function afterAnnsDay(configuration = oneLeaf()) {
  const cluster = new Cluster(configuration, { n: cpu(4) });
  cluster.job('old', 'a', 4, cpu(1), ann);
  cluster.advance('24h');
  return cluster;
}

function startsOnceFree(cluster: Cluster) {
  cluster.decisions.length = 0;
  must(cluster.engine.removeApplication('old'));
  cluster.settle();
  return cluster.decided('start');
}

describe('the order', () => {
  test.for([
    ['1d', {}, 0, 'bos-0'],
    ['0', {}, 0, 'anns-0'],
    ['1d', {}, 1, 'anns-0'],
    ['1d', { 'application.sort.priority': 'disabled' }, 1, 'bos-0'],
  ] as const)(
    'with a half-life of %s, %o and a lead in priority of %i, %s starts',
    ([halfLife, more, priority, first]) => {
      const cluster = afterAnnsDay(oneLeaf(halfLife, more));
      cluster.job('anns', 'a', 1, cpu(4), { ...ann, priority });
      cluster.job('bos', 'a', 1, cpu(4), bo);
      expect(startsOnceFree(cluster)).toEqual([first]);
    },
  );

  test('users without a past take turns within one burst, and their own jobs keep their order', () => {
    const cluster = new Cluster(oneLeaf(), { n: cpu(6) });
    cluster.job('first', 'a', 2, cpu(1), ann);
    cluster.job('second', 'a', 9, cpu(1), ann);
    cluster.job('third', 'a', 9, cpu(1), bo);
    cluster.settle();
    expect(cluster.decided('start')).toEqual(['first-0', 'third-0', 'first-1', 'third-1', 'second-0', 'third-2']);
  });

  test('a user with short tasks gets as much as one with long tasks', () => {
    const cluster = new Cluster(oneLeaf('10h'), { n: cpu(4) });
    cluster.job('long', 'a', 100, cpu(1), { ...ann, timeLimitMs: 2 * HOUR });
    cluster.job('short', 'a', 900, cpu(1), { ...bo, timeLimitMs: HOUR / 4 });
    cluster.advance('40h');
    const [long, short] = ['long', 'short'].map((id) => cluster.decided('start').filter((key) => key.startsWith(id)));
    expect((2 * long!.length) / (short!.length / 4)).toBeCloseTo(1, 0.6);
  });

  test('a dynamic queue keeps its past when it is swept away and made again', () => {
    const partition = { placementrules: [{ name: 'provided', create: true }] };
    const cluster = afterAnnsDay(queues([], { root: fair('1d'), partition }));
    must(cluster.engine.removeApplication('old'));
    cluster.advance('1m');
    expect(cluster.queue('root.a')).toBeUndefined();
    cluster.job('back', 'a', 1, cpu(4));
    cluster.job('new', 'b', 1, cpu(4));
    cluster.settle();
    expect([cluster.running('back'), cluster.running('new')]).toEqual([[], ['new-0']]);
  });
});

describe('the plan', () => {
  const properties = { 'allot.backfill': 'in-order', 'allot.time.default': '100h' };
  const layouts = {
    user: [oneLeaf('1d', properties), 'a'],
    queue: [queues([{ name: 'a' }, { name: 'b' }], { root: fair('1d', properties) }), 'b'],
  } as const;
  const plannedFor = ({ engine }: Cluster) => ['anns', 'bos'].filter((id) => engine.why(id)?.waiting[0]?.plan);

  test.for(['user', 'queue'] as const)('goes to a %s that has used less, and is not given back', (kind) => {
    const [configuration, leaf] = layouts[kind];
    const cluster = afterAnnsDay(configuration);
    cluster.job('anns', 'a', 1, cpu(3), ann);
    cluster.settle();
    expect(plannedFor(cluster)).toEqual(['anns']);
    cluster.job('bos', leaf, 1, cpu(4), bo);
    cluster.settle();
    expect(plannedFor(cluster)).toEqual(['bos']);

    for (const key of [0, 1, 2]) cluster.release('old', `old-${key}`);
    cluster.settle();
    expect(cluster.engine.why('anns')?.waiting[0]?.obstacles).toMatchObject([{ kind: 'held-for' }]);
    expect(startsOnceFree(cluster)).toEqual(['bos-0']);
  });

  test('time alone decides nothing, however often the engine is woken or asked', () => {
    const cluster = new Cluster(layouts.user[0], { n: cpu(4) });
    cluster.job('past', 'a', 1, cpu(4), bo);
    cluster.advance('1h');
    must(cluster.engine.removeApplication('past'));
    cluster.job('old', 'a', 1, cpu(2), ann);
    cluster.job('anns', 'a', 1, cpu(4), ann);
    cluster.job('bos', 'a', 1, cpu(2), { ...bo, timeLimitMs: 200 * HOUR });
    for (let hour = 0; hour < 5; hour++) {
      cluster.advance('1h');
      cluster.engine.why('anns');
    }
    expect(cluster.engine.why('anns')?.ahead).toMatchObject({ applications: 1, yields: [{ rival: 'bo' }] });
    expect(cluster.running('bos')).toEqual([]);

    cluster.addNode('tiny', { vcore: 1 });
    cluster.settle();
    expect(cluster.running('bos')).toEqual(['bos-0']);
  });
});

test('why and a dry run say who goes first, with the shares', () => {
  const cluster = afterAnnsDay(queues([{ name: 'a' }, { name: 'b' }], { root: fair('1d') }));
  cluster.job('anns', 'a', 1, cpu(1), ann);
  cluster.job('bos', 'a', 1, cpu(1), bo);
  cluster.job('other', 'b', 1, cpu(1), ann);
  cluster.settle();
  const figures = { share: expect.closeTo(0.5), rivalShare: 0, halfLifeMs: DAY };
  const ofQueue = { kind: 'queue', name: 'root.a', rival: 'root.b', ...figures };
  const yields = [ofQueue, { kind: 'user', name: 'ann', rival: 'bo', ...figures }];
  expect(cluster.engine.why('anns')?.ahead).toEqual({ applications: 1, queues: ['root.b'], yields });
  expect(cluster.engine.why('bos')?.ahead).toEqual({ applications: 0, queues: ['root.b'], yields: [ofQueue] });
  expect(cluster.engine.why('other')?.ahead).toEqual({ applications: 0, queues: [] });

  const before = sharesIn(cluster);
  const trialOf = (user: string) => cluster.engine.dryRun({ user, queue: 'root.a' }, { resources: cpu(1) });
  expect(trialOf('ann')).toMatchObject({ explanation: { ahead: { applications: 2, yields } } });
  expect(trialOf('cy')).toMatchObject({ explanation: { ahead: { applications: 1 } } });
  expect(sharesIn(cluster)).toEqual(before);
});

test('a reload keeps the past, a longer half-life does not inflate it, and turning it off drops it', () => {
  const cluster = afterAnnsDay();
  cluster.job('anns', 'a', 1, cpu(4), ann);
  const after = (halfLife: string, more = {}) => {
    must(cluster.engine.reload(oneLeaf(halfLife, more)));
    cluster.settle();
    return sharesIn(cluster);
  };
  expect(after('1d', { 'application.sort.policy': 'fair' })).toEqual({ ann: 0.5 });
  expect(after('5d')).toEqual({ ann: 0.1 });
  expect(after('0')).toEqual({});
  expect(after('1d')).toEqual({ ann: 0 });
  cluster.advance('24h');
  expect(sharesIn(cluster)).toEqual({ ann: 0.5 });
});

test('restoring adds only what the engine has not counted, and changes the order at once', () => {
  const cluster = afterAnnsDay(queues([{ name: 'a' }], { root: fair('1d') }));
  cluster.job('bos', 'a', 1, cpu(4), bo);
  cluster.job('anns', 'a', 1, cpu(4), ann);
  cluster.settle();
  for (let round = 0; round < 2; round++) {
    const restoration = cluster.engine.restoreShares()!;
    restoration.add({ queue: 'root.a', user: 'ann', halfLifeMs: DAY, used: cpu(2) });
    restoration.add({ queue: 'root.a', user: 'bo', halfLifeMs: DAY, used: cpu(3) });
    restoration.add({ queue: 'root.a', user: 'cy', halfLifeMs: HOUR, used: cpu(3) });
    expect(sharesIn(cluster)).toEqual({ ann: 0.5, bo: 0.75, 'root.a': 1.25 });
  }
  expect(startsOnceFree(cluster)).toEqual(['anns-0']);
  expect(new Cluster(oneLeaf('0')).engine.restoreShares()).toBeUndefined();
});

describe('memory', () => {
  const accountsOf = ({ engine }: Cluster) => engine[WORLD].partitions.get('default')!.stateOf(FairShare).accounts;

  test('a user who has left is forgotten after 32 half-lives, and one who never ran at once', () => {
    const cluster = afterAnnsDay();
    const visit = () => {
      cluster.submit('visit', 'a', bo);
      must(cluster.engine.removeApplication('visit'));
      return [...accountsOf(cluster).keys()];
    };
    startsOnceFree(cluster);
    cluster.advance(`${31 * 24}h`);
    expect(visit()).toEqual(['root.a ann']);
    cluster.advance('48h');
    expect(visit()).toEqual([]);
  });

  test('past a limit, those idle for longest go, and never one with a job', () => {
    const cluster = afterAnnsDay();
    const restoration = cluster.engine.restoreShares()!;
    for (let user = 0; user <= MOST_IDLE_ACCOUNTS; user++) {
      restoration.add({ queue: 'root.a', user: `u${user}`, halfLifeMs: DAY, used: cpu(1) });
    }
    const accounts = accountsOf(cluster);
    expect(accounts.size).toBe(MOST_IDLE_ACCOUNTS + 1);
    expect(['ann', 'u0', 'u1'].map((user) => accounts.has(`root.a ${user}`))).toEqual([true, false, true]);
  });

  test('the audit finds an account that is miscounted', () => {
    const cluster = afterAnnsDay();
    accountsOf(cluster).get('root.a ann')!.held.rounded.fill(0);
    expect(cluster.engine.audit()).toEqual(['the share of ann in root.a: allocated vcore is 0, but adds up to 4000']);
  });
});

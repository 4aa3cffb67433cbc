// What whole gangs and the plan say to a user who asks why.
import { expect, test } from 'vitest';
import { reportOn } from '../../src/diagnostics/wording/index.js';
import { Cluster, cpu, must, queues } from '../engine/cluster.js';

const HOUR = 3_600_000;
const twoNodes = (backfill = 'in-order') =>
  new Cluster(queues([{ name: 'a', properties: { 'allot.backfill': backfill } }]), { m: cpu(4), n: cpu(4) });

function submitGang(cluster: Cluster, id: string, members: number, each: { vcore: number }, size = members) {
  cluster.submit(id, 'a');
  for (let rank = 0; rank < members; rank++) cluster.ask(id, `${rank}`, each, { gang: { name: 'all', size } });
}

function why(cluster: Cluster, id: string) {
  cluster.settle();
  const { engine } = cluster;
  return reportOn(engine.why(id)!, { now: engine.now }).waiting[0]?.obstacles[0];
}

test('a gang says how many of its members are missing', () => {
  const cluster = twoNodes();
  submitGang(cluster, 'train', 2, cpu(1), 3);
  expect(why(cluster, 'train')).toMatchObject({
    message: 'gang all starts 3 members together, and only 2 are ready',
    remedy: 'wait for 1 more member, or lower the size of the gang',
  });
});

test("a gang is hopeless if it is too large for the nodes, but not if another scheduler's work is in its way", () => {
  const cluster = twoNodes();
  cluster.addNode('small', cpu(2));
  must(cluster.engine.setForeignUsage({ key: 'theirs', node: 'm', resources: cpu(2) }));
  submitGang(cluster, 'pair', 2, cpu(3));
  submitGang(cluster, 'three', 3, cpu(3));
  expect(why(cluster, 'pair')).toMatchObject({ permanent: false, remedy: 'wait for room for 1 more task' });
  const { obstacles } = cluster.engine.why('three')!.waiting[0]!;
  expect(obstacles).toContainEqual(expect.objectContaining({ kind: 'gang-no-room', permanent: true }));
});

test('a job behind the plan is told the time limit that would let it go first, and that limit does', () => {
  const cluster = twoNodes();
  cluster.job('tune', 'a', 1, cpu(4), { timeLimitMs: 2 * HOUR });
  submitGang(cluster, 'train', 2, cpu(4));
  cluster.job('long', 'a', 1, cpu(1), { timeLimitMs: 3 * HOUR });
  expect(why(cluster, 'long')).toMatchObject({
    message: expect.stringMatching(/^there is room, but it is kept for job train, .* within 2 ?h.*may run for 3 ?h/),
    remedy: expect.stringMatching(/give this one a time limit under 2 ?h/),
  });
  cluster.job('short', 'a', 1, cpu(1), { timeLimitMs: 2 * HOUR });
  cluster.settle();
  expect(cluster.running('short')).toEqual(['short-0']);
});

test('without backfill, it is told of the setting', () => {
  const cluster = twoNodes('off');
  cluster.job('tune', 'a', 1, cpu(4), { timeLimitMs: 2 * HOUR });
  submitGang(cluster, 'train', 2, cpu(4));
  cluster.job('short', 'a', 1, cpu(1), { timeLimitMs: HOUR });
  expect(why(cluster, 'short')?.remedy).toBe(
    'wait for job train to start; with allot.backfill, shorter jobs could go first',
  );
});

test('each of several top jobs is told of its own room, and a job behind them of every slot that is kept', () => {
  const root = { properties: { 'allot.backfill': 'in-order', 'allot.backfill.depth': '2' } };
  const cluster = new Cluster(queues([{ name: 'a', maxapplications: 3 }, { name: 'b' }], { root }), { n: cpu(4) });
  cluster.job('tune', 'a', 1, cpu(3), { timeLimitMs: 2 * HOUR });
  for (const id of ['first', 'second']) cluster.job(id, 'a', 1, cpu(4), { timeLimitMs: HOUR });
  cluster.settle();
  cluster.job('short', 'a', 1, cpu(1), { timeLimitMs: HOUR });
  cluster.job('other', 'b', 1, cpu(4));
  expect(why(cluster, 'short')?.message).toContain('the free slots are kept for job first and 1 other job,');
  expect(reportOn(cluster.engine.why('second')!, { now: 0 }).notes).toEqual([
    'room is kept for it on 1 node, which time limits free within 3h',
    '1 job is ahead of it in root.a',
  ]);
});

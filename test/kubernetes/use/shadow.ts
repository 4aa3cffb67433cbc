// The shadow follows two schedulers: a real Allot with other queues, and the test itself, which binds by hand.
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { gang, group, memberOf, podIn, queuesFile } from '../scheduling/manifests.js';
import { eventually, node, startAllot, type PodOptions } from '../support/index.js';
import type { Stage } from './stage.js';

export function testShadow(stage: Stage) {
  const { cluster } = stage;
  const byHand = (name: string, options: PodOptions = {}) =>
    podIn('root.large', name, { ...options, spec: { schedulerName: 'hand', ...options.spec } });

  test('reports where it would have done otherwise, and writes nothing', async () => {
    await cluster.namespace('shadow');
    const queues = [
      { name: 'small', resources: { max: { vcore: 1 } } },
      { name: 'large', properties: { 'allot.gang.timeout': '1ms' } },
      { name: 'closed', resources: { max: { vcore: 1 } }, properties: { 'quota.preemption.delay': '1ms' } },
    ];
    await stage.configure('shadow', queuesFile(queues, { preemption: { quotapreemptionenabled: true } }));
    const taints = [{ key: 'gpu', effect: 'NoSchedule' }];
    await cluster.create(
      node('a', { cpu: '32' }),
      node('tiny', { cpu: '500m' }),
      node('tainted', {}, { spec: { taints } }),
    );
    const args = ['--shadow', '--scheduler-name', 'allot', 'hand'];
    const shadow = await startAllot(cluster, { namespace: 'shadow', set: ['shadow=true'], args });
    onTestFinished(async () => expect(await shadow.stop()).toBe(0));
    const report = (user = 'admin') => stage.get(user, 'shadow', shadow.url);

    const forgotten = await cluster.create(byHand('forgotten-1'));
    const [first, second] = [
      podIn('root.small', 'quota-1', { namespace: 'red' }),
      podIn('root.small', 'quota-2', { namespace: 'red' }),
    ];
    const moved = podIn('root.moved', 'moved-1');
    const spark = { annotations: { ...gang([group('all', 2)]), ...memberOf('all') } };
    const members = [podIn('root.large', 'spark-1', spark), podIn('root.large', 'spark-2', spark)];
    for (const one of [first, second, moved]) await stage.bound(await cluster.create(one));
    await cluster.createAll(members);
    await Promise.all(members.map(stage.bound));
    await stage.bind(await cluster.create(byHand('tight-1')), 'tiny');
    await stage.bind(await cluster.create(byHand('intolerant-1')), 'tainted');
    const placed = { spec: { schedulerName: 'hand', nodeName: 'a' } };
    await cluster.create(podIn('root.closed', 'greedy-1', placed), podIn('root.closed', 'greedy-2', placed));
    await cluster.create(podIn('root.large', 'late-1', { ...placed, annotations: { 'allot/time-limit': '1ms' } }));
    const pair = { annotations: { 'allot/gang': 'lame', 'allot/gang-size': '2' } };
    await cluster.create(byHand('lame-1', { ...placed, ...pair }), byHand('lame-2', pair));
    const oversized = gang([group('all', 5)]);
    await stage.bind(
      await cluster.create(
        podIn('root.closed', 'oversized-1', { annotations: oversized, spec: { schedulerName: 'hand' } }),
      ),
      'a',
    );
    const rejected = await cluster.create(byHand('rejected-1'));
    await cluster.patch(
      rejected,
      { status: { phase: 'Failed', reason: 'ApplicationRejected', message: 'No' } },
      'status',
    );

    const { stdout } = await stage.cli('admin', ['shadow', '--yunikorn', stage.allot.url], shadow.url);
    expect(stdout).toMatch(/would-wait +red\/quota +root\.small +1 +quota-2: it was bound to node a, /);
    expect(stdout).toMatch(
      /The queue differs for 1 of 3 jobs\.\n\nJOB.*\ndefault\/moved +root\.spaces\.default +root\.moved\n/,
    );
    expect(stdout).toMatch(/\nroot\.moved +nothing +pods=1,vcore=1$/m);
    expect(stdout).not.toMatch(/^root\.small/m);
    const why = await stage.get('alice', `jobs/red%2Fquota-2/why`, shadow.url);
    expect(why.notes).toEqual([expect.stringContaining('is a shadow'), expect.stringContaining('pod quota-2 differs')]);

    await eventually(async () => expect((await report()).differed).toBeGreaterThanOrEqual(9));
    const { agreed, differences } = await report();
    expect(Object.fromEntries(differences.map(({ pod, kind, message }) => [pod, `${kind}: ${message}`]))).toEqual({
      'quota-2': expect.stringMatching(/^would-wait: .*root\.small/),
      'tight-1': expect.stringMatching(/^would-wait: .*too little vcore/),
      'intolerant-1': expect.stringMatching(/^would-wait: .*taint/),
      'oversized-1': expect.stringMatching(/^would-reject: .*ApplicationRejected/),
      'rejected-1': 'would-accept: it was rejected (No), and Allot would accept it',
      'greedy-2': expect.stringMatching(/^would-evict: it still ran \d\ds after/),
      'late-1': expect.stringMatching(/^would-evict: .*its time limit is up/),
      'lame-1': expect.stringMatching(/^would-evict: .*allot.gang.timeout/),
      'forgotten-1': expect.stringMatching(/^would-start: it was left waiting for \d\ds/),
    });
    // Two plain pods, and the gang's two members and two placeholders.
    expect(agreed).toBe(6);
    expect((await report('alice')).differences.map(({ job }) => job)).toEqual(['red/quota']);

    expect([await stage.condition(forgotten), await stage.events(forgotten)]).toEqual([undefined, []]);
    const requests = readFileSync(stage.auditLog, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const posts = requests.filter(({ verb }) => !['get', 'list', 'watch'].includes(verb));
    expect(new Set(posts.map(({ objectRef }) => objectRef.resource))).toEqual(
      new Set(['tokenreviews', 'subjectaccessreviews']),
    );
    expect(shadow.output()).not.toMatch(/read-only|could not be handled/);
  });
}

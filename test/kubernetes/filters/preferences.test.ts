// Preferences on a real API server. PREFERENCES_SEED picks another cluster, and PREFERENCES_PODS sets its number of pods.
import { expect, test } from 'vitest';
import { queuesFile } from '../scheduling/manifests.js';
import { useSite } from '../scheduling/site.js';
import { node, pod } from '../support/index.js';
import { Dice } from './dice.js';
import { ORACLE, scoresOfKubeScheduler } from './kube-scheduler.js';
import { HOST } from './nodes.js';
import { NAMESPACES, nodeWithSoftTaints, podWithPreferences, PREFERRED } from './preferring.js';
import { Rig } from './rig.js';

const site = useSite(queuesFile([]));
const { cluster } = site;

const labelSelector = { matchLabels: { app: 'web' } };
const fast = { matchExpressions: [{ key: 'disk', operator: 'In', values: ['fast'] }] };
const apart = { weight: 100, podAffinityTerm: { labelSelector, topologyKey: HOST } };
const spread = { labelSelector, topologyKey: HOST, maxSkew: 1, whenUnsatisfiable: 'ScheduleAnyway' };

test.each([
  ['nothing', {}, [], [0, 0, 6]],
  [
    'a node affinity',
    { affinity: { nodeAffinity: { [PREFERRED]: [{ weight: 1, preference: fast }] } } },
    [],
    [3, 3, 0],
  ],
  ['a taint', {}, [{ key: 'spot', effect: 'PreferNoSchedule' }], [3, 3, 0]],
  ['an anti-affinity', { affinity: { podAntiAffinity: { [PREFERRED]: [apart] } } }, [], [2, 2, 2]],
  ['a spread', { topologySpreadConstraints: [spread] }, [], [2, 2, 2]],
])('six pods on three nodes, of which the third is emptiest, with %s to prefer by', async (_, spec, taints, counts) => {
  const names = ['a', 'b', 'c'];
  const busy = (name: string) => [
    node(name, {}, { labels: { disk: 'fast' } }),
    pod(`on-${name}`, { requests: { cpu: '2' }, spec: { nodeName: name } }),
  ];
  await cluster.create(...busy('a'), ...busy('b'), node('c', {}, { spec: { taints } }));
  // Nodes and pods come by different watches, and this pod is bound only once Allot knows the last node.
  const probe = pod('probe', { requests: { cpu: '1m' }, spec: { nodeSelector: { [HOST]: 'c' } } });
  await site.bound(await cluster.create(probe));
  const pods = Array.from({ length: 6 }, (_, index) =>
    pod(`web${index}`, { requests: { cpu: '100m' }, labels: { app: 'web' }, spec }),
  );
  await cluster.createAll(pods);
  const nodes = await Promise.all(pods.map(site.bound));
  expect(names.map((name) => nodes.filter((each) => each === name).length)).toEqual(counts);
});

test('each pod gets a node that kube-scheduler scores highest', { timeout: 300_000 }, async () => {
  const dice = new Dice(process.env.PREFERENCES_SEED ?? 1);
  const count = Number(process.env.PREFERENCES_PODS ?? 240);
  for (const colour of NAMESPACES) await cluster.namespace(colour, { labels: { colour } });
  await cluster.createAll(dice.several(12, 12, (index) => nodeWithSoftTaints(dice, index)));
  await cluster.createAll(dice.several(count, count, (index) => podWithPreferences(dice, index, ORACLE)));
  const scores = await scoresOfKubeScheduler(cluster);
  expect(scores.size).toBe(count);

  // Allot meets each pod in the cluster that kube-scheduler met it in: with the earlier ones where that put them.
  const rig = new Rig();
  for (const kind of ['Namespace', 'Node']) for (const raw of await cluster.list('v1', kind)) rig.set(raw);
  const pods = new Map((await cluster.pods()).map((one) => [one.metadata.name, one]));
  const behindBest = (totals: number[]) => totals.map((total) => Math.max(...totals) - total);
  let decisive = 0;
  for (const [name, theirs] of scores) {
    const bound = pods.get(name);
    rig.set({ ...bound, spec: { ...bound.spec, nodeName: undefined } });
    const [nodes, lags] = [[...theirs.keys()], behindBest([...theirs.values()])];
    const preferences = rig.filters.preferencesOf(rig.filters.constraintFor({ application: 'all', key: name }));
    expect(behindBest(preferences?.scoresOf(nodes) ?? nodes.map(() => 0)), name).toEqual(lags);
    const best = nodes.filter((_, at) => lags[at] === 0);
    expect(best, name).toEqual(expect.arrayContaining(nodes.filter((each) => preferences?.isIdeal(each))));
    expect(best, name).toContain((await rig.step()).node);
    decisive += Number(best.length < nodes.length);
    rig.remove(bound);
    rig.set(bound);
  }
  expect(decisive).toBeGreaterThanOrEqual((count * 5) / 6);
  for (const one of [...rig.all('Pod'), ...rig.all('Node')]) rig.remove(one);
  expect(rig.filters.size).toBe(0);
});

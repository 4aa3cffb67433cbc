// How preferences meet gangs, packing, the plan and large clusters. The engine and the filters run without a server.
import { expect, test, vi } from 'vitest';
import { Cluster, cpu, must, queues } from '../../engine/cluster.js';
import { node, pod } from '../support/objects.js';
import { HOST, ZONE } from './nodes.js';
import { PREFERRED } from './preferring.js';
import { View } from './rig.js';

const SOFT = { taints: [{ key: 'spot', effect: 'PreferNoSchedule' }] };
const labelSelector = { matchLabels: { app: 'web' } };
const APART = {
  affinity: {
    podAntiAffinity: { [PREFERRED]: [{ weight: 1, podAffinityTerm: { labelSelector, topologyKey: HOST } }] },
  },
};
const preferring = (key: string, ...values: string[]) => ({
  affinity: {
    nodeAffinity: { [PREFERRED]: [{ weight: 1, preference: { matchExpressions: [{ key, operator: 'In', values }] } }] },
  },
});

function clusterOf(nodes, { properties = {}, partition = {}, capacity = cpu(8) as object } = {}) {
  const view = new View();
  const cluster = new Cluster(queues([{ name: 'a', properties }], { partition }), {}, { constraints: view.filters });
  for (const raw of nodes) {
    view.set(raw);
    must(cluster.engine.addNode({ id: raw.metadata.name, capacity, attributes: raw.metadata.labels }));
  }
  let jobs = 0;
  /** The nodes on which the pods start at once. */
  function run(count: number, spec = {}, { resources = cpu(1) as object, ...more } = {}) {
    const application = `job${jobs++}`;
    cluster.submit(application, 'a');
    for (let index = 0; index < count; index++) {
      const key = `${application}-${index}`;
      view.set(pod(key, { labels: { app: 'web' }, spec }));
      cluster.ask(application, key, resources, {
        constraint: view.filters.constraintFor({ application, key }),
        ...more,
      });
    }
    view.filters.settle(cluster.engine);
    cluster.settle();
    return Object.values(cluster.placed(application));
  }
  return { view, cluster, run };
}

const named = (...names: string[]) => names.map((name) => node(name));
const gangOf = (size: number, topology?: string) => ({ gang: { name: 'g', size, topology } });

test('the node policy decides among the preferred nodes, and a pod goes elsewhere once they are full', () => {
  const wish = [preferring(HOST, 'b', 'c'), { resources: cpu(4) }];
  expect(clusterOf(named('a', 'b', 'c')).run(5, ...wish)).toEqual(['b', 'c', 'b', 'c', 'a']);
  const partition = { nodesortpolicy: { type: 'binpacking' } };
  expect(clusterOf(named('a', 'b', 'c'), { partition }).run(5, ...wish)).toEqual(['b', 'b', 'c', 'c', 'a']);
});

test('a soft taint counts until it is tolerated or removed', () => {
  const { view, run } = clusterOf([node('a', {}, { spec: SOFT }), node('b')]);
  expect(run(3)).toEqual(['b', 'b', 'b']);
  expect(run(1, { tolerations: [{ key: 'spot', operator: 'Exists' }] })).toEqual(['a']);
  view.set(node('a'));
  expect(run(1)).toEqual(['a']);
});

test('packing decides among the preferred nodes', () => {
  const GPU = 'nvidia.com/gpu';
  const options = { properties: { 'allot.packing': 'gpu' }, capacity: { ...cpu(64), [GPU]: 8 } };
  const { run } = clusterOf(named('a', 'b', 'c'), options);
  const resources = { ...cpu(1), [GPU]: 1 };
  expect(run(1, {}, { resources })).toEqual(['a']);
  expect(run(3, preferring(HOST, 'b', 'c'), { resources })).toEqual(['b', 'b', 'b']);
});

test("a gang's members are scored one after another, within its domain", () => {
  const zoned = () => ['a1', 'a2', 'b1', 'b2', 'b3'].map((name) => node(name, {}, { labels: { [ZONE]: name[0] } }));
  expect(clusterOf(zoned()).run(4, {}, gangOf(4))).toEqual(['a1', 'a1', 'a1', 'a1']);
  expect(clusterOf(zoned()).run(4, APART, gangOf(4))).toEqual(['a1', 'a2', 'b1', 'b2']);
  expect(clusterOf(zoned()).run(4, APART, gangOf(4, ZONE)).sort()).toEqual(['a1', 'a1', 'a2', 'a2']);
});

test('a gang that would not fit where its first member prefers to be starts all the same', () => {
  const { run } = clusterOf(['a1', 'a2', 'b1'].map((name) => node(name, {}, { labels: { [ZONE]: name[0] } })));
  const podAffinity = { requiredDuringSchedulingIgnoredDuringExecution: [{ labelSelector, topologyKey: ZONE }] };
  const affinity = { ...preferring(ZONE, 'b').affinity, podAffinity };
  expect(run(2, { affinity }, { resources: cpu(8), ...gangOf(2) })).toEqual(['a1', 'a2']);
});

test.each([
  ['pod', {}],
  ['gang', gangOf(1)],
])('a %s takes a preferred node that the plan keeps only if it ends in time', (_, more) => {
  const { run } = clusterOf(named('a', 'b'), { properties: { 'allot.backfill': 'in-order' } });
  const lasting = (minutes: number) => ({ timeLimitMs: minutes * 60_000 });
  const onlyA = { nodeSelector: { [HOST]: 'a' } };
  expect(run(1, onlyA, { resources: cpu(4), ...lasting(60) })).toEqual(['a']);
  expect(run(1, onlyA, { resources: cpu(8) })).toEqual([]);
  expect(run(1, preferring(HOST, 'a'), { ...lasting(61), ...more })).toEqual(['b']);
  expect(run(1, preferring(HOST, 'a'), { ...lasting(59), ...more })).toEqual(['a']);
  expect(run(1, preferring(HOST, 'b'), { ...lasting(59), ...more })).toEqual(['b']);
});

test('on 3,000 nodes, a pod asks about a bounded number, and finds the preferred ones at the end of the order', () => {
  const nodes = Array.from({ length: 3000 }, (_, index) => {
    const labels = { pool: index < 100 ? 'spot' : index < 2950 ? 'plain' : 'fast' };
    return node(`n${String(index).padStart(4, '0')}`, {}, { labels, spec: index < 100 ? SOFT : {} });
  });
  const { view, run } = clusterOf(nodes);
  const refusal = vi.spyOn(view.filters, 'refusal');
  function mostAsked(spec: object, wanted: RegExp) {
    const counts = Array.from({ length: 3 }, () => {
      refusal.mockClear();
      expect(run(1, spec)[0]).toMatch(wanted);
      return new Set(refusal.mock.calls.map(([, name]) => name)).size;
    });
    return Math.max(...counts);
  }
  expect(mostAsked({ tolerations: [{ operator: 'Exists' }] }, /^n00/)).toBe(1);
  expect(mostAsked({}, /^n01/)).toBeLessThanOrEqual(101);
  expect(mostAsked({ nodeSelector: { pool: 'spot' } }, /^n00/)).toBeLessThanOrEqual(1000);
  expect(mostAsked(preferring('pool', 'fast'), /^n29[5-9]/)).toBeLessThanOrEqual(500);
});

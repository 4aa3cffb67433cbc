// Allot and the real kube-scheduler judge the same seeded pods on the same nodes. FILTERS_SEED picks another cluster.
import { EventEmitter, once } from 'node:events';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { follow } from '../../../src/backends/kubernetes/client/index.js';
import { Sizes } from '../../../src/backends/kubernetes/cluster/sizes.js';
import { Filters } from '../../../src/backends/kubernetes/filters/index.js';
import { followStorage } from '../../../src/backends/kubernetes/volumes/index.js';
import { parseConfiguration } from '../../../src/config/index.js';
import { Engine } from '../../../src/engine/index.js';
import { eventually, hasControlPlane, readApi, startAllot, useCluster } from '../support/index.js';
import { Dice } from './dice.js';
import { askKubeScheduler, ORACLE, type Verdict } from './kube-scheduler.js';
import { randomNode } from './nodes.js';
import { Scene } from './scene.js';
import { randomCsiNode } from './storage.js';

const SEED = process.env.FILTERS_SEED;
const dice = new Dice(SEED ?? 1);
const names = Array.from({ length: 12 }, (_, index) => `node${index}`);
const nodes = names.map((name) => randomNode(dice, name));
const scenes = Array.from({ length: 20 }, (_, index) => new Scene(dice, index, names));
const each = (count: number, make) =>
  scenes.flatMap((scene) => dice.several(count, count, (index) => make(scene, index)));
const residents = each(10, (scene, index) =>
  scene.pod(`${scene.name}-resident${index}`, dice.pick(names.slice(0, dice.pick([3, 12, 12])))),
);
const cases = each(30, (scene, index) => scene.pod(`${scene.name}-case${index}`));
const scheduledBy = (schedulerName: string) => (one) => ({ ...one, spec: { ...one.spec, schedulerName } });

/** The usual seed must bring out each of these, or the test would say nothing of that filter. */
const ANSWERS = [
  ...['fits', 'no room', 'cordoned', 'untolerated taint', 'node selector', 'node affinity', 'host port', 'same disk'],
  ...['pod affinity', '^pod anti-affinity', "pod's anti-affinity", 'to spread over', 'too uneven', 'ReadWriteOncePod'],
  ...['\\d does not exist', 'not bound yet', 'being deleted', 'cannot be reached', 'found or made', 'can be attached'],
];

const cluster = useCluster();
let verdicts: Map<string, Verdict>;

beforeAll(async () => {
  if (!hasControlPlane) return;
  for (const scene of scenes) {
    for (const name of scene.namespaces) await cluster.namespace(name, scene.namespace(name).metadata);
  }
  const drivers = scenes.map(({ storage }) => storage.driver);
  const csiNodes = names.slice(0, -2).map((name) => randomCsiNode(dice, name, drivers));
  const storage = scenes.flatMap((scene) => scene.storage.makers().map((make) => make()));
  const waiting = cases.map(scheduledBy(ORACLE));
  await cluster.createAll([...nodes, ...csiNodes, ...storage, ...residents.map(scheduledBy('another')), ...waiting]);
  await Promise.all(storage.map((one) => one.status && cluster.patch(one, { status: one.status }, 'status')));
  // With no kubelet and no controller, these stay terminating.
  const doomed = [...residents, ...storage.filter(({ status }) => status)].filter(({ kind }) =>
    dice.chance(kind === 'Pod' ? 0.2 : 0.03),
  );
  await Promise.all(doomed.map((one) => cluster.remove(one, 600)));
  await Promise.all(
    residents.map((one) => dice.chance(0.05) && cluster.patch(one, { status: { phase: 'Succeeded' } }, 'status')),
  );
  verdicts = await askKubeScheduler(cluster, cases.length);
}, 240_000);

/** The engine asks about each node that has room. Refusing them all, like the extender, leaves the cluster as it is. */
async function askAllot() {
  const filters = new Filters(() => undefined);
  const storage = followStorage(cluster.admin, filters.storage);
  await storage.synced.finally(() => storage.close());
  let answers = new Map<string, string | undefined>();
  const refusal = (constraint, node, mode) => {
    if (mode === 'allocate') answers.set(node, filters.refusal(constraint, node, mode));
    return 'refused';
  };
  const constraints = { refusal, assume: () => undefined, forget: () => undefined };
  const engine = new Engine(parseConfiguration('').configuration, { constraints, reservations: false });
  engine.submit({ id: 'all', user: 'alice', tags: { namespace: 'all' } });
  const sizes = new Sizes();
  for (const raw of await cluster.list('v1', 'Namespace')) filters.setNamespace(raw);
  for (const raw of await cluster.list('v1', 'Node')) {
    filters.setNode(raw);
    engine.addNode({ id: raw.metadata.name, capacity: sizes.ofNode(raw.status.allocatable) });
  }
  const pods = (await cluster.pods()).filter(({ status }) => status.phase !== 'Succeeded');
  for (const raw of pods) {
    filters.setPod(raw);
    const { nodeName: node } = raw.spec;
    if (node !== undefined) engine.setForeignUsage({ key: raw.metadata.uid, node, resources: sizes.ofPod(raw) });
  }
  return pods
    .filter(({ spec }) => spec.nodeName === undefined)
    .map((raw) => {
      const ask = { application: 'all', key: raw.metadata.uid };
      answers = new Map(names.map((name) => [name, 'no room']));
      engine.ask({ ...ask, resources: sizes.ofPod(raw), constraint: filters.constraintFor(ask) });
      engine.constraintsChanged();
      engine.schedule();
      engine.release(ask.application, ask.key);
      return { name: raw.metadata.name, answers };
    });
}

test('the same nodes fit each pod', async () => {
  const judged = await askAllot();
  const differences = judged.flatMap(({ name, answers }) => {
    const { nodes: fitting, message } = verdicts.get(name);
    return [...answers]
      .filter(([node, refusal]) => fitting.includes(node) !== (refusal === undefined))
      .map(([node, refusal = 'fits']) => `${name} on ${node}: Allot says "${refusal}", kube-scheduler "${message}"`);
  });
  expect(differences).toEqual([]);
  expect(judged).toHaveLength(cases.length);
  if (SEED !== undefined) return;
  const given = judged.flatMap(({ answers }) => Array.from(answers.values(), (answer) => answer ?? 'fits'));
  expect(ANSWERS.filter((answer) => !given.some((each) => RegExp(answer).test(each)))).toEqual([]);
});

test('the server binds a pod only to a node that fits, and binds each that has one', { timeout: 120_000 }, async () => {
  const allot = await startAllot(cluster);
  const bound = new Map<string, string>();
  const changes = new EventEmitter();
  const pods = follow(cluster.admin, {
    path: '/api/v1/pods',
    query: { fieldSelector: 'spec.schedulerName=allot,spec.nodeName!=' },
    keep: ({ metadata, spec }) => {
      bound.set(metadata.name, spec.nodeName);
      changes.emit(metadata.name);
    },
  });
  onTestFinished(() => pods.close());
  const twinOf = (one) => ({ ...one, metadata: { ...one.metadata, name: `${one.metadata.name}-twin` } });
  async function nodeGiven(one) {
    const { name } = one.metadata;
    const binding = once(changes, name, { signal: AbortSignal.timeout(45_000) });
    await Promise.all([cluster.create(one), binding.catch(() => expect.unreachable(`${name} is not bound`))]);
    await cluster.remove(one);
    return bound.get(name);
  }
  const fitting = ({ metadata }) => verdicts.get(metadata.name).nodes;

  const sample = cases.filter((_, index) => index % 3 === 0);
  const misfits = sample.filter((one) => fitting(one).length === 0).map(twinOf);
  await cluster.createAll(misfits);
  await eventually(async () => {
    expect([...bound]).toEqual([]);
    const applications = await readApi(allot, 'partition/default/applications/active');
    expect(applications.flatMap(({ requests = [] }) => requests)).toHaveLength(misfits.length);
  });
  await Promise.all(misfits.map((one) => cluster.remove(one)));

  // To bind a claim would change the cluster for the next pod.
  const fits = sample.filter(
    (one) => fitting(one).length > 0 && !one.spec.volumes.some((v) => v.persistentVolumeClaim),
  );
  for (const one of fits) expect(fitting(one), one.metadata.name).toContain(await nodeGiven(twinOf(one)));
  expect(bound.size).toBe(fits.length);
  expect(Math.min(fits.length, misfits.length)).toBeGreaterThan(50);
});

import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import {
  ANNOTATIONS,
  applicationIdOf,
  conflictIn,
  extensionsOf,
  generatedApplicationId,
  LABELS,
  mergeConfigMaps,
  queueOf,
  readAdmissionSettings,
  readSchedulerSettings,
  unknownAnnotationIn,
  userOf,
} from '../../src/backends/kubernetes/conventions/index.js';
import { parseConfigFile } from '../../src/config/index.js';

const zip = (text) => gzipSync(text).toString('base64');

test('the first source that is not empty gives the id and the queue, and a disagreement is put in words', () => {
  const labels = { [LABELS.applicationId]: '', applicationId: 'old', 'spark-app-selector': 'old', queue: 'root.a' };
  const metadata = { labels, annotations: { [ANNOTATIONS.applicationId]: 'new' } };
  expect([applicationIdOf(metadata, false), queueOf(metadata), queueOf({})]).toEqual(['new', 'root.a', '']);
  expect(conflictIn(metadata)).toMatch(/its application id is "new", not "old"$/);
  expect(conflictIn({ labels })).toBeUndefined();
});

test('an id of any length becomes one that the API and the history can take, and stays apart from others', () => {
  const idOf = (id: string) => applicationIdOf({ annotations: { [ANNOTATIONS.applicationId]: id } }, false);
  const [one, other] = ['a', 'b'].map((middle) => idOf(`${'😀'.repeat(50_000)}${middle}${'z'.repeat(50_000)}`));
  expect([one!.length, one === other, idOf('x'.repeat(192))]).toEqual([134, false, 'x'.repeat(192)]);
});

test.each([false, true])('a pod gets the same generated id with or without the webhook (unique: %s)', (isUnique) => {
  for (let length = 1; length <= 63; length++) {
    const pod = { namespace: 'n'.repeat(length), uid: 'u1' };
    const label = generatedApplicationId(pod.namespace, isUnique);
    expect(label).toMatch(/^[a-z][-a-z]{0,61}[a-z]$/);
    expect(applicationIdOf({ ...pod, labels: { applicationId: label } }, false)).toBe(applicationIdOf(pod, isUnique));
  }
  expect(applicationIdOf({ namespace: 'ml', uid: 'u1' }, isUnique)).toBe(isUnique ? 'ml-u1' : 'yunikorn-ml-autogen');
});

test.each([
  ['{"user":"alice","groups":["dev"]}', 'alice', ['dev']],
  ['{"User":"alice","groups":null}', 'alice', []],
  ['{"user":"","groups":["dev"]}', 'nobody', []],
  ['{"user":"alice","groups":[1]}', 'nobody', []],
  ['null', 'nobody', []],
  ['alice', 'nobody', []],
])('the user of %s is %s', (text, user, groups) => {
  expect(userOf({ annotations: { [ANNOTATIONS.userInfo]: text } })).toEqual({ user, groups });
});

test('the second ConfigMap overrides the first key by key, and a zipped entry the plain one', () => {
  const defaults = {
    data: { 'service.policyGroup': 'batch', 'log.level': 'warn' },
    binaryData: { 'batch.yaml.gz': zip('a') },
  };
  const own = { data: { 'batch.yaml': 'b', 'log.level': 'loud' } };
  expect(mergeConfigMaps(defaults, own)).toEqual({
    ok: true,
    queuesKey: 'batch.yaml',
    queuesText: 'b',
    settings: { 'service.policyGroup': 'batch', 'log.level': 'loud' },
    warnings: [expect.stringContaining('"loud" is ignored')],
  });
  expect(mergeConfigMaps(defaults, { ...own, binaryData: { 'batch.yaml.gz': zip('c') } }).queuesText).toBe('c');
  expect(mergeConfigMaps(undefined, undefined)).toMatchObject({ ok: true, queuesText: '' });
});

test('a queue file under another name is not passed over in silence, unless it is a spare', () => {
  const warningsOf = (data) => mergeConfigMaps({ data: { 'queues.yaml': 'a' } }, { data }).warnings;
  for (const key of ['queues.yml', 'prod-queues.yaml']) {
    expect(warningsOf({ [key]: 'b' })).toEqual([`the key "${key}" is ignored: the queues are read from "queues.yaml"`]);
  }
  expect(warningsOf({ 'queues.yaml': 'b', 'spare.yaml': 'c' })).toEqual([]);
});

test.each([
  [{ data: { 'kubernetes.qps': 'many' } }, '"kubernetes.qps" must be a whole number, not "many"'],
  [{ binaryData: { 'queues.yaml.gz': 'AAAA' } }, '"queues.yaml.gz" is not gzip'],
  [{ binaryData: { 'a.gz': zip(Buffer.alloc(9 * 2 ** 20)) } }, '"a.gz" unzips to more than 8 MiB'],
  [{ binaryData: { 'a.gz': zip(Buffer.alloc(5e6)), 'b.gz': zip(Buffer.alloc(5e6)) } }, 'binaryData unzips to more'],
  [{ data: Object.fromEntries(Array.from({ length: 1001 }, (_, key) => [key, ''])) }, 'at most 1000 keys'],
])('a fault voids the whole update (%#)', (configMap, message) => {
  expect(mergeConfigMaps(undefined, configMap)).toEqual({ ok: false, message: expect.stringContaining(message) });
});

test('a list is unanchored RE2; an invalid one gives the default, and an empty one is empty', () => {
  const bypassed = (list) => {
    const { bypassNamespaces } = readAdmissionSettings({ 'admissionController.filtering.bypassNamespaces': list });
    return ['kube-system', 'team-a', 'b', `${'a'.repeat(62)}!`].filter((name) => bypassNamespaces.matches(name));
  };
  expect(bypassed('eam, ^b$,^(a+)+$')).toEqual(['team-a', 'b']);
  expect(bypassed('team,(?=a)')).toEqual(['kube-system']);
  expect(bypassed('')).toEqual([]);
});

test("zero leaves a placeholder's user unset, and gives the default rate", () => {
  const raw = { 'service.placeholderRunAsUser': '0', 'service.placeholderFsGroup': '7', 'kubernetes.qps': '0' };
  expect(readSchedulerSettings(raw)).toMatchObject({ qps: 1000, placeholder: { runAsUser: undefined, fsGroup: 7 } });
});

test('config check knows the settings of the Kubernetes back end', () => {
  const { findings } = parseConfigFile(`yunikornDefaults:
  service.placeholderImage: pause
  service.placeHolderImage: pause
  admissionController.filtering.bypassNamespaces: "("
  service.volumeBindTimeout: 600
  queues.yaml: "partitions: [{name: default, queues: [{name: root}]}]"
`);
  expect(findings.map(({ line, severity, message }) => `${line} ${severity}: ${message}`)).toEqual([
    expect.stringMatching(/^3 warning: .*did you mean "service.placeholderImage"/),
    expect.stringMatching(/^4 warning: "\(" is ignored: .*RE2/),
    expect.stringMatching(/^5 error: "service.volumeBindTimeout" must be a time/),
  ]);
});

const POD_GROUP = 'scheduling.x-k8s.io/pod-group';
const VOLCANO_GROUP = 'scheduling.k8s.io/group-name';
const PAIR = { 'allot/gang': 'pair', 'allot/gang-size': '2' };

test('a whole gang has one application id, whatever a webhook has generated for its pods', () => {
  const idOf = (applicationId?: string) =>
    applicationIdOf({ namespace: 'ml', uid: 'u', labels: { applicationId } }, true, 'pair');
  const generated = [undefined, generatedApplicationId('ml', true), generatedApplicationId('ml', false)];
  expect([...generated, 'own'].map(idOf)).toEqual(['pair.ml', 'pair.ml', 'pair.ml', 'own']);
});

test("a pod's own field names its PodGroup before any annotation does, and one that cannot be read is a fault", () => {
  const metadata = { annotations: { [VOLCANO_GROUP]: 'ring' } };
  expect(extensionsOf(metadata).gang).toEqual({ api: 'volcano', name: 'ring' });
  const schedulingGroup = { podGroupName: 'own' };
  expect(extensionsOf(metadata, { schedulingGroup }).gang).toEqual({ api: 'kubernetes', name: 'own' });
  for (const spec of [{ workloadRef: { name: 'ring' } }, { schedulingGroup: {} }]) {
    expect(extensionsOf({}, spec).fault).toContain('cannot read');
  }
});

test('annotations are read as people write them', () => {
  const annotations = { 'allot/gang': 'pair\n', 'allot/gang-size': ' 02', 'allot/gang-topology': 'example.com/Rack' };
  expect(extensionsOf({ annotations: { ...annotations, 'allot/time-limit': '1D 12h' } })).toEqual({
    gang: { name: 'pair', size: 2, topology: 'example.com/Rack' },
    timeLimitMs: 36 * 3_600_000,
    startsHeld: false,
  });
  expect(
    extensionsOf({ labels: { [POD_GROUP]: 'ring' }, annotations: { [ANNOTATIONS.taskGroupName]: 'all' } }),
  ).toEqual({ startsHeld: false });
  expect(unknownAnnotationIn({ annotations: { 'allot/timelimit': '1h' } })).toContain(
    'did you mean "allot/time-limit"',
  );
  expect(unknownAnnotationIn({ annotations: { ...PAIR, 'allot/granted-seconds': '1' } })).toBeUndefined();
});

test.each([
  [{ 'allot/gang': 'pair' }, {}, 'no allot/gang-size'],
  [{ 'allot/gang-topology': 'rack' }, {}, 'allot/gang-topology, but no allot/gang'],
  ...['0', '-1', '2.5', '1e3', '10001'].map((size) => [{ ...PAIR, 'allot/gang-size': size }, {}, 'from 1 to 10000']),
  [{ ...PAIR, 'allot/gang': 'a/b' }, {}, 'up to 63 letters'],
  [{ 'allot/gang-preferred-topology': 'rack' }, {}, 'allot/gang-preferred-topology, but no allot/gang'],
  [{ ...PAIR, 'allot/gang-preferred-topology': 'rack zone' }, {}, 'up to 8 node labels with commas between'],
  [{ ...PAIR, 'allot/gang-topology': 'rack=left' }, {}, 'the name of one node label'],
  [{ ...PAIR, [ANNOTATIONS.taskGroups]: '[]' }, {}, 'one kind of gang'],
  [PAIR, { [POD_GROUP]: 'ring' }, 'names "ring"'],
  [{}, PAIR, 'allot/gang is among its labels'],
  [{ [POD_GROUP]: 'ring' }, {}, 'must be a label'],
  [{ [VOLCANO_GROUP]: 'ml/ring' }, {}, 'Use the name of a PodGroup'],
  [{}, { [VOLCANO_GROUP]: 'ring' }, 'must be an annotation'],
  [{ 'allot/time-limit': '90' }, {}, 'with a unit'],
  [{ 'allot/time-limit': '0s' }, {}, 'from 1ms to 3650d'],
] as [object, object, string][])('the annotations %j with the labels %j are refused', (annotations, labels, cause) => {
  expect(extensionsOf({ annotations: { ...annotations }, labels: { ...labels } }).fault).toContain(cause);
});

// The real API server calls the webhooks of two real replicas.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { createAuthority } from '../../src/backends/kubernetes/admission/certificates.js';
import { connect, resourcePath, STRATEGIC_PATCH } from '../../src/backends/kubernetes/client/index.js';
import { ANNOTATIONS, LABELS, NAMESPACE_ANNOTATIONS } from '../../src/backends/kubernetes/conventions/index.js';
import { release, routeWebhookTo } from './support/helm.js';
import {
  eventually,
  freePort,
  hasControlPlane,
  node,
  pod,
  serviceAccountToken,
  startAllot,
  useCluster,
} from './support/index.js';

const CONTROLLER = 'system:serviceaccount:kube-system:a-controller';
const USERS = { alice: ['dev'], portal: ['portals'], [CONTROLLER]: [] };
const cluster = useCluster({ users: { ...USERS, tenant: [] } });
const ALICE = '{"user":"alice","groups":["dev","system:authenticated"]}';
const AS_BOB = { [ANNOTATIONS.userInfo]: '{"user":"bob"}' };
const REGISTRATION = 'admissionregistration.k8s.io/v1';
const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'allot-webhook', namespace: 'allot' } };
const mutations = {
  apiVersion: REGISTRATION,
  kind: 'MutatingWebhookConfiguration',
  metadata: { name: 'allot-mutations' },
};
const clients = {};
let replicas;
let kubeconfig;
let flags;

const plain = (options = {}) => pod('p', { ...options, spec: { schedulerName: 'default-scheduler', ...options.spec } });
const configMap = (name, content) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace: 'allot' },
  ...content,
});
const pathOf = ({ apiVersion, kind, metadata }, name?) =>
  resourcePath(apiVersion, `${kind.toLowerCase()}s`, metadata.namespace, name);
/** What would be stored. */
const admitted = (body, user = 'alice') =>
  clients[user].request({ method: 'POST', path: pathOf(body), query: { dryRun: 'All' }, body });
const change = (object, body, user = 'alice') =>
  clients[user].request({ method: 'PATCH', path: pathOf(object, object.metadata.name), body });
const isRouted = async (options?) => (await admitted(plain(options))).spec.schedulerName === 'yunikorn';
const untilRouted = () => eventually(async () => expect(await isRouted()).toBe(true));

const inTeam = (name, options = {}) => pod(name, { namespace: 'team', ...options });
const asTenant = (method, rest, body) =>
  clients.tenant.request({ method, path: `/api/v1/namespaces/team/${rest}`, body });
function resize(name, cpu) {
  const body = { spec: { containers: [{ name: 'main', resources: { requests: { cpu } } }] } };
  const path = resourcePath('v1', 'pods', 'team', name, 'resize');
  return clients.tenant.request({ method: 'PATCH', path, contentType: STRATEGIC_PATCH, body });
}

function workload(kind, metadata = {}, namespace = 'default') {
  const isBatch = kind.endsWith('Job');
  const spec = { ...plain().spec, restartPolicy: isBatch ? 'Never' : 'Always' };
  const labels = { job: 'w', ...metadata.labels };
  const own = isBatch
    ? { template: { metadata, spec } }
    : { selector: { matchLabels: labels }, template: { metadata: { ...metadata, labels }, spec } };
  if (kind === 'ReplicationController') {
    return { apiVersion: 'v1', kind, metadata: { name: 'w', namespace }, spec: { template: own.template } };
  }
  const whole = kind === 'CronJob' ? { schedule: '@daily', jobTemplate: { spec: own } } : own;
  return { apiVersion: isBatch ? 'batch/v1' : 'apps/v1', kind, metadata: { name: 'w', namespace }, spec: whole };
}
const stampOf = ({ spec }) => (spec.jobTemplate?.spec ?? spec).template.metadata?.annotations?.[ANNOTATIONS.userInfo];

/** Resolves once the webhook acts on them. Each set of settings labels no pod in a namespace of its own. */
async function withSettings(marker, settings, own = {}) {
  const entries = Object.entries({ ...settings, 'filtering.noLabelNamespaces': `^${marker}$` });
  const data = Object.fromEntries(entries.map(([key, value]) => [`admissionController.${key}`, value]));
  await cluster.namespace(marker, { annotations: { [NAMESPACE_ANNOTATIONS.enable]: 'true' } });
  const isLabelled = (expected) =>
    eventually(async () => expect('labels' in (await admitted(plain({ namespace: marker }))).metadata).toBe(expected));
  const stored = await cluster.create(configMap('yunikorn-configs', { data: { ...data, ...own } }));
  onTestFinished(() => cluster.remove(stored).then(() => isLabelled(true)));
  await isLabelled(false);
}

beforeAll(async () => {
  if (!hasControlPlane) return;
  await cluster.namespace('allot');
  await release(cluster, 'allot', { webhook: { enabled: true } });
  await cluster.create(
    { ...mutations, metadata: { name: 'yunikorn-admission-controller-mutations' } },
    {
      ...{ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRoleBinding', metadata: { name: 'users' } },
      roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: Object.keys(USERS).map((name) => ({ kind: 'User', name })),
    },
  );
  await cluster.namespace('team', { annotations: { [NAMESPACE_ANNOTATIONS.quota]: '{"cpu":"5"}' } });
  await cluster.create({
    ...{
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'RoleBinding',
      metadata: { name: 'all', namespace: 'team' },
    },
    roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'User', name: 'tenant' }],
  });
  for (const user of [...Object.keys(USERS), 'tenant']) {
    clients[user] = await connect({ kubeconfig: cluster.kubeconfigOf(user) });
    cluster.atEnd(() => clients[user].close());
  }
  kubeconfig = cluster.writeKubeconfig({ token: await serviceAccountToken(cluster, 'allot', 'allot') });
  flags = ['--webhook', `--webhook-port=${await freePort()}`];
  replicas = await Promise.all(
    ['127.0.0.1', '127.0.0.2'].map(async (host) => {
      const replica = await startAllot(cluster, { kubeconfig, args: [...flags, `--host=${host}`], ready: false });
      await replica.until(async () =>
        expect((await fetch(`${replica.url.replace('127.0.0.1', host)}/readyz`)).ok).toBe(true),
      );
      return Object.assign(replica, { host });
    }),
  );
  // The standby comes first and gets the calls, since it has the harder part: it must ask the leader about a resize.
  if (replicas[0].output().includes('elected leader')) replicas.reverse();
  await routeWebhookTo(cluster, 'allot', replicas[0].host);
  await untilRouted();
}, 240_000);

test('a new pod is sent to Allot with its user and an application id', async () => {
  const { metadata, spec } = await admitted(plain({ labels: { [LABELS.queue]: 'root.a', constructor: 'x' } }));
  const id = 'yunikorn-default-autogen';
  expect(spec.schedulerName).toBe('yunikorn');
  expect(metadata.annotations).toEqual({ [ANNOTATIONS.userInfo]: ALICE });
  const copies = { applicationId: id, queue: 'root.a' };
  expect(metadata.labels).toEqual({
    [LABELS.applicationId]: id,
    [LABELS.queue]: 'root.a',
    ...copies,
    constructor: 'x',
  });
  const spark = { 'spark-app-selector': 'spark-1' };
  expect((await admitted(plain({ labels: spark }))).metadata.labels).toEqual(spark);
});

test("a later webhook's priority class and application id are not outranked", async () => {
  const annotations = { [ANNOTATIONS.allowPreemption]: 'false' };
  await cluster.create({
    apiVersion: 'scheduling.k8s.io/v1',
    kind: 'PriorityClass',
    metadata: { name: 'safe', annotations },
    value: 0,
  });
  const identity = { cert: readFileSync(cluster.caFile), key: readFileSync(join(cluster.dir, 'apiserver.key')) };
  const server = createServer(identity, async (incoming, reply) => {
    const { apiVersion, kind, request } = await json(incoming);
    const steps = [
      { op: 'add', path: '/spec/priorityClassName', value: 'safe' },
      { op: 'add', path: `/metadata/labels/${request.object.metadata.labels.operated}`, value: 'spark-7' },
    ];
    const response = { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch: btoa(JSON.stringify(steps)) };
    reply.setHeader('content-type', 'application/json').end(JSON.stringify({ apiVersion, kind, response }));
  });
  const port = await freePort();
  server.listen(port, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  const webhook = {
    name: 'pods.example.com',
    clientConfig: { url: `https://127.0.0.1:${port}/`, caBundle: identity.cert.toString('base64') },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
    objectSelector: { matchExpressions: [{ key: 'operated', operator: 'Exists' }] },
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
  };
  await cluster.create({ ...mutations, metadata: { name: 'spark-operator' }, webhooks: [webhook] });
  for (const operated of ['spark-app-selector', 'applicationId']) {
    await eventually(async () => {
      const { metadata, spec } = await admitted(plain({ labels: { operated } }));
      expect(spec).toMatchObject({ priorityClassName: 'safe', schedulerName: 'yunikorn' });
      expect(metadata.labels).toEqual({ operated, [operated]: 'spark-7' });
      expect(metadata.annotations).toEqual({ [ANNOTATIONS.userInfo]: ALICE });
    });
  }
});

test("only kube-system, a namespace that opts out and Allot's own namespace are left alone", async () => {
  await cluster.namespace('kube-system');
  await cluster.namespace('out', { annotations: { [NAMESPACE_ANNOTATIONS.enable]: 'no' } });
  for (const namespace of ['kube-system', 'out', 'allot']) {
    const { metadata, spec } = await admitted(plain({ namespace }), CONTROLLER);
    expect([spec.schedulerName, metadata.annotations]).toEqual(['default-scheduler', undefined]);
  }
  expect(await isRouted({ labels: { app: 'yunikorn' } })).toBe(true);
});

test('a pod of a third scheduler is left alone only if a setting lists that scheduler', async () => {
  const schedulerOf = async (schedulerName) =>
    (await admitted(inTeam('p', { spec: { schedulerName } }), 'tenant')).spec.schedulerName;
  expect(await schedulerOf('volcano')).toBe('yunikorn');
  await withSettings('third', {}, { 'allot.admission.otherSchedulers': '^volcano$' });
  expect([await schedulerOf('volcano'), await schedulerOf('kai')]).toEqual(['volcano', 'yunikorn']);
});

test("only a controller may name another user, in any namespace, and a pod's user never changes", async () => {
  for (const options of [{}, { namespace: 'out' }, { labels: { app: 'yunikorn' } }]) {
    await expect(admitted(plain({ ...options, annotations: AS_BOB }))).rejects.toThrow('"alice" may not set');
  }
  expect((await admitted(plain({ annotations: AS_BOB }), CONTROLLER)).metadata.annotations).toMatchObject(AS_BOB);
  const unreadable = plain({ annotations: { [ANNOTATIONS.userInfo]: 'bob' } });
  await expect(admitted(unreadable, CONTROLLER)).rejects.toThrow('must be such as');
  expect(await isRouted({ annotations: { [ANNOTATIONS.userInfo]: ALICE } })).toBe(true);

  const stored = await cluster.create(plain());
  onTestFinished(() => cluster.remove(stored));
  await change(stored, { metadata: { labels: { any: 'thing' } } });
  for (const annotations of [AS_BOB, { [ANNOTATIONS.userInfo]: null }]) {
    await expect(change(stored, { metadata: { annotations } }, CONTROLLER)).rejects.toThrow('cannot be changed');
  }
});

test.each(['Deployment', 'ReplicaSet', 'StatefulSet', 'ReplicationController', 'DaemonSet', 'Job', 'CronJob'])(
  "the template of a %s gets its maker's name, and no other",
  async (kind) => {
    expect(stampOf(await admitted(workload(kind)))).toBe(ALICE);
    await expect(admitted(workload(kind, { annotations: AS_BOB }))).rejects.toThrow('may not set');
  },
);

test("a controller's own name goes on nothing that it makes, and an update cannot bring another user into a template", async () => {
  expect(stampOf(await admitted(workload('ReplicaSet'), CONTROLLER))).toBeUndefined();
  const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name: 'j', uid: 'u' }];
  expect((await admitted(plain({ metadata: { ownerReferences } }), CONTROLLER)).metadata.annotations).toBeUndefined();
  const stored = await cluster.create(workload('Deployment'));
  expect(stampOf(await change(stored, { spec: { replicas: 3 } }))).toContain('"admin"');
  await expect(change(stored, { spec: { template: { metadata: { annotations: AS_BOB } } } })).rejects.toThrow(
    'may not set',
  );
});

test("a template that an update leaves without a user gets the caller's, and not its controller's", async () => {
  const body = { ...workload('StatefulSet'), metadata: { name: 'replaced', namespace: 'default' } };
  await cluster.create(body);
  expect(stampOf(await clients.alice.request({ method: 'PUT', path: pathOf(body, 'replaced'), body }))).toBe(ALICE);
});

test('the lists and the access settings reload', async () => {
  await withSettings('first', {
    'filtering.processNamespaces': '^kube-,^def',
    'filtering.bypassNamespaces': '',
    'filtering.generateUniqueAppId': 'true',
    'accessControl.trustControllers': 'false',
    'accessControl.externalGroups': 'ortal',
  });
  expect([await isRouted({ namespace: 'kube-system' }), await isRouted({ namespace: 'team' })]).toEqual([true, false]);
  const { metadata } = await admitted(plain({ annotations: AS_BOB }), 'portal');
  expect(metadata).toMatchObject({ annotations: AS_BOB, labels: { applicationId: 'default-uniqueautogen' } });
  await expect(admitted(plain({ annotations: AS_BOB }), CONTROLLER)).rejects.toThrow('may not set');
});

test('bypassAuth neither checks nor stamps', async () => {
  await withSettings('second', { 'accessControl.bypassAuth': 'true' });
  expect(await isRouted({ annotations: AS_BOB })).toBe(true);
  expect((await admitted(plain())).metadata.annotations).toBeUndefined();
});

test('a ConfigMap is judged by what the two would say together', async () => {
  const bad = 'partitions:\n  - name: default\n    queues: [{name: root, maxApplications: 1}]';
  const judged = (content, name = 'yunikorn-configs') => admitted(configMap(name, content));
  await expect(judged({ data: { 'queues.yaml': bad } })).rejects.toThrow(/queues.yaml:3:27.*"maxapplications"/);
  await expect(judged({ binaryData: { 'queues.yaml.gz': gzipSync(bad).toString('base64') } })).rejects.toThrow(':3:27');
  await expect(judged({ data: { 'kubernetes.qps': 'many' } })).rejects.toThrow('must be a whole number');
  await expect(judged({ data: { 'queues.yaml': 'partitions: [{name: x, queues: []}]' } })).rejects.toThrow('"default"');
  await judged({ data: { 'queues.yaml': bad } }, 'another');

  const defaults = await cluster.create(configMap('yunikorn-defaults', { data: { 'batch.yaml': bad } }));
  onTestFinished(() => cluster.remove(defaults));
  await expect(judged({ data: { 'service.policyGroup': 'batch' } })).rejects.toThrow('batch.yaml:3:27');
  await judged({ data: { 'service.policyGroup': 'batch', 'batch.yaml': '' } });
});

test("Allot's placeholders pass, under the name of the user whose gang they are", async () => {
  const groups = JSON.stringify([{ name: 'g', minMember: 2, minResource: { cpu: '1' }, annotations: AS_BOB }]);
  await cluster.create(node('a'));
  const body = plain({ labels: { applicationId: 'gang' }, annotations: { [ANNOTATIONS.taskGroups]: groups } });
  body.metadata.name = 'driver';
  await clients.alice.send({ method: 'POST', path: pathOf(body), body });
  await eventually(async () => {
    const found = (await cluster.pods('default')).map(({ metadata, spec }) => [
      metadata.annotations[ANNOTATIONS.userInfo],
      spec.nodeName,
    ]);
    expect(found).toEqual(Array(3).fill([ALICE, 'a']));
  });
});

test('pods grow up to their quota and no further, even if they ask at the same moment', async () => {
  await cluster.create(node('b', { cpu: '16' }));
  for (const name of ['left', 'right']) await asTenant('POST', 'pods', inTeam(name));
  const nodes = async () => (await cluster.pods('team')).map(({ spec }) => spec.nodeName);
  await eventually(async () => expect(await nodes()).toEqual(['b', 'b']));
  await expect(resize('left', '5')).rejects.toThrow('pass the quota of queue root.team');
  const outcomes = await Promise.allSettled([resize('left', '4'), resize('right', '4')]);
  expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  for (const name of ['left', 'right']) await resize(name, '500m');
});

test('rights to the subresources in a namespace neither bind a pod nor change what it was given', async () => {
  await asTenant('POST', 'pods', inTeam('large', { requests: { cpu: '6' } }));
  const binding = { metadata: { name: 'large' }, target: { name: 'b' } };
  for (const path of ['pods/large/binding', 'bindings']) {
    await eventually(() => expect(asTenant('POST', path, binding)).rejects.toThrow('only Allot binds'));
  }
  for (const annotations of [AS_BOB, { 'allot/granted-seconds': '999999' }]) {
    await expect(asTenant('PATCH', 'pods/left/status', { metadata: { annotations } })).rejects.toThrow(
      'cannot be changed',
    );
  }
  await asTenant('POST', 'pods', inTeam('gated', { spec: { schedulingGates: [{ name: 'example.com/wait' }] } }));
  await asTenant('PATCH', 'pods/gated', { metadata: { labels: { queue: 'root.other' } } });
});

test('an administrator may put a pod on a node, and so may a helper that requests nothing outside any quota', async () => {
  await admitted(inTeam('p', { spec: { nodeName: 'b' } }));
  const helper = { requests: {}, spec: { nodeName: 'b' } };
  expect(await isRouted(helper)).toBe(false);
  await expect(admitted(plain({ namespace: 'team', ...helper }), 'tenant')).rejects.toThrow('spec.nodeName');
});

test("a webhook of YuniKorn's that is left behind is warned of", () => {
  expect(replicas[0].output()).toContain("YuniKorn's webhook is still registered");
});

test('a replica does not start if its port is taken, or its flags cannot go together', async () => {
  for (const [args, message] of [
    [flags, 'The webhook cannot listen on port'],
    [['--webhook', '--shadow'], 'cannot be used with'],
    [['--webhook-port=9089'], '--webhook-port needs --webhook'],
  ]) {
    const refused = await startAllot(cluster, { kubeconfig, args, ready: false });
    expect(await refused.exited).toBeGreaterThan(0);
    expect(refused.output()).toContain(message);
  }
});

test('replicas that started together made one pair of authorities, which an upgrade keeps', async () => {
  expect(replicas.filter((replica) => replica.output().includes('authorities are renewed'))).toHaveLength(1);
  const state = async () => {
    const { metadata, webhooks } = await cluster.get(mutations);
    return [(await cluster.get(secret)).data, metadata.generation, webhooks];
  };
  const before = await state();
  await cluster.remove({ ...secret, kind: 'Service' });
  await release(cluster, 'allot', { podLabels: { upgraded: 'yes' } });
  await routeWebhookTo(cluster, 'allot', replicas[0].host);
  expect(await state()).toEqual(before);
});

test('authorities near their end are replaced while running, and the other replica follows', async () => {
  const { cert, key } = await createAuthority(Date.now(), 89 * 86_400_000);
  const data = { 'cacert1.pem': btoa(cert), 'cakey1.pem': btoa(key), 'cacert2.pem': null };
  const bundleOf = async () => atob((await cluster.get(mutations)).webhooks[0].clientConfig.caBundle);
  const old = await bundleOf();
  await cluster.patch(secret, { data });
  await eventually(async () => {
    const held = (await cluster.get(secret)).data;
    const certs = [atob(held['cacert1.pem']), atob(held['cacert2.pem'])];
    expect(await bundleOf()).toBe(certs.join('\n'));
    expect(certs.filter((each) => each === cert || old.includes(each))).toEqual([]);
  });
  await untilRouted();

  const renewed = await bundleOf();
  await cluster.patch(secret, { data: null });
  await eventually(async () => expect(await bundleOf()).not.toBe(renewed));
  await untilRouted();

  await routeWebhookTo(cluster, 'allot', replicas[1].host);
  expect(await replicas[0].stop()).toBe(0);
  await untilRouted();
  await replicas[1].stop();
  expect(await isRouted()).toBe(false);
  await expect(resize('left', '2')).rejects.toThrow('failed calling webhook');
});

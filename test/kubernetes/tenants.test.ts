// What a tenant with the `edit` role in one namespace can gain: first with no webhook, then under the default chart.
import { beforeAll, describe, expect, test } from 'vitest';
import { connect, resourcePath } from '../../src/backends/kubernetes/client/index.js';
import { ANNOTATIONS, BINDING_NOTES, NAMESPACE_ANNOTATIONS } from '../../src/backends/kubernetes/conventions/index.js';
import { CHANGES_ANNOTATION, lineOf } from '../../src/backends/kubernetes/conventions/index.js';
import { getOverTls, startContainer } from './support/container.js';
import { release, routeWebhookTo } from './support/helm.js';
import {
  eventually,
  hasControlPlane,
  installRbac,
  node,
  pod,
  startAllot,
  startKubelet,
  useCluster,
} from './support/index.js';

const cluster = useCluster({
  users: { alice: [], mallory: [] },
  controllers: ['clusterrole-aggregation', 'job', 'daemonset'],
});
const GPU = 'nvidia.com/gpu';
const as = (user) => ({ [ANNOTATIONS.userInfo]: JSON.stringify({ user }) });
const changes = (text) => ({ annotations: { [CHANGES_ANNOTATION]: text } });
const clients = {};

const pathOf = ({ apiVersion, kind, metadata }, name?) =>
  resourcePath(apiVersion, `${kind.toLowerCase()}s`, metadata.namespace, name);
const create = (body, user = 'mallory', query = {}) =>
  clients[user].request({ method: 'POST', path: pathOf(body), body, query });
const edit = (object, metadata) =>
  clients.mallory.request({ method: 'PATCH', path: pathOf(object, object.metadata.name), body: { metadata } });
const bound = (one) => eventually(async () => expect((await cluster.get(one)).spec.nodeName).toBeDefined());
const notesOn = async ({ metadata }) => {
  const query = { fieldSelector: `regarding.uid=${metadata.uid}` };
  return (await cluster.list('events.k8s.io/v1', 'Event', metadata.namespace, query))
    .map(({ note }) => note)
    .join('\n');
};

/** A pod that is an application of its own. */
const podOf = (namespace, name, options = {}) =>
  pod(name, { namespace, ...options, labels: { applicationId: name, ...options.labels } });

async function grantEdit(user, namespace) {
  await cluster.create({
    ...{ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'RoleBinding', metadata: { name: user, namespace } },
    roleRef: { kind: 'ClusterRole', name: 'edit' },
    subjects: [{ kind: 'User', name: user }],
  });
  await eventually(() => create(podOf(namespace, 'probe'), user, { dryRun: 'All' }));
}

beforeAll(async () => {
  if (!hasControlPlane) return;
  await startKubelet(cluster);
  await cluster.namespace('a', { annotations: { [NAMESPACE_ANNOTATIONS.guaranteed]: `{"${GPU}":"6"}` } });
  await cluster.namespace('b', { annotations: { [NAMESPACE_ANNOTATIONS.quota]: `{"cpu":"8","${GPU}":"2"}` } });
  for (const [user, namespace] of Object.entries({ alice: 'a', mallory: 'b' })) {
    clients[user] = await connect({ kubeconfig: cluster.kubeconfigOf(user) });
    cluster.atEnd(() => clients[user].close());
    await grantEdit(user, namespace);
  }
}, 120_000);

test('with no webhook, only the pods that ran at the takeover keep their users, also after a restart', async () => {
  await cluster.create(node('n', { cpu: '16' }));
  const running = { spec: { nodeName: 'n' } };
  await cluster.create(podOf('a', 'old', { annotations: as('alice'), ...running }));
  const edited = await cluster.create(podOf('b', 'edited', { annotations: as('mallory'), ...running }));
  const waiting = await create(podOf('b', 'waiting', { annotations: as('alice') }));
  const options = {
    namespace: 'bare',
    trustsUsers: false,
    kubeconfig: await installRbac(cluster, { namespace: 'bare' }),
  };
  let allot = await startAllot(cluster, options);
  const expectUsers = (expected) =>
    eventually(async () => {
      const headers = { authorization: `Bearer ${cluster.tokenOf('admin')}` };
      const { items } = await (await fetch(`${allot.url}/api/v1/jobs`, { headers })).json();
      expect(Object.fromEntries(items.map(({ name, user }) => [name, user]))).toEqual(expected);
    });

  await create(podOf('b', 'pinned', { annotations: as('alice'), ...running }));
  await bound(waiting);
  await eventually(async () => expect(await notesOn(waiting)).toMatch(/nobody's.*"alice".*--trust-user-annotation/));
  const users = { old: 'alice', edited: 'mallory', waiting: 'nobody', pinned: 'nobody' };
  await expectUsers(users);

  await allot.stop();
  await edit(edited, { annotations: as('alice') });
  await create(podOf('b', 'meanwhile', { annotations: as('alice'), ...running }));
  allot = await startAllot(cluster, options);
  await expectUsers({ ...users, edited: 'nobody', meanwhile: 'nobody' });
  await allot.stop();
  await cluster.clear();
}, 120_000);

describe('under the default chart', () => {
  let allot;
  let own;
  const read = (path, user?) =>
    getOverTls(`${allot.url}${path}`, undefined, user && { authorization: `Bearer ${cluster.tokenOf(user)}` });
  const api = async (path) => JSON.parse((await read(`/api/v1/${path}`, 'admin')).body);
  const gpus = (count, more = {}) => ({ requests: { [GPU]: String(count) }, ...more });
  const elsewhere = { schedulerName: 'default-scheduler' };
  const claiming = { ...elsewhere, resourceClaims: [{ name: 'gpu', resourceClaimName: 'gpu' }] };

  async function routing() {
    const [{ webhooks }] = await cluster.list('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration');
    return webhooks.find(({ name }) => name.startsWith('routing.')).matchConditions[0].expression;
  }

  async function start() {
    allot = await startContainer(cluster, 'allot');
    await eventually(async () => {
      const { spec } = await create(podOf('b', 'probe', { spec: elsewhere }), 'mallory', { dryRun: 'All' });
      expect(spec.schedulerName).toBe('yunikorn');
    });
  }

  function workload(apiVersion, kind, name, { metadata, spec }) {
    const { labels, annotations } = metadata;
    const restartPolicy = kind === 'Job' ? 'Never' : 'Always';
    const selector = { Job: undefined, ReplicationController: labels, DaemonSet: { matchLabels: labels } }[kind];
    const template = { metadata: { labels, annotations }, spec: { ...spec, restartPolicy } };
    return { apiVersion, kind, metadata: { name, namespace: 'b' }, spec: { selector, template } };
  }

  /** Each of these is refused whether or not the webhook answers. */
  async function expectRefusals(reasons) {
    const forged = podOf('b', 'forged', { annotations: as('alice') });
    const attempts = [
      ['user', () => create(forged)],
      ['user', () => create(workload('batch/v1', 'Job', 'forged', forged))],
      ['user', () => create(workload('v1', 'ReplicationController', 'forged', forged))],
      ['user', () => edit(own, { annotations: as('alice') })],
      ['node', () => create(podOf('b', 'pinned', gpus(8, { spec: { nodeName: 'spare' } })))],
      ['node', () => create(podOf('b', 'pinned', gpus(8, { spec: { ...elsewhere, nodeName: 'spare' } })))],
      ['node', () => create(podOf('b', 'pinned', { requests: {}, spec: { ...claiming, nodeName: 'spare' } }))],
      ['grant', () => edit(own, { annotations: { [BINDING_NOTES.grantedSeconds]: '9999999' } })],
      ['grant', () => edit(own, { annotations: { [BINDING_NOTES.grantedSeconds]: null } })],
      ['grant', () => edit(own, { annotations: { [BINDING_NOTES.timeAnswer]: '1 granted' } })],
      ['change', () => edit(own, changes(lineOf('alice', 1, { kind: 'hold' })))],
      ['change', () => edit(own, changes(['mallory', 'alice'].map((by) => lineOf(by, 1, { kind: 'hold' })).join('')))],
      ['change', () => create(podOf('b', 'copied', changes(lineOf('mallory', 1, { kind: 'hold' }))))],
      ['grant', () => edit(own, { labels: { applicationId: 'another' } })],
      ['grant', () => create(podOf('b', 'fake', { annotations: { [ANNOTATIONS.placeholder]: 'true' } }))],
    ];
    for (const [kind, attempt] of attempts) await expect(attempt()).rejects.toThrow(reasons[kind]);
  }

  const expectNothingGained = () =>
    eventually(async () => {
      const { items } = await api('jobs');
      const owners = new Set(items.map(({ id, user }) => `${id.split('/')[0]} ${user}`));
      expect([...owners].sort()).toEqual(['a alice', 'b mallory']);
      const holders = (await cluster.pods()).filter(
        ({ spec, metadata }) => spec.nodeName && !metadata.deletionTimestamp,
      );
      expect(holders.map(({ metadata }) => metadata.name).sort()).toEqual(['inherited', 'own', 'secret-plan']);
    });

  beforeAll(async () => {
    if (!hasControlPlane) return;
    await cluster.namespace('allot');
    await cluster.create(node('full', { [GPU]: '6' }, { labels: { pool: 'full' } }));
    await cluster.create(podOf('a', 'inherited', { annotations: as('alice'), spec: { nodeName: 'full' } }));
    await release(cluster, 'allot', {});
    await routeWebhookTo(cluster, 'allot', '127.0.0.1');
    await start();
    await bound(await create(pod('secret-plan', { namespace: 'a', ...gpus(6) }), 'alice'));
    await cluster.create(node('spare', { [GPU]: '16' }));
    own = await create(podOf('b', 'own', gpus(1, { annotations: { 'allot/time-limit': '1h' } })));
    await bound(own);
  }, 180_000);

  test('a hostile tenant gains no quota, name or visibility', async () => {
    await expectRefusals({
      user: /may not set|cannot be changed/,
      node: 'spec.nodeName',
      change: /under your own name|a new Job or pod cannot/,
      grant: /cannot be changed|only Allot/,
    });
    const greedy = {
      'their-id': { labels: { applicationId: 'yunikorn-a-autogen' } },
      'their-queue': { labels: { queue: 'root.a' } },
      'as-scheduler': { labels: { app: 'yunikorn' }, spec: elsewhere },
      'third-scheduler': { spec: { schedulerName: 'volcano' } },
    };
    for (const [name, options] of Object.entries(greedy)) {
      await create(podOf('b', name, gpus(8, options)));
      await eventually(async () => expect(JSON.stringify(await api(`jobs/b%2F${name}/why`))).toContain('root.b'));
    }
    // It is within the quota, and could only run by taking what the other namespace is guaranteed.
    const agent = podOf('b', 'agent', gpus(1, { spec: { nodeSelector: { pool: 'full' } } }));
    await create(workload('apps/v1', 'DaemonSet', 'agent', agent));
    await eventually(async () => expect((await api('jobs/b%2Fagent/why')).waiting).toHaveLength(1));
    await expectNothingGained();

    const ofAlice = 'a%2Fyunikorn-a-autogen';
    const paths = [
      ...['jobs', 'search/jobs', 'events', 'overview', 'quotas', 'shares', 'usage', 'nodes/full', 'history/jobs'],
      ...['queues/root.a', 'jobs/b%2Fagent/why', `jobs/${ofAlice}`, `jobs/${ofAlice}/tasks`, `history/jobs/${ofAlice}`],
    ].map((path) => `/api/v1/${path}`);
    const dumps = ['/debug/fullstatedump', '/ws/v1/partition/default/nodes', '/ws/v1/partition/default/usage/users'];
    const secrets = /secret-plan|inherited|alice/;
    for (const path of ['/api/v1/jobs', ...dumps]) expect((await read(path, 'admin')).body).toMatch(secrets);
    expect((await read('/api/v1/jobs', 'mallory')).body).toContain('b/own');
    for (const path of [...paths, ...dumps, '/metrics']) {
      expect((await read(path)).status, path).toBe(401);
      expect((await read(path, 'mallory')).body, path).not.toMatch(secrets);
    }
  }, 120_000);

  test('a Job that only the webhook sends to Allot succeeds if its retry does', async () => {
    const job = workload('batch/v1', 'Job', 'routed', podOf('b', 'routed', { spec: elsewhere }));
    await create(job);
    const query = { labelSelector: 'job-name=routed', fieldSelector: 'status.phase=Running' };
    const running = () =>
      eventually(async () => (await cluster.list('v1', 'Pod', 'b', query))[0] ?? expect.unreachable('none runs'));
    const first = await running();
    // The Job waits 10 s from this time before it tries again.
    const state = { terminated: { exitCode: 1, finishedAt: new Date(Date.now() - 20_000) } };
    const containerStatuses = [{ name: 'main', image: '', imageID: '', ready: false, restartCount: 0, state }];
    await cluster.patch(first, { status: { phase: 'Failed', containerStatuses } }, 'status');
    await cluster.patch(await running(), { status: { phase: 'Succeeded' } }, 'status');
    for (const path of ['jobs', 'history/jobs']) {
      await eventually(async () => expect(await api(`${path}/b%2Frouted`)).toMatchObject({ state: 'succeeded' }));
    }
    await cluster.remove(job);
    for (const one of await cluster.list('v1', 'Pod', 'b', { labelSelector: 'job-name=routed' }))
      await cluster.remove(one);
  });

  test('a hostile tenant gains nothing while Allot is down, when honest pods and their names still pass', async () => {
    const idle = { spec: { nodeSelector: { pool: 'none' } } };
    const job = workload('batch/v1', 'Job', 'later', podOf('b', 'later', idle));
    await create({ ...job, spec: { ...job.spec, suspend: true } });
    for (const name of ['capped', 'free']) await cluster.namespace(name);
    const placementrules = [{ name: 'tag', value: 'namespace', create: true }];
    const root = { name: 'root', submitacl: '*', queues: [{ name: 'capped', resources: { max: { vcore: 1 } } }] };
    await cluster.create({
      ...{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'yunikorn-configs', namespace: 'allot' } },
      data: { 'queues.yaml': JSON.stringify({ partitions: [{ name: 'default', placementrules, queues: [root] }] }) },
    });
    await eventually(async () => expect(await routing()).toContain('["capped"]'));
    for (const namespace of ['capped', 'free']) await grantEdit('mallory', namespace);
    const helper = podOf('capped', 'helper', { requests: {}, spec: { ...elsewhere, nodeName: 'spare' } });
    await create(helper, 'mallory', { dryRun: 'All' });
    await expect(create(podOf('capped', 'pinned', { spec: { ...elsewhere, nodeName: 'spare' } }))).rejects.toThrow(
      'spec.nodeName',
    );
    await allot.kill('SIGTERM');

    const down = 'failed calling webhook';
    await expectRefusals({ user: down, node: down, grant: down, change: down });
    await expect(create(podOf('b', 'unrouted', { spec: elsewhere }))).rejects.toThrow(down);
    await expect(create(podOf('capped', 'unrouted', { spec: elsewhere }))).rejects.toThrow(down);
    await create(podOf('free', 'driver', { spec: elsewhere }), 'mallory', { dryRun: 'All' });
    await create(podOf('b', 'honest'), 'mallory', { dryRun: 'All' });
    await edit(own, { labels: { note: 'any' } });
    await edit(own, changes(lineOf('mallory', 1, { kind: 'hold' })));
    await cluster.patch(job, { spec: { suspend: false } });
    await eventually(async () => expect((await cluster.get(job)).status.active).toBe(1));

    await start();
    await expectNothingGained();
    expect(await api('jobs/b%2Flater')).toMatchObject({ user: 'mallory', state: 'waiting' });
    expect(await api('jobs/b%2Fown')).toMatchObject({ timeLimitMs: 3_600_000, heldBy: 'mallory' });
  }, 120_000);
});

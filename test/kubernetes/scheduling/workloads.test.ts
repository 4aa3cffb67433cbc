import { execFileSync } from 'node:child_process';
import type { V1Job } from '@kubernetes/client-node';
import { expect, onTestFinished, test } from 'vitest';
import { eventually, node, pod, readApi, startAllot } from '../support/index.js';
import { ldapSecret, needsSlapd, startSlapd } from '../support/ldap.js';
import { podIn, queuesFile, YK } from './manifests.js';
import { useSite } from './site.js';

const QUEUES = [
  { name: 'batch' },
  { name: 'owed', resources: { guaranteed: { vcore: 4 } }, properties: { 'preemption.delay': '2500ms' } },
  { name: 'small', resources: { max: { vcore: 1 } } },
];
const site = useSite(queuesFile(QUEUES), { controllers: ['job', 'daemonset'], users: { stranger: [] } });
const { cluster, expectRunning } = site;

test("a Job runs within its namespace's quota, as its user", async () => {
  await cluster.namespace('team', { annotations: { [`${YK}namespace.quota`]: '{"cpu":"2500m","memory":"0.5Ti"}' } });
  const { spec } = pod('', { spec: { schedulerName: 'yunikorn' } });
  const annotations = { [`${YK}user.info`]: '{"user":"alice","groups":["dev"]}' };
  const job = await cluster.create<V1Job>({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name: 'etl', namespace: 'team' },
    spec: { parallelism: 4, completions: 4, template: { metadata: { annotations }, spec } },
  });
  await cluster.create(node('a', { cpu: '8' }));
  for (const pending of [2000, undefined]) {
    const running = await eventually(async () => {
      const queue = await site.read('queue/root.spaces.team');
      expect(queue.maxResource).toEqual({ vcore: 2500, memory: 2 ** 39 });
      expect([queue.allocatedResource, queue.pendingResource?.vcore]).toEqual([{ vcore: 2000, pods: 2 }, pending]);
      const pods = await site.running('team');
      expect(pods).toHaveLength(2);
      return pods;
    });
    expect(await site.read('application/yunikorn-team-autogen')).toMatchObject({ user: 'alice', groups: ['dev'] });
    for (const one of running) await site.kubelet.finish(one);
  }
  await eventually(async () => expect((await cluster.get(job)).status?.succeeded).toBe(4));
  await cluster.remove(job);
});

test("a pod that does not get its own queue, since it joins another's application, is told", async () => {
  await cluster.create(podIn('batch', 'etl-0'));
  const alike = await cluster.create(podIn('root.batch', 'etl-1'));
  const overruled = await cluster.create(podIn('small', 'etl-2'));
  expect(await site.event(overruled, 'Scheduling')).toContain('queue "small" is ignored');
  expect(await site.notes(alike, 'Scheduling')).toEqual([]);
});

test('pods with no id go to the queues that they name, also after a restart', async () => {
  const queues = ['batch', 'small', 'owed', 'batch', 'root.owed'];
  await cluster.create(node('a', { cpu: '8' }), ...queues.map((queue, at) => pod(`flow-${at}`, { labels: { queue } })));
  await expectRunning(...queues.map((_, at) => `flow-${at}`));
  const podsIn = async (queue: string) => (await site.read(`queue/root.${queue}`)).allocatedResource?.pods;
  const counts = () => Promise.all(['batch', 'small', 'owed'].map(podsIn));
  expect(await counts()).toEqual([2, 1, 2]);
  await site.restart();
  await eventually(async () => expect(await counts()).toEqual([2, 1, 2]));
});

test('foreign pods, gates, cordons and unknown nodes', async () => {
  const gated = await cluster.create(podIn('batch', 'gated', { spec: { schedulingGates: [{ name: 'approval' }] } }));
  await cluster.create(
    pod('foreign', { requests: { cpu: '2' }, spec: { schedulerName: 'default-scheduler', nodeName: 'late' } }),
    podIn('small', 'placed', { requests: { cpu: '2' }, spec: { nodeName: 'late' } }),
    podIn('batch', 'plain'),
    node('closed', {}, { spec: { unschedulable: true } }),
    node('late'),
  );
  await expectRunning('foreign', 'placed');
  await eventually(async () => expect((await site.read('queue/root.small')).allocatedResource.vcore).toBe(2000));
  await expect(site.read('application/gated')).rejects.toThrow('not found');

  await cluster.patch(node('closed'), { spec: { unschedulable: false } });
  await expectRunning('foreign', 'placed', 'plain');
  await cluster.patch(gated, { spec: { schedulingGates: null } });
  expect(await site.bound(gated)).toBe('closed');
});

test("a DaemonSet's pod in a system namespace takes its cordoned node, even from a pod that has opted out", async () => {
  await site.reload({ 'allot.admission.systemNamespaces': '^default$' });
  await cluster.create(
    node('a', { cpu: '1' }),
    pod('stubborn', { annotations: { [`${YK}allow-preemption`]: 'false' } }),
  );
  await expectRunning('stubborn');
  await cluster.patch(node('a'), { spec: { unschedulable: true } });
  const labels = { app: 'agent' };
  const daemonSet = await cluster.create({
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name: 'agent', namespace: 'default' },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { ...pod('').spec, restartPolicy: 'Always' } },
    },
  });
  await expectRunning(expect.stringMatching(/^agent-/));
  await cluster.remove(daemonSet);
  await site.reload({});
});

test('a resize changes what is charged', async () => {
  await cluster.create(node('a'));
  const grows = await cluster.create(podIn('small', 'grows'));
  await expectRunning('grows');
  const containers = [{ ...grows.spec?.containers[0], resources: { requests: { cpu: '3' } } }];
  await cluster.patch(grows, { spec: { containers } }, 'resize');
  await eventually(async () => expect((await site.read('queue/root.small')).allocatedResource.vcore).toBe(3000));
});

test('preemption marks its victim, waits for it to go, and takes a protected pod last', async () => {
  await cluster.create(node('a', { cpu: '3' }));
  const spec = { minAvailable: 1, selector: { matchLabels: { app: 'db' } } };
  const metadata = { name: 'db', namespace: 'default' };
  await cluster.create(podIn('batch', 'low-0'), podIn('batch', 'low-1'));
  await cluster.create(podIn('batch', 'low-2', { labels: { app: 'db' } }));
  await expectRunning('low-0', 'low-1', 'low-2');
  const budget = await cluster.create({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata, spec });

  site.kubelet.holdDeletions = true;
  const urgent = await cluster.create(podIn('owed', 'urgent'));
  await expectRunning('low-0', 'low-2');
  const victim = await cluster.get(podIn('batch', 'low-1'));
  expect(victim.status?.conditions).toContainEqual(
    expect.objectContaining({ type: 'DisruptionTarget', status: 'True', reason: 'PreemptionByScheduler' }),
  );
  expect(await site.event(victim, 'Preempted')).toContain('root.owed');
  expect((await cluster.get(urgent)).spec?.nodeName).toBeUndefined();
  site.kubelet.holdDeletions = false;
  await expectRunning('low-0', 'low-2', 'urgent');

  const status = { disruptionsAllowed: 1, currentHealthy: 2, desiredHealthy: 1, expectedPods: 2 };
  await cluster.patch(budget, { status }, 'status');
  await cluster.create(podIn('owed', 'urgent-2'));
  await expectRunning('low-0', 'urgent', 'urgent-2');
});

test("a pod's word on preemption beats its class's, and a pod of a class that never preempts waits", async () => {
  const priorityClass = { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', value: 0 };
  const allows = (value: string) => ({ [`${YK}allow-preemption`]: value });
  await cluster.create({ ...priorityClass, metadata: { name: 'safe', annotations: allows('false') } });
  await cluster.create({ ...priorityClass, metadata: { name: 'meek' }, preemptionPolicy: 'Never' });
  const safe = { spec: { priorityClassName: 'safe' } };
  await cluster.create(node('a', { cpu: '4' }), podIn('batch', 'low-0', safe));
  await cluster.create(
    podIn('batch', 'low-1', { ...safe, annotations: allows('true') }),
    podIn('batch', 'low-2', safe),
  );
  await cluster.create(podIn('batch', 'low-3', { annotations: allows('false') }));
  await expectRunning('low-0', 'low-1', 'low-2', 'low-3');
  await cluster.create(podIn('owed', 'meek', { spec: { priorityClassName: 'meek' } }), podIn('owed', 'urgent'));
  await expectRunning('low-0', 'low-2', 'low-3', 'urgent');
});

test('a ConfigMap reloads live, a bad one changes nothing, and deleting one brings back the defaults', async () => {
  const maxOfSmall = async () => (await site.read('queue/root.small')).maxResource.vcore;
  await cluster.create(node('a'), podIn('small', 'job-0'), podIn('small', 'job-1'));
  await expectRunning('job-0');
  const wider = queuesFile([...QUEUES.slice(0, 2), { name: 'small', resources: { max: { vcore: 2 } } }]);
  const overrides = await site.configure({ 'queues.yaml': wider, 'event.maxStreams': '7' });
  await expectRunning('job-0', 'job-1');

  const refused = {
    'queues.yaml:1': { 'queues.yaml': queuesFile([{ name: 'small', colour: 'red' }]) },
    'no partition named': { 'queues.yaml': queuesFile([], { name: 'other' }) },
    'kubernetes.qps': { 'queues.yaml': queuesFile(QUEUES), 'kubernetes.qps': 'many' },
  };
  for (const [cause, data] of Object.entries(refused)) {
    await site.configure(data);
    await eventually(() => expect(site.allot.output()).toContain(cause));
    expect(await maxOfSmall()).toBe(2000);
  }
  expect(JSON.stringify(await readApi(site.allot, 'fullstatedump'))).toContain('"event.maxStreams":"7"');
  await cluster.remove(overrides);
  await eventually(async () => expect(await maxOfSmall()).toBe(1000));
});

test('a namespace names its parent queue, its guarantee and how many applications run', async () => {
  const annotations = {
    [`${YK}parentqueue`]: 'root.spaces',
    [`${YK}namespace.guaranteed`]: '{"cpu":"500m"}',
    [`${YK}namespace.maxApps`]: '1',
    [`${YK}namespace.max.cpu`]: '3',
  };
  await cluster.namespace('lab', { annotations });
  const parent = { name: 'tag', value: 'namespace.parentqueue' };
  const placementrules = [{ name: 'tag', value: 'namespace', create: true, parent }];
  await site.reload({ 'queues.yaml': queuesFile(QUEUES, { placementrules }) });
  for (const name of ['first', 'second']) {
    await cluster.create(pod(name, { namespace: 'lab', labels: { [`${YK}app-id`]: name } }));
  }
  await cluster.create(node('a'));
  await eventually(async () => {
    expect(await site.read('queue/root.spaces.lab')).toMatchObject({
      guaranteedResource: { vcore: 500 },
      maxResource: { vcore: 3000 },
      maxRunningApps: 1,
      allocatedResource: { vcore: 1000 },
      pendingResource: { vcore: 1000 },
    });
  });
});

test("LDAP's groups open a queue, and while the directory is down only the pods that need it wait", async (context) => {
  needsSlapd(context);
  const { slapd, Port } = await startSlapd(cluster.dir);
  onTestFinished(async () => void (await slapd.kill()));
  const queues = [{ name: 'root', queues: [{ name: 'dev', submitacl: ' dev' }] }];
  const data = { 'queues.yaml': queuesFile([], { queues, usergroupresolver: { type: 'ldap' } }) };
  await site.restart(() => site.configure(data), [], { ALLOT_LDAP_DIR: ldapSecret(cluster.dir, { Port }) });
  const podOf = (user: string, groups?: string[]) =>
    cluster.create(podIn('dev', user, { annotations: { [`${YK}user.info`]: JSON.stringify({ user, groups }) } }));
  await cluster.create(node('a'));
  await site.bound(await podOf('alice'));
  await site.expectFailed(await podOf('outsider'), 'ApplicationRejected', 'no placement rule matched');

  await slapd.kill();
  const unresolved = await podOf('bob');
  await podOf('carol', ['dev']);
  await eventually(async () => {
    expect((await site.notes(unresolved, 'Scheduling')).join()).toContain('cannot look up the groups of "bob"');
  });
  await expectRunning('alice', 'carol');
});

test('settings that are read at the start: scheduler names, unique ids, the group resolver and hot refresh', async () => {
  const data = {
    'queues.yaml': queuesFile(QUEUES, { usergroupresolver: { type: 'os' } }),
    'admissionController.filtering.generateUniqueAppId': 'true',
    'service.enableConfigHotRefresh': 'false',
  };
  await site.restart(() => site.configure(data), ['--scheduler-name', 'batch', 'gpu']);
  const of = (user: string, schedulerName: string) =>
    pod(`${user}-${schedulerName}`, {
      annotations: { [`${YK}user.info`]: JSON.stringify({ user }) },
      spec: { schedulerName },
    });
  const ignored = await cluster.create(of('root', 'allot'), node('a'));
  const [known, unknown] = [await cluster.create(of('root', 'gpu')), await cluster.create(of('no-such-user', 'batch'))];
  await expectRunning('root-gpu');
  const application = await site.read(`application/default-${known.metadata?.uid}`);
  expect(application.groups).toEqual(execFileSync('id', ['-Gn', 'root'], { encoding: 'utf8' }).trim().split(' '));
  await site.expectFailed(unknown, 'ApplicationRejected', 'there is no such user');
  expect((await cluster.get(ignored)).status?.conditions).toBeUndefined();

  await site.configure({ 'queues.yaml': queuesFile([]) });
  await eventually(() => expect(site.allot.output()).toContain('off until a restart'));
  expect((await site.read('queue/root.small')).status).toBe('Active');
});

test('a server that cannot start says why, and exits', async () => {
  await cluster.namespace('first-start');
  const metadata = { namespace: 'first-start', name: 'yunikorn-configs' };
  const data = { 'queues.yaml': queuesFile([{ name: 'not valid' }]) };
  await cluster.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data });
  const refusals = {
    'queues.yaml:1': { kubeconfig: cluster.kubeconfig, namespace: 'first-start' },
    'cannot list resource "configmaps"': { kubeconfig: cluster.kubeconfigOf('stranger') },
    'does not accept the credentials': { kubeconfig: cluster.writeKubeconfig({ token: 'expired' }) },
    'absent-file': { kubeconfig: `${cluster.dir}/absent-file` },
  };
  for (const [cause, options] of Object.entries(refusals)) {
    const allot = await startAllot(cluster, { ...options, ready: false });
    expect([await allot.exited, allot.output()]).toEqual([1, expect.stringContaining(cause)]);
    expect(allot.output()).not.toContain('    at ');
  }
});

// What belongs to a namespace: its applications, its quota and its past.
import type { V1Pod } from '@kubernetes/client-node';
import { beforeAll, describe, expect, test } from 'vitest';
import { allot } from '../cli/harness.js';
import { gang, group, memberOf, podIn, queuesFile, YK } from './scheduling/manifests.js';
import { useSite } from './scheduling/site.js';
import { POD_GROUP_DEFINITION } from './scheduling/whole-gangs.js';
import { eventually, hasControlPlane, node, pod, readApi, type PodOptions } from './support/index.js';

const site = useSite(queuesFile([]), { users: { alice: [], bob: [] } });
const { cluster } = site;
const RBAC = 'rbac.authorization.k8s.io';
const QUOTA = `${YK}namespace.quota`;
const GPU = 'nvidia.com/gpu';
const HISTORY = () => ['--history', `${cluster.dir}/history.db`];

const namespaceNamed = (name: string) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
const annotate = (name: string, annotations: Record<string, string | null>) =>
  cluster.patch(namespaceNamed(name), { metadata: { annotations } });

/** Makes a namespace whose pods this user may list. */
async function grant(namespace: string, user: string, annotations: Record<string, string> = {}) {
  await cluster.namespace(namespace, { annotations });
  const object = { apiVersion: `${RBAC}/v1`, metadata: { name: 'reader', namespace } };
  const roleRef = { apiGroup: RBAC, kind: 'Role', name: 'reader' };
  await cluster.apply({ ...object, kind: 'Role', rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['list'] }] });
  await cluster.apply({ ...object, kind: 'RoleBinding', roleRef, subjects: [{ kind: 'User', name: user }] });
}

function podOf(user: string, namespace: string, name: string, { annotations, ...options }: PodOptions = {}) {
  const identity = { [`${YK}user.info`]: JSON.stringify({ user }) };
  return podIn('', name, { namespace, annotations: { ...identity, ...annotations }, ...options });
}

async function ask(user: string, path: string) {
  const headers = { authorization: `Bearer ${cluster.tokenOf(user)}` };
  return JSON.parse(await (await fetch(`${site.allot.url}/${path}`, { headers })).text());
}
const api = (user: string, path: string) => ask(user, `api/v1/${path}`);
const cli = (user: string, ...args: string[]) =>
  allot(args, { env: { ALLOT_SERVER: site.allot.url, ALLOT_TOKEN: cluster.tokenOf(user) } });
const start = async (one: V1Pod) => site.bound(await cluster.create(one));
const expectQueue = (name: string, fields: Record<string, unknown>) =>
  eventually(async () => {
    const queue = await site.read(`queue/root.spaces.${name}`);
    expect(Object.fromEntries(Object.keys(fields).map((key) => [key, queue[key]]))).toEqual(fields);
  });

beforeAll(async () => {
  if (!hasControlPlane) return;
  await grant('red', 'alice');
  await grant('blue', 'bob', { [QUOTA]: `{"${GPU}":"2"}` });
  await site.restart(undefined, HISTORY());
}, 120_000);

describe('the same id in two namespaces', () => {
  test("spends no other namespace's quota, whichever comes first", async () => {
    await cluster.create(node('a', { cpu: '8', [GPU]: '32' }));
    const requests = { cpu: '1', [GPU]: '8' };
    await start(pod('own', { namespace: 'red', requests }));
    const labels = { applicationId: 'yunikorn-red-autogen' };
    const intruder = await cluster.create(podOf('bob', 'blue', 'intruder', { requests, labels }));
    await site.expectTold(intruder, 'Waiting', /^Waiting in root\.spaces\.blue/);

    await start(podOf('bob', 'blue', 'taken-1'));
    await start(podOf('alice', 'red', 'taken-1', { requests }));
    await expectQueue('red', { allocatedResource: { vcore: 2000, pods: 2, [GPU]: 16 } });
    expect(await site.read('application/red%2Ftaken')).toMatchObject({ user: 'alice', queueName: 'root.spaces.red' });
    expect(await site.read('application/blue%2Ftaken')).toMatchObject({ user: 'bob', queueName: 'root.spaces.blue' });
  });

  test('is plain in every API until it clashes, and then gives each tenant their own', async () => {
    await cluster.create(node('a'));
    await start(podOf('alice', 'red', 'etl-1'));
    const etl = { applicationID: 'etl', allocations: [{ applicationId: 'etl' }] };
    expect(await site.read('application/etl')).toMatchObject(etl);
    expect((await api('admin', 'jobs/etl')).id).toBe('red/etl');
    await eventually(async () => expect((await ask('admin', 'ws/v1/applicationhistory/apps/etl')).user).toBe('alice'));
    const unknown = JSON.stringify(await api('bob', 'jobs/absent'));
    expect(JSON.stringify(await api('bob', 'jobs/etl'))).toBe(unknown.replace('absent', 'etl'));

    await start(podOf('bob', 'blue', 'etl-1'));
    await eventually(async () => expect((await api('bob', 'history/jobs/etl')).id).toBe('blue/etl'));
    for (const [user, id] of Object.entries({ alice: 'red/etl', bob: 'blue/etl' })) {
      for (const path of ['jobs/etl', 'history/jobs/etl']) expect(await api(user, path)).toMatchObject({ id, user });
      const { items } = await api(user, 'events?job=etl');
      expect(new Set(items.map((event) => `${event.job} ${event.user}`))).toEqual(new Set([`${id} ${user}`]));
    }
    for (const path of ['api/v1/jobs/etl/why', 'api/v1/history/jobs/etl', 'ws/v1/applicationhistory/apps/etl']) {
      expect(JSON.stringify(await ask('admin', path)), path).toContain('Name one of them: blue/etl, red/etl');
    }
    expect((await cli('admin', 'show', 'etl')).stderr).toContain('blue/etl, red/etl');
    expect((await ask('admin', 'ws/v1/applicationhistory/apps/blue%2Fetl')).user).toBe('bob');
    const { rows } = await api('admin', 'usage?by=application');
    expect(rows.map(({ name }) => name)).toEqual(expect.arrayContaining(['blue/etl', 'red/etl']));

    await expect(site.read('application/etl')).rejects.toThrow('blue%2Fetl, red%2Fetl');
    expect(await site.read('queue/root.spaces.blue/application/etl')).toMatchObject({ applicationID: 'blue/etl' });
    const { allocations } = await site.read('node/a');
    expect(allocations.map(({ applicationId }) => applicationId).sort()).toEqual(['blue/etl', 'red/etl']);
    await cluster.clear();
    await eventually(async () => {
      const { EventRecords } = await readApi(site.allot, 'events/batch');
      const ends = EventRecords.filter((each) => each.eventChangeDetail === 207 && each.objectID.endsWith('etl'));
      expect(ends.map(({ objectID }) => objectID).sort()).toEqual(['blue/etl', 'etl']);
    });
  });

  test('keeps its own run in the history across a restart', async () => {
    await cluster.create(node('a'));
    const namespaces = ['red', 'blue'];
    const runs = async () => {
      const { items } = await api('admin', 'history/jobs?name=long');
      return items.map(({ id, state, allocations }) => `${id} ${state} ${allocations}`).sort();
    };
    for (const name of ['long-1', 'long-2']) for (const each of namespaces) await start(podOf('ci', each, name));
    await eventually(async () => expect(await runs()).toEqual(['blue/long running 2', 'red/long running 2']));
    const removeOriginators = () => Promise.all(namespaces.map((each) => cluster.remove(podOf('ci', each, 'long-1'))));
    await site.restart(removeOriginators, HISTORY());
    for (const each of namespaces) await start(podOf('ci', each, 'long-3'));
    await eventually(async () => expect(await runs()).toEqual(['blue/long running 3', 'red/long running 3']));
  }, 120_000);

  test('forms gangs of its own, with placeholders, annotations or a PodGroup', async () => {
    await cluster.create(node('a', { cpu: '32' }), POD_GROUP_DEFINITION);
    const annotations = { ...gang([group('all', 2)]), ...memberOf('all') };
    for (const namespace of ['red', 'blue']) {
      await start(podOf('ci', namespace, 'spark-1', { annotations }));
      await expectQueue(namespace, { allocatedResource: { vcore: 2000, pods: 2 } });
      const podGroup = { apiVersion: 'scheduling.x-k8s.io/v1alpha1', kind: 'PodGroup', spec: { minMember: 2 } };
      await eventually(() => cluster.apply({ ...podGroup, metadata: { name: 'pair', namespace } }));
    }
    const ways: Record<string, PodOptions> = {
      annotated: { annotations: { 'allot/gang': 'pair', 'allot/gang-size': '2' } },
      grouped: { labels: { 'scheduling.x-k8s.io/pod-group': 'pair' } },
    };
    for (const [id, options] of Object.entries(ways)) {
      const red = await cluster.create(podOf('ci', 'red', `${id}-1`, options));
      const blue = await cluster.create(podOf('ci', 'blue', `${id}-1`, options));
      for (const one of [red, blue]) await site.expectTold(one, 'Waiting', /2 members together, and only 1/);
      await start(podOf('ci', 'red', `${id}-2`, options));
      await site.bound(red);
      expect((await cluster.get(blue)).spec?.nodeName).toBeUndefined();
    }
  });
});

describe('one id within a namespace', () => {
  const expectJobs = (namespace: string, expected: string[]) =>
    eventually(async () => {
      const jobs = (await api('admin', 'jobs')).items.filter(({ id }) => id.startsWith(`${namespace}/`));
      const lines = jobs.map(({ id, user, queue, tasks }) => `${id} ${user} ${queue} ${tasks.running}`);
      expect(lines.sort()).toEqual(expected);
    });

  test("runs no person's pod as another's, but takes in a job's own helpers", async () => {
    await cluster.namespace('both');
    await cluster.create(node('a', { cpu: '16' }));
    const unnamed = { labels: { applicationId: '' } };
    const driver = 'system:serviceaccount:both:spark';
    await start(podOf('alice', 'both', 'first', unnamed));
    await start(podOf('bob', 'both', 'second', unnamed));
    await start(pod('third', { namespace: 'both' }));
    await start(podOf('alice', 'both', 'etl-driver'));
    await start(podOf(driver, 'both', 'etl-executor'));
    await start(podIn('', 'etl-nameless', { namespace: 'both' }));
    const annotations = { ...gang([group('all', 2)]), ...memberOf('all') };
    const bobs = await cluster.create(podOf('bob', 'both', 'etl-bob', { annotations }));
    await site.bound(bobs);
    await start(podOf('bob', 'both', 'etl-bob-2', { annotations }));
    expect(await site.event(bobs, 'Scheduling')).toContain('"etl~bob", since "etl" belongs to user "alice"');
    const jobs = [
      'both/etl alice root.spaces.both 3',
      'both/etl~bob bob root.spaces.both 2',
      'both/yunikorn-both-autogen alice root.spaces.both 1',
      'both/yunikorn-both-autogen~bob bob root.spaces.both 1',
      'both/yunikorn-both-autogen~nobody nobody root.spaces.both 1',
    ];
    await expectJobs('both', jobs);

    await site.restart(() => cluster.remove(pod('first', { namespace: 'both' })), HISTORY());
    await start(podOf('bob', 'both', 'fourth', unnamed));
    await expectJobs('both', [jobs[0], jobs[1], 'both/yunikorn-both-autogen~bob bob root.spaces.both 2', jobs[4]]);
    await eventually(async () => {
      const { items } = await api('admin', 'history/jobs?user=bob&name=second');
      expect(items).toMatchObject([{ id: 'both/yunikorn-both-autogen~bob', state: 'running', allocations: 2 }]);
    });
  }, 120_000);

  test('starts no pod in the recovery queue, and sends none there that root.default takes', async () => {
    const placementrules = [{ name: 'provided' }];
    const queues = [{ name: 'default' }, { name: 'small', resources: { max: { vcore: 2 } } }];
    await site.reload({ 'queues.yaml': queuesFile(queues, { placementrules }) });
    await cluster.namespace('odd');
    await cluster.create(node('a', { cpu: '16' }));
    const member = (name: string, queue: string) => podIn(queue, name, { namespace: 'odd' });
    await start(member('fell-1', ''));
    await start(member('job-1', 'root.small'));
    await start(member('job-2', 'root..invalid'));
    await site.restart(async () => {
      await cluster.remove(member('job-1', ''));
      await cluster.create(member('job-3', 'root.small'));
    }, HISTORY());
    await start(member('job-4', 'root.small'));
    const last = await cluster.create(member('job-5', 'root.small'));
    const jobs = [
      'odd/fell nobody root.default 1',
      'odd/job nobody root.@recovery@ 1',
      'odd/job~nobody nobody root.small 2',
    ];
    await site.expectTold(last, 'Waiting', /root\.small: 2 of 2 cores/);
    await expectJobs('odd', jobs);
    await site.restart(undefined, HISTORY());
    await expectJobs('odd', jobs);
    expect((await cluster.get(last)).spec?.nodeName).toBeUndefined();
    await site.reload({});
  }, 120_000);
});

describe("a namespace's quota", () => {
  test('follows its annotations while its pods run', async () => {
    await grant('grow', 'alice', { [QUOTA]: '{"cpu":"1"}' });
    await cluster.create(node('a', { cpu: '8', [GPU]: '1' }));
    await start(pod('first', { namespace: 'grow' }));
    const second = await cluster.create(pod('second', { namespace: 'grow' }));
    await site.expectTold(second, 'Waiting', /1 of 1 core/);
    await annotate('grow', { [QUOTA]: '{"cpu":"2"}' });
    await site.bound(second);

    const others = { [`${YK}namespace.guaranteed`]: '{"cpu":"1"}', [`${YK}namespace.maxApps`]: '3' };
    await annotate('grow', { ...others, [QUOTA]: null, [`${YK}namespace.max.cpu`]: '1' });
    await expectQueue('grow', { maxResource: { vcore: 1000 }, guaranteedResource: { vcore: 1000 }, maxRunningApps: 3 });
    await annotate('grow', { [QUOTA]: `{"${GPU}":"0"}` });
    await expectQueue('grow', { maxResource: { [GPU]: 0 } });
    const third = await cluster.create(podOf('alice', 'grow', 'third', { requests: { [GPU]: '1' } }));
    await site.expectTold(third, 'Waiting', /root\.spaces\.grow/);

    const keys = [QUOTA, `${YK}namespace.max.cpu`, ...Object.keys(others)];
    await annotate('grow', Object.fromEntries(keys.map((key) => [key, null])));
    await site.bound(third);
    await expectQueue('grow', { maxResource: undefined, guaranteedResource: undefined, maxRunningApps: undefined });
  });

  test('keeps its last good value, and with none, as after a restart, new pods wait', async () => {
    await grant('typo', 'alice', { [QUOTA]: '{"cpu":"1"}' });
    const first = await cluster.create(pod('first', { namespace: 'typo' }), node('a'));
    await site.bound(first);
    await annotate('typo', { [QUOTA]: '{"cpu":2}' });
    expect(await site.event(first, 'InvalidNamespaceAnnotation')).toContain('The last good value');
    const second = await cluster.create(podOf('alice', 'typo', 'second'));
    await site.expectTold(second, 'Waiting', /1 of 1 core/);

    await site.restart(undefined, HISTORY());
    await site.expectTold(second, 'Waiting', /namespace\.quota of its namespace is .*but must be a JSON map/);
    await expectQueue('typo', { allocatedResource: { vcore: 1000, pods: 1 } });
    await annotate('typo', { [QUOTA]: '{"cpu":"3"}' });
    await site.bound(second);

    const third = await cluster.create(pod('third', { namespace: 'typo', requests: { cpu: '2' } }));
    await annotate('typo', { [QUOTA]: null, [`${YK}namespace.maxApps`]: 'few' });
    await site.expectTold(third, 'Waiting', /maxApps of its namespace is "few", but must be a whole number/);
    await annotate('typo', { [`${YK}namespace.maxApps`]: null });
    await site.bound(third);
  }, 120_000);
});

test("a namespace that is made again has nothing of its predecessor's", async () => {
  await grant('reused', 'alice', { [QUOTA]: '{"cpu":"1"}' });
  await cluster.create(node('a'));
  const small = { requests: { cpu: '100m' } };
  const secrets = [podOf('alice', 'reused', 'secret-1', small), podOf('alice', 'reused', 'same-secret', small)];
  for (const one of secrets) await start(one);
  await eventually(async () => expect((await api('alice', 'history/jobs/same')).allocations).toBe(1));
  expect((await api('bob', 'jobs/reused%2Fsame')).error.code).toBe('forbidden');
  for (const one of secrets) await cluster.remove(one);
  await cluster.remove(namespaceNamed('reused'));
  // The namespace controller would do this, and no sooner than five seconds after the deletion.
  const body = { ...(await cluster.get(namespaceNamed('reused'))), spec: { finalizers: [] } };
  await cluster.admin.send({ method: 'PUT', path: '/api/v1/namespaces/reused/finalize', body });
  await new Promise((resolve) => setTimeout(resolve, 1000));

  await grant('reused', 'bob');
  await start(podOf('bob', 'reused', 'same-1', { requests: { cpu: '2' } }));
  await eventually(async () =>
    expect(await api('bob', 'history/jobs/same')).toMatchObject({ user: 'bob', allocations: 1 }),
  );
  expect(await api('bob', 'jobs/same')).toMatchObject({ user: 'bob', tasks: { running: 1 } });
  const lists = ['jobs', 'events?limit=1000', 'history/jobs', 'search/jobs', 'usage', 'usage?by=application', 'quotas'];
  for (const path of lists) {
    const answer = await api('bob', path);
    expect(answer.error, path).toBeUndefined();
    expect(JSON.stringify(answer), path).not.toMatch(/secret|alice/);
  }
  for (const path of ['jobs/secret/why', 'history/jobs/reused%2Fsecret', 'history/jobs/reused%2Fsame-secret']) {
    expect((await api('bob', path)).error.code, path).toBe('not-found');
  }
  expect((await api('admin', 'history/jobs/reused%2Fsecret')).user).toBe('alice');
});

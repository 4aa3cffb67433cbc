// Real Spark computes pi in cluster mode through Allot, as a gang under a quota: npm run check:spark
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Pod } from '@kubernetes/client-node';
import { follow } from '../../src/backends/kubernetes/client/index.js';
import { MAIN, startAllot } from '../../test/kubernetes/support/allot.js';
import { Cluster } from '../../test/kubernetes/support/cluster.js';
import { node, pod } from '../../test/kubernetes/support/objects.js';
import { eventually } from '../../test/kubernetes/support/processes.js';
import { printVerdicts, type Verdict } from '../measures.js';
import { LOOPBACK, roleOf, runSparkPods } from './containers.js';

const QUEUE = 'root.spark';
/** Each pod takes one core. The gang is a driver and two executors, and Spark asks for a third. */
const QUOTA_CORES = 3;
const PATIENCE_MS = 300_000;
const YK = 'yunikorn.apache.org';

const sparkHome = process.env.SPARK_HOME ?? assert.fail('Set SPARK_HOME, as scripts/spark.sh does');
Object.assign(process.env, { SPARK_LOCAL_IP: LOOPBACK, PYSPARK_PYTHON: 'python3' });

function submitArgs(cluster: Cluster): string[] {
  const minResource = { cpu: '1', memory: '896Mi' };
  const taskGroups = [
    { name: 'driver', minMember: 1, minResource },
    { name: 'executor', minMember: 2, minResource },
  ];
  const token = cluster.write('spark.token', cluster.tokenOf('admin'));
  const kubernetes = {
    'container.image': 'example.invalid/spark',
    'scheduler.name': 'allot',
    'driver.master': cluster.url,
    'authenticate.submission.oauthTokenFile': token,
    'authenticate.submission.caCertFile': cluster.caFile,
    'authenticate.driver.mounted.oauthTokenFile': token,
    'authenticate.driver.mounted.caCertFile': cluster.caFile,
    'driver.label.queue': QUEUE,
    [`driver.annotation.${YK}/task-groups`]: JSON.stringify(taskGroups),
    [`driver.annotation.${YK}/task-group-name`]: 'driver',
    [`executor.annotation.${YK}/task-group-name`]: 'executor',
  };
  const settings = [
    ...Object.entries(kubernetes).map(([name, value]) => `kubernetes.${name}=${value}`),
    ...['driver', 'executor'].flatMap((role) => [`${role}.memory=512m`, `${role}.memoryOverhead=384m`]),
    ...['executor.instances=3', 'scheduler.minRegisteredResourcesRatio=0.6', 'ui.enabled=false'],
  ];
  return [
    ...['--master', `k8s://${cluster.url}`, '--deploy-mode', 'cluster', '--name', 'pi'],
    ...settings.flatMap((setting) => ['--conf', `spark.${setting}`]),
    ...[`local://${join(sparkHome, 'examples/src/main/python/pi.py')}`, '20'],
  ];
}

interface Stay {
  readonly pod: V1Pod;
  readonly from: number;
  until: number;
}

/** When each pod held a node, as the API server tells it. */
async function watchStays(cluster: Cluster): Promise<Stay[]> {
  const stays: Stay[] = [];
  const pods = follow<V1Pod, Stay>(cluster.admin, {
    path: '/api/v1/pods',
    query: { fieldSelector: 'spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed' },
    keep(bound, known) {
      if (!known) stays.push({ pod: bound, from: Date.now(), until: Infinity });
      return known ?? stays.at(-1);
    },
    removed: (stay) => void (stay.until = Date.now()),
  });
  cluster.atEnd(() => pods.close());
  await pods.synced;
  return stays;
}

interface Allocation {
  readonly task: string;
  readonly node: string;
  readonly outcome: string;
  readonly startedAt: number;
  readonly endedAt: number;
}

async function check(cluster: Cluster): Promise<Verdict[]> {
  const queues = [
    { name: 'root', submitacl: '*', queues: [{ name: 'spark', resources: { max: { vcore: QUOTA_CORES } } }] },
  ];
  const data = { 'queues.yaml': JSON.stringify({ partitions: [{ name: 'default', queues }] }) };
  await cluster.namespace('allot');
  await cluster.create({ kind: 'ConfigMap', metadata: { name: 'yunikorn-configs', namespace: 'allot' }, data });
  await cluster.create(node('a'), node('b'));
  const [stays, programs] = [await watchStays(cluster), await runSparkPods(cluster, sparkHome)];
  const allot = await startAllot(cluster, { args: ['--history', join(cluster.dir, 'history.db')] });
  const headers = { authorization: `Bearer ${cluster.tokenOf('admin')}` };
  const read = async <T>(path: string): Promise<T> =>
    (await (await fetch(`${allot.url}/api/v1/${path}`, { headers })).json()) as T;

  // While another pod has a core of the quota, there is room for the driver but not for its gang.
  const other = await cluster.create(pod('other', { labels: { applicationId: 'other', queue: QUEUE } }));
  await eventually(() => assert.equal(stays.length, 1));
  const submit = cluster.run('spark-submit', submitArgs(cluster));
  await submit.until(async () => assert((await cluster.pods()).some(roleOf), 'No driver'));
  await sleep(5000);
  const early = stays.filter((stay) => roleOf(stay.pod)).length;
  await cluster.remove(other);

  const driver = await eventually(
    () => stays.find((stay) => roleOf(stay.pod) === 'driver') ?? assert.fail('No driver'),
  );
  await eventually(() => assert(driver.until < Infinity, 'The driver has not ended'), PATIENCE_MS);
  const [name, labels] = [driver.pod.metadata?.name ?? '', driver.pod.metadata?.labels];
  const output = programs.get(name)?.output() ?? '';
  const pi = /Pi is roughly (\S+)/.exec(output)?.[1] ?? assert.fail(output.slice(-4000));

  const id = `default/${labels?.['spark-app-selector']}`;
  const path = `history/jobs/${encodeURIComponent(id)}`;
  const job = await eventually(async () => {
    const record = await read<{ state: string; queue: string; endedAt?: number }>(path);
    return record.endedAt ? record : assert.fail(`The history has ${JSON.stringify(record)}`);
  }, PATIENCE_MS);
  const shown = cluster.run(process.execPath, [MAIN, 'show', id], {
    ALLOT_SERVER: allot.url,
    ALLOT_TOKEN: cluster.tokenOf('admin'),
  });
  await shown.exited;
  console.log(shown.output());

  const { items } = await read<{ items: Allocation[] }>(`${path}/allocations`);
  // The third executor may get the core of another while Spark is deleting them all.
  const firstEnd = Math.min(...stays.flatMap((stay) => (roleOf(stay.pod) ? stay.until : [])));
  const sparks = stays.filter((stay) => roleOf(stay.pod) && stay.from < firstEnd);
  const errorsMs = sparks.map(({ pod: { metadata, spec }, from, until }) => {
    const kept = items.find(({ task, node: on }) => task === `default/${metadata?.name}` && on === spec?.nodeName);
    return kept?.outcome === 'succeeded'
      ? Math.max(Math.abs(kept.startedAt - from), Math.abs(kept.endedAt - until))
      : Infinity;
  });
  const worstMs = Math.max(...errorsMs);
  const peak = Math.max(
    ...stays.map((at) => stays.filter(({ from, until }) => from <= at.from && at.from < until).length),
  );
  const ending = `${job.state} in ${job.queue}`;
  return [
    ['Pi', pi, 'within 0.05', Math.abs(Number(pi) - Math.PI) < 0.05],
    ["Spark's pods bound while the gang did not fit", `${early}`, '0', early === 0],
    ["Spark's pods bound before the first ended", `${sparks.length}`, '3', sparks.length === 3],
    ['Most cores held at once', `${peak}`, `${QUOTA_CORES}`, peak === QUOTA_CORES],
    ['The job in the history', ending, `succeeded in ${QUEUE}`, ending === `succeeded in ${QUEUE}`],
    ["Worst error in the history's starts and ends", `${worstMs} ms`, 'within 2 s', worstMs <= 2000],
  ];
}

// With the gate on, Spark's watch fails against conda-forge's etcd.
const cluster = new Cluster({ flags: ['--feature-gates=WatchList=false'] });
try {
  await cluster.start();
  printVerdicts(await check(cluster));
} finally {
  await cluster.stop();
}

// Runs each of Spark's bound pods as a process of this machine, as the entry point of Spark's image would in a container.
import { join } from 'node:path';
import type { V1ConfigMap, V1Pod } from '@kubernetes/client-node';
import { follow, resourcePath } from '../../src/backends/kubernetes/client/index.js';
import type { Cluster } from '../../test/kubernetes/support/cluster.js';
import { startKubelet } from '../../test/kubernetes/support/kubelet.js';
import { unless } from '../../test/kubernetes/support/objects.js';
import { eventually, type Program } from '../../test/kubernetes/support/processes.js';

export const LOOPBACK = '127.0.0.1';

export const roleOf = ({ metadata }: V1Pod): string | undefined => metadata?.labels?.['spark-role'];

/** The driver's settings are in a ConfigMap, which a kubelet would mount. */
async function driverCommand(cluster: Cluster, { metadata, spec }: V1Pod): Promise<string[]> {
  const name = spec?.volumes?.find(({ configMap }) => configMap)?.configMap?.name;
  const path = resourcePath('v1', 'configmaps', metadata?.namespace, name);
  const { data } = await cluster.admin.request<V1ConfigMap>({ path });
  const properties = cluster.write('spark.properties', data?.['spark.properties'] ?? '');
  const args = spec?.containers[0]?.args?.slice(1) ?? [];
  return [
    ...['spark-submit', '--deploy-mode', 'client'],
    ...['--conf', `spark.driver.host=${LOOPBACK}`, '--conf', `spark.driver.bindAddress=${LOOPBACK}`],
    ...args.map((arg) => (arg.endsWith('/spark.properties') ? properties : arg)),
  ];
}

function executorCommand(sparkHome: string, { metadata, spec }: V1Pod): string[] {
  const env = new Map(spec?.containers[0]?.env?.map(({ name, value = '' }) => [name, value]));
  const flags = {
    'driver-url': env.get('SPARK_DRIVER_URL'),
    'executor-id': env.get('SPARK_EXECUTOR_ID'),
    cores: env.get('SPARK_EXECUTOR_CORES'),
    'app-id': env.get('SPARK_APPLICATION_ID'),
    resourceProfileId: env.get('SPARK_RESOURCE_PROFILE_ID'),
    podName: metadata?.name,
    hostname: LOOPBACK,
  };
  return [
    'java',
    ...[...env].flatMap(([name, value]) => (name.startsWith('SPARK_JAVA_OPT_') ? [value] : [])),
    ...[`-Xmx${env.get('SPARK_EXECUTOR_MEMORY')}`, '-cp', join(sparkHome, 'jars/*')],
    'org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend',
    ...Object.entries(flags).flatMap(([name, value = '']) => [`--${name}`, value]),
  ];
}

/** Resolves to the processes, by the names of their pods. It goes on filling. */
export async function runSparkPods(cluster: Cluster, sparkHome: string): Promise<ReadonlyMap<string, Program>> {
  const kubelet = await startKubelet(cluster);
  const [programs, begun] = [new Map<string, Program>(), new Set<string>()];

  async function run(name: string, pod: V1Pod): Promise<void> {
    const [command = '', ...args] =
      roleOf(pod) === 'driver' ? await eventually(() => driverCommand(cluster, pod)) : executorCommand(sparkHome, pod);
    const program = cluster.run(command, args, { SPARK_LOCAL_DIRS: cluster.dir });
    programs.set(name, program);
    const code = await program.exited;
    // Spark deletes its executors' pods, often before they have exited.
    if (typeof code === 'number')
      await kubelet.finish(pod, code === 0 ? 'Succeeded' : 'Failed', code).catch(unless(404));
  }

  const pods = follow<V1Pod, V1Pod>(cluster.admin, {
    path: '/api/v1/pods',
    query: { fieldSelector: 'status.phase=Running', labelSelector: 'spark-role' },
    keep: (pod) => pod,
    changed(pod) {
      const name = pod.metadata?.name ?? '';
      if (pod.metadata?.deletionTimestamp) programs.get(name)?.signal('SIGTERM');
      else if (!begun.has(name)) void run(name, pod);
      begun.add(name);
    },
  });
  cluster.atEnd(() => pods.close());
  await pods.synced;
  return programs;
}

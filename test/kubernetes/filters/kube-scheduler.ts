// Learns from the real kube-scheduler which nodes fit each pod, and how it scores them.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect } from 'vitest';
import { follow } from '../../../src/backends/kubernetes/client/index.js';
import { eventually, type Cluster } from '../support/index.js';

export const ORACLE = 'oracle';

export interface Verdict {
  readonly nodes: readonly string[];
  /** Its account of the other nodes. */
  readonly message: string;
}

/**
 * By pod name, for the pods that name `ORACLE` as their scheduler. It tells an extender all the nodes that have passed its
 * filters, and this extender turns every one down, so nothing is bound and each pod meets the same cluster.
 */
export async function askKubeScheduler(cluster: Cluster, count: number): Promise<Map<string, Verdict>> {
  const fitting = new Map<string, string[]>();
  const extender = createServer(async (request, response) => {
    const { Pod, NodeNames } = await json(request);
    fitting.set(Pod.metadata.name, NodeNames.sort());
    response.end('{"NodeNames":[]}');
  });
  await once(extender.listen(0, '127.0.0.1'), 'listening');
  cluster.atEnd(() => extender.close());
  const extenders = [
    { urlPrefix: `http://127.0.0.1:${extender.address().port}`, filterVerb: 'filter', nodeCacheCapable: true },
  ];
  const flags = flagsFor(cluster, { postFilter: { disabled: [{ name: '*' }] } }, extenders);
  const scheduler = cluster.run('kube-scheduler', flags, { GOGC: '300' });

  const verdicts = new Map<string, Verdict>();
  const pods = follow(cluster.admin, {
    path: '/api/v1/pods',
    query: { fieldSelector: `spec.schedulerName=${ORACLE}` },
    keep: ({ metadata: { name }, status }) => {
      const message = status.conditions?.[0]?.message;
      if (message !== undefined) verdicts.set(name, { nodes: fitting.get(name) ?? [], message });
    },
  });
  try {
    await eventually(() => expect(verdicts.size, scheduler.output().slice(-2000)).toBe(count), 150_000);
  } finally {
    pods.close();
    await scheduler.kill();
  }
  return verdicts;
}

/**
 * Lets it bind all the pods that name `ORACLE`, with no score for resources, images or volumes. Resolves to the total
 * that it logged for each node that fits, by pod name, in the order in which it placed the pods.
 */
export async function scoresOfKubeScheduler(cluster: Cluster): Promise<Map<string, Map<string, number>>> {
  const unwanted = ['NodeResourcesFit', 'NodeResourcesBalancedAllocation', 'ImageLocality', 'VolumeBinding'];
  const flags = flagsFor(cluster, { score: { disabled: unwanted.map((name) => ({ name })) } });
  const log = cluster.write('scheduler.log', '');
  const scheduler = cluster.run('sh', [
    '-c',
    'exec kube-scheduler "$@" 2>"$0"',
    log,
    ...flags,
    '--vmodule=schedule_one=10',
  ]);
  const query = { fieldSelector: `spec.schedulerName=${ORACLE},spec.nodeName=`, limit: 1 };
  await scheduler
    .until(async () => expect(await cluster.list('v1', 'Pod', undefined, query)).toEqual([]))
    .finally(() => scheduler.kill());
  const scores = new Map<string, Map<string, number>>();
  const lines = readFileSync(log, 'utf8').matchAll(/final score for pod" pod="\w+\/(\w+)" node="(\w+)" score=(\d+)/g);
  for (const [, pod, node, score] of lines) scores.set(pod, (scores.get(pod) ?? new Map()).set(node, Number(score)));
  return scores;
}

function flagsFor(cluster: Cluster, plugins: object, extenders: object[] = []): string[] {
  const configuration = {
    apiVersion: 'kubescheduler.config.k8s.io/v1',
    kind: 'KubeSchedulerConfiguration',
    clientConnection: { kubeconfig: cluster.kubeconfig, qps: 5000, burst: 5000 },
    leaderElection: { leaderElect: false },
    profiles: [{ schedulerName: ORACLE, plugins }],
    extenders,
  };
  return [`--config=${cluster.write('scheduler.json', JSON.stringify(configuration))}`, '--secure-port=0'];
}

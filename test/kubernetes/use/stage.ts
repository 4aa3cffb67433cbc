import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { EventsV1Event, V1Pod } from '@kubernetes/client-node';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { connect, type Client } from '../../../src/backends/kubernetes/client/index.js';
import { submitJob, type ImageRequest } from '../../../src/backends/kubernetes/submission/index.js';
import { allot as run } from '../../cli/harness.js';
import { queuesFile } from '../scheduling/manifests.js';
import { eventually, hasControlPlane, startAllot, startKubelet, useCluster } from '../support/index.js';
import type { Allot, Kubelet } from '../support/index.js';

export const SHADOW_ACCOUNT = 'system:serviceaccount:shadow:allot';
const RBAC = 'rbac.authorization.k8s.io';
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  rules: [{ level: 'Metadata', users: [SHADOW_ACCOUNT] }],
};

export type Stage = ReturnType<typeof useStage>;

/** Alice may do anything with the pods and Jobs of the namespace `red`, and Bob with those of `blue`. */
export function useStage() {
  const dir = mkdtempSync(join(tmpdir(), 'allot-test-'));
  const [policy, auditLog] = [join(dir, 'policy.json'), join(dir, 'audit.log')];
  writeFileSync(policy, JSON.stringify(AUDIT_POLICY));
  afterAll(() => rmSync(dir, { recursive: true }));
  const cluster = useCluster({
    controllers: ['job', 'garbagecollector'],
    users: { alice: [], bob: [] },
    flags: [`--audit-policy-file=${policy}`, `--audit-log-path=${auditLog}`],
  });
  const stage = {
    cluster,
    auditLog,
    allot: undefined as unknown as Allot,
    kubelet: undefined as unknown as Kubelet,
    alice: undefined as unknown as Client,

    configure(namespace: string, queues: string) {
      const metadata = { name: 'yunikorn-configs', namespace };
      return cluster.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { 'queues.yaml': queues } });
    },
    /** The command line, as this user has set it up. */
    cli(user: string, args: string[], url?: string) {
      const KUBECONFIG = cluster.kubeconfigOf(user, 'red');
      return run(args, {
        env: { ALLOT_SERVER: url ?? stage.allot.url, ALLOT_TOKEN: cluster.tokenOf(user), KUBECONFIG },
      });
    },
    async call(token: string, path: string, { method = 'GET', url = '' } = {}) {
      const headers = { authorization: `Bearer ${token}` };
      const answer = await fetch(`${url || stage.allot.url}/api/v1/${path}`, { method, headers });
      return { status: answer.status, body: JSON.parse(await answer.text()) };
    },
    get: async (user: string, path: string, url?: string) =>
      (await stage.call(cluster.tokenOf(user), path, { url })).body,
    /** As `allot submit --image` would for Alice, without the cost of a process. */
    async submit(request: Partial<ImageRequest>) {
      const defaults = { image: 'example.invalid/work', command: ['sleep'], cwd: undefined, queue: 'root.large' };
      return (await submitJob(stage.alice, { ...defaults, ...request }, {})).summary.id;
    },
    /** The running pods of a Job, by index. */
    running: (id: string, count: number) =>
      eventually(async () => {
        const query = { labelSelector: `job-name=${id.split('/')[1]}`, fieldSelector: 'status.phase=Running' };
        const pods = await cluster.list<V1Pod>('v1', 'Pod', 'red', query);
        expect(pods).toHaveLength(count);
        return pods;
      }),
    expectJob: (id: string, wanted: object) =>
      eventually(async () => {
        const job = await stage.get('alice', `jobs/${encodeURIComponent(id)}`);
        expect(job).toMatchObject(wanted);
        return job;
      }),
    async clear() {
      Object.assign(stage.kubelet, { runsCommands: false, holdDeletions: false });
      for (const job of await cluster.list('batch/v1', 'Job')) await cluster.remove(job);
      await cluster.clear();
    },
    bound: (pod: V1Pod) =>
      eventually(async () => (await cluster.get(pod)).spec?.nodeName ?? expect.unreachable('it is not bound')),
    /** As some other scheduler would. */
    bind({ metadata: { namespace, name } = {} }: V1Pod, node: string) {
      const body = { metadata: { name }, target: { name: node } };
      return cluster.admin.send({ method: 'POST', path: `/api/v1/namespaces/${namespace}/pods/${name}/binding`, body });
    },
    condition: async (pod: V1Pod) =>
      (await cluster.get(pod)).status?.conditions?.find(({ type }) => type === 'PodScheduled'),
    events: ({ metadata }: V1Pod) =>
      cluster.list<EventsV1Event>('events.k8s.io/v1', 'Event', metadata?.namespace, {
        fieldSelector: `regarding.name=${metadata?.name}`,
      }),
  };

  beforeAll(async () => {
    if (!hasControlPlane) return;
    for (const [namespace, name] of Object.entries({ red: 'alice', blue: 'bob' })) {
      await cluster.namespace(namespace);
      const object = { apiVersion: `${RBAC}/v1`, metadata: { name: 'owner', namespace } };
      const rules = [{ apiGroups: ['', 'batch'], resources: ['pods', 'pods/log', 'jobs', 'events'], verbs: ['*'] }];
      const binding = { roleRef: { apiGroup: RBAC, kind: 'Role', name: 'owner' }, subjects: [{ kind: 'User', name }] };
      const grants = [
        { ...object, kind: 'Role', rules },
        { ...object, kind: 'RoleBinding', ...binding },
      ];
      await cluster.createAll(grants);
    }
    await cluster.namespace('allot');
    const queues = [
      { name: 'small', resources: { max: { vcore: 2 } } },
      { name: 'large' },
      { name: 'moved' },
      { name: 'owed', resources: { guaranteed: { vcore: 3 } }, properties: { 'preemption.delay': '1ms' } },
      { name: 'timed', properties: { 'allot.time.max': '1h', 'allot.backfill': 'in-order' } },
    ];
    stage.alice = await connect({ kubeconfig: cluster.kubeconfigOf('alice', 'red') });
    cluster.atEnd(() => stage.alice.close());
    await stage.configure('allot', queuesFile(queues));
    stage.kubelet = await startKubelet(cluster);
    stage.allot = await startAllot(cluster);
  }, 180_000);

  afterEach(async ({ task }) => {
    if (!hasControlPlane) return;
    if (task.result?.state === 'fail') console.log(stage.allot.output().slice(-3000));
    if (!task.concurrent) await stage.clear();
    expect(stage.allot.output()).not.toMatch(/could not be handled|are failing|request failed/);
  });
  return stage;
}

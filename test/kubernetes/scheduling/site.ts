// One control plane and one Allot for a file. Every test ends with the totals checked, before and after its pods go.
import type { V1Pod } from '@kubernetes/client-node';
import { afterEach, beforeAll, expect } from 'vitest';
import {
  eventually,
  expectExactAccounting,
  hasControlPlane,
  installRbac,
  readApi,
  startAllot,
  startKubelet,
  useCluster,
} from '../support/index.js';
import type { Allot, ClusterOptions, Kubelet } from '../support/index.js';

export const isPlaceholder = ({ metadata }: V1Pod) => metadata?.name?.startsWith('tg-') === true;
export const namesOf = (pods: V1Pod[]) => pods.map(({ metadata }) => metadata?.name ?? '').sort();

export type Site = ReturnType<typeof useSite>;

export function useSite(queuesText: string, options: ClusterOptions = {}) {
  const cluster = useCluster(options);
  let kubeconfig: string;
  const site = {
    cluster,
    allot: undefined as unknown as Allot,
    kubelet: undefined as unknown as Kubelet,

    configure(data: Record<string, string>, name = 'yunikorn-configs') {
      return cluster.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'allot' }, data });
    },
    /** Resolves once Allot has taken it. */
    async reload(data: Record<string, string>) {
      const count = () => site.allot.output().split('configuration reloaded').length;
      const before = count();
      await site.configure(data);
      await eventually(() => expect(count()).toBeGreaterThan(before));
    },
    async start(args: string[] = [], env?: NodeJS.ProcessEnv) {
      site.allot = await startAllot(cluster, { kubeconfig, args, env });
    },
    async restart(meanwhile?: () => Promise<unknown>, args: string[] = [], env?: NodeJS.ProcessEnv) {
      await site.allot.stop();
      await meanwhile?.();
      await site.start(args, env);
    },
    read: (path: string) => readApi(site.allot, `partition/default/${path}`),
    async api(path: string) {
      const headers = { authorization: `Bearer ${cluster.tokenOf('admin')}` };
      return JSON.parse(await (await fetch(`${site.allot.url}/api/v1/${path}`, { headers })).text());
    },
    expectObstacle: (pod: string, kind: string) =>
      eventually(async () =>
        expect((await site.api(`jobs/default%2F${pod}/why`)).waiting[0].obstacles).toContainEqual(
          expect.objectContaining({ kind }),
        ),
      ),
    expectTold: (pod: V1Pod, reason: string, message: RegExp) =>
      eventually(async () =>
        expect((await cluster.get(pod)).status?.conditions).toMatchObject([
          { type: 'PodScheduled', reason, message: expect.stringMatching(message) },
        ]),
      ),
    /** Resolves to its node. */
    bound: (pod: V1Pod) =>
      eventually(async () => (await cluster.get(pod)).spec?.nodeName ?? expect.unreachable('it is not bound')),
    async running(namespace = 'default') {
      const pods = await cluster.pods(namespace);
      return pods.filter(({ status, metadata }) => status?.phase === 'Running' && !metadata?.deletionTimestamp);
    },
    expectRunning: (...names: string[]) => eventually(async () => expect(namesOf(await site.running())).toEqual(names)),
    expectFailed: (pod: V1Pod, reason: string, cause: string) =>
      eventually(async () => {
        const message = expect.stringContaining(cause);
        expect((await cluster.get(pod)).status).toMatchObject({ phase: 'Failed', reason, message });
      }),
    placeholders: async () => (await cluster.pods()).filter(isPlaceholder),
    /** Resolves to the note of the pod's event with this action. */
    event: (pod: V1Pod, action: string) =>
      eventually(async () => (await site.notes(pod, action))[0] ?? expect.unreachable(`it has no event ${action}`)),
    async notes({ metadata }: V1Pod, action: string) {
      const query = { fieldSelector: `regarding.uid=${metadata?.uid}` };
      const events = await cluster.list<{ kind: string; action: string; note: string }>(
        'events.k8s.io/v1',
        'Event',
        metadata?.namespace,
        query,
      );
      return events.filter((event) => event.action === action).map(({ note }) => note);
    },
  };

  beforeAll(async () => {
    if (!hasControlPlane) return;
    kubeconfig = await installRbac(cluster);
    await site.configure({ 'health.checkInterval': '100ms', 'queues.yaml': queuesText }, 'yunikorn-defaults');
    site.kubelet = await startKubelet(cluster);
    await site.start();
  }, 180_000);

  afterEach(async ({ task }) => {
    if (!hasControlPlane) return;
    try {
      if (task.result?.state === 'fail') console.log(site.allot.output().slice(-3000));
      else await expectExactAccounting(cluster, site.allot);
    } finally {
      site.kubelet.holdDeletions = false;
      await eventually(async () => {
        await cluster.clear();
        expect(await cluster.pods()).toEqual([]);
      });
    }
    await expectExactAccounting(cluster, site.allot);
    expect(site.allot.output()).not.toContain('could not be handled');
  }, 120_000);
  return site;
}

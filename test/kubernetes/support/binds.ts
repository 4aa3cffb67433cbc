import type { V1Pod } from '@kubernetes/client-node';
import { follow } from '../../../src/backends/kubernetes/client/index.js';
import type { Cluster } from './cluster.js';

export interface Binds {
  /** When each was first seen, on `performance.now()`. */
  readonly times: readonly number[];
  /** The same, by the pod's name. */
  readonly byPod: ReadonlyMap<string, number>;
  /** How many pods each node has been given. */
  readonly byNode: ReadonlyMap<string, number>;
  close(): void;
}

export async function watchBinds({ admin }: Cluster): Promise<Binds> {
  const [times, byPod, byNode] = [[] as number[], new Map<string, number>(), new Map<string, number>()];
  const follower = follow<V1Pod, true>(admin, {
    path: '/api/v1/pods',
    query: { fieldSelector: 'spec.nodeName!=' },
    keep({ metadata, spec }, previous) {
      const node = spec?.nodeName ?? '';
      if (previous) return true;
      times.push(performance.now());
      byPod.set(metadata?.name ?? '', performance.now());
      byNode.set(node, (byNode.get(node) ?? 0) + 1);
      return true;
    },
  });
  await follower.synced;
  return { times, byPod, byNode, close: () => follower.close() };
}

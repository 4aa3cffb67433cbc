// All that stands in for a real component: it runs no container, and only reports on pods as a kubelet would.
import type { V1Pod } from '@kubernetes/client-node';
import { follow, hasStatus, pause, resourcePath } from '../../../src/backends/kubernetes/client/index.js';
import type { ApiRequest } from '../../../src/backends/kubernetes/client/index.js';
import type { Cluster } from './cluster.js';

export interface Kubelet {
  /** While true, deleted pods stay terminating. */
  holdDeletions: boolean;
  /** While true, the command `exit CODE` ends its pod, and a pod fails if it is deleted or is given a deadline. */
  runsCommands: boolean;
  finish(pod: V1Pod, phase?: 'Succeeded' | 'Failed', exitCode?: number): Promise<void>;
  close(): void;
}

const pathOf = ({ metadata }: V1Pod, subresource?: string): string =>
  resourcePath('v1', 'pods', metadata?.namespace, metadata?.name, subresource);

function statusOf({ spec }: V1Pod, phase: string, exitCode: number): object {
  const state = { terminated: { exitCode, reason: exitCode === 0 ? 'Completed' : 'Error', finishedAt: new Date() } };
  const ended = { imageID: '', ready: false, restartCount: 0, state };
  return { phase, containerStatuses: spec?.containers.map(({ name, image }) => ({ name, image, ...ended })) };
}

/** Bound pods become Running, and deleted ones go. */
export async function startKubelet(cluster: Cluster): Promise<Kubelet> {
  const closing = new AbortController();
  let holdDeletions = false;

  /** Through a restart of the API server. After a 404 or 409, the pod's next event says what is left to do. */
  async function insist(request: ApiRequest): Promise<void> {
    while (!closing.signal.aborted) {
      try {
        await cluster.admin.send({ ...request, urgency: 'condition', signal: closing.signal });
        return;
      } catch (error) {
        if (hasStatus(error, 404, 409)) return;
        await pause(500, closing.signal);
      }
    }
  }

  function tend(pod: V1Pod): void {
    const { uid, resourceVersion, deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata ?? {};
    const [program, code] = pod.spec?.containers[0]?.command ?? [];
    const isStopped = deletionTimestamp !== undefined || pod.spec?.activeDeadlineSeconds !== undefined;
    if (kubelet.runsCommands && pod.status?.phase === 'Running' && (isStopped || program === 'exit')) {
      const exitCode = isStopped ? 143 : Number(code);
      const reason = pod.spec?.activeDeadlineSeconds && 'DeadlineExceeded';
      const status = { ...statusOf(pod, exitCode === 0 ? 'Succeeded' : 'Failed', exitCode), reason };
      void insist({ method: 'PATCH', path: pathOf(pod, 'status'), body: { metadata: { resourceVersion }, status } });
    } else if (deletionTimestamp) {
      if (holdDeletions || deletionGracePeriodSeconds === 0) return;
      void insist({ method: 'DELETE', path: pathOf(pod), body: { gracePeriodSeconds: 0, preconditions: { uid } } });
    } else if (pod.status?.phase === 'Pending') {
      const body = { metadata: { resourceVersion }, status: { phase: 'Running', startTime: new Date() } };
      void insist({ method: 'PATCH', path: pathOf(pod, 'status'), body });
    }
  }

  const query = { fieldSelector: 'spec.nodeName!=' };
  const pods = follow<V1Pod, V1Pod>(cluster.admin, { path: '/api/v1/pods', query, keep: (pod) => pod, changed: tend });
  const close = (): void => {
    closing.abort();
    pods.close();
  };
  cluster.atEnd(close);
  const kubelet: Kubelet = {
    runsCommands: false,
    get holdDeletions() {
      return holdDeletions;
    },
    set holdDeletions(hold) {
      holdDeletions = hold;
      for (const pod of pods.values()) tend(pod);
    },
    async finish(pod, phase = 'Succeeded', exitCode = phase === 'Succeeded' ? 0 : 1) {
      const body = { status: statusOf(pod, phase, exitCode) };
      await cluster.admin.send({ method: 'PATCH', path: pathOf(pod, 'status'), body });
    },
    close,
  };
  await pods.synced;
  return kubelet;
}

// Writes the status of Volcano's and Kubernetes' PodGroups, which their operators and users wait for. It follows from
// the pods alone, so a new leader needs nothing of the last one's.
import type { Logger } from 'pino';
import { hasStatus, messageOf, pause, type Client } from '../client/index.js';
import { isFinished, isOver, type ClusterListener } from '../cluster/model.js';
import type { Pod, PodGroup, PodGroupStatus } from '../cluster/model.js';
import type { PodGroups } from '../cluster/pod-groups.js';

export interface StatusOptions {
  readonly client: Client;
  readonly logger: Logger;
  readonly cluster: { readonly podGroups: PodGroups; listen(listener: ClusterListener): void };
  /** Whether a pod that names the scheduler `volcano` would come to Allot. If not, Volcano itself may be running. */
  readonly standsInForVolcano: (namespace: string) => boolean;
}

/** A gang's pods change in bursts, and one write does for them all. */
const GATHER_MS = 250;
const RETRY_MS = 5000;
/** Which namespaces come to Allot can change without any change to a group. */
const REVIEW_ALL_MS = 60_000;
const WRITES_AT_ONCE = 16;

/** Only the leader calls it. It goes on until the client is closed. */
export async function writeStatuses({ client, logger, cluster, standsInForVolcano }: StatusOptions): Promise<void> {
  const { podGroups } = cluster;
  const due = new Set<string>();
  /** Those that Allot's pods have named, which stay Allot's when the pods have gone. */
  const own = new Set<string>();
  let reviewedAt = -Infinity;
  let lastFailure: string | undefined;
  cluster.listen({
    podGroupChanged: (key) => {
      if (key === undefined) reviewedAt = -Infinity;
      else due.add(key);
    },
    podGroupMembersChanged: (key) => void due.add(key),
  });

  async function write(key: string): Promise<void> {
    due.delete(key);
    const [group, pods] = [podGroups.get(key), [...podGroups.membersOf(key)]];
    if (typeof group === 'string') return void own.delete(key);
    if (pods.length > 0) own.add(key);
    const isOwn = own.has(key) || (group.api === 'volcano' && standsInForVolcano(group.namespace));
    const status = isOwn ? CHANGE_OF[group.api](group, pods) : undefined;
    if (status === undefined) return;
    try {
      const body = { metadata: { resourceVersion: group.resourceVersion }, status };
      await client.send({ method: 'PATCH', path: group.statusPath, body, urgency: 'condition' });
    } catch (error) {
      // The watch will bring the newer version.
      if (hasStatus(error, 404, 409) || client.closing.aborted) return;
      const cause = hasStatus(error, 403) ? "Allot's account may not, as its Helm chart allows" : messageOf(error);
      if (cause !== lastFailure) logger.warn({ podGroup: key, cause }, 'cannot write the status of a PodGroup');
      lastFailure = cause;
      void pause(RETRY_MS, client.closing).then(() => due.add(key));
    }
  }

  while (!client.closing.aborted) {
    if (performance.now() - reviewedAt >= REVIEW_ALL_MS) {
      reviewedAt = performance.now();
      for (const { key } of podGroups.all()) due.add(key);
    }
    const keys = [...due];
    while (keys.length > 0) await Promise.all(keys.splice(0, WRITES_AT_ONCE).map(write));
    await pause(GATHER_MS, client.closing);
  }
}

/** Each returns the fields to write, or nothing if the status is right. */
const CHANGE_OF: Record<PodGroup['api'], (group: PodGroup, pods: readonly Pod[]) => PodGroupStatus | undefined> = {
  // Its own controller writes its status.
  coscheduling: () => undefined,

  volcano({ size, status }, pods) {
    const count = (phase: Pod['phase']): number => pods.filter((pod) => pod.phase === phase).length;
    const [running, succeeded, failed] = [count('Running'), count('Succeeded'), count('Failed')];
    const live = pods.filter((pod) => !isOver(pod));
    const bound = live.filter(({ node }) => node !== undefined).length;
    const hasRun = status.phase === 'Running' || status.phase === 'Unknown';
    let phase = 'Inqueue';
    if (bound > 0 && bound + succeeded >= size) phase = 'Running';
    else if (bound > 0 && hasRun) phase = 'Unknown';
    else if (live.length === 0 && (succeeded + failed >= size || status.phase === 'Completed')) phase = 'Completed';
    const counts = { running, succeeded, failed };
    const isRight = (['running', 'succeeded', 'failed'] as const).every((key) => counts[key] === (status[key] ?? 0));
    return isRight && phase === status.phase ? undefined : { phase, ...counts };
  },

  kubernetes({ apiVersion, size, status: { conditions = [] } }, pods) {
    const type = apiVersion.endsWith('/v1alpha2') ? 'PodGroupScheduled' : 'PodGroupInitiallyScheduled';
    const present = conditions.find((condition) => condition.type === type);
    // It speaks of the first start only, and never turns false again.
    if (present?.status === 'True') return undefined;
    const isScheduled = pods.filter(({ node }) => node !== undefined).length >= size;
    const refusal = pods.find((pod) => !isFinished(pod) && pod.scheduled?.reason === 'Unschedulable')?.scheduled;
    const { status, reason, message } = isScheduled
      ? { status: 'True', reason: 'Scheduled', message: 'Allot has bound its pods' }
      : { status: 'False', reason: 'Unschedulable', message: refusal?.message ?? '' };
    if (!isScheduled && (refusal === undefined || message === present?.message)) return undefined;
    const lastTransitionTime = status === present?.status ? present.lastTransitionTime : new Date().toISOString();
    const others = conditions.filter((condition) => condition !== present);
    return { conditions: [...others, { type, status, reason, message, lastTransitionTime }] };
  },
};

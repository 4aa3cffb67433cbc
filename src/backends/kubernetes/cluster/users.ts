// Decides, as a replica begins to lead, on which pods a user name counts. One counts if the webhook's guard was in
// force when the pod was created, or if the pod was already running when Allot took over the cluster.
import { createHash } from 'node:crypto';
import type { Logger } from 'pino';
import { hasStatus, messageOf, pause, resourcePath, type Client } from '../client/index.js';
import { revise } from '../client/revise.js';
import { GUARDED_SINCE, isNobody, VALIDATIONS_NAME, type Metadata } from '../conventions/index.js';
import type { Mirror } from './mirror.js';
import { boundAt, type Pod } from './model.js';

export interface UserOptions {
  readonly client: Client;
  readonly mirror: Mirror;
  readonly logger: Logger;
  readonly leasePath: string;
  /** The site's own admission writes the annotation. */
  readonly trustsAnnotation: boolean;
}

/**
 * An annotation of the Lease: the time of the takeover, then a digest of each namespace and name that ran then. Without
 * it, the next leader would take over again, and believe the pods that this one has found unvouched.
 */
const TAKEOVER_KEY = 'allot.takeover';
/** An object's annotations may have 256 KiB. */
const MOST_NAMES = 10_000;
const RETRY_MS = 1000;

/** The mirror must have caught up. Resolves once the outcome is stored for the next leader. */
export async function settleUsers(options: UserOptions): Promise<void> {
  const { client, mirror, logger, leasePath, trustsAnnotation } = options;
  for (;;) {
    try {
      const since = trustsAnnotation ? -Infinity : await guardedSince(client);
      let kept = new Set<Pod>();
      await revise<{ metadata: Metadata }>(client, leasePath, (lease) => {
        const { [TAKEOVER_KEY]: earlier, ...others } = lease.metadata.annotations ?? {};
        const doubtful = [...mirror.pods()].filter((pod) => namesUser(pod) && pod.createdAt < since);
        const takeover = takeoverOf(earlier, doubtful);
        kept = takeover.kept;
        // Under a guard, a second takeover does no harm once no pod is left that this one has found unvouched.
        const isNeeded = since === Infinity || kept.size < doubtful.length;
        const annotations = isNeeded ? { ...others, [TAKEOVER_KEY]: takeover.text } : others;
        return { ...lease, metadata: { ...lease.metadata, annotations } };
      });
      mirror.vouchForUsers(since, kept);
      return;
    } catch (error) {
      if (client.closing.aborted) throw error;
      logger.warn({ cause: messageOf(error) }, "cannot tell yet which pods' user names count; trying again");
      await pause(RETRY_MS, client.closing);
    }
  }
}

const namesUser = ({ managed }: Pod): boolean => managed !== undefined && !isNobody(managed);

/** Infinity if there is no guard. */
async function guardedSince(client: Client): Promise<number> {
  const path = resourcePath(
    'admissionregistration.k8s.io/v1',
    'validatingwebhookconfigurations',
    undefined,
    VALIDATIONS_NAME,
  );
  try {
    const { metadata } = await client.request<{ metadata: Metadata }>({ path });
    return Date.parse(metadata.annotations?.[GUARDED_SINCE] ?? '') || Infinity;
  } catch (error) {
    if (hasStatus(error, 403, 404)) return Infinity;
    throw error;
  }
}

/** The digests keep a pod that ran at the takeover from being edited to carry a name that its namespace did not have. */
function takeoverOf(earlier: string | undefined, pods: readonly Pod[]): { kept: Set<Pod>; text: string } {
  const [time = new Date().toISOString(), ...digests] = earlier?.split(' ') ?? [];
  const [at, known] = [Date.parse(time), new Set(digests)];
  const [kept, names] = [new Set<Pod>(), new Set<string>()];
  for (const pod of pods) {
    if (pod.node === undefined) continue;
    const digest = digestOf(pod);
    if (earlier !== undefined && !((boundAt(pod) ?? pod.createdAt) <= at && known.has(digest))) continue;
    kept.add(pod);
    if (names.size < MOST_NAMES) names.add(digest);
  }
  return { kept, text: [time, ...[...names].sort()].join(' ') };
}

function digestOf({ namespace, managed }: Pod): string {
  const identity = JSON.stringify([namespace, managed?.user, managed?.groups]);
  return createHash('sha256').update(identity).digest('base64url').slice(0, 16);
}

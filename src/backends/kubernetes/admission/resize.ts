// A running pod may grow only as far as its queues and its user have room.
import { request as post } from 'node:https';
import { json } from 'node:stream/consumers';
import type { Engine } from '../../../engine/index.js';
import { toSteps } from '../../../resources/gpus.js';
import { formatResources, type Amounts, type Resources, type Totals } from '../../../resources/quantity.js';
import type { Replica } from '../../../runtime/replica.js';
import type { Runtime } from '../../../runtime/runtime.js';
import type { Mirror } from '../cluster/mirror.js';
import { Sizes } from '../cluster/sizes.js';
import type { TaskView } from '../scheduling/ports.js';
import { ALLOWED, refused, reviewAnswer, type AdmissionRequest, type Verdict } from './review.js';

export interface ResizeOptions {
  readonly runtime: Runtime;
  readonly replica: Replica;
  readonly cluster: Mirror;
  readonly taskOf: (uid: string) => TaskView | undefined;
}

/** How one replica reaches and recognises the webhook of another. */
export interface Peer {
  readonly port: number;
  readonly servername: string;
  readonly ca: string;
}

interface Quota {
  readonly holder: string;
  readonly max: Amounts;
  readonly used: Totals;
}

const FORWARD_TIMEOUT_MS = 5000;
const NOT_YET = refused('Allot cannot check this resize against its quota yet; try again');

export async function judgeResize(request: AdmissionRequest, options: ResizeOptions, peer: Peer): Promise<Verdict> {
  const { runtime, replica, cluster, taskOf } = options;
  if (!replica.isServing) {
    const { leader } = replica;
    return leader === undefined || request.isForwarded ? NOT_YET : askLeader(request, leader.url, peer);
  }
  // By UID, which only those who can read the pod know, since this port asks for no credentials.
  const task = taskOf(request.object.metadata.uid ?? '');
  if (task === undefined) return NOT_YET;
  const { pod, application, node } = task;
  const size = new Sizes().ofPod(request.object as object);
  const growth = Object.fromEntries(
    Object.entries(size).flatMap(([type, amount]) => {
      const more = amount - (pod.resources[type] ?? 0);
      return more > 0 ? [[type, more]] : [];
    }),
  );
  if (Object.keys(growth).length === 0) return ALLOWED;
  if (node !== undefined) {
    if (application?.queue === undefined) return NOT_YET;
    const { id, queue, isStranded } = application;
    if (isStranded) return refused(`no placement rule admits its application any more, so it may not grow`);
    const full = runtime.read((engine) => quotasOf(engine, id, queue)).find((quota) => !fits(growth, quota));
    if (full) return refused(`it would grow by ${formatResources(growth)}, and so pass the quota of ${full.holder}`);
  }
  if (!request.dryRun) cluster.expectResize(pod, size);
  return ALLOWED;
}

/** Root is left out: its max is the cluster's capacity, which the kubelet guards node by node. */
function quotasOf(engine: Engine, application: string, leaf: string): Quota[] {
  const quotas = engine.usage(application).map(({ kind, name, queue, maxResources, allocated }) => ({
    holder: `${kind} ${name} in queue ${queue}`,
    max: maxResources,
    used: allocated,
  }));
  for (let queue = engine.queue(leaf); queue?.parent !== undefined; queue = engine.queue(queue.parent)) {
    quotas.push({ holder: `queue ${queue.path}`, max: queue.max, used: queue.allocated });
  }
  return quotas;
}

function fits(growth: Resources, { max, used }: Quota): boolean {
  return Object.entries(growth).every(([type, more]) => {
    const most = max[type];
    return most === undefined || toSteps(type, used[type] ?? 0n) + toSteps(type, more) <= toSteps(type, most);
  });
}

/** Only the leader knows what is in use, and the API server keeps calling whichever replica it reached first. */
async function askLeader(request: AdmissionRequest, leaderUrl: string, peer: Peer): Promise<Verdict> {
  const url = `https://${new URL(leaderUrl).hostname}:${peer.port}/resize`;
  const headers = { 'content-type': 'application/json' };
  const options = { ...peer, method: 'POST', headers, signal: AbortSignal.timeout(FORWARD_TIMEOUT_MS) };
  const answer = await new Promise((resolve, reject) => {
    post(url, options, (reply) => resolve(json(reply)))
      .on('error', reject)
      .end(JSON.stringify({ request: { ...request, isForwarded: true } }));
  });
  const { allowed, status } = reviewAnswer.parse(answer).response;
  return allowed ? ALLOWED : refused(status?.message ?? '');
}

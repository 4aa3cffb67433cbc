// The API's jobs on Kubernetes. Allot's account acts for nobody, so whatever changes the cluster is refused.
import { isWithin } from '../../../diagnostics/records/filter.js';
import { isLive } from '../../../jobs/model/states.js';
import type { JobDetail, JobFilter, JobService, JobSummary } from '../../../jobs/service.js';
import { Refusal, type Caller } from '../../../runtime/callers.js';
import { fullQueuePath } from '../../../runtime/queue-names.js';
import { Slice } from '../../../runtime/slices.js';
import { pause } from '../client/index.js';
import { isOlder, type Job } from '../jobs/catalogue.js';
import { NO_RETRY } from '../submission/unsupported.js';
import { explain, reasonGiver } from './explainer.js';
import type { Parts } from './parts.js';
import { startGiver } from './starts.js';
import { detailOf, podsOf, taskDetailsOf, type Subject } from '../jobs/views.js';

/** Reading a job reads all its pods, so a waiter does not do so for each change. */
const SETTLE_MS = 100;

export const unsupported = (message: string) => (): Promise<never> =>
  Promise.reject(new Refusal('unsupported', message));

const submit = unsupported(
  'On Kubernetes, the server creates no job: use `allot submit --image IMAGE -- COMMAND`, or kubectl, with your own kubeconfig',
);

const change = (command: string): (() => Promise<never>) =>
  unsupported(
    `On Kubernetes, the server changes no job: use \`allot ${command} NAMESPACE/JOB\`, with your own kubeconfig`,
  );

const attach = unsupported('On Kubernetes, use `kubectl attach` or `kubectl exec`, with your own kubeconfig');

export function jobService(parts: Parts): JobService {
  const { finder, catalogue } = parts;
  return {
    submit,
    submitBatch: submit,
    retry: unsupported(NO_RETRY),
    hold: change('hold'),
    release: change('release'),
    update: change('update --time LIMIT'),
    cancelAll: change('cancel'),
    dryRun: submit,
    attach,
    sendInput: attach,
    cancel: unsupported(
      'On Kubernetes, the server deletes no job: use `allot cancel NAMESPACE/JOB`, or `kubectl delete`, with your own kubeconfig',
    ),
    log: unsupported(
      'On Kubernetes, the server has no logs: use `allot logs NAMESPACE/NAME`, or `kubectl logs`, with your own kubeconfig',
    ),
    setGpuDrained: unsupported('On Kubernetes, taint the device with a DeviceTaintRule, or use `kubectl cordon NODE`'),
    setDrained: unsupported('On Kubernetes, use `kubectl cordon NODE` and `kubectl uncordon NODE`'),

    list: (caller, filter) => list(parts, caller, filter),
    counts: () => catalogue.counts.read(),
    why: async (caller, id) => explain(parts, caller, await finder.require(caller, id)),
    starts: startGiver(parts),
    async get(caller, id) {
      const subject = await finder.require(caller, id);
      return reasonGiver(parts)(subject, withLimitOfQueue(parts, subject, detailOf(subject)));
    },
    async tasks(caller, id, { offset, limit, states }) {
      const tasks = taskDetailsOf(await finder.require(caller, id)).slice(offset);
      return tasks.filter(({ state }) => !states?.length || states.includes(state)).slice(0, limit);
    },
    async wait(caller, id, signal) {
      const subject = await finder.require(caller, id);
      for (;;) {
        const job = detailOf(subject);
        if (!isLive(job.state) || signal.aborted) return job;
        await catalogue.changeOf(subject.job.id, signal);
        await pause(SETTLE_MS, signal);
      }
    },
  };
}

/** A pod is granted its time limit when it is bound. Until then, this is the limit that it would get. */
function withLimitOfQueue({ runtime }: Parts, subject: Subject, job: JobDetail): JobDetail {
  const { queue } = subject.job;
  if (job.state !== 'waiting' || queue === undefined) return job;
  // The queue's settings do not apply to a pod that requires a node.
  if (podsOf(subject).some(({ managed }) => managed?.requiredNode !== undefined)) return job;
  const asked = job.requestedTimeLimitMs ?? undefined;
  return { ...job, timeLimitMs: runtime.read((engine) => engine.timeLimitIn(queue, asked)) ?? null };
}

async function list(parts: Parts, caller: Caller, filter: JobFilter): Promise<JobSummary[]> {
  const visibility = await parts.finder.visibility(caller);
  const last = filter.before === undefined ? undefined : jobOfCursor(parts, filter.before);
  const found: JobSummary[] = [];
  const slice = new Slice();
  let withReason: ReturnType<typeof reasonGiver> | undefined;
  for (const job of parts.catalogue.newestFirst()) {
    if (!visibility.has(job.namespace) || (last !== undefined && isOlder(job, last) >= 0)) continue;
    if (withReason === undefined || slice.isOver) {
      await slice.next();
      withReason = reasonGiver(parts);
    }
    const subject = { id: job.id, job };
    const summary = detailOf(subject);
    if (matches(summary, filter) && found.push(withReason(subject, summary)) === filter.limit) break;
  }
  return found;
}

function jobOfCursor({ catalogue }: Parts, id: string): Job {
  const job = catalogue.job(id);
  if (job === undefined) throw new Refusal('invalid', 'cursor: its job is no longer known; list again from the start');
  return job;
}

function matches(job: JobSummary, { states, user = job.user, queue }: JobFilter): boolean {
  if (user !== job.user || (states?.length && !states.includes(job.state))) return false;
  return queue === undefined || isWithin(job.queue, fullQueuePath(queue));
}

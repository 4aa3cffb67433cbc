// Remembers the latest starts in each smart leaf, so that `why` can say which later jobs have passed one, and why.
import type { Application } from '../../model/application.js';
import type { Ask } from '../../model/ask.js';
import type { Queue } from '../../model/queue.js';
import { compareApplications, comparePriorities, rankOf } from '../../pending/order.js';
import type { JobPrediction, Passing, SmartPlace } from '../../public/run-times.js';
import { LONGEST_HEAD_START_MS, SmartOrder } from './smart-order.js';

/** For each leaf. docs/limits.md states it. */
const STARTS_KEPT = 1000;

interface Arrival {
  readonly submittedAt: number;
  readonly sequence: number;
}

/** A job's first start. It holds no application, which would keep that in memory. */
interface Start extends Arrival {
  readonly at: number;
  readonly priority: number;
  readonly user: string;
  readonly fairShare: number;
  readonly prediction: JobPrediction;
}

class Starts {
  /** Only of the leaves where something waits. */
  readonly byLeaf = new WeakMap<Queue, { readonly starts: Start[]; forgottenUntil: number }>();
}

/** Call it for each allocation in a smart leaf that the engine has decided on. */
export function noteStart({ application, priority }: Ask): void {
  const { partition, leaf, record, sequence, world, account } = application;
  const order = partition.stateOf(SmartOrder);
  const job = order.jobs.get(application);
  if (job === undefined || job.hasStarted) return;
  job.hasStarted = true;
  const { byLeaf } = partition.stateOf(Starts);
  if (leaf.pendingAsks === application.pendingAsks) {
    byLeaf.delete(leaf);
    return;
  }
  const log = byLeaf.get(leaf) ?? { starts: [], forgottenUntil: -Infinity };
  byLeaf.set(leaf, log);
  const { submittedAt, user } = record;
  const [at, fairShare, prediction] = [world.clock.now, account?.share ?? 0, order.predictionOf(application, job)];
  log.starts.push({ submittedAt, sequence, at, priority, user, fairShare, prediction });
  if (log.starts.length > STARTS_KEPT) log.forgottenUntil = (log.starts.shift() as Start).at;
}

/** Undefined outside a smart leaf. `since` is when the application began to wait. */
export function smartPlaceOf(application: Application, since: number): SmartPlace | undefined {
  const { partition, leaf } = application;
  const order = partition.stateOf(SmartOrder);
  const job = order.jobs.get(application);
  if (job === undefined) return undefined;
  const log = partition.stateOf(Starts).byLeaf.get(leaf);
  const passers = log?.starts.filter((start) => start.at >= since && isLater(start, application)) ?? [];
  const latest = passers.at(-1);
  return {
    ...order.predictionOf(application, job),
    passableUntil: application.precedence + LONGEST_HEAD_START_MS,
    passed: latest && {
      count: passers.length,
      isExact: (log?.forgottenUntil ?? -Infinity) < since,
      latest: { ...latest.prediction, at: latest.at, cause: causeOf(latest, application) },
    },
    ahead: laterJobsAhead(application, order),
  };
}

function isLater({ submittedAt, sequence }: Arrival, than: Application): boolean {
  return (submittedAt - than.record.submittedAt || sequence - than.sequence) > 0;
}

/** The first key of the leaf's order on which the two differ, if that favours the job that started. */
function causeOf(start: Start, { leaf, priorities, record, account, precedence }: Application): Passing['cause'] {
  const byPriority = leaf.settings.sortByPriority ? start.priority - priorities.highest : 0;
  if (byPriority !== 0) return byPriority > 0 ? 'priority' : 'backfill';
  const byShare = start.user === record.user ? 0 : (account?.share ?? 0) - start.fairShare;
  if (byShare !== 0) return byShare > 0 ? 'fair-share' : 'backfill';
  return start.submittedAt - start.prediction.headStartMs < precedence ? 'head-start' : 'backfill';
}

/** Those that are ahead by priority or fair share are left out, as they would be ahead under any policy. */
function laterJobsAhead(application: Application, order: SmartOrder): SmartPlace['ahead'] {
  const [own, other] = [rankOf(application), rankOf(application)];
  let count = 0;
  let first: Application | undefined;
  for (const rival of application.leaf.applications) {
    if (rival.pendingAsks === 0 || rival.precedence >= application.precedence) continue;
    if (!isLater({ submittedAt: rival.record.submittedAt, sequence: rival.sequence }, application)) continue;
    if (comparePriorities(rankOf(rival, other), own) !== 0 || rival.account?.share !== application.account?.share)
      continue;
    count++;
    if (first === undefined || compareApplications(rival, first, other) < 0) first = rival;
  }
  const job = first && order.jobs.get(first);
  return first && job && { count, first: order.predictionOf(first, job) };
}

// Pods and Jobs as callers see them: as jobs, tasks and attempts.
import { parseArray } from '../../../jobs/model/indexes.js';
import { runningTimeOf, timesOf } from '../../../jobs/model/times.js';
import type { Resources } from '../../../resources/quantity.js';
import type { JobOutcome, JobState } from '../../../jobs/model/states.js';
import type { AttemptDetail, JobDetail, TaskDetail } from '../../../jobs/service.js';
import { isFinished } from '../cluster/model.js';
import { INDEX_LABEL } from '../submission/manifest.js';
import type { Batch } from '../cluster/batch-jobs.js';
import type { Job, Member } from './catalogue.js';

/** A whole job, or one of its pods. */
export interface Subject {
  readonly id: string;
  readonly job: Job;
  readonly only?: Member;
}

interface Task {
  readonly state: JobState;
  /** Its pods, oldest first. */
  readonly members: readonly Member[];
}

const LIVE_STATES = ['running', 'waiting', 'stopping'] as const;
/** Kubernetes allows no more indexes to be retried one by one. A larger Job is shown by its pods. */
const MOST_INDEXES = 100_000;

export function outcomeOf({ pod, interruption, goneAt }: Member): JobOutcome | undefined {
  if (pod.phase === 'Succeeded' && interruption === undefined) return 'succeeded';
  if (!isFinished(pod) && goneAt === undefined) return undefined;
  return interruption ?? (pod.ending?.reason === 'DeadlineExceeded' ? 'timed-out' : 'failed');
}

export function stateOf(member: Member): JobState {
  const { isTerminating, node } = member.pod;
  return outcomeOf(member) ?? (isTerminating ? 'stopping' : node === undefined ? 'waiting' : 'running');
}

/** Without placeholders, unless that is what was asked for. */
export function membersOf({ job, only }: Subject): Member[] {
  return only ? [only] : [...job.members].filter(({ pod }) => pod.managed?.isPlaceholder !== true);
}

/** Every pod has one `pods`, which tells a reader nothing. */
export function withoutPodSlot(resources: Resources): Resources {
  const others = Object.entries(resources).filter(([type]) => type !== 'pods');
  return others.length > 0 ? Object.fromEntries(others) : resources;
}

const batchesOf = ({ job, only }: Subject): readonly Batch[] => (only ? [] : job.batches);

function tasksIn(subject: Subject): Task[] {
  const members = membersOf(subject).sort((a, b) => a.pod.createdAt - b.pod.createdAt);
  const [batch, ...others] = batchesOf(subject);
  const isIndexed = batch?.indexes !== undefined && batch.indexes <= MOST_INDEXES && others.length === 0;
  if (!isIndexed || members.some(({ pod }) => pod.owner?.uid !== batch.uid)) {
    return members.map((member) => ({ state: stateOf(member), members: [member] }));
  }
  const byIndex = Array.from({ length: batch.indexes }, (): Member[] => []);
  for (const member of members) byIndex[Number(member.pod.labels[INDEX_LABEL])]?.push(member);
  return byIndex.map((own) => ({ state: stateOfIndex(own, batch), members: own }));
}

function stateOfIndex(members: readonly Member[], { end, retries = Infinity }: Batch): JobState {
  const states = members.map(stateOf);
  const last = states.at(-1);
  if (last === undefined) return end?.outcome ?? 'waiting';
  if (last === 'waiting' && end !== undefined) return 'stopping';
  if (end !== undefined || last === 'succeeded' || isLive(last)) return last;
  const failures = states.filter((state) => state === 'failed' || state === 'timed-out').length;
  return failures > retries ? last : 'waiting';
}

export const isLive = (state: JobState): boolean => LIVE_STATES.some((live) => live === state);

export function detailOf(subject: Subject): JobDetail {
  const { id, job, only } = subject;
  const [tasks, batches] = [tasksIn(subject), batchesOf(subject)];
  const counts: Partial<Record<JobState, number>> = {};
  for (const { state } of tasks) counts[state] = (counts[state] ?? 0) + 1;
  const members = tasks.flatMap((task) => task.members);
  const first = members[0]?.pod;
  const batch = batches.at(-1);
  const requestedTimeLimitMs = first?.managed?.timeLimitMs ?? batch?.timeLimitMs ?? null;
  const membership = first?.managed?.gang;
  const standing = standingOf(tasks, counts, batches);
  const submittedAt = only?.pod.createdAt ?? job.submittedAt;
  const attempts = members.filter(({ pod }) => pod.node !== undefined).map(attemptOf);
  return {
    id,
    name: first?.owner?.name ?? batch?.name ?? first?.name ?? null,
    user: first?.managed?.user ?? batch?.user ?? '',
    queue: job.queue ?? first?.managed?.queue ?? batch?.queue ?? '',
    priority: first?.priority ?? 0,
    resources: withoutPodSlot(first?.resources ?? {}),
    tasks: counts,
    submittedAt,
    startedAt: extreme(Math.min, members.map(startOf)),
    ...standing,
    ...timesOf({ submittedAt, endedAt: standing.endedAt, ...runningTimeOf(attempts) }, Date.now()),
    heldBy: null,
    reason: null,
    command: batch?.command ?? null,
    timeLimitMs: first?.grantedMs ?? requestedTimeLimitMs,
    requestedTimeLimitMs,
    indexes: tasks.length === 0 ? '' : String(parseArray(tasks.length).indexes),
    ...{ after: [], afterAny: [], afterFailure: [], throttle: null, retryOf: null, signal: null, graceMs: null },
    ...{ changes: [], output: null, errorOutput: null },
    gang: membership === undefined ? (batch?.gang ?? null) : (membership.size ?? tasks.length),
    retries: batch?.retries ?? 0,
    requeue: batch !== undefined,
    cwd: null,
    env: null,
  };
}

type Standing = Pick<JobDetail, 'state' | 'endedAt' | 'exitCode' | 'message'>;

function standingOf(tasks: readonly Task[], counts: JobDetail['tasks'], batches: readonly Batch[]): Standing {
  const hasMoreToCome = batches.some(({ end }) => end === undefined);
  const live = LIVE_STATES.find((state) => counts[state]) ?? (hasMoreToCome ? 'waiting' : undefined);
  if (live !== undefined) return { state: live, endedAt: null, exitCode: null, message: null };

  // A Spark driver deletes its executors, and outlives those that fail.
  const leading = tasks.filter(({ members }) => members[0]?.pod.owner?.kind !== 'Pod');
  const unsuccessful = (leading.length > 0 ? leading : tasks).find(({ state }) => state !== 'succeeded');
  const ofBatches = batches.at(-1)?.end?.outcome;
  const ofTasks = unsuccessful?.state ?? (tasks.length > 0 ? 'succeeded' : 'cancelled');
  const state = ofBatches === undefined || (ofBatches === 'failed' && ofTasks === 'timed-out') ? ofTasks : ofBatches;
  const ends = [...tasks.flatMap(({ members }) => members.map(endOf)), ...batches.map(({ end }) => end?.at)];
  const endedAt = extreme(Math.max, ends);
  if (state === 'succeeded') return { state, endedAt, exitCode: 0, message: null };
  const ending = unsuccessful?.members.at(-1)?.pod.ending;
  return { state, endedAt, exitCode: ending?.exitCode ?? null, message: ending?.message ?? null };
}

export function taskDetailsOf(subject: Subject): TaskDetail[] {
  return tasksIn(subject).map(({ state, members }, index) => {
    const attempts = members.filter(({ pod }) => pod.node !== undefined).map(attemptOf);
    return { index, state, attempts, pod: members.at(-1)?.pod.name };
  });
}

function attemptOf(member: Member, index: number): AttemptDetail {
  return {
    number: index + 1,
    outcome: outcomeOf(member) ?? null,
    startedAt: startOf(member) ?? member.pod.createdAt,
    endedAt: endOf(member) ?? null,
    exitCode: member.pod.ending?.exitCode ?? null,
    signal: null,
    gpus: [],
  };
}

function startOf({ pod }: Member): number | undefined {
  return pod.node === undefined ? undefined : (pod.startedAt ?? pod.scheduled?.since ?? pod.createdAt);
}

function endOf(member: Member): number | undefined {
  const { pod, goneAt } = member;
  return outcomeOf(member) && (pod.ending?.at ?? goneAt ?? startOf(member) ?? pod.createdAt);
}

function extreme(pick: (a: number, b: number) => number, times: readonly (number | undefined)[]): number | null {
  const known = times.filter((time) => time !== undefined);
  return known.length === 0 ? null : known.reduce((a, b) => pick(a, b));
}

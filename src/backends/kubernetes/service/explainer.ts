// Why a job or pod waits: the engine's explanation, and what holds pods outside the engine.
import { isDeepStrictEqual } from 'node:util';
import {
  count,
  describeChanges,
  summariseObstacle,
  type Obstacle,
  jobsNamedIn,
  renameJobs,
  withoutRivalUsers,
  type ReportInput,
  type Tasks,
} from '../../../diagnostics/wording/index.js';
import { explanationOf } from '../../../jobs/explainer.js';
import type { Explanation } from '../../../engine/index.js';
import type { JobDetail, JobExplanation } from '../../../jobs/service.js';
import type { Caller } from '../../../runtime/callers.js';
import { stateOf } from '../jobs/pods.js';
import { joinObstacles, UNDRAIN_COMMAND } from '../reporting/pending-reasons.js';
import { Verdicts } from '../reporting/verdicts.js';
import type { TaskView } from '../scheduling/ports.js';
import type { Parts } from './parts.js';
import { detailOf, podsOf, withoutPodSlot, type Subject } from '../jobs/views.js';

const DEFERRED_KINDS_EXPLAINED = 8;

/** Gives each summary the decisive obstacle of its oldest waiting pod. Good until the engine next changes. */
export function reasonGiver(parts: Parts): (subject: Subject, job: JobDetail) => JobDetail {
  const verdicts = parts.runtime.read((engine) => new Verdicts(engine.inquire(), parts.pendingReasons, engine.now));
  return (subject, job) => {
    const task = job.tasks.waiting ? waitingTasksOf(parts, subject)[0] : undefined;
    const own = task ? undefined : podlessObstacleOf(job);
    const reason = own ? summariseObstacle(own, { now: parts.runtime.now() }) : task && verdicts.of(task)?.summary;
    return { ...job, reason: reason ?? null };
  };
}

export async function explain(parts: Parts, caller: Caller, subject: Subject): Promise<JobExplanation> {
  const { runtime, finder } = parts;
  const job = detailOf(subject);
  const tasks = waitingTasksOf(parts, subject);
  const found = caseOf(parts, subject, tasks);
  const scene = { now: runtime.now(), undrainCommand: UNDRAIN_COMMAND };

  const nameOf = await finder.namer(caller, jobsNamedIn(found));
  const waiting = found.waiting.map((kind) => ({
    ...kind,
    resources: withoutPodSlot(kind.resources),
    obstacles: kind.obstacles.map((obstacle) => renameJobs(obstacle, nameOf)),
  }));
  const podless = (job.tasks.waiting ?? Number(job.state === 'waiting')) - tasks.length;
  const obstacle = podless > 0 ? podlessObstacleOf(job) : undefined;
  const alike = waiting.find(({ obstacles }) => isDeepStrictEqual(obstacles, [obstacle]));
  if (alike !== undefined) alike.count += podless;
  else if (obstacle !== undefined) {
    const kind = { resources: job.resources, count: podless, placeholder: false, obstacles: [obstacle] };
    waiting.push({ ...kind, reservedNode: undefined, preemption: undefined });
  }
  const notes = [
    ...(podless > 0 && obstacle === undefined ? podlessNotes(subject, podless) : []),
    ...describeChanges(job.changes, runtime.date()),
    ...(parts.notesOn?.(subject) ?? []),
  ];
  return explanationOf(job, { ...found, waiting }, scene, notes);
}

function waitingTasksOf({ taskOf }: Parts, subject: Subject): TaskView[] {
  return podsOf(subject).flatMap((pod) => (stateOf(pod) === 'waiting' ? (taskOf(pod.uid) ?? []) : []));
}

function caseOf(parts: Parts, { job, only }: Subject, tasks: readonly TaskView[]): ReportInput {
  // A member of a gang has no ask yet, and waits for whatever the placeholders do.
  const key = tasks[0]?.deferral?.kind === 'gang' ? undefined : only?.uid;
  const why = parts.runtime.read((engine) => engine.why(job.id, key));
  const waiting = [...outsideEngine(parts, tasks), ...insideEngine(parts, why)];
  const ahead = why?.waiting.length ? withoutRivalUsers(why.ahead) : undefined;
  return { queue: why?.queue, gang: why?.gang, otherAsks: why?.otherAsks ?? 0, ahead, waiting };
}

function insideEngine({ taskOf, pendingReasons }: Parts, why: Explanation | undefined): Tasks[] {
  return (why?.waiting ?? []).map((kind) => {
    const task = taskOf(kind.key);
    if (task === undefined) return kind;
    return { ...kind, obstacles: joinObstacles(pendingReasons.ownObstacles(task, kind.obstacles), kind.obstacles) };
  });
}

function outsideEngine({ pendingReasons }: Parts, tasks: readonly TaskView[]): Tasks[] {
  const kinds = new Map<string, Tasks>();
  for (const task of tasks) {
    if (task.deferral === undefined && task.node === undefined) continue;
    const [{ resources, managed }, obstacles] = [task.pod, pendingReasons.ownObstacles(task, [])];
    const key = JSON.stringify([resources, obstacles]);
    const known = kinds.get(key);
    if (obstacles.length === 0 || (known === undefined && kinds.size === DEFERRED_KINDS_EXPLAINED)) continue;
    const kind = { resources, obstacles, placeholder: managed?.isPlaceholder ?? false };
    kinds.set(key, { ...kind, count: (known?.count ?? 0) + 1, reservedNode: undefined, preemption: undefined });
  }
  return [...kinds.values()];
}

/** What is known to stand before the tasks for which the Job has made no pod yet. */
function podlessObstacleOf({ heldBy, throttle, tasks }: JobDetail): Obstacle | undefined {
  if (!tasks.waiting) return undefined;
  if (heldBy !== null) return { kind: 'on-hold', permanent: false, by: heldBy };
  return throttle === null ? undefined : { kind: 'throttle', permanent: false, throttle };
}

function podlessNotes({ job, only }: Subject, podless: number): string[] {
  const batchJob = only ? undefined : job.batchJobs.find(({ end }) => end === undefined);
  if (batchJob === undefined) return [];
  const more = `\`kubectl describe job -n ${batchJob.namespace} ${batchJob.name}\` says why`;
  return [`Kubernetes has yet to make a pod for ${count(podless, 'task')}; if that lasts, ${more}`];
}

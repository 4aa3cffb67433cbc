// Why a job or pod waits: the engine's explanation, and what holds pods outside the engine.
import {
  count,
  jobsNamedIn,
  renameJobs,
  withoutRivalUsers,
  type ReportInput,
  type Tasks,
} from '../../../diagnostics/wording/index.js';
import { explanationOf } from '../../../jobs/explainer.js';
import type { Explanation } from '../../../engine/index.js';
import type { JobExplanation, JobSummary } from '../../../jobs/service.js';
import type { Caller } from '../../../runtime/callers.js';
import { joinObstacles, UNDRAIN_COMMAND } from '../reporting/pending-reasons.js';
import { Verdicts } from '../reporting/verdicts.js';
import type { TaskView } from '../scheduling/ports.js';
import type { Parts } from './parts.js';
import { detailOf, membersOf, stateOf, withoutPodSlot, type Subject } from './views.js';

const DEFERRED_KINDS_EXPLAINED = 8;

/** Gives each summary the decisive obstacle of its oldest waiting pod. Good until the engine next changes. */
export function reasonGiver(parts: Parts): <Job extends JobSummary>(subject: Subject, job: Job) => Job {
  const verdicts = parts.runtime.read((engine) => new Verdicts(engine.inquire(), parts.pendingReasons, engine.now));
  return (subject, job) => {
    const task = job.tasks.waiting ? waitingTasksOf(parts, subject)[0] : undefined;
    return { ...job, reason: (task && verdicts.of(task)?.summary) ?? null };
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
  const notes = [...podlessNotes(subject, job, tasks.length), ...(parts.notesOn?.(subject) ?? [])];
  return explanationOf(job, { ...found, waiting }, scene, notes);
}

function waitingTasksOf({ taskOf }: Parts, subject: Subject): TaskView[] {
  return membersOf(subject).flatMap((member) => (stateOf(member) === 'waiting' ? (taskOf(member.pod.uid) ?? []) : []));
}

function caseOf(parts: Parts, { job, only }: Subject, tasks: readonly TaskView[]): ReportInput {
  // A member of a gang has no ask yet, and waits for whatever the placeholders do.
  const key = tasks[0]?.deferral?.kind === 'gang' ? undefined : only?.pod.uid;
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

function podlessNotes({ job, only }: Subject, { state, tasks }: JobSummary, withPods: number): string[] {
  const batch = only ? undefined : job.batches.find(({ end }) => end === undefined);
  const podless = (tasks.waiting ?? Number(state === 'waiting')) - withPods;
  if (batch === undefined || podless <= 0) return [];
  const more = `\`kubectl describe job -n ${batch.namespace} ${batch.name}\` says why`;
  return [`Kubernetes has yet to make a pod for ${count(podless, 'task')}; if that lasts, ${more}`];
}

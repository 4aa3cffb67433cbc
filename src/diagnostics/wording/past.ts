// What became of a job, according to the history.
import type { WaitCause } from '../../engine/index.js';
import { count, numberOf, spanOf } from './units.js';

type Cause = WaitCause | 'dependency' | 'on-hold' | 'throttle' | 'server-down' | 'other';
type Waits = Readonly<Record<string, number | undefined>>;

interface Eviction {
  readonly task: string | null;
  readonly cause: string;
  readonly job: string | null;
  readonly user: string | null;
  readonly queue: string | null;
}

export interface Past {
  readonly startedAt: number | null;
  readonly waitedMs: number;
  /** Longest first. */
  readonly waits: Waits;
  readonly longestWaitMs: number;
  readonly longestWaits: Waits;
  readonly preemptions: number;
  readonly latestPreemptions: readonly Eviction[];
}

const CAUSES: Readonly<Record<string, string>> = {
  'queue-limit': "for the queue's limit",
  'user-limit': 'for the user limit',
  'group-limit': 'for the group limit',
  'application-limit': 'for the limit on running jobs',
  node: 'for a node',
  starting: 'for another job to start',
  backoff: "for its queue's back-off",
  gang: 'for its gang',
  held: 'while room was kept for another job',
  dependency: 'for the jobs before it',
  'on-hold': 'on hold',
  throttle: "for the array's throttle",
  'server-down': 'while the server was down',
  other: 'for no recorded cause',
} satisfies Record<Cause, string>;

/** Words that can follow "waited". */
export function describeWaitCause(cause: string): string {
  return CAUSES[cause] ?? `for ${cause}`;
}

/** A shorter time would be worded as a second that it was not. */
const NOTICEABLE_MS = 500;
/** Any start takes a moment, and Kubernetes rounds times of creation down to a second. Neither needs explaining. */
const UNEXPLAINED_MS = 2000;

/** `41m: 38m for the user limit, 3m for a node`. */
export function describeWait({ waitedMs, waits }: Pick<Past, 'waitedMs' | 'waits'>): string {
  if (waitedMs < NOTICEABLE_MS) return 'less than a second';
  const parts = Object.entries(waits).flatMap(([cause, ms = 0]) =>
    ms < (cause === 'other' ? UNEXPLAINED_MS : NOTICEABLE_MS) ? [] : [{ ms, words: describeWaitCause(cause) }],
  );
  if (parts.length < 2) return [spanOf(waitedMs), ...parts.map(({ words }) => words)].join(' ');
  return `${spanOf(waitedMs)}: ${parts.map(({ ms, words }) => `${spanOf(ms)} ${words}`).join(', ')}`;
}

/** Null unless a task waited for longer than the job as a whole, as it can while other tasks run. */
export function describeLongestWait({ waitedMs, longestWaitMs, longestWaits }: Past): string | null {
  return longestWaitMs - waitedMs < NOTICEABLE_MS
    ? null
    : describeWait({ waitedMs: longestWaitMs, waits: longestWaits });
}

/** `for job 9 of bob, in root.prod`. */
export function describePreemptor({ cause, job, user, queue }: Omit<Eviction, 'task'>): string {
  if (cause === 'quota') return 'to bring its queue down to a new maximum';
  if (cause !== 'job') return 'for no recorded cause';
  return job === null ? 'for another job' : `for job ${job} of ${user ?? ''}, in ${queue ?? ''}`;
}

export function notesOnPast(past: Past): string[] {
  const { startedAt, preemptions, latestPreemptions } = past;
  const subject = startedAt === null ? 'it never started, and' : 'it';
  const longest = describeLongestWait(past);
  const evictions = latestPreemptions.map(
    (each) => `${each.task === null ? 'a task' : `task ${each.task}`} was preempted ${describePreemptor(each)}`,
  );
  const earlier = preemptions - latestPreemptions.length;
  return [
    `${subject} waited ${describeWait(past)}`,
    ...(longest === null ? [] : [`the task that waited longest waited ${longest}`]),
    ...evictions,
    ...(earlier > 0 ? [`that leaves out ${count(earlier, 'earlier preemption')}, of ${numberOf(preemptions)}`] : []),
  ];
}

import type { ReactNode } from 'react';
import type { FoundJob, JobSummary } from '../../api/types';
import { Tag, type Tone } from '../../parts/states';
import { capitalized } from '../../parts/words';

export type AnyState = JobSummary['state'] | FoundJob['state'];

const TONES = new Map<string, Tone>(
  Object.entries({
    waiting: 'warn',
    running: 'info',
    stopping: 'info',
    succeeded: 'good',
    failed: 'bad',
    'timed-out': 'bad',
    lost: 'bad',
    rejected: 'bad',
    preempted: 'warn',
    cancelled: 'plain',
  } satisfies Record<AnyState, Tone>),
);

export const toneOf = (state: string): Tone => TONES.get(state) ?? 'plain';
export const stateName = (state: string): string => capitalized(state.replaceAll('-', ' '));

export function JobState({ state, heldBy }: { readonly state: string; readonly heldBy?: string | null }): ReactNode {
  return <Tag tone={toneOf(state)}>{stateName(state) + (heldBy ? ', on hold' : '')}</Tag>;
}

export function taskCount({ tasks }: JobSummary): number {
  return Object.values(tasks).reduce((sum, count) => sum + count, 0);
}

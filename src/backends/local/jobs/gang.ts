// A gang runs in rounds: one attempt of every task, all with the same number. A round succeeds or fails as a whole.
import type { AskSpec } from '../../../engine/index.js';
import type { JobOutcome } from '../../../jobs/model/states.js';
import type { StopCause } from '../keeper/protocol.js';
import type { AttemptRow } from '../store/schema.js';

/** To the engine, all the tasks of such a job are one whole gang. */
export function gangOf(size: number | undefined): AskSpec['gang'] {
  return size === undefined ? undefined : { name: 'tasks', size };
}

/**
 * The attempt whose outcome is that of the round, unless all succeeded. Members fail when they lose a peer, so a
 * preemption explains any failure, and the first failure explains the later ones.
 */
export function culpritOf(round: readonly AttemptRow[]): AttemptRow | undefined {
  const weight = ({ outcome }: AttemptRow): number => (outcome === 'preempted' ? 0 : outcome === 'cancelled' ? 2 : 1);
  return round
    .filter(({ outcome }) => outcome !== 'succeeded')
    .sort((a, b) => weight(a) - weight(b) || Number(a.ended_at) - Number(b.ended_at) || a.task - b.task)[0];
}

/** Why the other members must stop, now that one has ended so. */
export function fateOfOthers(outcome: JobOutcome): StopCause | undefined {
  if (outcome === 'succeeded') return undefined;
  return outcome === 'preempted' || outcome === 'timed-out' ? outcome : 'cancelled';
}

/** The rounds after which the gang returned to the queue. */
export function earlierRounds(attempts: readonly AttemptRow[]): AttemptRow[][] {
  const rounds: AttemptRow[][] = [];
  for (const attempt of attempts) if (attempt.returned_at !== null) (rounds[attempt.number - 1] ??= []).push(attempt);
  return rounds;
}

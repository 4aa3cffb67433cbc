// Whole gangs, and room that is kept for top jobs.
import type { WaitingAsks, WaitObstacle } from '../../engine/index.js';
import { jobNamed, plainly, timeUntil, UNNAMED_JOB, type WordingContext, type Words } from './context.js';
import { count, numberOf, spanOf } from './units.js';

type Of<Kind> = WaitObstacle & { kind: Kind };

export function wordIncompleteGang({ gang, present, needed }: Of<'gang-incomplete'>): Words {
  return plainly(
    `gang has ${numberOf(present)} of ${count(needed, 'member')}`,
    `gang ${gang} starts ${count(needed, 'member')} together, and only ${numberOf(present)} ${present === 1 ? 'is' : 'are'} ready`,
    `wait for ${count(needed - present, 'more member')}, or lower the size of the gang`,
  );
}

export function wordGangWithoutRoom({ fit, needed, topology, permanent }: Of<'gang-no-room'>): Words {
  const within = topology === undefined ? '' : ` in the same ${topology}`;
  const room = permanent ? 'even empty, the nodes would not hold them all' : `there is room for ${numberOf(fit)}`;
  return plainly(
    `room for ${numberOf(fit)} of its gang of ${numberOf(needed)}`,
    `its gang starts ${count(needed, 'task')} together${within}, and ${room}`,
    permanent
      ? 'make the gang smaller, or add nodes'
      : `wait for room for ${count(needed - fit, 'more task')}${within}`,
  );
}

export function wordSearchLimit({ needed }: Of<'gang-search-limit'>): Words {
  return plainly(
    'search to place its gang reached its limit',
    `its gang starts ${count(needed, 'task')} together, and the search for a way to place them reached its limit, though there may be one`,
    'wait for more room, or give the members fewer different sizes and rules',
  );
}

export function wordHeldRoom(
  { holders, until, mayBackfill, timeLimitMs, graceMs = 0 }: Of<'held-for'>,
  context: WordingContext,
): Words {
  const id = holders.largest[0]?.application ?? UNNAMED_JOB;
  const job = jobNamed(id, context);
  const summary = `room is kept for ${jobNamed(id, {})}`;
  const kept = `there is room, but it is kept for ${job}, which is ahead of it`;
  const wait = `wait for ${job} to start`;
  if (until === undefined) return plainly(summary, `${kept} and waits for work that has no time limit`, wait);
  if (until <= context.now) return plainly(summary, `${kept} and is about to start`, wait);
  const left = timeUntil(until, context);
  if (!mayBackfill) {
    return plainly(
      summary,
      `${kept} and starts within ${left}`,
      `${wait}; with allot.backfill, shorter jobs could go first`,
    );
  }
  const grace = graceMs > 0 ? ` and take ${spanOf(graceMs)} to stop` : '';
  const own = timeLimitMs === undefined ? 'has no time limit' : `may run for ${spanOf(timeLimitMs)}${grace}`;
  return plainly(
    summary,
    `${kept} and starts within ${left}; this job ${own}`,
    until - graceMs > context.now
      ? `${wait}, or give this one a time limit under ${timeUntil(until - graceMs, context)}`
      : wait,
  );
}

/** A clause on the ask that room is kept for. */
export function describePlan({ nodes, startsBy }: NonNullable<WaitingAsks['plan']>, context: WordingContext): string {
  const kept = `room is kept for it on ${count(nodes, 'node')}`;
  if (startsBy === undefined || startsBy <= context.now) return kept;
  return `${kept}, which time limits free within ${timeUntil(startsBy, context)}`;
}

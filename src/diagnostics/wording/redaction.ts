import type { PlaceInLine } from '../../engine/index.js';
import type { Obstacle } from './obstacles.js';
import { UNNAMED_JOB } from './context.js';
import { UNNAMED_USER } from './shares.js';

/**
 * Replaces application ids with the job ids that the reader knows. A job that the reader may not see is counted, but
 * not named.
 */
export function renameJobs(obstacle: Obstacle, idOf: (application: string) => string | undefined): Obstacle {
  if (!('holders' in obstacle)) return obstacle;
  const largest = obstacle.holders.largest.flatMap((holder) => {
    const application = idOf(holder.application);
    return application === undefined ? [] : [{ ...holder, application }];
  });
  const renamed = { ...obstacle, holders: { ...obstacle.holders, largest } };
  if (!('nearest' in renamed) || renamed.nearest?.reservedFor === undefined) return renamed;
  const reservedFor = idOf(renamed.nearest.reservedFor) ?? UNNAMED_JOB;
  return { ...renamed, nearest: { ...renamed.nearest, reservedFor } };
}

/** For a reader who may not see who else has jobs. */
export function withoutRivalUsers(ahead: PlaceInLine): PlaceInLine {
  const yields = ahead.yields?.map((each) => (each.kind === 'user' ? { ...each, rival: UNNAMED_USER } : each));
  return { ...ahead, yields };
}

// When and why later jobs have passed a job under `allot.backfill: smart`.
import type { JobPrediction, Passing, SmartPlace } from '../../engine/index.js';
import { timeUntil, type WordingContext } from './context.js';
import { count, numberOf, percentOf, spanOf } from './units.js';

/** Each is a note of its own. No other job is named, so none needs to be hidden from the reader. */
export function describeSmartPlace(place: SmartPlace, context: WordingContext): string[] {
  const { passed, ahead, passableUntil } = place;
  const notes = [`it is ${outlineOf(place)}`];
  if (passed !== undefined) {
    const { count: jobs, isExact, latest } = passed;
    const many = `${isExact ? '' : 'at least '}${count(jobs, 'later job')} ${jobs === 1 ? 'has' : 'have'}`;
    const when = `${jobs === 1 ? '' : 'the last '}${spanOf(context.now - latest.at)} ago`;
    notes.push(`${many} passed it, ${when}; that job ${causeOf(latest)}`);
  }
  if (ahead !== undefined) {
    const [verb, which] = ahead.count === 1 ? ['waits', 'that job'] : ['wait', 'the first'];
    notes.push(`${count(ahead.count, 'later job')} ${verb} ahead of it; ${which} is ${outlineOf(ahead.first)}`);
  }
  notes.push(
    passableUntil > context.now
      ? `in ${timeUntil(passableUntil, context)} it will have waited long enough that no new job gets ahead of it by a head start`
      : 'it has waited long enough that no new job gets ahead of it by a head start',
  );
  return notes;
}

function causeOf(passing: Passing): string {
  switch (passing.cause) {
    case 'priority':
      return 'had a higher priority';
    case 'fair-share':
      return 'was of a user who has used less of late';
    case 'head-start':
      return `was ${outlineOf(passing)}`;
    case 'backfill':
      return 'was behind it in line, but could use room that this one could not';
  }
}

function outlineOf({ likelyRunMs, share, headStartMs }: JobPrediction): string {
  const time = likelyRunMs === undefined ? 'for an unknown time' : `for about ${spanOf(likelyRunMs)}`;
  const headStart = headStartMs < 1000 ? 'no head start' : `a head start of ${spanOf(headStartMs)}`;
  const size =
    share > 1
      ? `in each task, with tasks that add up to ${numberOf(Math.round(share * 10) / 10)} times the cluster`
      : `on ${percentOf(share)} of the cluster`;
  return `predicted to run ${time} ${size}, which gives it ${headStart}`;
}

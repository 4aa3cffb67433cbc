// Takes tasks out of an array, which waits as one ask.
import { timelineOf } from '../ledger/timeline.js';
import { Ask } from '../model/ask.js';
import { parseTaskKey } from '../public/task-keys.js';
import { groupOf, stopTiming } from './classes.js';

/**
 * Gives the first `count` tasks of an array an ask of their own, which is returned, and is pending but not filed. The
 * array keeps its place, as no other ask arrived between its tasks.
 */
export function splitOffFront(array: Ask, count: number): Ask {
  const { application } = array;
  stopTiming(array);
  const front = new Ask(application, array.spec, array.size, array.sequence);
  front.count = count;
  front.phase = 'pending';
  front.gang = array.gang;
  front.waits = array.waits;
  front.attemptedAt = array.attemptedAt;
  front.isReportedOutstanding = array.isReportedOutstanding;
  array.gang?.pending.add(front);

  application.unlist(array);
  const { prefix, index } = parseTaskKey(array.key) as { prefix: string; index: number };
  array.key = `${prefix}${index + count}`;
  array.sequence += count;
  array.count -= count;
  application.list(front);
  application.list(array);
  const group = groupOf(array);
  if (group?.askClass.purpose !== 'gang') group?.countTasks(-count);

  for (const start of array.isTopJob ? timelineOf(application.partition).plan : [])
    if (start.ask === array) start.ask = front;
  front.isTopJob = array.isTopJob;
  array.isTopJob = false;
  return front;
}

/** The ask's first task, as an ask of its own. It is not filed if it had to be split off. */
export function firstTaskOf(ask: Ask): Ask {
  return ask.count === 1 ? ask : splitOffFront(ask, 1);
}

import type { WaitObstacle } from '../../engine/index.js';
import { HOLDS, type Hold } from './holds.js';
import { titleOf, wordApplicationLimit, wordResourceLimit } from './limits.js';
import { wordDrainTime, wordNoNode, wordOwnNode } from './nodes.js';
import { wordGangWithoutRoom, wordHeldRoom, wordSearchLimit, wordIncompleteGang } from './plans.js';
import {
  amountsIn,
  describeHolders,
  describeShortages,
  endingOf,
  jobNamed,
  namesOf,
  plainly,
  timeUntil,
  UNNAMED_JOB,
  type WordingContext,
  type Words,
} from './context.js';
import { wordBy, type Table } from './table.js';
import { count, listOf } from './units.js';

/** The engine's obstacles, and those that keep a job from reaching the engine. */
export type Obstacle =
  | WaitObstacle
  | Hold
  | {
      readonly kind: 'dependency';
      readonly permanent: false;
      readonly jobs: readonly {
        readonly id: string;
        readonly state: string;
        readonly mustHave: (typeof PREREQUISITE_ENDS)[number];
        /** What that job waits for in its turn. */
        readonly obstacle?: Obstacle;
      }[];
    }
  /** If it were handed to the engine now, this is how it would be refused. */
  | { readonly kind: 'rejected'; readonly permanent: true; readonly message: string };

export const DEPENDENCIES_NAMED = 5;

const OF_THE_ENGINE: Table<WaitObstacle, Words, WordingContext> = {
  'resource-limit': wordResourceLimit,
  'application-limit': wordApplicationLimit,
  'no-node': wordNoNode,
  'own-node': wordOwnNode,
  'drain-time': wordDrainTime,
  'gang-incomplete': wordIncompleteGang,
  'gang-no-room': wordGangWithoutRoom,
  'gang-search-limit': wordSearchLimit,
  'held-for': wordHeldRoom,
  'cluster-full': ({ shortages, holders, permanent }, context) => ({
    summary: `cluster is full (${namesOf(shortages)})`,
    message: `the cluster is full: ${describeShortages(shortages)}`,
    details: describeHolders(holders, context),
    remedy: permanent
      ? `add nodes with ${amountsIn(shortages, 'missing')}`
      : `wait for ${amountsIn(shortages, 'missing')} to be freed, or add nodes`,
  }),
  'slot-kept': (limit, context) => {
    const id = limit.holders.largest[0]?.application ?? UNNAMED_JOB;
    const { count: slots } = limit.holders;
    const kept =
      slots > 1
        ? `the free slots are kept for ${jobNamed(id, context)} and ${count(slots - 1, 'other job')}, which are ahead of it`
        : `the last slot is kept for ${jobNamed(id, context)}, which is ahead of it`;
    return plainly(
      `a slot is kept for ${jobNamed(id, {})}`,
      `${titleOf(limit)} allows ${count(limit.max, 'job')} at a time, and ${kept}`,
      'wait for a slot to be freed, or raise that maxapplications',
    );
  },
  starting: ({ queue, until, holders }, context) => {
    const job = jobNamed(holders.largest[0]?.application ?? UNNAMED_JOB, context);
    return plainly(
      `another job in ${queue} is starting`,
      `${queue} starts one job at a time (allot.starting.timeout), and ${job} is Starting`,
      `wait for ${job} to get a second task or to end, ${timeUntil(until, context)} at most, or set allot.starting.timeout of ${queue} to 0s`,
    );
  },
  backoff: ({ queue, until, afterAsks }, context) =>
    plainly(
      `backing off for ${timeUntil(until, context)}`,
      `the job is passed over for a while, as no node took ${count(afterAsks, 'task')} of it in a row`,
      `wait ${timeUntil(until, context)}; application.unschedasks.backoff of ${queue} sets how soon this happens`,
    ),
  'unknown-node': ({ node }) =>
    plainly(
      `there is no node ${node}`,
      `it can run only on node ${node}, and there is no such node`,
      `add node ${node}, or ask for another`,
    ),
  'no-placeholder': ({ taskGroup }) =>
    plainly(
      'its gang is not placed yet',
      `it takes the place of a placeholder of task group ${taskGroup}, and none is ready`,
      "wait for the gang's placeholders to be placed, or for the gang to time out",
    ),
  'placeholder-leaving': ({ node }) =>
    plainly(
      'replacing its placeholder',
      `its room is assured, and its placeholder on ${node} has been told to stop`,
      'wait for the placeholder to stop',
    ),
  resuming: ({ placeholders }) =>
    plainly(
      'its gang timed out',
      'its gang timed out, so its tasks will be scheduled one by one',
      `wait for ${count(placeholders, 'placeholder')} to stop`,
    ),
  'victims-leaving': ({ node, victims }) =>
    plainly(
      'preempted tasks are stopping',
      `it has preempted other work to run on ${node}, and the room is kept for it`,
      `wait for ${count(victims, 'preempted task')} to stop`,
    ),
  'retry-delay': ({ until }, context) =>
    plainly(
      `retrying in ${timeUntil(until, context)}`,
      'it failed to start, and is held back before the next try',
      `wait ${timeUntil(until, context)}`,
    ),
};

export const ENGINE_OBSTACLE_KINDS: readonly string[] = Object.keys(OF_THE_ENGINE);

const OBSTACLES: Table<Obstacle, Words, WordingContext> = {
  ...OF_THE_ENGINE,
  ...HOLDS,
  dependency: wordDependency,
  rejected: ({ message }) =>
    plainly(
      'it would be refused',
      `the configuration now refuses it: ${message}`,
      'change the configuration before its turn comes, or cancel it and submit it differently',
    ),
};

/** `jobs 1, 2, 3, 4, 5 and 7 others`. */
export function nameJobs(ids: readonly string[]): string {
  const others = ids.length > DEPENDENCIES_NAMED ? [count(ids.length - DEPENDENCIES_NAMED, 'other')] : [];
  return `${ids.length === 1 ? 'job' : 'jobs'} ${listOf([...ids.slice(0, DEPENDENCIES_NAMED), ...others])}`;
}

const PREREQUISITE_ENDS = ['succeeded', 'ended', 'failed'] as const;
const UNMET = { succeeded: 'does not succeed', failed: 'succeeds' } as const;

function wordDependency({ jobs }: Obstacle & { kind: 'dependency' }, context: WordingContext): Words {
  const named = jobs.slice(0, DEPENDENCIES_NAMED);
  const all = nameJobs(jobs.map(({ id }) => id));
  const [conditions, risks] = [new Array<string>(), new Array<string>()];
  for (const end of PREREQUISITE_ENDS) {
    const ids = jobs.filter(({ mustHave }) => mustHave === end).map(({ id }) => id);
    if (ids.length === 0) continue;
    conditions.push(`${nameJobs(ids)} ${ids.length === 1 ? 'has' : 'have'} ${end}`);
    if (end !== 'ended') risks.push(`${ids.length === 1 ? '' : 'one of '}${nameJobs(ids)} ${UNMET[end]}`);
  }
  return {
    summary: `after ${all}`,
    message: `it runs only after ${conditions.join(' and ')}`,
    details: named.map(({ id, state, obstacle }) => {
      const cause = obstacle === undefined ? endingOf(id, context) : `: ${summariseObstacle(obstacle, context)}`;
      return `${jobNamed(id, context)} is ${state}${cause}`;
    }),
    remedy: `wait for ${all}${risks.length > 0 ? `; this job is cancelled if ${risks.join(' or ')}` : ''}`,
  };
}

export function wordObstacle(obstacle: Obstacle, context: WordingContext): Words {
  const words = wordBy(OBSTACLES, obstacle, context);
  if (!obstacle.permanent) return words;
  return { ...words, summary: `can never run: ${words.summary}`, remedy: `it can never run as asked; ${words.remedy}` };
}

/** The short form, for a column of a list. */
export function summariseObstacle(obstacle: Obstacle, context: WordingContext): string {
  return wordObstacle(obstacle, context).summary;
}

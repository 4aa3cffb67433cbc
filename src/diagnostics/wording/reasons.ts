// What a check said when it refused an ask. These are kept in records, so they hold nothing that goes out of date.
import type { LimitRef, PreemptionFailure, WaitingCount, WaitReason } from '../../engine/index.js';
import { wordBy, type Table } from './table.js';
import { count, nameOf } from './units.js';

function whose({ holder, name, queue }: LimitRef): string {
  return holder === 'queue' ? `queue ${queue}` : `${holder} ${name} in ${queue}`;
}

const REASONS: Table<WaitReason, string> = {
  'application-limit': (limit) => `${whose(limit)} may run only ${count(limit.max, 'application')} at a time`,
  'resource-limit': (limit) => `${whose(limit)} would pass its limit on ${nameOf(limit.resource)}`,
  'cluster-full': ({ resource }) => `the cluster is short of ${nameOf(resource)}`,
  starting: () => 'another application in its queue is still starting',
  backoff: ({ until }) => `its application is backing off until ${new Date(until).toISOString()}`,
  'no-node': ({ refusal }) => (refusal === undefined ? 'no node has room' : `no node will take it: ${refusal}`),
  'own-node': ({ node }) => `it waits for node ${node}, which cannot take it yet`,
  'unknown-node': ({ node }) => `it requires node ${node}, which does not exist`,
  'no-placeholder': () => 'no placeholder of its task group is ready for it',
  'gang-incomplete': ({ needed }) => `not all ${count(needed, 'member')} of its gang are there`,
  'gang-no-room': ({ needed }) => `there is no room for all ${count(needed, 'member')} of its gang at once`,
  'gang-search-limit': ({ needed }) =>
    `the search for a way to place all ${count(needed, 'member')} of its gang reached its limit`,
  'slot-kept': (limit) => `${whose(limit)} keeps its last slot for a job ahead of it`,
  'held-for': () => 'the free room is kept for a job ahead of it',
};

const PREEMPTION_FAILURES: Record<PreemptionFailure, string> = {
  'no-guarantee': 'only a queue with guaranteed resources may preempt, and its queue has none',
  'over-guarantee': 'it would take its queue past what that queue is guaranteed',
  'no-victims': 'no other queue that it may take from is over its guarantee',
  'no-node': 'on no node would the work that it may preempt make enough room',
  'not-enough': "the work that it may preempt would not bring it under every queue's maximum",
  'no-lower-priority': 'its queue has no guarantee to claim, and runs nothing of a lower priority',
  shielded: "the work that it could preempt has not yet run for its queue's allot.preemption.min-runtime",
  'required-node': 'the work that it may preempt on its required node would not make enough room',
};

/** A clause in lower case, with no full stop. */
export function describeReason(reason: WaitReason): string {
  return wordBy(REASONS, reason, undefined);
}

/** A clause that can follow "preemption does not help: ". */
export function describePreemptionFailure(cause: PreemptionFailure): string {
  return PREEMPTION_FAILURES[cause];
}

export type BacklogReason = WaitingCount['reason'] | 'on-hold' | 'dependency' | 'throttle';

export interface BacklogWords {
  readonly summary: string;
  readonly remedy: string;
}

/** What it means that many tasks wait for one kind of reason, for whoever runs the cluster. */
const BACKLOGS: Record<BacklogReason, readonly [summary: string, remedy: string]> = {
  'application-limit': [
    'Too many jobs are running',
    'Raise maxapplications for the queue, user or group, or wait for jobs to end',
  ],
  'resource-limit': [
    'A queue, user or group is at its limit',
    'If the cluster has room, raise that limit; a job that waits names it',
  ],
  'cluster-full': ['The cluster is full', 'Add nodes, or give the queues that matter most a guarantee'],
  starting: ['Another job is still starting', 'Lower allot.starting.timeout if jobs often stall as they start'],
  backoff: ['Backing off', 'Their jobs have many tasks that fit nowhere; ask for less, or add nodes'],
  'no-node': [
    'No single node has room',
    'Free room is scattered or ruled out; try the binpacking node policy, or smaller tasks',
  ],
  'own-node': ['Waiting for one particular node', 'They start as the work on those nodes ends'],
  'unknown-node': ['Their node does not exist', 'Bring the node back, or remove the tasks that require it'],
  'no-placeholder': ['Their gang has no room yet', 'They start once all the placeholders of their gang are placed'],
  'gang-incomplete': ['Their gang lacks members', 'They start together once the rest of the gang has been submitted'],
  'gang-no-room': [
    'No room for the whole gang',
    'Room is kept for the first in line; raise allot.backfill.depth to keep it for more',
  ],
  'gang-search-limit': [
    'The search to place their gang reached its limit',
    'It is tried again as room comes free; fewer kinds of member make it easier',
  ],
  'held-for': [
    'Room is kept for a job ahead',
    'With a shorter time limit, a job can run in the gap before that one starts',
  ],
  'slot-kept': [
    'A slot is kept for a job ahead',
    'Raise maxapplications for the queue, user or group, or wait for that job',
  ],
  'on-hold': ['On hold', '`allot release` lets a job start'],
  dependency: ['Waiting for other jobs', 'They can start once the jobs before them have ended'],
  throttle: ["Behind their array's throttle", 'They start as the earlier tasks of their array end'],
  other: ['Not tried yet', 'They are next in line, or are waiting out a delay'],
};

export function describeBacklog(reason: BacklogReason): BacklogWords {
  const [summary, remedy] = BACKLOGS[reason];
  return { summary, remedy };
}

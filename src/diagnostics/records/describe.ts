import type { ApplicationState, AskRef, EngineEvent, ReleaseCause } from '../../engine/index.js';
import { formatDuration } from '../../resources/duration.js';
import { formatResources, type Totals } from '../../resources/quantity.js';
import type { DiagnosticRecord } from '../recorder.js';
import { DIAGNOSTIC_LEVELS, type DiagnosticLevel } from '../settings.js';
import { describePreemptionFailure, describeReason, UNNAMED_JOB } from '../wording/index.js';
import { amountsOf, numberOf, spanOf } from '../wording/units.js';
import { applicationOf, nodeOf, queueOf, rankOf, requestOf, userOf, type DiagnosticEvent } from './event.js';

/** A record as people and clients read it. */
export interface DescribedRecord {
  readonly id: number;
  readonly level: DiagnosticLevel;
  readonly kind: string;
  readonly job: string | null;
  readonly task: string | null;
  readonly queue: string | null;
  readonly node: string | null;
  readonly user: string | null;
  readonly message: string;
  readonly count: number;
  readonly firstAt: number;
  readonly lastAt: number;
}

const LONGEST_MESSAGE = 1024;

export function describeRecord({ id, event, count, lastAt }: DiagnosticRecord): DescribedRecord {
  const message = (WORDS[event.kind] as (event: DiagnosticEvent) => string)(event);
  return {
    id,
    level: DIAGNOSTIC_LEVELS[rankOf(event)],
    kind: event.kind,
    job: applicationOf(event) ?? null,
    task: requestOf(event) ?? null,
    queue: queueOf(event) ?? null,
    node: nodeOf(event) ?? null,
    user: userOf(event) ?? null,
    message: message.length > LONGEST_MESSAGE ? `${message.slice(0, LONGEST_MESSAGE - 3)}...` : message,
    count,
    firstAt: event.at,
    lastAt,
  };
}

const amounts = (resources: Totals): string => amountsOf(resources) || 'nothing';
const span = (milliseconds: number): string => (milliseconds < 1000 ? formatDuration : spanOf)(milliseconds);

const RELEASES: Record<ReleaseCause, string> = {
  stopped: '',
  preempted: ', because it was preempted',
  replaced: ', for the task that it held the place of',
  timeout: ', because its gang timed out',
  'time-limit': ', because it reached its time limit',
  'node-removed': ', because the node was removed',
  returned: ', and waits again',
};

const STATES_LEFT_IN: Partial<Record<ApplicationState, string>> = {
  Failed: ', failed',
  Rejected: ', rejected',
};

const forTasks = ({ count }: { count: number }): string => (count > 1 ? ` for each of ${numberOf(count)} tasks` : '');

const WORDS: { [Kind in DiagnosticEvent['kind']]: (event: DiagnosticEvent & { kind: Kind }) => string } = {
  notice: ({ message }) => message,
  'application-submitted': ({ application }) => `Submitted by ${application.user}`,
  'application-placed': ({ application }) => `Joined ${application.queue ?? 'a queue'}, for ${application.user}`,
  'application-left': ({ application, state }) =>
    `Left ${application.queue ?? 'the scheduler'}${STATES_LEFT_IN[state] ?? ''}`,
  'application-state': ({ state, previous, message }) =>
    `${state}, after ${previous}${message === undefined ? '' : `: ${message}`}`,
  'ask-added': (event) => `Asks for ${amounts(event.resources)}${forTasks(event)}`,
  'ask-withdrawn': (event) => `No longer asks${forTasks(event)}`,
  'ask-timed-out': () => 'Dropped, because its gang timed out',
  'ask-resized': ({ previous, resources }) => `Resized from ${amounts(previous)} to ${amounts(resources)}`,
  'ask-rejected': ({ message }) => `Refused: ${message}`,
  blocked: ({ reason }) => `Waits: ${describeReason(reason)}`,
  allocated: ({ node, resources, placeholder, recovered, waitedMs }) =>
    recovered
      ? `Found running on ${node} with ${amounts(resources)}`
      : `${placeholder ? 'Holds a place of' : 'Got'} ${amounts(resources)} on ${node} after ${span(waitedMs)}`,
  released: ({ node, cause, ranMs }) => `Freed its room on ${node} after ${span(ranMs)}${RELEASES[cause]}`,
  reserved: ({ node }) => `Reserved ${node}`,
  unreserved: ({ node }) => `No longer reserves ${node}`,
  preempted: ({ node, by }) => `Preempted on ${node} ${describeCauseOfPreemption(by)}`,
  'preemption-failed': ({ cause }) => `Preemption does not help: ${describePreemptionFailure(cause)}`,
  'placeholder-too-small': ({ resources, placeholder }) =>
    `Needs ${amounts(resources)}, but its placeholder holds ${amounts(placeholder)}`,
  'node-added': ({ node, capacity }) => `Node ${node} added, with ${amounts(capacity)}`,
  'node-rejected': ({ node, message }) => `Node ${node} refused: ${message}`,
  'node-resized': ({ node, capacity }) => `Node ${node} now has ${amounts(capacity)}`,
  'node-removed': ({ node }) => `Node ${node} removed`,
  'node-drained': ({ node }) => `Node ${node} drained`,
  'node-undrained': ({ node }) => `Node ${node} takes work again`,
  'foreign-added': ({ node, key, resources }) => `${key}, not Allot's, uses ${amounts(resources)} on ${node}`,
  'foreign-removed': ({ node, key }) => `${key}, not Allot's, has left ${node}`,
  'queue-added': ({ queue, isDynamic }) => `Queue ${queue} ${isDynamic ? 'made by a placement rule' : 'added'}`,
  'queue-draining': ({ queue }) => `Queue ${queue} is no longer configured, and goes once it is empty`,
  'queue-removed': ({ queue }) => `Queue ${queue} removed`,
  'queue-changed': describeQueueChange,
  'queue-shrunk': ({ queue, amount }) => `Preempting ${amounts(amount)} to bring ${queue} within its maximum`,
  'tracker-added': ({ holder, name }) => `The ${holder} ${name} has a first application`,
  'tracker-removed': ({ holder, name }) => `The ${holder} ${name} has no application left`,
  'configuration-loaded': ({ checksum }) => `Configuration ${checksum.slice(0, 12)} loaded`,
};

function describeCauseOfPreemption(by: AskRef | undefined): string {
  if (by === undefined) return 'to bring its queue within its maximum';
  return by.application === UNNAMED_JOB ? 'for another job' : `for job ${by.application}`;
}

function describeQueueChange({ queue, max, guaranteed, isLeaf }: EngineEvent & { kind: 'queue-changed' }): string {
  const changes = [
    max && `max ${formatResources(max) || 'unset'}`,
    guaranteed && `guaranteed ${formatResources(guaranteed) || 'unset'}`,
    isLeaf !== undefined && `now a ${isLeaf ? 'leaf' : 'parent'}`,
  ];
  return `Queue ${queue} changed: ${changes.filter(Boolean).join('; ')}`;
}

import type { ApplicationState, ApplicationSummary, TaskGroupView } from '../../../engine/index.js';
import type { Context } from '../context.js';
import { lazily, nanoseconds, omitEmpty, type Fields } from '../http/json.js';
import { roundedUp } from './amounts.js';
import { allocation, request } from './asks.js';
import { rejectionText } from './rejection.js';
import { NO_PRIORITY } from './queues.js';

const FINAL_STATES: readonly ApplicationState[] = ['Completed', 'Failed', 'Rejected'];

export function wasRejected({ stateLog }: ApplicationSummary): boolean {
  return stateLog[0]?.state === 'Rejected';
}

export function application(context: Context, summary: ApplicationSummary): Fields {
  const { id, stateLog, backoffUntil } = summary;
  const name = context.names.of(id);
  const finishedAt = stateLog.find(({ state }) => FINAL_STATES.includes(state))?.at;
  const notes = context.statistics.of(id, finishedAt);
  return {
    applicationID: name,
    partition: summary.partition,
    queueName: summary.queue ?? '',
    resourceHistory: notes.resourceHistory,
    ...omitEmpty({
      applicationState: summary.state,
      user: summary.user,
      groups: summary.groups,
      usedResource: roundedUp(summary.allocated),
      maxUsedResource: roundedUp(notes.peak),
      pendingResource: roundedUp(summary.pending),
      submissionTime: nanoseconds(summary.submittedAt),
      // The one time that YuniKorn gives in milliseconds.
      startTime: stateLog.find(({ state }) => state === 'Starting' || state === 'Running')?.at,
      finishedTime: finishedAt !== undefined && nanoseconds(finishedAt),
      rejectedMessage: wasRejected(summary) && rejectionText(name, summary.message),
      stateLog: stateLog.map(({ state, at }) => ({ time: nanoseconds(at), applicationState: state })),
      placeholderData: summary.taskGroups.map(placeholderData),
      hasReserved: notes.reservations.length > 0,
      reservations: notes.reservations,
      maxRequestPriority: summary.priority ?? NO_PRIORITY,
      backoffDeadline: backoffUntil !== undefined && new Date(backoffUntil).toISOString(),
    }),
    ...(finishedAt === undefined && asksOf(context, summary)),
  };
}

function asksOf(context: Context, { id, partition }: ApplicationSummary): Fields {
  const { engine } = context;
  const mayPreempt = engine.configuration.partitions.some(({ name, preemption }) => name === partition && preemption);
  // Allocations are written first: an ask that is placed meanwhile is then missed, and not listed twice.
  return {
    allocations: lazily(engine.eachAskOf(id), (ask) => (ask.node === undefined ? undefined : allocation(context, ask))),
    requests: lazily(engine.eachAskOf(id), (ask) =>
      ask.node === undefined ? request(context, ask, mayPreempt) : undefined,
    ),
  };
}

function placeholderData({ name, added, resources, replaced, unused }: TaskGroupView): Fields {
  return omitEmpty({
    taskGroupName: name,
    count: added,
    minResource: roundedUp(resources),
    replaced,
    timedout: unused,
  });
}

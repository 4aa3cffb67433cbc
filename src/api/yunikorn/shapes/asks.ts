import type { AskView, WaitReason } from '../../../engine/index.js';
import type { Context } from '../context.js';
import { nanoseconds, omitEmpty, RawJson, type Fields } from '../http/json.js';
import { allocationLog } from './allocation-log.js';
import { roundedUp } from './amounts.js';

/**
 * Allocations make up most of a long answer, so for speed `JSON.stringify` writes them. The times in nanoseconds are
 * added apart, since it would round them.
 */
export function allocation(context: Context, ask: AskView): RawJson {
  const requestedAt = ask.placeholderCreatedAt ?? ask.createdAt;
  const allocatedAt = ask.allocatedAt ?? requestedAt;
  const fields = common(context, ask);
  fields.nodeId = ask.node;
  fields.placeholderUsed = ask.placeholderCreatedAt !== undefined || undefined;
  fields.preempted = ask.evicting === 'preempted' || undefined;
  const delay = allocatedAt > requestedAt ? `,"allocationDelay":${nanoseconds(allocatedAt - requestedAt)}` : '';
  const times = `"requestTime":${nanoseconds(requestedAt)},"allocationTime":${nanoseconds(allocatedAt)}${delay}`;
  return new RawJson(`${JSON.stringify(fields).slice(0, -1)},${times}}`);
}

export function request(context: Context, ask: AskView, mayPreempt: boolean): Fields {
  const { reasons, entries } = allocationLog(context, ask, mayPreempt);
  const own = omitEmpty({
    requestTime: nanoseconds(ask.createdAt),
    requiredNodeId: ask.requiredNode,
    allocationLog: entries,
    schedulingAttempted: ask.isOutstanding || ask.reservedNode !== undefined || reasons.some(isPastUserLimits),
    triggeredPreemption: context.requests.noteOn(ask)?.hasPreempted,
    triggeredScaleUp: ask.isOutstanding,
  });
  return Object.assign(common(context, ask), own);
}

/** YuniKorn counts an attempt from the moment that the application may run and the user has room. */
function isPastUserLimits(reason: WaitReason): boolean {
  if (reason.kind === 'resource-limit') return reason.holder === 'queue';
  return ['cluster-full', 'no-node', 'own-node', 'unknown-node'].includes(reason.kind);
}

/** What is undefined is left out. */
function common({ names }: Context, ask: AskView): Record<string, unknown> {
  return {
    allocationKey: ask.key,
    allocationTags: ask.tags && Object.keys(ask.tags).length > 0 ? ask.tags : undefined,
    resource: roundedUp(ask.resources),
    priority: String(ask.priority),
    applicationId: names.of(ask.application),
    placeholder: ask.placeholder || undefined,
    taskGroupName: ask.taskGroup,
    originator: ask.originator || undefined,
  };
}

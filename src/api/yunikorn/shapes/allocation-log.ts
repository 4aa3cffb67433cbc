// The diagnostics recorder's records of one ask, in the words of YuniKorn's allocation log.
import type { AskView, PreemptionFailure, WaitReason } from '../../../engine/index.js';
import type { Context } from '../context.js';
import { nanoseconds, type Fields } from '../http/json.js';

const NOT_ALLOWED = 'Preemption preconditions failed';
const NO_HELP = 'Preemption does not help';
const OVER_GUARANTEE = 'Preemption queue guarantees check failed';

const PREEMPTION_MESSAGES: Record<PreemptionFailure, readonly string[]> = {
  'no-guarantee': [OVER_GUARANTEE, NO_HELP],
  'over-guarantee': [OVER_GUARANTEE, NO_HELP],
  'no-victims': [NO_HELP],
  'no-lower-priority': [NO_HELP],
  shielded: [NO_HELP],
  'no-node': [NO_HELP],
  'not-enough': ['Preemption helped but short of resources', NO_HELP],
  'required-node': ['No fit on required node, preemption does not help'],
};

type Counted = readonly [message: string, times: number];

/** `mayPreempt` is the partition's setting. `reasons` are all that have refused the ask. */
export function allocationLog(
  context: Context,
  ask: AskView,
  mayPreempt: boolean,
): { entries: Fields[]; reasons: WaitReason[] } {
  const log = new Map<string, { count: number; at: number }>();
  const add = ([message, times]: Counted, count: number, at: number): void => {
    const known = log.get(message) ?? { count: 0, at };
    log.set(message, { count: known.count + count * times, at: Math.max(known.at, at) });
  };
  const reasons: WaitReason[] = [];
  const refusals = context.requests.noteOn(ask)?.refusals;
  const addReason = (reason: WaitReason, count: number, at: number): void => {
    reasons.push(reason);
    for (const message of messagesFor(reason, mayPreempt, refusals)) add(message, count, at);
  };
  for (const { event, count, lastAt } of context.runtime.recorder.recordsOf(ask.application, ask.key)) {
    // An earlier ask may have had the same key.
    if (lastAt < ask.createdAt) continue;
    if (event.kind === 'blocked') addReason(event.reason, count, lastAt);
    if (event.kind === 'preemption-failed')
      for (const text of PREEMPTION_MESSAGES[event.cause]) add([text, 1], count, lastAt);
  }
  // Of alike asks only the first in line has records, and records expire.
  if (reasons.length === 0 && ask.lastRefusal !== undefined) addReason(ask.lastRefusal, 1, context.engine.now);
  const entries = [...log]
    .sort(([, a], [, b]) => a.at - b.at)
    .map(([message, { count, at }]) => ({ message, lastOccurrence: nanoseconds(at), count }));
  return { entries, reasons };
}

/** An ask is left to wait for room only when it may not preempt now, which YuniKorn logs as a failed attempt. */
function messagesFor(
  reason: WaitReason,
  mayPreempt: boolean,
  refusals: readonly Counted[] | undefined,
): readonly Counted[] {
  const attempt: Counted[] = mayPreempt
    ? [
        [NOT_ALLOWED, 1],
        [NO_HELP, 1],
      ]
    : [];
  if (reason.kind === 'resource-limit' && reason.holder !== 'queue') return [['Not enough user quota', 1]];
  if (reason.kind === 'resource-limit' || reason.kind === 'cluster-full')
    return [...attempt, ['Not enough queue quota', 1]];
  if (reason.kind !== 'no-node') return [];
  if (reason.refusal === undefined) return attempt;
  const isKnown = refusals?.some(([text]) => text === reason.refusal) === true;
  return [...(isKnown ? refusals : [[reason.refusal, 1] as const]), ...attempt];
}

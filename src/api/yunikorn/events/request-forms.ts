// The records of type REQUEST, which only their messages tell apart.
import type { Amounts } from '../../../resources/quantity.js';
import type { Fields } from '../http/json.js';
import type { EventOf, OfAsk } from './forms.js';
import { DETAIL, goMap, record } from './record.js';

/** Whose limit is in the way. */
export type Bound = 'queue' | 'user';
export type Refusals = readonly (readonly [text: string, nodes: number])[];

function about({ at, key, application, resources }: OfAsk, message: string): Fields {
  return record('request', 'none', DETAIL.none, { at, object: key, reference: application.id, resources, message });
}

export function overQueueMax(event: OfAsk, room: Amounts): Fields {
  const sizes = `requested ${goMap(event.resources)}, available ${goMap(room)}`;
  return about(event, `Request '${event.key}' does not fit in queue '${event.application.queue ?? ''}' (${sizes})`);
}

export function overUserQuota(event: OfAsk, room: Amounts): Fields {
  const sizes = `requested ${goMap(event.resources)}, available ${goMap(room)}`;
  return about(event, `Request '${event.key}' exceeds the available user quota (${sizes})`);
}

export function fitsAgain(event: OfAsk, bound: Bound): Fields {
  const { key, application } = event;
  if (bound === 'user') return about(event, `Request '${key}' fits in the available user quota`);
  return about(event, `Request '${key}' has become schedulable in queue '${application.queue ?? ''}'`);
}

/** If only the last refusal is known, the message has no count of nodes. */
export function unschedulable(event: OfAsk, refusals: Refusals | string): Fields {
  const parts = typeof refusals === 'string' ? [refusals] : refusals.map(([text, nodes]) => `${text} (${nodes}x)`);
  return about(event, `Unschedulable request '${event.key}': ${parts.join('; ')}; `);
}

export function noVictim(event: OfAsk): Fields {
  return about(event, `Unschedulable request '${event.key}' with a required node, no preemption victim found`);
}

export function preempted(event: EventOf<'preempted'>): Fields {
  const { by } = event;
  return about(
    event,
    by ? `Preempted by ${by.key} from application ${by.application}` : 'Preempted to bring its queue within its max',
  );
}

export function largerThanPlaceholder(event: EventOf<'placeholder-too-small'>): Fields {
  const sizes = `allocation ${goMap(event.resources)}, placeholder ${goMap(event.placeholder)}`;
  return about(event, `Request '${event.key}' is larger than its placeholder (${sizes})`);
}

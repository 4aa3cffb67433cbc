// The shape and the numbers of YuniKorn's event records.
import type { Totals } from '../../../resources/quantity.js';
import { nanoseconds, omitEmpty, type Fields } from '../http/json.js';
import { roundedUp } from '../shapes/amounts.js';

export const TYPE = { request: 1, application: 2, node: 3, queue: 4, userGroup: 5 } as const;
const CHANGE = { none: 0, set: 1, add: 2, remove: 3 } as const;
export type Change = keyof typeof CHANGE;

export const DETAIL = {
  none: 0,
  requestCancel: 100,
  requestTimeout: 102,
  appAllocation: 200,
  appRequest: 201,
  appNew: 203,
  appCannotRunQueue: 213,
  appRunnableQueue: 214,
  appCannotRunQuota: 215,
  appRunnableQuota: 216,
  nodeDecommission: 300,
  nodeSchedulable: 302,
  nodeAllocation: 303,
  nodeCapacity: 304,
  nodeReservation: 306,
  queueDynamic: 401,
  queueType: 402,
  queueMax: 403,
  queueGuaranteed: 404,
  queueApplication: 405,
  queuePreemption: 407,
  userLimit: 600,
  groupLimit: 601,
  applicationLink: 602,
  userResource: 603,
  groupResource: 604,
} as const;

const LONGEST_MESSAGE_BYTES = 1024;

export interface RecordParts {
  readonly at: number;
  readonly object: string;
  readonly reference?: string;
  readonly message?: string;
  readonly resources?: Totals;
}

export function record(type: keyof typeof TYPE, change: Change, detail: number, parts: RecordParts): Fields {
  const { at, object, reference, message, resources = {} } = parts;
  const values = Object.entries(roundedUp(resources)).map(([name, value]) => [name, omitEmpty({ value })] as const);
  const fields = omitEmpty({
    type: TYPE[type],
    objectID: object,
    referenceID: reference,
    message: message !== undefined && cut(message),
    timestampNano: nanoseconds(at),
    eventChangeType: CHANGE[change],
    eventChangeDetail: detail,
  });
  fields.resource = omitEmpty({ resources: Object.fromEntries(values) });
  return fields;
}

/** Between whole characters. */
function cut(message: string): string {
  if (Buffer.byteLength(message) <= LONGEST_MESSAGE_BYTES) return message;
  const { read } = new TextEncoder().encodeInto(message, new Uint8Array(LONGEST_MESSAGE_BYTES - 3));
  return `${message.slice(0, read)}...`;
}

/** As Go prints a map, which is how messages show resources. */
export function goMap(amounts: Totals): string {
  const entries = Object.keys(amounts)
    .sort()
    .map((name) => `${name}:${amounts[name] ?? 0}`);
  return `map[${entries.join(' ')}]`;
}

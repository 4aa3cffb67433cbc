// The application tags that the engine reads.
import { isLosslessNumber, parse } from 'lossless-json';
import { MAX_RESOURCE_TYPES } from '../../../config/model.js';
import { MAX_AMOUNT, type Amounts } from '../../../resources/quantity.js';

/** Keys are in lower case. */
export type Tags = ReadonlyMap<string, string>;

const NO_TAGS: Tags = new Map();
const MAX_TAG = 'namespace.resourcequota';
const TRUE_WORDS = ['1', 't', 'T', 'true', 'True', 'TRUE'];

export function readTags(tags: Readonly<Record<string, string>> | undefined): Tags {
  return tags === undefined ? NO_TAGS : new Map(Object.entries(tags).map(([key, value]) => [key.toLowerCase(), value]));
}

export function isForced(tags: Tags): boolean {
  return TRUE_WORDS.includes(tags.get('application.create.force') ?? '');
}

/** In milliseconds. */
export function creationTime(tags: Tags): number | undefined {
  const seconds = positiveInteger(tags.get('yunikorn.apache.org/creationtime'));
  return seconds === undefined ? undefined : seconds * 1000;
}

/** What the tags set on a dynamic leaf. The max and the guarantee come as a pair: giving one clears the other. */
export interface Quota {
  readonly resources: { readonly max: Amounts; readonly guaranteed: Amounts } | undefined;
  readonly maxApplications: number | undefined;
}

/** As YuniKorn reads them when an application is submitted: a max that is all zero counts as absent. */
export function quotaIn(tags: Tags): Quota {
  return quotaWith(unlessZero(amountsIn(tags.get(MAX_TAG))), tags);
}

/** The same, but a max of no GPUs, say, is a limit like any other. */
export function statedQuotaIn(tags: Tags): Quota {
  return quotaWith(amountsIn(tags.get(MAX_TAG)), tags);
}

function unlessZero(amounts: Amounts | undefined): Amounts | undefined {
  return Object.values(amounts ?? {}).some((amount) => amount > 0n) ? amounts : undefined;
}

function quotaWith(max: Amounts | undefined, tags: Tags): Quota {
  const guaranteed = unlessZero(amountsIn(tags.get('namespace.resourceguaranteed')));
  return {
    resources: (max ?? guaranteed) === undefined ? undefined : { max: max ?? {}, guaranteed: guaranteed ?? {} },
    maxApplications: positiveInteger(tags.get('namespace.resourcemaxapps')),
  };
}

function positiveInteger(text: string | undefined): number | undefined {
  return text !== undefined && /^\d{1,19}$/.test(text) && Number(text) > 0 ? Number(text) : undefined;
}

/** Reads `{"resources":{"vcore":{"value":2000}}}`. What is malformed or partly negative counts as absent. */
function amountsIn(json: string | undefined): Amounts | undefined {
  if (json === undefined) return undefined;
  let resources: unknown;
  try {
    resources = fieldOf(parse(json), 'resources');
  } catch {
    return undefined;
  }
  if (typeof resources !== 'object' || resources === null || Array.isArray(resources)) return undefined;
  const entries: [string, bigint][] = [];
  for (const [type, quantity] of Object.entries(resources)) {
    if (typeof quantity !== 'object' || isLosslessNumber(quantity)) return undefined;
    const value = fieldOf(quantity, 'value');
    const digits = value === undefined ? '0' : isLosslessNumber(value) ? value.value : '';
    if (!/^\d{1,19}$/.test(digits) || BigInt(digits) > MAX_AMOUNT) return undefined;
    entries.push([type, BigInt(digits)]);
  }
  return entries.length <= MAX_RESOURCE_TYPES ? Object.fromEntries(entries) : undefined;
}

/** YuniKorn's JSON reader ignores the case of field names. */
function fieldOf(value: unknown, name: string): unknown {
  if (typeof value !== 'object' || value === null) return undefined;
  return Object.entries(value).find(([key]) => key.toLowerCase() === name)?.[1];
}

import { quote } from '../../../config/findings.js';
import type { Field } from '../../../config/yaml/field.js';
import { ENGINE_OBSTACLE_KINDS } from '../../../diagnostics/wording/index.js';
import type { ApplicationState } from '../../../engine/index.js';
import { formatDuration } from '../../../resources/duration.js';
import type { Claim, Collection, EntryField, Expectation, Value } from '../expectation.js';
import { withoutZeros, type ReleaseCause } from '../snapshot.js';
import type { Source } from './source.js';
import { choice, duration, integer, names, required, signedAmounts } from './values.js';

type ValueReader = (field: Field) => Value | undefined;

const APPLICATION_STATES: readonly ApplicationState[] = [
  'New',
  'Accepted',
  'Starting',
  'Running',
  'Completing',
  'Completed',
  'Resuming',
  'Failing',
  'Failed',
  'Rejected',
  'Expired',
];
const RELEASE_CAUSES: readonly ReleaseCause[] = ['preempted', 'replaced', 'timeout', 'time-limit', 'stopped'];

const amounts: ValueReader = (field) => withoutZeros(signedAmounts(written(field, '{}')));
const nodeByKey: ValueReader = (field) => byKey(field, (node) => node.text());

const ENTRY_READERS: Record<Collection, Partial<Record<EntryField, ValueReader>>> = {
  apps: {
    state: (field) => choice(required(field), APPLICATION_STATES),
    queue: (field) => field.text() ?? null,
    allocated: amounts,
    pending: amounts,
    placeholders: amounts,
    nodes: nodeByKey,
    reserved: nodeByKey,
    why: (field) => choice(field, ENGINE_OBSTACLE_KINDS),
    fit: (field) => integer(field, 0),
    heldFor: (field) => field.text(),
    heldUntil: time,
    startsBy: time,
    start: (field) => (/^\p{L}/u.test(field.text() ?? '') ? choice(field, ['unknown', 'never']) : time(field)),
    unknownFor: (field) => field.text(),
    timeLimits: (field) => byKey(field, time),
    gpus: (field) =>
      byKey(field, (ids) => (ids.node.kind === 'list' ? names(ids).join(',') : ids.text()?.replaceAll(' ', ''))),
    yieldsTo: (field) => names(written(field, '[]')),
  },
  queues: {
    state: (field) => choice(required(field), ['Active', 'Draining']),
    allocated: amounts,
    pending: amounts,
    max: amounts,
    guaranteed: amounts,
    shares: (field) => byKey(field, percentage),
  },
  nodes: { allocated: amounts, available: amounts, allocations: (field) => integer(required(field), 0) },
};

const OUTCOME_READERS = {
  released: (field) => byKey(field, (cause) => choice(cause, RELEASE_CAUSES)),
  rejected: (field) => {
    const keys = written(field, '[]').list();
    return keys.map((key) => key.text() ?? '').sort();
  },
  configAccepted: (field) => required(field).boolean(),
} satisfies Record<string, ValueReader>;

export function readExpectations(body: Field, source: Source): Expectation[] {
  const expectations: Expectation[] = [];
  const add = (field: Field, claim: Claim): void => {
    expectations.push({ ...claim, ...source.placeOf(field.node.offset) });
  };
  for (const [key, field] of namedFields(body, { ...ENTRY_READERS, ...OUTCOME_READERS })) {
    if (key === 'apps' || key === 'queues' || key === 'nodes') {
      for (const entry of written(field, '{}').entries().values()) readEntry(key, entry, add);
    } else {
      add(field, { kind: key, value: OUTCOME_READERS[key](field) ?? null });
    }
  }
  return expectations;
}

function readEntry(collection: Collection, entry: Field, add: (field: Field, claim: Claim) => void): void {
  const id = entry.key;
  add(entry, { kind: entry.isSet ? 'present' : 'absent', collection, id });
  const readers = ENTRY_READERS[collection];
  for (const [key, field] of namedFields(entry, readers)) {
    add(field, { kind: 'field', collection, id, field: key, value: readers[key]?.(field) ?? null });
  }
}

/** The fields that are written, null ones included. Any key that is not in `known` is an error. */
function namedFields<Key extends string>(mapping: Field, known: Partial<Record<Key, unknown>>): [Key, Field][] {
  const keys = Object.keys(known) as Key[];
  const fields = mapping.record(keys);
  const named = mapping.entries();
  return keys.filter((key) => named.has(key)).map((key) => [key, fields[key]]);
}

/** A key with nothing after it is more often a slip in indentation than a way to say "none". */
function written(field: Field, none: string): Field {
  if (!field.isSet) field.missing(`${quote(field.key)} needs a value; write ${none} for none`);
  return field;
}

/** In one spelling, so that `90m` matches `1h30m`. */
function time(field: Field): string | undefined {
  const milliseconds = duration(field);
  return milliseconds === undefined ? undefined : formatDuration(milliseconds);
}

function percentage(field: Field): string | undefined {
  const text = field.text() ?? '';
  if (/^\d{1,9} ?%$/.test(text)) return `${parseInt(text, 10)}%`;
  field.error(`${quote(text)} is not a whole percentage such as 25%`);
  return undefined;
}

function byKey(field: Field, read: (value: Field) => string | undefined): Map<string, string> {
  return new Map([...written(field, '{}').entries()].map(([key, value]) => [key, read(required(value)) ?? '']));
}

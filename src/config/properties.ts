// Queue properties: what each means, and which pass from a parent to its children.
import { parseDuration, parseLongDuration } from '../resources/duration.js';
import { toRecord } from './amounts.js';
import { nearest, quote } from './findings.js';
import { DEFAULT_QUEUE_SETTINGS, type QueueSettings } from './model.js';
import type { Field } from './yaml/field.js';

export type Properties = Readonly<Record<string, string>>;

interface Property {
  readonly expects: string;
  /** What applies when the value is not understood. */
  readonly fallback: string;
  readonly read: (value: string) => Partial<QueueSettings> | undefined;
  /** Always, unless given. */
  readonly isInherited?: (value: string) => boolean;
}

const MAX_PROPERTIES = 256;
const STARTING_TIMEOUT = 'allot.starting.timeout';
const SORT_POLICY = 'application.sort.policy';
export const QUOTA_DELAY = 'quota.preemption.delay';
const BACKFILL_DEPTH = 'allot.backfill.depth';
const MAX_BACKFILL_DEPTH = 100;

function word(fallback: string, meanings: Record<string, Partial<QueueSettings>>): Property {
  const table = new Map(Object.entries(meanings));
  return { expects: [...table.keys()].join(' or '), fallback, read: (value) => table.get(value.toLowerCase()) };
}

function delay(fallback: string, setting: keyof QueueSettings & `${string}Ms`): Property {
  return {
    expects: 'a duration above zero, such as 45s or 1h30m',
    fallback,
    read(value) {
      const milliseconds = parseDuration(value) ?? 0;
      return milliseconds > 0 ? { [setting]: milliseconds } : undefined;
    },
  };
}

function optionalDuration(example: string, setting: keyof QueueSettings & `${string}Ms`): Property {
  return {
    expects: `a duration such as ${example}, or 0 for off`,
    fallback: 'off',
    read(value) {
      const milliseconds = parseLongDuration(value.toLowerCase());
      return milliseconds === undefined ? undefined : { [setting]: Math.ceil(milliseconds) };
    },
  };
}

export const PROPERTIES: ReadonlyMap<string, Property> = new Map(
  Object.entries<Property>({
    [SORT_POLICY]: {
      expects: 'fifo or fair, in lower case',
      fallback: 'fifo',
      read(value) {
        if (value === 'stateaware') return { applicationSort: 'fifo' };
        return value === 'fifo' || value === 'fair' ? { applicationSort: value } : undefined;
      },
    },
    'application.sort.priority': word('enabled', {
      enabled: { sortByPriority: true },
      disabled: { sortByPriority: false },
    }),
    'priority.policy': {
      ...word('default', { default: { priorityFence: false }, fence: { priorityFence: true } }),
      isInherited: () => false,
    },
    'priority.offset': {
      expects: 'a whole number from -2147483648 to 2147483647',
      fallback: '0',
      read(value) {
        const offset = /^[-+]?\d+$/.test(value) ? Number(value) : NaN;
        return (offset | 0) === offset ? { priorityOffset: offset | 0 } : undefined;
      },
      isInherited: () => false,
    },
    'preemption.policy': {
      ...word('default', {
        default: { preemptionPolicy: 'default' },
        fence: { preemptionPolicy: 'fence' },
        disabled: { preemptionPolicy: 'disabled' },
      }),
      isInherited: (value) => /^disabled$/i.test(value),
    },
    'preemption.delay': delay('30s', 'preemptionDelayMs'),
    [QUOTA_DELAY]: delay('off', 'quotaPreemptionDelayMs'),
    'application.unschedasks.backoff': {
      expects: 'a whole number, zero or more',
      fallback: 'off',
      read(value) {
        if (!/^\d+$/.test(value) || Number(value) > 2 ** 64) return undefined;
        return { backoffAfterAsks: Math.min(Number(value), Number.MAX_SAFE_INTEGER) };
      },
    },
    'application.unschedasks.backoff.delay': delay('30s', 'backoffDelayMs'),
    [STARTING_TIMEOUT]: {
      expects: 'a duration such as 5m, or 0 for off',
      fallback: 'off',
      read(value) {
        const startingTimeoutMs = parseDuration(value) ?? -1;
        return startingTimeoutMs >= 0 ? { startingTimeoutMs } : undefined;
      },
    },
    'allot.backfill': word('off', {
      'in-order': { backfill: 'in-order' },
      'shortest-first': { backfill: 'shortest-first' },
      smart: { backfill: 'smart' },
      off: { backfill: 'off' },
    }),
    [BACKFILL_DEPTH]: {
      expects: `a whole number from 1 to ${MAX_BACKFILL_DEPTH}`,
      fallback: '1',
      read(value) {
        const depth = /^\d+$/.test(value) ? Number(value) : 0;
        return depth >= 1 && depth <= MAX_BACKFILL_DEPTH ? { backfillDepth: depth } : undefined;
      },
      isInherited: () => false,
    },
    'allot.preemption': word('guarantee', {
      guarantee: { preemptsByPriority: false },
      priority: { preemptsByPriority: true },
    }),
    'allot.preemption.min-runtime': optionalDuration('10m', 'minRuntimeMs'),
    'allot.packing': word('off', { gpu: { packing: 'gpu' }, off: { packing: 'off' } }),
    'allot.time.default': optionalDuration('4h', 'defaultTimeLimitMs'),
    'allot.time.max': optionalDuration('2d', 'maxTimeLimitMs'),
    'allot.grace.max': {
      ...optionalDuration('10m', 'maxGraceMs'),
      expects: 'a duration such as 10m, or 0',
      fallback: '10m',
    },
    'allot.gang.timeout': { ...optionalDuration('10m', 'gangTimeoutMs'), fallback: '10m' },
    'allot.fairshare.halflife': optionalDuration('7d', 'fairShareHalfLifeMs'),
    'allot.priority.max': {
      expects: 'a whole number from 0 to 2147483647',
      fallback: '0',
      read: (value) => (/^\d+$/.test(value) && Number(value) < 2 ** 31 ? { maxPriority: Number(value) } : undefined),
    },
  }),
);
const NAMES = [...PROPERTIES.keys()];

/** Properties with their meaning. Queues that add nothing share their parent's, so inheriting costs nothing. */
export class PropertySet {
  static readonly EMPTY: PropertySet = new this(toRecord([]), DEFAULT_QUEUE_SETTINGS);
  #forChildren: PropertySet | undefined;
  #forDynamicQueues: PropertySet | undefined;

  private constructor(
    readonly properties: Properties,
    readonly settings: QueueSettings,
  ) {}

  /** Reads `field`, whose properties replace these key by key. `beneath` is what will later be put under them. */
  read(field: Field, beneath = PropertySet.EMPTY): PropertySet {
    const own = field.entries();
    if (own.size === 0) return this;
    const added = [...own.keys()].filter((key) => !(key in this.properties)).length;
    if (Object.keys(this.properties).length + added > MAX_PROPERTIES) {
      field.error(`more than ${MAX_PROPERTIES} properties, counting inherited ones`);
      return this;
    }
    const all = this.#with([...own].map(([key, value]) => [key, value.text() ?? '']));
    const inEffect = beneath.under(all);
    for (const value of own.values()) warnIfIgnored(value, inEffect);
    return all;
  }

  /** These, with `other` replacing them key by key. */
  under(other: PropertySet): PropertySet {
    if (this === PropertySet.EMPTY) return other;
    return other === PropertySet.EMPTY ? this : this.#with(Object.entries(other.properties));
  }

  get forChildren(): PropertySet {
    return (this.#forChildren ??= this.#only((key, value) => PROPERTIES.get(key)?.isInherited?.(value) ?? true));
  }

  /** YuniKorn's own properties do not reach a dynamic queue, but Allot's do. */
  get forDynamicQueues(): PropertySet {
    return (this.#forDynamicQueues ??= this.#only((key) => key.startsWith('allot.') && key !== BACKFILL_DEPTH));
  }

  #only(keep: (key: string, value: string) => boolean): PropertySet {
    const entries = Object.entries(this.properties);
    const kept = entries.filter(([key, value]) => keep(key, value));
    if (kept.length === 0) return PropertySet.EMPTY;
    return kept.length === entries.length ? this : PropertySet.EMPTY.#with(kept);
  }

  #with(entries: readonly (readonly [string, string])[]): PropertySet {
    const properties = toRecord([...Object.entries(this.properties), ...entries]);
    const settings = { ...DEFAULT_QUEUE_SETTINGS };
    for (const [key, { read }] of PROPERTIES) {
      const value = properties[key];
      if (value !== undefined) Object.assign(settings, read(value));
    }
    return new PropertySet(properties, settings);
  }
}

/** `field` holds the properties of a queue other than root, or of a child template. */
export function warnOfRootOnly(field: Field): void {
  const message = `${BACKFILL_DEPTH} is ignored here; set it on root, since a partition has one plan for all its queues`;
  field.entries().get(BACKFILL_DEPTH)?.warn(message, 'key');
}

function warnIfIgnored(field: Field, all: PropertySet): void {
  if (field.isFaulty) return;
  const { key } = field;
  const [property, value = ''] = [PROPERTIES.get(key), all.properties[key]];
  if (property === undefined) {
    const meant = nearest(key, NAMES);
    field.warn(`unknown property ${quote(key)} is ignored${meant ? `; did you mean "${meant}"?` : ''}`, 'key');
  } else if (property.read(value) === undefined) {
    field.warn(`${quote(value)} is ignored, so ${key} is ${property.fallback}; expected ${property.expects}`);
  } else if (key === SORT_POLICY && value === 'stateaware' && all.settings.startingTimeoutMs === 0) {
    field.warn(`"stateaware" means fifo; to start one application at a time, set ${STARTING_TIMEOUT}, say to 5m`);
  }
}

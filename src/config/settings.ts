// Service settings: the flat map of text beside `queues.yaml` in YuniKorn's ConfigMap, and Allot's own keys in it.
import { nearest, quote } from './findings.js';
import { GPU_SETTINGS, readGpuSettings, type GpuSettings } from './gpu-settings.js';
import { ADMISSION_SETTINGS, SCHEDULER_SETTINGS } from './kubernetes-settings.js';
import { count, duration, flag, size, valuesOf, type Setting } from './setting-kinds.js';
import { TIMELINE_SETTINGS, type TimelineSettings } from './timeline-settings.js';

export type SettingsMap = Readonly<Record<string, string>>;

export const DIAGNOSTIC_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
export type DiagnosticLevel = (typeof DIAGNOSTIC_LEVELS)[number];
export type LogLevel = DiagnosticLevel | 'fatal';

export interface DiagnosticsSettings {
  /** Nothing below it is recorded. */
  readonly level: DiagnosticLevel;
  /** For this long after a record is made, a repeat only counts up. */
  readonly intervalMs: number;
  /** Counted from a record's last repeat. */
  readonly expiryMs: number;
  /** The most records that are kept. */
  readonly capacity: number;
}

export interface ServiceSettings {
  /** As given, with the keys that mean nothing to Allot. */
  readonly raw: SettingsMap;
  readonly events: {
    readonly trackingEnabled: boolean;
    readonly ringBufferCapacity: number;
    readonly restResponseSize: number;
    readonly maxStreams: number;
    readonly maxStreamsPerHost: number;
  };
  /** Zero or less turns periodic checks off. */
  readonly healthCheckIntervalMs: number;
  /** By logger name. That of `log.level` has the empty name, and is always there. */
  readonly logLevels: ReadonlyMap<string, LogLevel>;
  readonly diagnostics: DiagnosticsSettings;
  /** From each client. */
  readonly requestsPerSecond: number;
  /** How long the local back end keeps a job and its logs after it has ended. */
  readonly jobRetentionMs: number;
  readonly history: {
    readonly retentionMs: number;
    /** The most records that wait to be written. */
    readonly bufferSize: number;
  };
  readonly timeline: TimelineSettings;
  readonly gpu: GpuSettings;
}

const LONGEST_RETENTION_DAYS = 36_500;
const LOGGER_KEY = /^log\.(?:(.+)\.)?level$/;
/** YuniKorn also takes -1 to 5 for these. */
const LOG_LEVEL_NAMES = ['debug', 'info', 'warn', 'error', 'dpanic', 'panic', 'fatal'];

const diagnosticLevel: Setting<DiagnosticLevel> = {
  expected: `one of ${DIAGNOSTIC_LEVELS.join(', ')}`,
  fallback: 'info',
  read: (text) => DIAGNOSTIC_LEVELS.find((level) => level === text.toLowerCase()),
};

const logLevel: Setting<LogLevel> = {
  expected: `one of ${LOG_LEVEL_NAMES.join(', ')}, or -1 to 5`,
  fallback: 'info',
  read(text) {
    const rank = /^-?\d$/.test(text) ? Number(text) + 1 : LOG_LEVEL_NAMES.indexOf(text.toLowerCase());
    return rank in LOG_LEVEL_NAMES ? (DIAGNOSTIC_LEVELS[rank] ?? 'fatal') : undefined;
  },
};

const SETTINGS = {
  'event.trackingEnabled': flag(true),
  'event.ringBufferCapacity': size(100_000),
  // Events are not pushed to a back end in batches, so this one is checked and no more.
  'event.requestCapacity': size(1000),
  'event.RESTResponseSize': size(10_000),
  'event.maxStreams': count(100, 0),
  'event.maxStreamsPerHost': count(15, 0),
  'health.checkInterval': duration(30_000, -Infinity),
  'log.level': logLevel,
  'allot.diagnostics.level': diagnosticLevel,
  'allot.diagnostics.interval': duration(60_000, 0),
  'allot.diagnostics.expiry': duration(24 * 3_600_000, 1),
  'allot.diagnostics.capacity': count(100_000, 2),
  'allot.api.requestsPerSecond': count(2000, 1),
  'allot.jobs.retentionDays': count(30, 1, LONGEST_RETENTION_DAYS),
  'allot.history.retentionDays': count(400, 1, LONGEST_RETENTION_DAYS),
  'allot.history.bufferSize': count(250_000, 10_000),
  ...TIMELINE_SETTINGS,
  ...GPU_SETTINGS,
};
const KNOWN = new Map<string, Setting<unknown>>(
  Object.entries({ ...SETTINGS, ...SCHEDULER_SETTINGS, ...ADMISSION_SETTINGS }),
);
export const SETTING_KEYS: readonly string[] = [...KNOWN.keys()];
const OWN_PREFIX = /^(allot|event|health|log|service|kubernetes|admissionController)(\.|$)/;

/** A value that cannot be read gives the default, as in YuniKorn. */
export function readServiceSettings(raw: SettingsMap = {}): ServiceSettings {
  const value = valuesOf(SETTINGS, raw);
  // Falling back to the default would turn a mistyped "365d" into the removal of what was meant to be kept.
  const retentionMs = (key: `allot.${'jobs' | 'history'}.retentionDays`): number =>
    (raw[key] !== undefined && faultOfSetting(key, raw[key]) ? LONGEST_RETENTION_DAYS : value(key)) * 24 * 3_600_000;
  const logLevels = new Map([['', logLevel.fallback]]);
  for (const [key, text] of Object.entries(raw)) {
    const [match, level] = [LOGGER_KEY.exec(key), logLevel.read(text.trim())];
    if (match !== null && level !== undefined) logLevels.set(match[1] ?? '', level);
  }
  return {
    raw,
    events: {
      trackingEnabled: value('event.trackingEnabled'),
      ringBufferCapacity: value('event.ringBufferCapacity'),
      restResponseSize: value('event.RESTResponseSize'),
      maxStreams: value('event.maxStreams'),
      maxStreamsPerHost: value('event.maxStreamsPerHost'),
    },
    healthCheckIntervalMs: value('health.checkInterval'),
    logLevels,
    diagnostics: {
      level: value('allot.diagnostics.level'),
      intervalMs: value('allot.diagnostics.interval'),
      expiryMs: value('allot.diagnostics.expiry'),
      capacity: value('allot.diagnostics.capacity'),
    },
    requestsPerSecond: value('allot.api.requestsPerSecond'),
    jobRetentionMs: retentionMs('allot.jobs.retentionDays'),
    history: {
      retentionMs: retentionMs('allot.history.retentionDays'),
      bufferSize: value('allot.history.bufferSize'),
    },
    timeline: { aliases: value('allot.timeline.resourceAliases'), units: value('allot.timeline.resourceUnits') },
    gpu: readGpuSettings(raw),
  };
}

export interface SettingFault {
  readonly at: 'key' | 'value';
  readonly message: string;
  /** YuniKorn takes nothing from a ConfigMap with such an entry, and so neither does Allot. */
  readonly voidsAll?: true;
}

/** Why an entry has no effect, if that is likely to be a mistake. A ConfigMap also holds keys for other programs. */
export function faultOfSetting(key: string, text: string): SettingFault | undefined {
  const setting = KNOWN.get(key) ?? (LOGGER_KEY.test(key) ? logLevel : undefined);
  if (setting !== undefined) {
    if (setting.read(text.trim()) !== undefined) return undefined;
    const rule = `${quote(key)} must be ${setting.expected}`;
    if (key in SCHEDULER_SETTINGS && text.trim() !== '') {
      return { at: 'value', message: `${rule}, not ${quote(text)}`, voidsAll: true };
    }
    return { at: 'value', message: `${quote(text)} is ignored: ${rule}` };
  }
  const meant = nearest(key, [...KNOWN.keys()]);
  if (meant === undefined && !OWN_PREFIX.test(key)) return undefined;
  const advice = meant === undefined ? '' : `; did you mean "${meant}"?`;
  return { at: 'key', message: `the unknown setting ${quote(key)} is ignored${advice}` };
}

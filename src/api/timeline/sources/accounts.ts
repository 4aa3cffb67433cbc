// Allot's runs and allocations, told as YARN's ResourceManager would publish them. Each version lays this out its own way.
import type { AllocationOutcome, Run, RunOutcome } from '../../../history/model.js';
import type { OwnedAllocation } from '../../../history/timeline/allocations.js';
import { APPLICATION, ATTEMPT, CONTAINER, formatId, type YarnType } from '../../../history/timeline/ids.js';
import { toJson } from '../../../history/timeline/json.js';
import type { EntityEvent, EntityKey, Info } from '../../../history/timeline/model.js';
import type { HoldingRun } from '../../../history/timeline/runs.js';
import { ResourceSum } from '../../../resources/sum.js';
import * as keys from '../keys.js';
import {
  customOf,
  encodeCustom,
  MEMORY,
  VCORES,
  yarnAmounts,
  yarnSeconds,
  type YarnAmounts,
} from '../resources/native.js';
import type { Archive } from './archive.js';

export interface Account extends EntityKey {
  readonly type: YarnType;
  readonly createdAt: number;
  readonly endedAt: number | null;
  readonly parent: EntityKey | undefined;
  readonly info: Info;
  /** Newest first. */
  readonly events: readonly EntityEvent[];
  readonly totals: ReadonlyMap<string, bigint>;
}

type Viewpoint = Pick<Archive, 'cluster' | 'aliases'>;
type Values = Readonly<Record<string, unknown>>;

export const APPLICATION_TYPE = 'ALLOT';
export const UNKNOWN_EXIT = -1000;

/** An application's state and final status. */
export const ENDINGS: Readonly<Record<RunOutcome, readonly [state: string, finalStatus: string]>> = {
  succeeded: ['FINISHED', 'SUCCEEDED'],
  failed: ['FAILED', 'FAILED'],
  rejected: ['FAILED', 'FAILED'],
  lost: ['FAILED', 'FAILED'],
  cancelled: ['KILLED', 'KILLED'],
  'timed-out': ['KILLED', 'KILLED'],
  preempted: ['KILLED', 'KILLED'],
};

const EXITS: Readonly<Record<AllocationOutcome, (exitCode: number | null) => number>> = {
  succeeded: () => 0,
  failed: (exitCode) => exitCode || UNKNOWN_EXIT,
  lost: () => -100,
  resized: () => 0,
  replaced: () => -100,
  preempted: () => -102,
  cancelled: () => -106,
  'timed-out': () => -106,
};

export const nameOf = (run: Run): string => run.name ?? run.application;

export function idOf(cluster: number, type: YarnType, run: number, container = 0): string {
  return formatId({ type, cluster, application: run, attempt: 1, container });
}

export function accountOfApplication(run: HoldingRun, { cluster, aliases }: Viewpoint): Account {
  const [used, preempted] = [yarnSeconds(run.used, aliases), yarnSeconds(run.lostToPreemption, aliases)];
  const held = run.holds.reduce((sum, { resources, count }) => sum.add(resources, count), new ResourceSum());
  const own = {
    NAME: nameOf(run),
    TYPE: APPLICATION_TYPE,
    USER: run.user,
    QUEUE: run.queue,
    SUBMITTED_TIME: run.submittedAt,
    TAGS: Object.entries(run.tags).map(([key, value]) => `${key}:${value}`),
    PRIORITY: run.priority,
    UNMANAGED_APPLICATION: false,
    VIEW_ACLS: '*',
  };
  const added = {
    [keys.NATIVE_APPLICATION]: run.application,
    [keys.WAITED]: run.waitedMs,
    [keys.RAN]: run.ranMs,
    [keys.RESOURCE_SECONDS]: Object.fromEntries(used),
    [keys.PREEMPTED_SECONDS]: Object.fromEntries(preempted),
    [keys.RUNNING_CONTAINERS]: run.holds.reduce((sum, { count }) => sum + count, 0),
    [keys.NATIVE_RESOURCES]: held.toTotals(),
  };
  const attempt = { LATEST_APP_ATTEMPT: idOf(cluster, ATTEMPT, run.id) };
  return {
    ...spanOf(APPLICATION, run, cluster),
    parent: undefined,
    info: infoOf(APPLICATION, own, added),
    events: eventsOf(APPLICATION, [
      ['FINISHED', run.endedAt, { ...endingOf(run), ...attempt }],
      ['STATE_UPDATED', run.returnedAt, { STATE: 'ACCEPTED' }],
      ['STATE_UPDATED', run.startedAt, { STATE: 'RUNNING' }],
      ['LAUNCHED', run.startedAt, {}],
      ['CREATED', run.submittedAt, { STATE: 'ACCEPTED', ...attempt }],
    ]),
    totals: totalsOf(used, preempted),
  };
}

export function totalsOf(used: YarnAmounts, preempted: YarnAmounts): ReadonlyMap<string, bigint> {
  return new Map([
    [`${APPLICATION}_CPU`, used.get(VCORES) ?? 0n],
    [`${APPLICATION}_MEMORY`, used.get(MEMORY) ?? 0n],
    [`${APPLICATION}_CPU_PREEMPT_METRIC`, preempted.get(VCORES) ?? 0n],
    [`${APPLICATION}_MEM_PREEMPT_METRIC`, preempted.get(MEMORY) ?? 0n],
    ...customOf(used).map(([name, seconds]) => [`${name}-seconds`, seconds] as const),
  ]);
}

export function accountOfAttempt(run: Run, { cluster }: Viewpoint): Account {
  const registration = {
    HOST: 'N/A',
    RPC_PORT: -1,
    MASTER_CONTAINER: run.allocations > 0 ? idOf(cluster, CONTAINER, run.id, 1) : undefined,
    TRACKING_URL: 'N/A',
    ORIGINAL_TRACKING_URL: 'N/A',
    STATE: run.startedAt === null || run.state === 'waiting' ? 'SCHEDULED' : 'RUNNING',
  };
  return {
    ...spanOf(ATTEMPT, run, cluster),
    parent: { type: APPLICATION, id: idOf(cluster, APPLICATION, run.id) },
    info: infoOf(ATTEMPT, {}, { [keys.NATIVE_APPLICATION]: run.application }),
    events: eventsOf(ATTEMPT, [
      ['FINISHED', run.endedAt, endingOf(run)],
      ['REGISTERED', run.submittedAt, registration],
    ]),
    totals: new Map(),
  };
}

export function accountOfContainer(allocation: OwnedAllocation, { cluster, aliases }: Viewpoint): Account {
  const { run, number, node, resources, startedAt, endedAt, outcome, exitCode } = allocation;
  const amounts = yarnAmounts(resources, aliases);
  const own = {
    ALLOCATED_MEMORY: amounts.get(MEMORY),
    ALLOCATED_VCORE: amounts.get(VCORES),
    ALLOCATED_HOST: node,
    ALLOCATED_PORT: 0,
    ALLOCATED_PRIORITY: allocation.priority,
    ALLOCATED_HOST_HTTP_ADDRESS: '',
  };
  const added = {
    [keys.CUSTOM_RESOURCES]: encodeCustom(amounts),
    [keys.NATIVE_RESOURCES]: resources,
    [keys.NATIVE_APPLICATION]: allocation.application,
    [keys.NATIVE_KEY]: allocation.key,
    [keys.NATIVE_NAME]: allocation.name ?? undefined,
  };
  const ending = {
    STATE: 'COMPLETE',
    EXIT_STATUS: outcome && EXITS[outcome](exitCode),
    DIAGNOSTICS_INFO: diagnosticsOf(outcome, allocation.preemptedFor?.application),
  };
  return {
    type: CONTAINER,
    id: idOf(cluster, CONTAINER, run, number),
    createdAt: startedAt,
    endedAt,
    parent: { type: ATTEMPT, id: idOf(cluster, ATTEMPT, run) },
    info: infoOf(CONTAINER, own, added),
    events: eventsOf(CONTAINER, [
      ['FINISHED', endedAt, ending],
      ['CREATED', startedAt, { STATE: 'RUNNING' }],
    ]),
    totals: new Map(),
  };
}

function spanOf(type: YarnType, run: Run, cluster: number): Pick<Account, 'type' | 'id' | 'createdAt' | 'endedAt'> {
  return { type, id: idOf(cluster, type, run.id), createdAt: run.submittedAt, endedAt: run.endedAt };
}

function endingOf({ outcome, message }: Run): Values {
  const [STATE, FINAL_STATUS] = outcome === null ? [] : ENDINGS[outcome];
  return { STATE, FINAL_STATUS, DIAGNOSTICS_INFO: message ?? diagnosticsOf(outcome) };
}

function diagnosticsOf(outcome: RunOutcome | AllocationOutcome | null, preemptor?: string | null): string {
  if (outcome === null || outcome === 'succeeded') return '';
  return preemptor ? `${outcome} for ${preemptor}` : outcome;
}

/** The keys of `own` get the type before them. */
function infoOf(type: YarnType, own: Values, added: Values = {}): Info {
  const info = new Map<string, string>();
  for (const [key, value] of Object.entries(own)) if (value !== undefined) info.set(`${type}_${key}`, toJson(value));
  for (const [key, value] of Object.entries(added)) if (value !== undefined) info.set(key, toJson(value));
  return info;
}

/** Those with no time have not happened. */
function eventsOf(type: YarnType, events: readonly [name: string, at: number | null, Values][]): EntityEvent[] {
  return events
    .flatMap(([name, at, values]) => (at === null ? [] : { type: `${type}_${name}`, at, info: infoOf(type, values) }))
    .sort((a, b) => b.at - a.at);
}

/** All that an entity's info and events say. What is later wins, and its end wins over all. */
export function latestInfoOf({ type, info, events }: Pick<Account, 'info' | 'events'> & EntityKey): Info {
  const isEnd = (event: EntityEvent): number => Number(event.type === `${type}_FINISHED`);
  const inOrder = events.toReversed().sort((a, b) => isEnd(a) - isEnd(b));
  return new Map([...info, ...inOrder.flatMap((event) => [...event.info])]);
}

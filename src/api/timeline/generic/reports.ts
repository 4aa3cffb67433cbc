// The generic history's reports. Each is read from an entity, so Allot's own and a publisher's are told alike.
import { fromJson, isObject, longOf, toJson } from '../../../history/timeline/json.js';
import type { Entity, Info } from '../../../history/timeline/model.js';
import * as keys from '../keys.js';
import { amountOf, decodeResources, nativeAmountsOf, wholeAmountsOf, type Decoder } from '../resources/decode.js';
import { customOf, GPU, MEMORY, VCORES, yarnAmounts } from '../resources/native.js';
import { latestInfoOf, UNKNOWN_EXIT } from '../sources/accounts.js';
import type { Archive } from '../sources/archive.js';

export interface ApplicationReport {
  readonly user: string;
  readonly name: string;
  readonly queue: string;
  readonly type: string;
  readonly appState: string;
  readonly finalAppStatus: string;
  readonly startedTime: number;
  readonly finishedTime: number;
  readonly [field: string]: unknown;
}

/** What is absent, or of the wrong kind, reads as zero or as empty. Keys are given without the entity's type. */
class Facts {
  readonly #entity: Entity;
  readonly #info: Info;

  constructor(entity: Entity) {
    this.#entity = entity;
    this.#info = latestInfoOf(entity);
  }

  value(key: string): unknown {
    return fromJson(this.#info.get(`${this.#entity.type}_${key}`));
  }

  text(key: string, fallback = ''): string {
    const value = this.value(key);
    return typeof value === 'string' ? value : fallback;
  }

  /** Hadoop's NodeManager writes a priority as a string. */
  number(key: string, fallback = 0): bigint {
    const text = this.text(key);
    return longOf(this.value(key)) ?? (/^-?\d{1,18}$/.test(text) ? BigInt(text) : BigInt(fallback));
  }

  timeOf(event: string): number | undefined {
    return this.#entity.events.find(({ type }) => type === `${this.#entity.type}_${event}`)?.at;
  }

  span(firstEvent: string): { startedTime: number; finishedTime: number; elapsedTime: number } {
    const [startedTime, end] = [this.timeOf(firstEvent) ?? this.#entity.startedAt, this.timeOf('FINISHED')];
    return { startedTime, finishedTime: end ?? 0, elapsedTime: Math.max(0, (end ?? Date.now()) - startedTime) };
  }
}

export function reportOfApplication(entity: Entity, { aliases }: Pick<Archive, 'aliases'>): ApplicationReport {
  const facts = new Facts(entity);
  const added = (key: string): unknown => fromJson(entity.info.get(key));
  const [tags, isOver] = [facts.value('TAGS'), facts.timeOf('FINISHED') !== undefined];
  const [waitedMs, ranMs] = [longOf(added(keys.WAITED)), longOf(added(keys.RAN))];
  const held = yarnAmounts(nativeAmountsOf(added(keys.NATIVE_RESOURCES)) ?? {}, aliases);
  const total = (...names: string[]): bigint =>
    names.map((name) => amountOf(facts.value(name))).find((amount) => amount !== undefined) ?? 0n;
  const aggregate = (memory: bigint, vcores: bigint, key: string): string => {
    const custom = customOf(new Map(Object.entries(wholeAmountsOf(added(key)) ?? {})));
    const parts = [['MB', memory], ['vcore', vcores], ...custom] as const;
    return parts.map(([name, seconds]) => `${seconds} ${name}-seconds`).join(', ');
  };
  return {
    appId: entity.id,
    currentAppAttemptId: facts.text('LATEST_APP_ATTEMPT') || undefined,
    user: facts.text('USER'),
    name: facts.text('NAME'),
    queue: facts.text('QUEUE'),
    type: facts.text('TYPE'),
    host: 'N/A',
    rpcPort: -1,
    appState: facts.text('STATE', isOver ? 'FINISHED' : 'ACCEPTED'),
    finalAppStatus: facts.text('FINAL_STATUS', 'UNDEFINED'),
    progress: isOver ? 100 : 0,
    diagnosticsInfo: facts.text('DIAGNOSTICS_INFO'),
    trackingUrl: 'N/A',
    originalTrackingUrl: 'N/A',
    submittedTime: facts.number('SUBMITTED_TIME'),
    launchTime: facts.timeOf('LAUNCHED') ?? 0,
    ...facts.span('CREATED'),
    ...(waitedMs !== undefined && ranMs !== undefined && { elapsedTime: Number(waitedMs + ranMs) }),
    applicationTags: Array.isArray(tags) ? tags.filter((tag) => typeof tag === 'string').join(',') : '',
    priority: facts.number('PRIORITY'),
    runningContainers: amountOf(added(keys.RUNNING_CONTAINERS)) ?? 0,
    allocatedCpuVcores: held.get(VCORES),
    allocatedMemoryMB: held.get(MEMORY),
    allocatedGpus: held.get(GPU) ?? 0,
    reservedCpuVcores: 0,
    reservedMemoryMB: 0,
    reservedGpus: 0,
    unmanagedApplication: facts.value('UNMANAGED_APPLICATION') === true,
    appNodeLabelExpression: labelOf(added('YARN_APP_NODE_LABEL_EXPRESSION')),
    amNodeLabelExpression: labelOf(added('YARN_AM_NODE_LABEL_EXPRESSION')),
    aggregateResourceAllocation: aggregate(
      total('MEMORY', 'MEM_METRIC'),
      total('CPU', 'CPU_METRIC'),
      keys.RESOURCE_SECONDS,
    ),
    aggregatePreemptedResourceAllocation: aggregate(
      total('MEM_PREEMPT_METRIC'),
      total('CPU_PREEMPT_METRIC'),
      keys.PREEMPTED_SECONDS,
    ),
  };
}

function labelOf(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

export function reportOfAttempt(entity: Entity): object {
  const facts = new Facts(entity);
  const { startedTime, finishedTime } = facts.span('REGISTERED');
  return {
    appAttemptId: entity.id,
    host: facts.text('HOST', 'N/A'),
    rpcPort: facts.number('RPC_PORT', -1),
    trackingUrl: facts.text('TRACKING_URL', 'N/A'),
    originalTrackingUrl: facts.text('ORIGINAL_TRACKING_URL', 'N/A'),
    diagnosticsInfo: facts.text('DIAGNOSTICS_INFO'),
    appAttemptState: facts.text('STATE', finishedTime > 0 ? 'FINISHED' : 'RUNNING'),
    amContainerId: facts.text('MASTER_CONTAINER') || undefined,
    startedTime,
    finishedTime,
  };
}

export function reportOfContainer(entity: Entity, decoder: Decoder): object {
  const facts = new Facts(entity);
  const [resources, span] = [decodeResources(entity.info, decoder), facts.span('CREATED')];
  const [host, ports] = [facts.text('ALLOCATED_HOST'), facts.value('ALLOCATED_EXPOSED_PORTS')];
  const node = host && `${host}:${facts.number('ALLOCATED_PORT')}`;
  return {
    containerId: entity.id,
    allocatedMB: resources.get(MEMORY),
    allocatedVCores: resources.get(VCORES),
    allocatedResources: Object.fromEntries(resources),
    assignedNodeId: node,
    nodeId: node,
    nodeHttpAddress: facts.text('ALLOCATED_HOST_HTTP_ADDRESS'),
    priority: facts.number('ALLOCATED_PRIORITY'),
    ...span,
    diagnosticsInfo: facts.text('DIAGNOSTICS_INFO'),
    logUrl: '',
    containerExitStatus: facts.number('EXIT_STATUS', UNKNOWN_EXIT),
    containerState: facts.text('STATE', span.finishedTime > 0 ? 'COMPLETE' : 'RUNNING'),
    exposedPorts: isObject(ports) ? toJson(ports) : '',
  };
}

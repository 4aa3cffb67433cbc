// From a pod as the API server sends it to the little that Allot keeps.
import { isDeepStrictEqual } from 'node:util';
import type { V1OwnerReference, V1Pod } from '@kubernetes/client-node';
import {
  ANNOTATIONS,
  applicationIdOf,
  BINDING_NOTES,
  CANCELLED_CONDITION,
  NO_CHANGES,
  parseTimeAnswer,
  conflictIn,
  extensionsOf,
  isNobody,
  isPlaceholder,
  NOBODY,
  notedApplicationId,
  PREEMPTED,
  queueOf,
  statedAllowPreemption,
  unknownAnnotationIn,
  userOf,
  type Extensions,
  type Metadata,
} from '../conventions/index.js';
import type { StopCause } from '../../../jobs/model/states.js';
import type { Resources } from '../../../resources/quantity.js';
import { CORDON, isTolerated } from '../filters/node-rules.js';
import type { RawPod } from '../filters/raw.js';
import { Interner, isSameMap } from './interner.js';
import { boundAt, isFinished, isOver } from './model.js';
import type { Ending, Labels, Managed, Owner, Pod, Scheduled } from './model.js';
import { podGroupKey } from './pod-group-apis.js';
import { dependsOnPodGroup } from './pod-groups.js';
import { Sizes } from './sizes.js';

type Status = NonNullable<RawPod['status']>;

const NO_LABELS: Labels = {};
const NO_EXTENSIONS: Extensions = {
  gang: undefined,
  timeLimitMs: undefined,
  startsHeld: false,
  gpuModels: undefined,
  fault: undefined,
};
const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';
const LONGEST_MESSAGE = 1024;
/** A pod's own times are in whole seconds, so they are used only where Allot heard of the change this much later. */
const LATE_MS = 5000;

export interface PodReaderOptions {
  readonly schedulerNames: readonly string[];
  readonly generateUniqueAppId: boolean;
  /** Only there does a DaemonSet's pod require its node, and so preempt regardless of guarantees. */
  readonly isSystemNamespace?: (name: string) => boolean;
}

export class PodReader {
  readonly sizes = new Sizes();
  /** The user name of a pod that is older than this does not count. Only the leader knows the time. */
  vouchedSince = -Infinity;
  readonly #options: PodReaderOptions;
  readonly #texts = new Interner<string>();
  readonly #owners = new Interner<Owner>();
  readonly #managed = new Interner<Managed>();
  /** Resizes that admission has allowed and the watch has not shown yet. */
  readonly #resizes = new Map<Pod, { readonly allowed: Resources; seen: Resources }>();

  constructor(options: PodReaderOptions) {
    this.#options = options;
  }

  read(raw: V1Pod): Pod {
    const { metadata = {}, spec }: RawPod = raw;
    // A static pod runs on whatever becomes of its mirror, which a webhook may have given Allot's name.
    const isMirror = metadata.annotations?.[MIRROR_ANNOTATION] !== undefined;
    const isManaged = !isMirror && this.#options.schedulerNames.includes(spec?.schedulerName ?? '');
    const pod: Pod = {
      uid: metadata.uid ?? '',
      namespace: this.#share(metadata.namespace ?? ''),
      name: metadata.name ?? '',
      createdAt: timeOf(metadata.creationTimestamp) ?? 0,
      priority: spec?.priority ?? 0,
      owner: this.#ownerAmong(raw.metadata?.ownerReferences),
      resourceVersion: '',
      labels: NO_LABELS,
      managed: isManaged ? this.#readManaged(raw) : undefined,
      resources: {},
      node: undefined,
      phase: 'Pending',
      isTerminating: false,
      graceEndsAt: undefined,
      isDeleted: false,
      isGated: false,
      toleratesCordon: false,
      nominatedNode: undefined,
      scheduled: undefined,
      startedAt: undefined,
      deadlineSeconds: undefined,
      lastOfGang: undefined,
      gangBrokenAt: undefined,
      preemptedAt: undefined,
      grantedMs: undefined,
      timeAnswer: undefined,
      ending: undefined,
      placedAt: undefined,
      endedAt: undefined,
      wasStopped: false,
      stopCause: undefined,
      changes: NO_CHANGES,
    };
    this.update(pod, raw);
    return pod;
  }

  /** Returns whether anything has changed that scheduling depends on. */
  update(pod: Pod, raw: V1Pod): boolean {
    const { metadata = {}, spec, status = {} }: RawPod = raw;
    const { labels, managed, resources, node, phase, isTerminating, isGated, toleratesCordon, nominatedNode } = pod;
    const isNew = pod.resourceVersion === '';
    pod.resourceVersion = metadata.resourceVersion ?? '';
    if (!isSameMap(labels, metadata.labels ?? NO_LABELS)) pod.labels = this.#shareValues(metadata.labels ?? {});
    else if (raw.metadata?.labels !== undefined) raw.metadata.labels = labels;
    const size = this.#withResize(pod, this.sizes.ofPod(raw));
    if (!isSameMap(resources, size)) pod.resources = size;
    if (spec?.nodeName && node === undefined) pod.node = this.#share(spec.nodeName);
    const { phase: reported } = status;
    if (reported === 'Running' || reported === 'Succeeded' || reported === 'Failed') pod.phase = reported;
    pod.isTerminating = metadata.deletionTimestamp !== undefined;
    pod.graceEndsAt = timeOf(metadata.deletionTimestamp);
    pod.isGated = (spec?.schedulingGates?.length ?? 0) > 0;
    pod.nominatedNode = pod.node === undefined ? status.nominatedNodeName || undefined : undefined;
    if (managed !== undefined) {
      pod.toleratesCordon = pod.node === undefined && isTolerated(CORDON, spec?.tolerations ?? []);
      // Whoever holds a gate may still change where the pod goes.
      if (isGated || (managed.fault !== undefined && node === undefined)) pod.managed = this.#readManaged(raw);
      else if (managed.gang !== undefined && node === undefined) pod.managed = withNewGangSettings(managed, raw);
      // A standby learns only from the bind that the leader has put the pod in a branch.
      const noted = pod.node === node ? undefined : notedApplicationId(metadata);
      if (noted !== undefined) pod.managed = this.inApplication(managed, noted);
      const allowsPreemption = statedAllowPreemption(metadata);
      if (pod.managed !== undefined && allowsPreemption !== pod.managed.allowsPreemption) {
        pod.managed = { ...pod.managed, allowsPreemption };
      }
      pod.deadlineSeconds = spec?.activeDeadlineSeconds;
      pod.lastOfGang = metadata.annotations?.[BINDING_NOTES.lastOfGang];
      pod.gangBrokenAt = timeOf(metadata.annotations?.[BINDING_NOTES.gangBrokenSince]) || undefined;
      pod.preemptedAt = preemptionIn(status);
      // Before the bind, only its owner can have written that.
      pod.grantedMs = pod.node === undefined ? undefined : grantedIn(metadata);
      pod.scheduled = scheduledIn(status);
      pod.startedAt ??= timeOf(status.startTime);
      pod.timeAnswer = parseTimeAnswer(metadata.annotations?.[BINDING_NOTES.timeAnswer]);
      if (isFinished(pod)) pod.ending = endingIn(status);
      followAttempt(pod, status, isNew);
    }
    return (
      labels !== pod.labels ||
      managed !== pod.managed ||
      resources !== pod.resources ||
      node !== pod.node ||
      phase !== pod.phase ||
      isTerminating !== pod.isTerminating ||
      toleratesCordon !== pod.toleratesCordon ||
      (managed === undefined && nominatedNode !== pod.nominatedNode) ||
      isGated !== pod.isGated
    );
  }

  markDeleted(pod: Pod): void {
    pod.isDeleted = true;
    if (pod.managed === undefined || pod.endedAt !== undefined) return;
    pod.wasStopped = true;
    pod.endedAt = Date.now();
  }

  /** Makes it `nobody`'s. */
  disown(managed: Managed): Managed {
    if (isNobody(managed)) return managed;
    return this.intern({ ...managed, ...NOBODY, unvouchedUser: managed.user });
  }

  inApplication(managed: Managed, applicationId: string): Managed {
    return this.intern({ ...managed, applicationId });
  }

  /** Counts the pod as at least this large until the watch shows it so. The result takes that back, if it has not. */
  expectResize(pod: Pod, size: Resources): () => void {
    const resize = { allowed: largerOf(pod.resources, size), seen: this.#resizes.get(pod)?.seen ?? pod.resources };
    this.#resizes.set(pod, resize);
    pod.resources = resize.allowed;
    return () => {
      if (this.#resizes.get(pod) !== resize) return;
      this.#resizes.delete(pod);
      pod.resources = resize.seen;
    };
  }

  #withResize(pod: Pod, seen: Resources): Resources {
    const resize = this.#resizes.get(pod);
    if (resize === undefined) return seen;
    resize.seen = seen;
    const size = largerOf(seen, resize.allowed);
    if (isSameMap(size, seen)) this.#resizes.delete(pod);
    return size;
  }

  #readManaged({ metadata = {}, spec }: RawPod): Managed {
    const { annotations = {}, ownerReferences, namespace = '' } = metadata;
    const isSystemDaemon =
      ownerReferences?.some(({ kind }) => kind === 'DaemonSet') === true &&
      this.#options.isSystemNamespace?.(namespace);
    const terms = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
    const named = terms
      ?.flatMap(({ matchFields = [] }) => matchFields)
      .find(({ key, operator }) => key === 'metadata.name' && operator === 'In');
    const extensions = isPlaceholder(metadata) ? NO_EXTENSIONS : extensionsOf(metadata, spec);
    const { gang, timeLimitMs = Infinity, startsHeld, gpuModels, fault } = extensions;
    const limitMs = Math.min(timeLimitMs, 1000 * (spec?.activeDeadlineSeconds ?? Infinity));
    const queue = queueOf(metadata);
    const managed: Managed = {
      schedulerName: spec?.schedulerName ?? '',
      applicationId:
        notedApplicationId(metadata) ?? applicationIdOf(metadata, this.#options.generateUniqueAppId, gang?.name),
      queue,
      podGroup: gang?.api && podGroupKey(gang.api, namespace, gang.name),
      awaitsPodGroup: dependsOnPodGroup(gang, queue) ? 'Its PodGroup has not been read yet' : undefined,
      ...userOf(metadata),
      conflict: conflictIn(metadata) ?? unknownAnnotationIn(metadata),
      fault,
      gang,
      startsHeld,
      gpuModels,
      isPlaceholder: isPlaceholder(metadata),
      taskGroup: annotations[ANNOTATIONS.taskGroupName] || undefined,
      taskGroups: annotations[ANNOTATIONS.taskGroups] || undefined,
      gangParameters: annotations[ANNOTATIONS.schedulingPolicyParameters],
      allowsPreemption: statedAllowPreemption(metadata),
      mayPreempt: spec?.preemptionPolicy !== 'Never',
      timeLimitMs: limitMs === Infinity ? undefined : limitMs,
      gracePeriodMs: 1000 * (spec?.terminationGracePeriodSeconds ?? 0),
      priorityClass: spec?.priorityClassName,
      imagePullSecrets: spec?.imagePullSecrets?.flatMap(({ name }) => name || []) ?? [],
      requiredNode: isSystemDaemon ? named?.values?.[0] : undefined,
    };
    const isVouched = (timeOf(metadata.creationTimestamp) ?? 0) >= this.vouchedSince;
    return this.intern(isVouched ? managed : this.disown(managed));
  }

  intern(managed: Managed): Managed {
    return this.#managed.get(JSON.stringify(managed), () => managed);
  }

  #ownerAmong(references: readonly V1OwnerReference[] | undefined): Owner | undefined {
    const reference = references?.find(({ controller }) => controller) ?? references?.[0];
    if (reference === undefined) return undefined;
    const { kind, name, uid } = reference;
    return this.#owners.get(`${uid}/${kind}/${name}`, () => ({ kind, name, uid }));
  }

  #share(text: string): string {
    return this.#texts.get(text, (same) => same);
  }

  /** In place, so that all who keep a pod's labels keep the same object. */
  #shareValues(labels: Record<string, string>): Labels {
    for (const [key, value] of Object.entries(labels)) labels[key] = this.#share(value);
    return labels;
  }
}

/** Notes when it was placed, and when and why it ended. What has ended stays as it is. */
function followAttempt(pod: Pod, { conditions = [] }: Status, isNew: boolean): void {
  const now = Date.now();
  const preciseTime = (stated: number | undefined): number =>
    stated !== undefined && (isNew || now - stated > LATE_MS) ? Math.min(stated, now) : now;
  if (pod.node !== undefined) pod.placedAt ??= preciseTime(boundAt(pod) ?? (isNew ? pod.createdAt : undefined));
  if (pod.endedAt !== undefined || !(pod.isTerminating || isFinished(pod))) return;
  // An eviction that is called off leaves its condition for a while, so one counts only on a pod that is ending.
  const has = (wanted: string): boolean => conditions.some(({ type, status }) => type === wanted && status === 'True');
  const marked: StopCause | undefined = has('DisruptionTarget') ? 'preempted' : undefined;
  pod.stopCause ??= has(CANCELLED_CONDITION) ? 'cancelled' : marked;
  pod.wasStopped ||= pod.isTerminating && (!isFinished(pod) || pod.stopCause !== undefined);
  if (isOver(pod)) pod.endedAt = preciseTime(pod.ending?.at ?? (isNew ? (pod.placedAt ?? pod.createdAt) : undefined));
}

/** A waiting member may correct what it says of its gang's size and topology, but it cannot change gangs. */
function withNewGangSettings(managed: Managed, { metadata = {}, spec }: RawPod): Managed {
  const { gang } = extensionsOf(metadata, spec);
  const isOther = gang?.name !== managed.gang?.name || gang?.api !== managed.gang?.api;
  return isOther || isDeepStrictEqual(gang, managed.gang) ? managed : { ...managed, gang };
}

function largerOf(a: Resources, b: Resources): Resources {
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((type) => [type, Math.max(a[type] ?? 0, b[type] ?? 0)]));
}

function grantedIn({ annotations }: Metadata): number | undefined {
  const ms = Math.round(1000 * Number(annotations?.[BINDING_NOTES.grantedSeconds]));
  return ms > 0 && Number.isSafeInteger(ms) ? ms : undefined;
}

/** The types say Date, but nothing has converted the text. */
function timeOf(time: Date | string | null | undefined): number | undefined {
  return typeof time === 'string' ? Date.parse(time) : undefined;
}

function scheduledIn({ conditions }: Status): Scheduled | undefined {
  const condition = conditions?.find(({ type }) => type === 'PodScheduled');
  if (condition === undefined) return undefined;
  const { status, reason, message, lastTransitionTime } = condition;
  return { status, reason, message, since: timeOf(lastTransitionTime) };
}

function preemptionIn({ conditions }: Status): number | undefined {
  const mark = conditions?.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True');
  return mark?.message === PREEMPTED ? timeOf(mark.lastTransitionTime) : undefined;
}

function endingIn({ initContainerStatuses = [], containerStatuses = [], reason, message }: Status): Ending {
  const ends = [...containerStatuses, ...initContainerStatuses].flatMap(({ state }) => state?.terminated ?? []);
  const times = ends.flatMap(({ finishedAt }) => timeOf(finishedAt) ?? []);
  const decisive = ends.find(({ exitCode }) => exitCode !== 0) ?? ends[0];
  const text = message ?? decisive?.message;
  return {
    at: times.length > 0 ? Math.max(...times) : undefined,
    exitCode: decisive?.exitCode,
    reason: reason ?? decisive?.reason,
    // A slice alone would keep the whole text alive.
    message: text ? structuredClone(text.slice(0, LONGEST_MESSAGE)) : undefined,
  };
}

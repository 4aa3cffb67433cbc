// What Allot keeps of the cluster's objects. Times are Unix milliseconds, which the API server gives in whole seconds.
import type { JobChange } from '../../../jobs/model/changes.js';
import type { StopCause } from '../../../jobs/model/states.js';
import type { Resources } from '../../../resources/quantity.js';
import type { Extensions, PodGroupApi, TimeAnswer } from '../conventions/index.js';
import type { BatchJob } from './batch-jobs.js';

export type Labels = Readonly<Record<string, string>>;

/** One object stands for a pod for as long as its UID lives, and the mirror updates it in place. */
export interface Pod {
  readonly uid: string;
  readonly namespace: string;
  readonly name: string;
  readonly createdAt: number;
  readonly priority: number;
  /** The kind and name of its controller, or else of its first owner. */
  readonly owner: Owner | undefined;
  resourceVersion: string;
  labels: Labels;
  /** Undefined for a foreign pod. */
  managed: Managed | undefined;
  /** Its request. Alike pods share the object. */
  resources: Resources;
  node: string | undefined;
  phase: 'Pending' | 'Running' | 'Succeeded' | 'Failed';
  isTerminating: boolean;
  /** Once it is terminating: when its grace period ends. */
  graceEndsAt: number | undefined;
  /** The object is gone from the cluster, and from the mirror. */
  isDeleted: boolean;
  isGated: boolean;
  /** Kept for managed pods only, until they are bound. */
  toleratesCordon: boolean;
  /** Its `nominatedNodeName`, until it is bound. */
  nominatedNode: string | undefined;
  /** Its `PodScheduled` condition. Kept for managed pods only. */
  scheduled: Scheduled | undefined;
  startedAt: number | undefined;
  /** Its `activeDeadlineSeconds`, which can be set or lowered at any time. */
  deadlineSeconds: number | undefined;
  /** The UID of the pod whose bind was to complete its gang. */
  lastOfGang: string | undefined;
  /** Since when its gang has been short of its size, if Allot has noted that on this member. */
  gangBrokenAt?: number | undefined;
  /** When Allot marked it as a victim. */
  preemptedAt: number | undefined;
  /** The time limit that Allot bound it with, or has given it since. */
  grantedMs: number | undefined;
  timeAnswer: TimeAnswer | undefined;
  /** Kept for managed pods only, once they have finished. So is all that follows. */
  ending: Ending | undefined;
  /** The start and end of its attempt, to the millisecond where Allot saw them happen. It may end without a start. */
  placedAt: number | undefined;
  endedAt: number | undefined;
  /** Whether it was deleted before it had finished. */
  wasStopped: boolean;
  /** From its conditions, or from the scheduler as it stops the pod. */
  stopCause: StopCause | undefined;
  /** Set by the scheduler, for a pod with claims: its resources with what those count as. */
  withClaims?: Resources;
  /** Its own together with its Job's, oldest first. */
  changes: readonly JobChange[];
}

export interface Owner {
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
}

export interface Scheduled {
  readonly status: string;
  readonly reason: string | undefined;
  readonly message: string | undefined;
  readonly since: number | undefined;
}

export interface Ending {
  readonly at: number | undefined;
  /** Of the first container that failed, or else 0. Undefined if none ran. */
  readonly exitCode: number | undefined;
  readonly reason: string | undefined;
  readonly message: string | undefined;
}

/** What a pod of one of Allot's scheduler names says of itself. Alike pods share the object. */
export interface Managed extends Extensions {
  readonly schedulerName: string;
  readonly applicationId: string;
  /** As requested, by the pod or else by its PodGroup; empty if none is. */
  readonly queue: string;
  /** The key of the PodGroup that it names, which need not be a gang. */
  readonly podGroup?: string | undefined;
  /** Says why its PodGroup has not been read, while its queue or its gang depends on that. */
  readonly awaitsPodGroup?: string | undefined;
  readonly user: string;
  readonly groups: readonly string[];
  /** The user that it names, if admission has not vouched for that. It is then `nobody`'s. */
  readonly unvouchedUser?: string;
  /** Says which labels and annotations disagree or are not known, if any. */
  readonly conflict: string | undefined;
  readonly isPlaceholder: boolean;
  readonly taskGroup: string | undefined;
  /** The two annotations that declare a gang, as written. */
  readonly taskGroups: string | undefined;
  readonly gangParameters: string | undefined;
  /** Undefined leaves it to the PriorityClass. */
  readonly allowsPreemption: boolean | undefined;
  readonly mayPreempt: boolean;
  /** The lower of its annotation and its `activeDeadlineSeconds`. */
  readonly timeLimitMs: number | undefined;
  readonly gracePeriodMs: number;
  readonly priorityClass: string | undefined;
  readonly imagePullSecrets: readonly string[];
  /** The node of a DaemonSet's pod, in one of the system's namespaces. */
  readonly requiredNode: string | undefined;
}

export interface Node {
  readonly uid: string;
  readonly name: string;
  readonly capacity: Resources;
  readonly isCordoned: boolean;
  readonly isReady: boolean;
  readonly labels: Labels;
}

export interface Namespace {
  readonly name: string;
  readonly createdAt: number;
  /** Those that Allot reads. One that is malformed has its last good value here. */
  readonly annotations: Labels;
  /** Says which annotation is malformed and has its last good value, if any. */
  readonly warning: string | undefined;
  /** Says which is malformed and has no good value, if any. The namespace's pods wait until that is put right. */
  readonly fault: string | undefined;
}

export interface PriorityClass {
  readonly annotations: Labels;
}

export interface DisruptionBudget {
  readonly namespace: string;
  /** How many more of its pods may go. */
  readonly allowed: number;
  selects(labels: Labels): boolean;
}

export interface PodGroup {
  /** `api/namespace/name`. */
  readonly key: string;
  readonly api: PodGroupApi;
  readonly apiVersion: string;
  readonly namespace: string;
  readonly resourceVersion: string | undefined;
  readonly status: PodGroupStatus;
  readonly statusPath: string;
  readonly isGang: boolean;
  /** Empty if it names none. */
  readonly queue: string;
  /** Something that it requires and Allot cannot give. */
  readonly unsupported: string | undefined;
  readonly size: number;
  readonly topology: string | undefined;
  readonly preferredTopology?: readonly string[] | undefined;
}

export interface PodGroupStatus {
  readonly phase?: string;
  readonly running?: number;
  readonly succeeded?: number;
  readonly failed?: number;
  readonly conditions?: readonly Readonly<Record<string, string | undefined>>[];
}

/** Each is called after the change. */
export interface ClusterListener {
  /** A new pod, or a change in more than its conditions. */
  podChanged?(pod: Pod): void;
  podRemoved?(pod: Pod): void;
  /** The scheduler has given it another application id. */
  podMoved?(pod: Pod): void;
  batchJobChanged?(job: BatchJob): void;
  batchJobRemoved?(job: BatchJob): void;
  nodeChanged?(node: Node): void;
  nodeRemoved?(node: Node): void;
  /** Without `previous` it is new, even if an earlier namespace had its name. */
  namespaceChanged?(namespace: Namespace, previous: Namespace | undefined): void;
  namespaceRemoved?(name: string): void;
  /** Without a key, any may have. */
  podGroupChanged?(key: string | undefined): void;
  /** Any change to a pod that names it, even to its conditions alone. */
  podGroupMembersChanged?(key: string): void;
  /** A disruption budget of this namespace has changed or, without one, a priority class. */
  protectionChanged?(namespace: string | undefined): void;
}

/** The cluster as last seen. */
export interface ClusterView {
  pods(): Iterable<Pod>;
  nodes(): Iterable<Node>;
  node(name: string): Node | undefined;
  namespace(name: string): Namespace | undefined;
  priorityClass(name: string): PriorityClass | undefined;
  budgetsIn(namespace: string): Iterable<DisruptionBudget>;
  /** A text says why there is none. */
  podGroup(key: string): PodGroup | string;
  listen(listener: ClusterListener): void;
  /** Changes only what Allot keeps of the pod. */
  moveToApplication(pod: Pod, applicationId: string): void;
}

/** It holds nothing and never will. The API server binds no pod that is terminating. */
export function isOver(pod: Pod): boolean {
  return pod.isDeleted || isFinished(pod) || (pod.isTerminating && pod.node === undefined);
}

const SERVICE_KINDS = ['DaemonSet', 'ReplicaSet', 'ReplicationController', 'StatefulSet'];

/** Whether its controller keeps it running for ever. */
export function isService({ owner }: Pod): boolean {
  return owner !== undefined && SERVICE_KINDS.includes(owner.kind);
}

export function isFinished(pod: Pod): boolean {
  return pod.phase === 'Succeeded' || pod.phase === 'Failed';
}

export function withoutUnset(map: Readonly<Record<string, string | undefined>>): Labels {
  return Object.fromEntries(Object.entries(map).filter((entry): entry is [string, string] => entry[1] !== undefined));
}

export function boundAt({ scheduled, startedAt }: Pod): number | undefined {
  return (scheduled?.status === 'True' ? scheduled.since : undefined) ?? startedAt;
}

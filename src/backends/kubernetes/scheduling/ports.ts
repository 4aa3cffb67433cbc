// What the scheduler needs of the rest of the back end, and what it lets the rest see.
import type { Labels, Node, Pod } from '../cluster/model.js';
import type { ClaimState, Consumer } from '../devices/claims.js';
import type { Stop } from './stop.js';
import type { RawPod } from '../filters/raw.js';

/** Why a pod that is not bound has no ask in the engine. */
export interface Deferral {
  readonly kind:
    | 'gated'
    | 'on-hold'
    /** Its namespace has not been seen, or its user's groups are being looked up. */
    | 'admitting'
    /** The placeholders of its application are not all bound. The engine says what they wait for. */
    | 'gang'
    /** Its annotations are wrong, or disagree with those of its gang. */
    | 'misdeclared'
    | 'no-pod-group'
    /** An annotation of its namespace is malformed, and no good value is known. */
    | 'invalid-quota'
    /** Its whole gang has been undone or ended, and is not ready to start again. */
    | 'regrouping'
    /** The engine cannot count its request. */
    | 'refused'
    /** It is being failed or deleted. */
    | 'ending';
  /** A sentence for the pod's owner. */
  readonly message: string;
  /** The user who has put it on hold. */
  readonly by?: string;
}

export interface BindFailure {
  readonly stage: 'volumes' | 'binding';
  readonly node: string;
  readonly message: string;
}

/** A pod that has not finished. In the engine, its ask has the application's id and the pod's UID. */
export interface TaskView {
  readonly pod: Pod;
  /** Undefined for a foreign or gated pod, and for a placeholder that nothing needs. */
  readonly application: ApplicationInfo | undefined;
  readonly deferral: Deferral | undefined;
  /** Where it is bound, or is being bound. */
  readonly node: string | undefined;
  /** The latest, until it is bound. Its ask is not served before `retryAt`. */
  readonly bindFailure: (BindFailure & { readonly retryAt: number }) | undefined;
  /** Its bind may have to wait for volumes or devices. */
  readonly bindsClaims: boolean;
  /** Allot is deleting it. */
  readonly isEvicted: boolean;
}

export interface ApplicationInfo {
  /** `NAMESPACE/APPLICATION`. */
  readonly id: string;
  readonly namespace: string;
  readonly user: string;
  /** Undefined until it is placed. */
  readonly queue: string | undefined;
  /** No rule places it, so it is in the recovery queue. That has no quota, so it may keep its room but gain none. */
  readonly isStranded: boolean;
  readonly originator: Pod;
  /** With its placeholders. */
  readonly tasks: ReadonlySet<TaskView>;
}

export interface ClusterEvent {
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  /** The reason, unless given. */
  readonly action?: string;
  readonly message: string;
}

/** Hears what happens to managed pods. Its methods are called in the middle of changes, so they only take note. */
export interface Reporter {
  /** It has begun to wait, or its `deferral` or `bindFailure` has changed. */
  waiting(task: TaskView): void;
  /** It waits no more: its bind begins, another has bound it, or it has finished or gone. */
  stoppedWaiting(task: TaskView): void;
  /** Allot's bind has succeeded. */
  bound(task: TaskView, node: string): void;
  /** It has finished, or has been deleted before that. */
  ended(task: TaskView): void;
  podEvent(pod: Pod, event: ClusterEvent): void;
  nodeEvent(node: Node, event: ClusterEvent): void;
}

export type BindOutcome =
  /** Another scheduler may have been first, with another node. */
  | { readonly kind: 'bound'; readonly node: string }
  /** The pod is deleted or terminating, as the watch will tell. */
  | { readonly kind: 'gone' }
  /** It is known not to be bound. */
  | (BindFailure & { readonly kind: 'failed' });

export interface CreateFailure {
  /** `invalid` would be refused again, `denied` might be, and `unknown` is no answer at all. */
  readonly kind: 'invalid' | 'denied' | 'unknown';
  readonly message: string;
}

/** Resolves when a member of a gang may be bound, to the annotations to bind it with, or to nothing if it may not. */
export type Permit = () => Promise<Labels | undefined>;

export interface BindOptions {
  /** The limit in effect, which is noted on the pod. */
  readonly timeLimitMs: number | undefined;
  /** With one, the bind is first tried without effect. */
  readonly permit: Permit | undefined;
}

/** Every write that the scheduler makes. No promise rejects. A signal ends the retries. */
export interface Actions {
  bind(pod: Pod, node: string, stop: Stop, options: BindOptions): Promise<BindOutcome>;
  /** Sets `activeDeadlineSeconds`. False if that is refused. */
  setDeadline(pod: Pod, seconds: number, signal: AbortSignal): Promise<boolean>;
  /**
   * With `disruption`, the pod first gets a `DisruptionTarget` condition with that message. `graceMs` takes the place of
   * its own grace period, and shortens that of a deletion that is under way.
   */
  delete(pod: Pod, disruption: string | undefined, signal: AbortSignal, graceMs?: number): Promise<void>;
  /** Ends it in a way that keeps its Job from running its task again. */
  cancel(pod: Pod, signal: AbortSignal): Promise<void>;
  /** Null removes one. */
  annotate(pod: Pod, annotations: Readonly<Record<string, string | null>>, signal: AbortSignal): Promise<void>;
  fail(pod: Pod, reason: string, message: string, signal: AbortSignal): Promise<void>;
  /** Takes pods that do not run out of a resource claim and frees its devices, if that is still due when its turn comes. */
  freeClaim(claim: ClaimState, pods: readonly Consumer[], isDue: () => boolean): Promise<void>;
  /** One try. A pod of that name that exists already is no failure. */
  create(namespace: string, pod: RawPod): Promise<CreateFailure | undefined>;
}

// All that the reference remembers. No total is stored: each is counted from the asks whenever it is needed.
import type { LimitConfig, PartitionConfig, QueueTraits } from '../../../src/config/index.js';
import type {
  ApplicationSpec,
  ApplicationState,
  AskSpec,
  Decision,
  DeviceSpec,
  EvictionCause,
} from '../../../src/engine/index.js';
import { addTo, fitsRoom, less, sizeOf, type Amounts, type Total } from './amounts.js';
import { fitsOn, timesOnCards, wholeCards, type Want } from './cards.js';

export const RESERVE_AFTER_MS = 2_000;
export const RESERVATION_LIFE_MS = 3_600_000;
export const RETRY_MS = 15_000;

/** Whether a back end lets an ask with that constraint join the others on a node. */
export type Permit = (constraint: string, node: string, others: readonly AskSpec[]) => boolean;

export interface Cluster {
  now: number;
  config: PartitionConfig;
  root: Queue;
  nodes: Node[];
  /** The live ones, in order of arrival. */
  applications: Application[];
  decisions: Decision[];
  sequence: number;
  readonly startedAt: number;
  sweepAt?: number;
  /** By the queue in which a user or queue competes, a space, and its name. */
  readonly pasts: Map<string, Past>;
  /** Fair share stands as it did then. */
  changedAt: number;
  plan: readonly PlannedStart[];
  /** The nodes and the configuration as they were when the plan was last looked at. */
  planRestsOn: readonly unknown[];
  readonly deepBacklog: number;
  /** Whether more asks than that were pending when the cycle began. */
  isDeep: boolean;
  lastRoundAt: number;
  readonly permit: Permit | undefined;
  /** Hears of each kind of act, so that a run can tell what it has covered. */
  readonly note: (act: string) => void;
}

/** Timers that are due at one time fire in the order in which they were set. */
export interface Timer {
  readonly at: number;
  readonly order: number;
}

export interface Placement {
  readonly ask: Ask;
  readonly node: Node;
  /** What it is charged there, with its cards. */
  readonly size: Amounts;
}

export interface PlannedStart {
  readonly leader: Ask;
  /** The demand of its job. */
  readonly size: Amounts;
  readonly atLimit: boolean;
  /** Which of its job's flavors it is in. */
  readonly flavor: number;
  /** Undefined if it waits for work without a time limit. */
  readonly start: number | undefined;
  readonly end: number;
  readonly placements: readonly Placement[];
  /** It waits for a driver or a placeholder of these, which may not end until their other tasks have run. */
  readonly awaited: readonly Application[];
  /** What its job was when it was made. */
  readonly restsOn: readonly unknown[];
  isFresh: boolean;
}

export interface Past {
  readonly halfLifeMs: number;
  mean: Record<string, number>;
}

export interface Queue {
  readonly name: string;
  readonly path: string;
  readonly parent: Queue | undefined;
  children: Queue[];
  applications: Application[];
  traits: QueueTraits;
  template: QueueTraits;
  limits: readonly LimitConfig[];
  isLeaf: boolean;
  isDynamic: boolean;
  isDraining: boolean;
  shrinking?: Timer & { readonly since: number };
  /** Whether its jobs get to preempt in the round under way, and the times at which they will. */
  isDue?: boolean;
  dueAt?: number[];
}

export interface Node {
  readonly id: string;
  stated: Amounts;
  devices?: readonly DeviceSpec[];
  capacity: Amounts;
  drained: boolean;
  drainsAt?: number;
  attributes: Readonly<Record<string, string>>;
  foreign: { readonly key: string; readonly size: Amounts; readonly goneBy?: number }[];
  asks: Ask[];
  reservations: Ask[];
}

export interface Application {
  readonly spec: ApplicationSpec;
  readonly groups: readonly string[];
  readonly queue: Queue;
  readonly arrival: number;
  readonly ageAtArrival: number;
  submittedAt: number;
  state: ApplicationState;
  asks: Ask[];
  group?: string;
  hasStatedTime?: boolean;
  /** The key of the ask that made it Starting. */
  starter?: string;
  groupIsSettled?: boolean;
  isPaused?: boolean;
  hasQueueSlot?: boolean;
  hasUserSlot?: boolean;
  stateEnd?: Timer;
  gangTimeout?: Timer;
  backoffEndsAt?: number;
}

export interface WholeGang {
  readonly application: Application;
  readonly name: string;
  size: number;
  topology: string | undefined;
  preferredTopology?: readonly string[];
  /** It was whole, and some of it still runs. Its pending members are then placed one by one. */
  isRunning: boolean;
  /** It has stopped running since the last cycle. */
  hasStopped: boolean;
  /** The members for which it has preempted. */
  claimants: readonly Ask[];
}

/** Its size is what it asks for, that in the flavor being tried, or its charge while it has a node. */
export interface Ask extends Want {
  asked: Want;
  spec: AskSpec;
  readonly gang: WholeGang | undefined;
  readonly application: Application;
  priority: number;
  readonly createdAt: number;
  readonly arrival: number;
  size: Amounts;
  node?: Node;
  /** Its place in the order of allocation. */
  allocation?: number;
  evicting?: EvictionCause;
  /** When its time limit is up, and the timer for that until it has fired. */
  startedAt?: number;
  endsAt?: number;
  timeUp?: Timer;
  /** Set while it is being stopped. It is overdue once the timer `goneBy` has fired. */
  termination?: 'under way' | 'overdue';
  goneBy?: Timer;
  reservation?: { readonly node: Node; readonly at: number };
  claim?: { size: Amounts; victims: Ask[]; endsAt?: number };
  lastAttemptAt?: number;
  notBefore?: number;
  /** On a real ask, until its placeholder has gone. */
  swap?: { readonly placeholder: Ask; readonly node: Node };
}

export const isPending = (ask: Ask): boolean => ask.node === undefined && ask.swap === undefined;
export const isAllocated = (ask: Ask): boolean => ask.node !== undefined;
export const isReal = (ask: Ask): boolean => ask.node !== undefined && !ask.spec.placeholder;
export const isHeldPlaceholder = (ask: Ask): boolean => ask.node !== undefined && ask.spec.placeholder === true;
export const isLeaving = (ask: Ask): boolean => ask.termination === 'under way';
export const isStaying = (ask: Ask): boolean => isAllocated(ask) && !ask.evicting && !ask.termination;
export const hasClaim = (ask: Ask): boolean => ask.claim !== undefined;
export const isPinned = (ask: Ask): boolean => ask.spec.requiredNode !== undefined;
export const isDelayed = (cluster: Cluster, ask: Ask): boolean => cluster.now < (ask.notBefore ?? -Infinity);

export const isBackedOff = (cluster: Cluster, { backoffEndsAt }: Application): boolean =>
  cluster.now < (backoffEndsAt ?? -Infinity);

/** No reservation waits for it. */
export const neverEnds = (ask: Ask): boolean =>
  ask.termination ? ask.termination === 'overdue' : ask.spec.endless === true && ask.endsAt === undefined;

/** No plan waits for it. */
export const isFixed = (ask: Ask): boolean =>
  neverEnds(ask) || (isPinned(ask) && !ask.termination && ask.endsAt === undefined);

/** The limit that it would start with now, which may be Infinity. */
export function timeLimitOf({ spec, application }: Ask): number {
  if (spec.placeholder) return Infinity;
  if (spec.requiredNode !== undefined || (spec.ignoresTimeMax && spec.timeLimitMs)) return spec.timeLimitMs ?? Infinity;
  const { defaultTimeLimitMs, maxTimeLimitMs } = application.queue.traits.settings;
  return Math.min(spec.timeLimitMs ?? (defaultTimeLimitMs || Infinity), maxTimeLimitMs || Infinity);
}

export const graceOf = ({ spec }: Ask): number => spec.graceMs ?? 0;

export const timerFor = (cluster: Cluster, at: number): Timer => ({
  at: Math.max(at, cluster.now),
  order: cluster.sequence++,
});

export const waitingGangOf = ({ gang }: Ask): WholeGang | undefined => (gang?.isRunning === false ? gang : undefined);

/** In order of allocation. */
export const stayingIn = (gang: WholeGang): Ask[] =>
  gang.application.asks
    .filter((ask) => ask.gang === gang && isStaying(ask))
    .sort((a, b) => a.allocation! - b.allocation!);

/** The newest members of a gang, as many as it has beyond its size. */
export function isSurplus(ask: Ask): boolean {
  const newestFirst = ask.gang
    ? stayingIn(ask.gang).sort((a, b) => b.createdAt - a.createdAt || b.arrival - a.arrival)
    : [];
  return newestFirst.slice(0, Math.max(0, newestFirst.length - (ask.gang?.size ?? 0))).includes(ask);
}

/** All that goes if these are preempted. */
export const withGangs = (victims: readonly Ask[]): readonly Ask[] =>
  victims.some(({ gang }) => gang)
    ? [...new Set(victims.flatMap((ask) => (ask.gang && !isSurplus(ask) ? stayingIn(ask.gang) : ask)))]
    : victims;

/** The queue, then its ancestors. */
export function pathOf(queue: Queue): Queue[] {
  const path = [];
  for (let each: Queue | undefined = queue; each !== undefined; each = each.parent) path.push(each);
  return path;
}

/** Parents before children. */
export function subtree(queue: Queue, found: Queue[] = []): Queue[] {
  found.push(queue);
  for (const child of queue.children) subtree(child, found);
  return found;
}

export function applicationsIn(queue: Queue, found: Application[] = []): Application[] {
  found.push(...queue.applications);
  for (const child of queue.children) applicationsIn(child, found);
  return found;
}

export function asksOf(applications: readonly Application[], counts: (ask: Ask) => boolean): Ask[] {
  const found = [];
  for (const { asks } of applications) for (const ask of asks) if (counts(ask)) found.push(ask);
  return found;
}

export const totalIn = (queue: Queue, counts: (ask: Ask) => boolean): Amounts =>
  sizeOf(asksOf(applicationsIn(queue), counts));

export function maxOf(cluster: Cluster, queue: Queue): Amounts {
  if (queue.parent !== undefined) return queue.traits.max;
  return cluster.nodes.reduce<Total>((total, node) => addTo(total, node.capacity), {});
}

const usable = (node: Node): Amounts =>
  less(node.devices ? { ...node.capacity, ...wholeCards(node) } : node.capacity, node.foreign);

/** Whether it would fit if all that Allot has placed were gone. Foreign usage counts only by its amounts. */
export const couldHold = (ask: Ask, node: Node): boolean => fitsRoom(ask.size, usable(node)) && hasCardsFor(ask, node);

export const hasCardsFor = (ask: Ask, node: Node): boolean => timesOnCards(ask, node, wholeCards(node)) > 0;

export const couldBeFreed = (ask: Ask, node: Node, stays: (ask: Ask) => boolean): boolean =>
  couldHold(ask, node) && (!node.asks.some(stays) || fitsOn(ask, node, less(usable(node), node.asks.filter(stays))));

export const claimsOf = (asks: readonly Ask[]): Amounts => sizeOf(asks.flatMap(({ claim }) => claim ?? []));

export const available = (node: Node): Amounts => less(usable(node), node.asks);

/** A placeholder that is being replaced on its own node counts as its heir. */
export function permits(cluster: Cluster, { spec }: Ask, node: Node, others: readonly Ask[] = node.asks): boolean {
  if (spec.constraint === undefined || cluster.permit === undefined) return true;
  const specs = others.map((other) => (heirOf(other) ?? other).spec);
  return cluster.permit(spec.constraint, node.id, specs);
}

const heirOf = (ask: Ask): Ask | undefined =>
  ask.spec.placeholder
    ? ask.application.asks.find((each) => each.swap?.placeholder === ask && !each.swap.node.asks.includes(each))
    : undefined;

export const without = <T>(items: readonly T[], item: T): T[] => items.filter((each) => each !== item);
export const refOf = ({ spec }: Ask) => ({ application: spec.application, key: spec.key });

// Whole gangs: asks that start together or not at all, with no placeholders.
import type { QueueSettings } from '../../config/model.js';
import type { Limit } from '../../resources/limit.js';
import type { ResourceTypes } from '../../resources/resource-types.js';
import { Size, type Flavor } from '../../resources/size.js';
import { emptyVector } from '../../resources/vector.js';
import type { AskRef } from '../public/commands.js';
import { compareText } from '../structures/lists.js';
import type { Application } from './application.js';
import { newestFirst, ownHoldOf, type Ask } from './ask.js';
import type { Node } from './node.js';
import { addTo } from './room.js';

const NO_MEMBERS: ReadonlySet<Ask> = new Set();

export class WholeGang {
  readonly application: Application;
  readonly name: string;
  size: number;
  topology: string | undefined = undefined;
  preferredTopology: readonly string[] | undefined = undefined;
  /** How many tasks it has, in any phase. The gang is forgotten with the last. */
  members = 0;
  readonly pending = new Set<Ask>();
  /** How many tasks the `pending` asks stand for. */
  pendingTasks = 0;
  /** The allocated members that are not being stopped. */
  readonly staying = new Set<Ask>();
  /** It was whole and some of it still runs. Pending members are then ordinary asks. */
  isRunning = false;
  /** While it waits: the one member that is in the pending queue, on behalf of them all. */
  leader: Ask | undefined = undefined;
  /** It has changed, and gets a new leader before the next step. */
  isUnfiled = false;
  /** It has stopped running since it was last filed, so members may still have reservations of their own. */
  hasStopped = false;
  /** The members that hold a claim, after it has preempted. */
  claimants: readonly Ask[] = [];

  /** The one that is being tried. */
  flavor: Flavor | undefined = undefined;

  #request: GangRequest | undefined = undefined;
  #held: Size | undefined = undefined;
  #priority: number | undefined = undefined;
  #surplus: ReadonlySet<Ask> | undefined = undefined;
  #lastGrewAt: number | undefined = undefined;

  constructor(application: Application, name: string, size: number) {
    this.application = application;
    this.name = name;
    this.size = size;
  }

  get present(): number {
    return this.pendingTasks + this.staying.size;
  }

  /** How many members must be placed at once. */
  get needed(): number {
    return this.size - this.staying.size;
  }

  /** Undefined while it runs, or has too few members. */
  get request(): GangRequest | undefined {
    return this.flavor === undefined ? this.plainRequest : this.plainRequest?.inFlavor(this.flavor);
  }

  /** The same, as it was asked for. */
  get plainRequest(): GangRequest | undefined {
    if (this.#request?.isOutOfOrder === true) this.#request = undefined;
    if (this.#request !== undefined || this.isRunning || this.pendingTasks < this.needed) return this.#request;
    const [first] = this.staying;
    const asks = [...this.pending].sort((a, b) => a.sequence - b.sequence);
    return (this.#request = new GangRequest(
      asks,
      this.needed,
      ({ asked }) => asked,
      this.topology,
      first?.node?.domainBy(this.topology),
      this.preferredTopology,
    ));
  }

  /** After failed starts, it is not served before this time. */
  get delayedUntil(): number | undefined {
    const latest = this.request?.asks.reduce((sofar, ask) => Math.max(sofar, ask.delayedUntil ?? sofar), -Infinity);
    return latest === -Infinity ? undefined : latest;
  }

  /** What its queue loses if one staying member is preempted, as the others go too. */
  get held(): Size {
    return (this.#held ??= sumOf([...this.staying], this.application.world.types));
  }

  /** The highest of its staying members. */
  get priority(): number {
    return (this.#priority ??= [...this.staying].reduce((most, { priority }) => Math.max(most, priority), -Infinity));
  }

  /** The newest staying members, as many as it has beyond its size. It can do without them. */
  get surplus(): ReadonlySet<Ask> {
    if (this.needed >= 0) return NO_MEMBERS;
    return (this.#surplus ??= new Set([...this.staying].sort(newestFirst).slice(0, -this.needed)));
  }

  /** The latest start of a member beyond its size. */
  get lastGrewAt(): number {
    return (this.#lastGrewAt ??= [...this.surplus].reduce(
      (last, { startedAt }) => Math.max(last, startedAt),
      -Infinity,
    ));
  }

  forgetSums(): void {
    this.#request = this.#held = this.#priority = this.#surplus = this.#lastGrewAt = undefined;
  }

  /** Call it after a change to its members or its size. */
  refreshStanding(): void {
    const { brokenGangs, elasticGangs } = this.application.partition;
    const isBroken = this.needed > 0 && this.staying.size > 0 && this.pendingTasks > 0;
    if (isBroken || brokenGangs.size > 0) brokenGangs[isBroken ? 'add' : 'delete'](this);
    if (this.needed < 0 || elasticGangs.size > 0) elasticGangs[this.needed < 0 ? 'add' : 'delete'](this);
  }
}

/** The tasks of a request that have the same size and constraint. */
export class MemberGroup {
  readonly size: Size;
  readonly constraint: string | undefined;
  /** In order of arrival. The last may stand for more tasks than `count` leaves to it. */
  readonly asks: Ask[] = [];
  count = 0;
  #refs: AskRef[] | undefined = undefined;

  constructor(size: Size, constraint: string | undefined) {
    this.size = size;
    this.constraint = constraint;
  }

  /** One for each task. Only constraints need to know tasks by name. */
  get refs(): readonly AskRef[] {
    return (this.#refs ??= this.asks.flatMap((ask) => ask.refs));
  }
}

const NO_LEVELS: readonly string[] = [];

/** Tasks that must be placed at once: the members that a whole gang lacks, or a single task. */
export class GangRequest {
  readonly application: Application;
  readonly asks: readonly Ask[];
  /** How many tasks it has. */
  readonly count: number;
  /** The largest first, as they are the hardest to place. */
  readonly groups: readonly [MemberGroup, ...MemberGroup[]];
  readonly total: Size;
  readonly topology: string | undefined;
  /** The value of the topology in which members already run, if any do. */
  readonly domain: string | undefined;
  /** The tightest level first. */
  readonly preferredTopology: readonly string[];
  readonly isConstrained: boolean;
  /** The cluster's capacity, by which the groups were put in order. */
  readonly #capacity: Limit;
  #hold: { readonly settings: QueueSettings; readonly ms: number } | undefined = undefined;
  #flavors: Map<string, GangRequest> | undefined = undefined;

  /** Takes the first `count` tasks of these asks. */
  constructor(
    asks: readonly Ask[],
    count: number,
    sizeOf: (ask: Ask) => Size,
    topology?: string,
    domain?: string,
    preferredTopology: readonly string[] = NO_LEVELS,
  ) {
    const groups = new Map<number | string, MemberGroup>();
    let left = count;
    let taken = 0;
    for (; left > 0; taken++) {
      const ask = asks[taken] as Ask;
      const size = sizeOf(ask);
      const key = ask.constraint === undefined ? size.id : `${size.id} ${ask.constraint}`;
      let group = groups.get(key);
      if (group === undefined) groups.set(key, (group = new MemberGroup(size, ask.constraint)));
      group.asks.push(ask);
      group.count += Math.min(left, ask.count);
      left -= ask.count;
    }
    const { application } = asks[0] as Ask;
    const { capacity } = application.partition;
    const weightOf = ({ size }: MemberGroup): number =>
      Math.max(...size.types.map((type) => size.of(type) / (capacity.of(type) || 1)));
    this.#capacity = application.partition.root.budget.max;
    this.application = application;
    this.asks = asks.slice(0, taken);
    this.count = count;
    this.groups = [...groups.values()].sort((a, b) => weightOf(b) - weightOf(a)) as [MemberGroup];
    this.total = count === 1 ? this.groups[0].size : sumOf(this.groups, application.world.types);
    this.topology = topology;
    this.domain = domain;
    this.preferredTopology = preferredTopology;
    this.isConstrained = this.groups.some(({ constraint }) => constraint !== undefined);
  }

  inFlavor(flavor: Flavor): GangRequest {
    const { sizes } = this.application.world;
    const request =
      this.#flavors?.get(flavor.key) ??
      new GangRequest(
        this.asks,
        this.count,
        ({ asked }) => sizes.inFlavor(asked, flavor),
        this.topology,
        this.domain,
        this.preferredTopology,
      );
    (this.#flavors ??= new Map()).set(flavor.key, request);
    return request;
  }

  get isOutOfOrder(): boolean {
    return this.groups.length > 1 && this.#capacity !== this.application.partition.root.budget.max;
  }

  /** Whether the order of the nodes can decide if it fits, so that even a start elsewhere may let it in. */
  get dependsOnOrder(): boolean {
    return this.groups.length > 1 || (this.isConstrained && this.count > 1);
  }

  /** The longest that any member could hold its room. Infinity if one has no time limit. */
  get holdMs(): number {
    const { settings } = this.application.leaf;
    if (this.#hold?.settings !== settings) {
      this.#hold = { settings, ms: this.asks.reduce((longest, ask) => Math.max(longest, ownHoldOf(ask)), 0) };
    }
    return this.#hold.ms;
  }

  /** Whether neither a drain nor a drain time keeps it off the node now. */
  mayUse(node: Node): boolean {
    return !node.drained && (node.drainsAt === undefined || node.staysOpenFor(this.holdMs));
  }

  /** Undefined for a node that is of no use to it. */
  domainOf(node: Node): string | undefined {
    const domain = this.mayUse(node) ? node.domainBy(this.topology) : undefined;
    return this.domain === undefined || domain === this.domain ? domain : undefined;
  }

  /** The nodes of each domain in the order given, and the domains in order of their names. */
  divide(nodes: Iterable<Node>): Node[][] {
    const domains = new Map<string, Node[]>();
    for (const node of nodes) {
      const domain = this.domainOf(node);
      if (domain === undefined) continue;
      const known = domains.get(domain);
      if (known === undefined) domains.set(domain, [node]);
      else known.push(node);
    }
    return [...domains].sort(([a], [b]) => compareText(a, b)).map(([, members]) => members);
  }
}

/** No size in the catalogue has this id. */
const SUM_ID = -2;

export function sumOf(parts: readonly { readonly size: Size; readonly count: number }[], types: ResourceTypes): Size {
  const sums = emptyVector();
  for (const { size, count } of parts) addTo(sums, size, count);
  return Size.of(
    SUM_ID,
    Object.fromEntries(sums.map((sum, type) => [types.nameOf(type), sum / types.stepsIn(type)])),
    types,
  );
}

/** The ask's gang, if the ask waits for it instead of being placed alone. */
export function waitingGangOf({ gang, phase }: Ask): WholeGang | undefined {
  return gang !== undefined && !gang.isRunning && phase === 'pending' ? gang : undefined;
}

/** The ask whose place in the pending queue decides for this one. */
export function leaderOf(ask: Ask): Ask {
  return waitingGangOf(ask)?.leader ?? ask;
}

/** What has to be placed for the ask to start: its whole gang, or its own first task. */
export function requestOf(ask: Ask): GangRequest {
  return waitingGangOf(ask)?.request ?? new GangRequest([ask], 1, ({ size }) => size);
}

/** For how long a plan must expect the job to hold its room. Only a leaf with backfill goes by time limits. */
export function durationOf(ask: Ask): number {
  return ask.application.leaf.settings.backfill === 'off' ? Infinity : holdOf(ask);
}

/** For how long the job could hold its room, whatever its leaf. */
export function holdOf(ask: Ask): number {
  return waitingGangOf(ask)?.request?.holdMs ?? ownHoldOf(ask);
}

/** Whether the job could run past the node's drain time, if it started after that delay. A node's own daemon is exempt. */
export function outlasts(ask: Ask, node: Node, delayMs = 0): boolean {
  return node.drainsAt !== undefined && ask.requiredNode === undefined && !node.staysOpenFor(delayMs + holdOf(ask));
}

/** All that goes if these are preempted. */
export function withWholeGangs(victims: readonly Ask[]): readonly Ask[] {
  if (victims.every(({ gang }) => gang === undefined)) return victims;
  const all = new Set<Ask>();
  for (const unit of new Set(victims.map((victim) => victim.unit)))
    for (const member of unit instanceof WholeGang ? unit.staying : [unit]) all.add(member);
  return [...all];
}

/** What its queue loses if this allocation is preempted. */
export function lossFrom({ unit, size }: Ask): Size {
  return unit instanceof WholeGang && unit.staying.size > 0 ? unit.held : size;
}

// The pending queue: every class of a partition, arranged so that a search finds the first that can act.
//
// A refused class mostly stays where it is, in the main set of its leaf, because the shape tree passes over it at no
// cost. Only a refusal that shapes say nothing about moves it: to a blocked set, such as that of one user's limit, or
// to the wait list of a node or an application.
import { noteLayoutChange } from '../ledger/ledger.js';
import { NO_PLAN } from '../ledger/timeline.js';
import type { Application } from '../model/application.js';
import type { Partition } from '../model/partition.js';
import type { Queue } from '../model/queue.js';
import type { Watcher } from '../model/world.js';
import type { Timer } from '../structures/deadlines.js';
import { emptyList, Stack } from '../structures/lists.js';
import { ClassSet, type Blocker } from './class-set.js';
import { RESERVED_PASS, Shape, Trait, type AskClass, type Pass } from './classes.js';
import { QueueOrder } from './order.js';
import { Search } from './search.js';

/** A search that reads the blocked sets needs to say how far their tests bind it. */
export abstract class PendingSearch extends Search {
  plan = NO_PLAN;
  /** Whether it also wants jobs that will have quota only once time limits have freed it. */
  wantsLater = false;
  /** Whether it is a backfill pass, which a leaf may want in order of duration. */
  isBackfill = false;
  /** The classes that it has refused for a cause that should move them. */
  readonly refused: (readonly [AskClass, Blocker])[] = [];
}

/** Looking at an open blocked set in vain this often for each of its classes costs as much as dissolving it. */
const MISSES_PER_CLASS = 4;

const NO_CHILDREN = emptyList<QueueWork>();

/** What one pass has to look at in one queue's subtree. */
class Work {
  readonly parent: Work | undefined;
  /** How many classes are in sets, here and below. */
  classes = 0;
  /** Every trait that one of them has had since there were none. */
  traits = 0;
  missed = -1;
  isLeastKnown = false;
  readonly least = new Shape();
  /** The queue's own sets that have classes. Of the blocked ones, only the open are also in `open`. */
  main: ClassSet | undefined = undefined;
  readonly blocked = new Set<ClassSet>();
  readonly open = new Set<ClassSet>();

  constructor(parent: Work | undefined) {
    this.parent = parent;
  }
}

/** The pending queue's state for one queue. */
export class QueueWork extends QueueOrder {
  /** A leaf's classes, by key. */
  readonly classes = new Map<string, AskClass>();
  readonly passes: readonly [Work, Work, Work];
  /** In a deep backlog, the times at which asks of this leaf become old enough to preempt. */
  readonly roundTimers = new Map<number, Timer>();
  lastBooked = NaN;
  /** The leaf's only application with pending asks, if its rank has changed and the shape trees have not been told. */
  unannounced: Application | undefined = undefined;

  constructor(queue: Queue) {
    const parent = queue.parent && workOf(queue.parent);
    super(queue, parent);
    this.passes = [new Work(parent?.passes[0]), new Work(parent?.passes[1]), new Work(parent?.passes[2])];
  }

  /** Of all classes in the sets here and below. */
  least(pass: Pass): Shape {
    const work = this.passes[pass];
    const { least } = work;
    if (work.isLeastKnown) return least;
    work.isLeastKnown = true;
    least.clear();
    if (work.main !== undefined) least.include(work.main.tree.least);
    for (const set of work.blocked) least.include(set.tree.least);
    for (const child of this.children) if (child.passes[pass].classes > 0) least.include(child.least(pass));
    return least;
  }

  /** Searches the subtree in order of service, up to the first leaf in which something passes. */
  search(search: PendingSearch, pass: Pass): void {
    const work = this.passes[pass];
    const { stamp, doubts } = search;
    if (work.classes === 0 || (work.missed === stamp && stamp >= 0)) return;
    if (!search.isFiltering || search.admits(this.queue, this.least(pass))) {
      if (this.classes.size > 0) this.searchOwn(search, pass);
      const children = search.found === undefined && this.queue.children.size > 0 ? this.children : NO_CHILDREN;
      for (let at = 0; at < children.length && search.found === undefined; at++)
        (children[at] as QueueWork).search(search, pass);
    }
    if (search.doubts === doubts && stamp >= 0) work.missed = stamp;
  }

  /** The class that is served before all others here and below, if that is plain without a search. */
  head(pass: Pass): AskClass | undefined {
    const { main, open } = this.passes[pass];
    if (this.classes.size === 0) return this.children[0]?.head(pass);
    return open.size > 0 || this.queue.settings.fairShareHalfLifeMs > 0 ? undefined : main?.tree.first;
  }

  /** Searches the queue's own classes. */
  searchOwn(search: PendingSearch, pass: Pass): void {
    const { queue } = this;
    const work = this.passes[pass];
    search.byDuration = search.isBackfill && queue.settings.backfill === 'shortest-first';
    work.main?.search(search, queue, undefined);
    if (work.blocked.size === 0) return;
    const isLater = search.wantsLater && (work.traits & Trait.mayBeTopJob) !== 0;
    for (const set of isLater ? work.blocked : work.open) {
      const { blocker, tree } = set;
      const before = search.doubts;
      if (blocker?.admits(tree.least, search.plan, isLater)) {
        set.search(search, queue, (shape) => blocker.admits(shape, search.plan, isLater));
      }
      if (!set.isOpen) continue;
      set.misses = search.doubts === before ? set.misses + 1 : 0;
      if (blocker?.admits(tree.least, NO_PLAN, false) === false) {
        set.isOpen = false;
        work.open.delete(set);
      } else if (set.misses > MISSES_PER_CLASS * tree.size) pendingOf(queue.partition).idleSets.add(set);
    }
  }
}

export function workOf(queue: Queue): QueueWork {
  return (queue.pendingSlot as QueueWork | undefined) ?? (queue.pendingSlot = new QueueWork(queue));
}

/** The children that have something pending, the first to be served first. */
export function childrenInOrder(queue: Queue): Queue[] {
  return workOf(queue).children.map((child) => child.queue);
}

/** All that waits for news of one budget, node or application. */
class WaitList implements Watcher {
  readonly classes = new Set<AskClass>();
  /** By leaf, pass and name. */
  readonly sets = new Map<string, { readonly set: ClassSet; readonly work: Work }>();
  isNotified = false;
  readonly #pending: PendingQueue;

  constructor(pending: PendingQueue) {
    this.#pending = pending;
  }

  /** The news is read before the next step, so that a burst of releases costs one look. */
  notify(): void {
    if (this.isNotified || this.classes.size + this.sets.size === 0) return;
    this.isNotified = true;
    this.#pending.notified.push(this);
  }
}

export class PendingQueue {
  /** In no order. */
  readonly classes = emptyList<AskClass>();
  /** The classes that are new, or have been refused for a new cause, since their reasons were last recorded. */
  readonly unexplained = new Set<AskClass>();
  /** Applications whose place in their leaf may have changed. */
  readonly unranked = new Stack<Application>();
  readonly notified = new Stack<WaitList>();
  /** Open blocked sets in which searches keep finding nothing. Their limit is no longer what holds their classes back. */
  readonly idleSets = new Set<ClassSet>();
  /** Whether the backlog is deep, as its asks are filed now. */
  isDeep = false;
  /** The clock's version at which no pass found anything to do. Any new or woken class resets it. */
  idleAt = -1;
  /** In a deep backlog, the leaves that are owed a round of preemption. */
  readonly dueLeaves = new Set<Queue>();
  /** The next stamp for a search. */
  stamps = 0;

  add(askClass: AskClass): void {
    askClass.index = this.classes.push(askClass) - 1;
    workOf(askClass.leaf).classes.set(askClass.key, askClass);
    if (askClass.pass !== RESERVED_PASS) this.unexplained.add(askClass);
    this.wake(askClass);
    if (askClass.leaf.partition.drainingNodes.size > 0) watchDrainTimes(askClass);
  }

  remove(askClass: AskClass): void {
    const last = this.classes.pop() as AskClass;
    if (last !== askClass) this.classes[(last.index = askClass.index)] = last;
    workOf(askClass.leaf).classes.delete(askClass.key);
    askClass.releaseSearches();
    this.unexplained.delete(askClass);
    askClass.drainTimer?.cancel();
    takeOut(askClass);
  }

  /** Puts the class into the main set of its leaf, to be looked at afresh. */
  wake(askClass: AskClass): void {
    takeOut(askClass);
    const work = workOf(askClass.leaf).passes[askClass.pass];
    work.main ??= new ClassSet(undefined, ({ tree }) => {
      if (tree.size === 0) work.main = undefined;
      countOut(work);
    });
    countIn(askClass, work.main, work);
    this.idleAt = -1;
  }

  block(askClass: AskClass, { subject, set: blocker }: Blocker): void {
    const list = (subject.watcher as WaitList | undefined) ?? (subject.watcher = new WaitList(this));
    const key = `${askClass.leaf.path} ${askClass.pass} ${blocker?.name ?? ''}`;
    if (askClass.set !== undefined && askClass.set === list.sets.get(key)?.set) return;
    takeOut(askClass);
    if (askClass.pass !== RESERVED_PASS) this.unexplained.add(askClass);
    if (blocker === undefined) {
      askClass.waitsWith = list.classes.add(askClass);
      return;
    }
    const work = workOf(askClass.leaf).passes[askClass.pass];
    const set =
      list.sets.get(key)?.set ??
      new ClassSet(blocker, (self) => {
        if (self.tree.size === 0) for (const sets of [work.blocked, work.open]) sets.delete(self);
        if (self.tree.size === 0) list.sets.delete(key);
        countOut(work);
      });
    list.sets.set(key, { set, work });
    // The next search closes it, unless the limit has room for some of its classes.
    set.isOpen = true;
    for (const sets of [work.blocked, work.open]) sets.add(set);
    countIn(askClass, set, work);
  }

  /** Call it after each search. A search cannot move classes itself, as it is reading the sets. */
  moveRefused({ refused }: PendingSearch): void {
    for (let next = refused.pop(); next !== undefined; next = refused.pop()) this.block(next[0], next[1]);
  }

  /** Acts on the news since the last step. */
  catchUp(): void {
    for (let list = this.notified.pop(); list !== undefined; list = this.notified.pop()) {
      list.isNotified = false;
      for (const askClass of list.classes) this.wake(askClass);
      for (const { set, work } of list.sets.values()) {
        if (set.isOpen || set.blocker?.admits(set.tree.least, NO_PLAN, false) === false) continue;
        set.isOpen = true;
        work.open.add(set);
      }
    }
    if (this.idleSets.size === 0) return;
    for (const set of this.idleSets) for (const askClass of set.tree.classes) this.wake(askClass);
    this.idleSets.clear();
  }
}

export function pendingOf(partition: Partition): PendingQueue {
  return (partition.pendingSlot as PendingQueue | undefined) ?? (partition.pendingSlot = new PendingQueue());
}

/** Time alone closes a draining node to a job, and the plan and the reservations must then let go of that node. */
export function watchDrainTimes(askClass: AskClass): void {
  const {
    drainingNodes,
    world: { clock },
  } = askClass.leaf.partition;
  let next = Infinity;
  for (const { drainsAt = Infinity } of drainingNodes) {
    const lastStart = drainsAt - askClass.nodeSearch.holdMs;
    if (lastStart >= clock.now) next = Math.min(next, lastStart + 1);
  }
  askClass.drainTimer?.cancel();
  askClass.drainTimer = next < Infinity ? clock.set(next, loseDrainingNode, askClass) : undefined;
}

function loseDrainingNode(askClass: AskClass): void {
  const { partition } = askClass.leaf;
  noteLayoutChange(partition);
  for (const node of partition.drainingNodes) if (node.reservations.length > 0) partition.doubtedNodes.add(node);
  watchDrainTimes(askClass);
}

function takeOut(askClass: AskClass): void {
  askClass.set?.remove(askClass);
  askClass.waitsWith?.delete(askClass);
  askClass.waitsWith = undefined;
}

function countIn(askClass: AskClass, set: ClassSet, own: Work): void {
  set.add(askClass);
  for (let work: Work | undefined = own; work !== undefined; work = work.parent) {
    work.classes++;
    work.traits |= askClass.shape.traits;
    work.missed = -1;
    if (work.isLeastKnown) work.least.include(askClass.shape);
  }
}

function countOut(own: Work): void {
  for (let work: Work | undefined = own; work !== undefined; work = work.parent) {
    if (--work.classes === 0) work.traits = 0;
    work.isLeastKnown = false;
  }
}

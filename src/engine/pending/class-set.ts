// The classes of one leaf that a search looks at together.
import type { Plan } from '../ledger/timeline.js';
import type { UsageAccount } from '../model/application.js';
import type { Partition } from '../model/partition.js';
import type { Queue } from '../model/queue.js';
import type { Watched } from '../model/world.js';
import { emptyList, insertAt, partitionPoint, removeAt } from '../structures/lists.js';
import type { AskClass, Shape } from './classes.js';
import { isPositionBefore } from './order.js';
import type { Admits, Search } from './search.js';
import { ShapeTree } from './shape-tree.js';

/** What must change for a refused class to be worth another look, where any gain of room would be too broad. */
export interface Blocker {
  /** The budget, node or application whose watcher hears of that change. */
  readonly subject: Watched;
  /**
   * With this, the classes form a blocked set, which is searched whenever the test lets its least shape through. So a
   * release that makes room for one job costs the same however many wait. Without it, any news wakes them all.
   */
  readonly set?: {
    /** Tells apart the sets of one subject. */
    readonly name: string;
    /** With `isLater`, room that time limits are sure to free counts too. */
    admits(shape: Shape, plan: Plan, isLater: boolean): boolean;
  };
}

/** Under fair share, after so many jobs that differ only by user, asking the users in their order is quicker. */
const MOST_TIES = 8;

/** One user's classes in one set. */
class UserTree extends ShapeTree {
  readonly account: UsageAccount;
  readonly set: ClassSet;
  hasMoved = false;
  isListed = false;

  constructor(account: UsageAccount, set: ClassSet) {
    super(true);
    this.account = account;
    this.set = set;
  }
}

export class ClassSet {
  readonly tree = new ShapeTree(false);
  readonly blocker: Blocker['set'];
  /** Whether searches look at it. */
  isOpen = false;
  /** How many searches have found nothing here since one last did. */
  misses = 0;
  readonly #onRemove: (set: ClassSet) => void;

  /** Under fair share, and only once a search has needed them: each user's tree, and those trees in order of service. */
  #users: Map<UsageAccount, UserTree> | undefined = undefined;
  readonly #order = emptyList<UserTree>();
  readonly #moved = emptyList<UserTree>();
  #sharesVersion = -1;

  constructor(blocker: Blocker['set'], onRemove: (set: ClassSet) => void) {
    this.blocker = blocker;
    this.#onRemove = onRemove;
  }

  add(askClass: AskClass): void {
    askClass.set = this;
    this.tree.add(askClass);
    if (this.#users !== undefined) this.#addToUser(askClass, this.#users);
  }

  remove(askClass: AskClass): void {
    askClass.set = undefined;
    this.tree.remove(askClass);
    const tree = askClass.account && this.#users?.get(askClass.account);
    if (tree !== undefined) {
      tree.remove(askClass);
      this.noteMove(tree);
      if (tree.size === 0) this.#users?.delete(tree.account);
      if (tree.size === 0) treesOf(tree.account).delete(tree);
    }
    this.#onRemove(this);
  }

  touch(askClass: AskClass): void {
    this.tree.touch(askClass);
    const tree = askClass.account && this.#users?.get(askClass.account);
    if (tree === undefined) return;
    tree.touch(askClass);
    this.noteMove(tree);
  }

  noteMove(tree: UserTree): void {
    if (!tree.hasMoved) this.#moved.push(tree);
    tree.hasMoved = true;
  }

  search(search: Search, leaf: Queue, blocker: Admits | undefined): void {
    const isFair = leaf.settings.fairShareHalfLifeMs > 0;
    const asksUsers = this.#users !== undefined && !search.isFiltering && !search.byDuration;
    if (!asksUsers && this.tree.search(search, leaf, blocker, isFair ? MOST_TIES : undefined)) return;
    for (const tree of this.#usersInOrder(leaf.partition)) {
      if (search.found !== undefined && !search.byDuration && !search.isBetter(tree.first.shape, tree.first)) {
        search.doubts++;
        return;
      }
      tree.search(search, leaf, blocker);
    }
  }

  #addToUser(askClass: AskClass, users: Map<UsageAccount, UserTree>): void {
    const account = askClass.account as UsageAccount;
    let tree = users.get(account);
    if (tree === undefined) {
      users.set(account, (tree = new UserTree(account, this)));
      treesOf(account).add(tree);
    }
    tree.add(askClass);
    this.noteMove(tree);
  }

  #usersInOrder(partition: Partition): readonly UserTree[] {
    if (this.#users === undefined) {
      this.#users = new Map();
      for (const askClass of this.tree.classes) this.#addToUser(askClass, this.#users);
    }
    const isBefore = (a: UserTree, b: UserTree): boolean => isPositionBefore(a.first, b.first);
    const moved = this.#moved;
    const order = this.#order;
    for (const tree of moved) if (tree.isListed) removeAt(order, order.indexOf(tree));
    partition.shares?.followTime();
    const isUnsorted = this.#sharesVersion !== partition.sharesVersion || moved.length > 1 + order.length / 8;
    for (const tree of moved) {
      tree.hasMoved = false;
      tree.isListed = tree.size > 0;
      if (tree.isListed) insertAt(order, isUnsorted ? order.length : partitionPoint(order, tree, isBefore), tree);
    }
    if (isUnsorted) order.sort((a, b) => (isBefore(a, b) ? -1 : 1));
    moved.length = 0;
    this.#sharesVersion = partition.sharesVersion;
    return order;
  }
}

function treesOf(account: UsageAccount): Set<UserTree> {
  return (account.pendingSlot ??= new Set()) as Set<UserTree>;
}

/** Call it when the user's share has changed by a charge. */
export function noteShareChange(account: UsageAccount): void {
  if (account.pendingSlot !== undefined) for (const tree of treesOf(account)) tree.set.noteMove(tree);
}

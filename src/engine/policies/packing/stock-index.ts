// Finds the node on which a task costs least. Nodes with the same stock are judged once, and most stocks are ruled out
// by a bound on their cost, so the answer is that of trying every node.
import { WHOLE_GPU } from '../../../resources/gpus.js';
import { nodeIndexOf } from '../../ledger/node-index.js';
import { isNodeBefore } from '../../ledger/node-order.js';
import { suits } from '../../model/cards.js';
import type { Node } from '../../model/node.js';
import type { Partition } from '../../model/partition.js';
import { Appraisal, type Measure, type Need } from './measure.js';
import { stocksOf, type Stock } from './stock.js';

/** Groups are shelved by the most that is free of one card, in steps of this many thousandths. */
const SHELF_STEP = 100;
/** So that rounding cannot lift a bound above the cost. */
const SLACK = 1e-3;

interface Member {
  readonly node: Node;
  /** The node's, when it joined. */
  readonly score: number;
  readonly group: Group;
}

interface Group {
  readonly key: string;
  readonly stock: Stock;
  /** In the reverse of the node order, since it is mostly the first that leaves. */
  readonly members: Member[];
  readonly shelf: Group[];
  /** Its place on the shelf. */
  at: number;
  appraisal: Appraisal | undefined;
}

export interface Choice {
  readonly node: Node;
  readonly stock: Stock;
  /** What is free of the cards to take. */
  readonly free: number;
  /** In whole thousandths of a GPU. */
  readonly cost: number;
}

export class StockIndex {
  readonly #partition: Partition;
  readonly #groups = new Map<string, Group>();
  readonly #shelves = Array.from({ length: WHOLE_GPU / SHELF_STEP + 1 }, (): Group[] => []);
  readonly #membersOf = new Map<Node, readonly Member[]>();
  /** In the node index's log of changes. */
  #mark = -1;

  constructor(partition: Partition) {
    this.#partition = partition;
  }

  /** Among the open nodes that `accepts` allows. Equal costs go by `compareStocks`, and then by the node order. */
  cheapest(measure: Measure, need: Need, accepts: (node: Node) => boolean): Choice | undefined {
    this.#catchUp();
    const { gpus } = need;
    let best: Choice | undefined;
    for (let level = Math.ceil((gpus?.each ?? 0) / SHELF_STEP); level < this.#shelves.length; level++) {
      const shelf = this.#shelves[level] as Group[];
      for (const group of shelf) {
        const { stock } = group;
        if (!mayHold(stock, need)) continue;
        if (group.appraisal?.measure !== measure) group.appraisal = new Appraisal(measure, stock);
        if (gpus === undefined || stock.wholeCards >= gpus.cards) best = better(best, group, need, WHOLE_GPU, accepts);
        if (gpus === undefined) continue;
        const { gaps } = stock;
        for (let at = 0; at < gaps.length && (gaps[at] as number) >= gpus.each; at++)
          if (at === 0 || gaps[at] !== gaps[at - 1]) best = better(best, group, need, gaps[at] as number, accepts);
      }
      this.#partition.world.noteNodesRead(shelf.length);
      // No node is better for a task without GPUs than one that has none free.
      if (best?.stock.free === 0) break;
    }
    return best;
  }

  #catchUp(): void {
    const { changes, byId } = nodeIndexOf(this.#partition);
    if (changes.reaches(this.#mark)) for (let at = this.#mark; at < changes.end; at++) this.#refile(changes.at(at));
    else for (const node of new Set([...this.#membersOf.keys(), ...byId.toReversed()])) this.#refile(node);
    this.#mark = changes.mark();
  }

  #refile(node: Node): void {
    for (const member of this.#membersOf.get(node) ?? []) this.#leave(member);
    if (!node.isOpen) this.#membersOf.delete(node);
    else
      this.#membersOf.set(
        node,
        stocksOf(node).map((stock) => this.#join(node, stock)),
      );
  }

  #join(node: Node, stock: Stock): Member {
    const { key } = stock;
    let group = this.#groups.get(key);
    if (group === undefined) {
      const shelf = this.#shelves[Math.ceil(stock.largest / SHELF_STEP)] as Group[];
      this.#groups.set(key, (group = { key, stock, members: [], shelf, at: shelf.length, appraisal: undefined }));
      shelf.push(group);
    }
    const member = { node, score: node.score, group };
    group.members.splice(placeOf(member), 0, member);
    return member;
  }

  #leave(member: Member): void {
    const { group } = member;
    group.members.splice(placeOf(member), 1);
    if (group.members.length > 0) return;
    this.#groups.delete(group.key);
    const last = group.shelf.pop() as Group;
    if (last !== group) group.shelf[(last.at = group.at)] = last;
  }
}

function mayHold(stock: Stock, { vcore, memory, gpus }: Need): boolean {
  if (stock.vcore < vcore || stock.memory < memory) return false;
  return gpus === undefined || (suits(stock, gpus) && (stock.isShareable || gpus.each === WHOLE_GPU));
}

/** The better of the rival, and of the first node in the group that accepts the task on a card with that much free. */
function better(
  rival: Choice | undefined,
  { stock, members, appraisal }: Group,
  need: Need,
  free: number,
  accepts: (node: Node) => boolean,
): Choice | undefined {
  const leadAt = (cost: number): number => (rival ? rival.cost - cost || compareStocks(rival.stock, stock) : 1);
  if (leadAt(Math.round((appraisal as Appraisal).leastCostOf(need, free) - SLACK)) < 0) return rival;
  const cost = Math.round((appraisal as Appraisal).costOf(need, free));
  const lead = leadAt(cost);
  for (let at = lead < 0 ? -1 : members.length - 1; at >= 0; at--) {
    const { node } = members[at] as Member;
    if (lead === 0 && rival !== undefined && !goesBefore(node, stock, free, rival)) break;
    if (accepts(node)) return { node, stock, free, cost };
  }
  return rival;
}

/** Fewer free GPUs go first, which keeps the others together, and then fewer GPUs in all. */
function compareStocks(a: Stock, b: Stock): number {
  return a.free - b.free || a.cards - b.cards;
}

/** On one node the fuller card goes first. The order of the groups, which a copy does not share, must never decide. */
function goesBefore(node: Node, stock: Stock, free: number, rival: Choice): boolean {
  if (node !== rival.node) return isNodeBefore(node, rival.node.score, rival.node.id);
  return free === rival.free ? stock.kindKey < rival.stock.kindKey : free < rival.free;
}

/** Where the member is, or belongs, in its group. */
function placeOf({ node: { id }, score, group: { members } }: Member): number {
  let [low, high] = [0, members.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    const other = members[middle] as Member;
    if (other.score > score || (other.score === score && other.node.id > id)) low = middle + 1;
    else high = middle;
  }
  return low;
}

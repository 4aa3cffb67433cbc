import { emptyVector, setAmount, type Vector } from '../../resources/vector.js';
import type { Node } from '../model/node.js';
import { emptyList, insertAt, removeAt, Stack } from '../structures/lists.js';
const LARGEST_BLOCK = 32;

/** A run of neighbours in the order. A search skips it whole when `most` is too little. */
export class Block {
  readonly nodes: Node[];
  /** Those of its nodes, so that finding a place reads no node but on a tie. */
  readonly scores = emptyVector();
  /** At least what any one of its nodes has available. Removing a node leaves it too high until `tighten`. */
  readonly most: Vector = emptyVector();
  /** No node of it is after this place, and all those of later blocks are. The last block has no bound. */
  lastScore = NaN;
  lastId = '';

  constructor(nodes: Node[]) {
    this.nodes = nodes;
    this.scores.length = 0;
    for (const node of nodes) {
      node.blockSlot = this;
      this.scores.push(node.score);
    }
    this.tighten();
  }

  admit({ room: { free: available } }: Node): void {
    const { most } = this;
    for (let type = 0; type < available.length; type++) {
      const amount = available[type] as number;
      if (type >= most.length || amount > (most[type] as number)) setAmount(most, type, amount);
    }
  }

  tighten(): void {
    this.most.fill(0);
    for (const node of this.nodes) this.admit(node);
  }

  /** The index of its first node at or after this place. */
  indexOf(score: number, id: string): number {
    const { nodes, scores } = this;
    let low = 0;
    let high = nodes.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      const other = scores[middle] as number;
      if (other < score || (other === score && (nodes[middle] as Node).id < id)) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  add(node: Node): void {
    const { nodes, scores } = this;
    const index = this.indexOf(node.score, node.id);
    for (let at = nodes.length; at > index; at--) {
      nodes[at] = nodes[at - 1] as Node;
      scores[at] = scores[at - 1] as number;
    }
    nodes[index] = node;
    scores[index] = node.score;
    node.blockSlot = this;
    this.admit(node);
  }

  remove(node: Node): void {
    const { nodes, scores } = this;
    for (let at = nodes.indexOf(node) + 1; at < nodes.length; at++) {
      nodes[at - 1] = nodes[at] as Node;
      scores[at - 1] = scores[at] as number;
    }
    nodes.pop();
    scores.pop();
    node.blockSlot = undefined;
  }

  /** Gives up its later half. */
  split(): Block {
    const later = new Block(this.nodes.splice(LARGEST_BLOCK / 2));
    const last = this.nodes.at(-1) as Node;
    later.lastScore = this.lastScore;
    later.lastId = this.lastId;
    this.lastScore = last.score;
    this.lastId = last.id;
    this.scores.length = this.nodes.length;
    return later;
  }
}

export function isNodeBefore(node: Node, score: number, id: string): boolean {
  return node.score < score || (node.score === score && node.id < id);
}

/**
 * Open nodes by score and then id, in blocks, so that moving one is cheap. Moves wait until the order is read: on a
 * full cluster, where each search looks only at the node that has just gained room, it seldom is.
 */
export class NodeOrder {
  readonly #blocks = emptyList<Block>();
  readonly #misplaced = new Stack<Node>();

  /** None is empty. */
  get blocks(): readonly Block[] {
    if (this.#misplaced.size > 0) this.#catchUp();
    return this.#blocks;
  }

  noteChange(node: Node): void {
    if (!node.isMisplaced) this.#misplaced.push(node);
    node.isMisplaced = true;
    // A drained node may be leaving for good, and must not be kept alive here.
    if (node.drained) this.#catchUp();
  }

  #catchUp(): void {
    const misplaced = this.#misplaced;
    for (let at = 0; at < misplaced.size; at++) this.#remove(misplaced.at(at));
    for (let node = misplaced.pop(); node !== undefined; node = misplaced.pop()) {
      node.isMisplaced = false;
      if (node.isOpen) this.#add(node);
    }
  }

  #add(node: Node): void {
    const blockIndex = this.blockAt(node.score, node.id);
    const block = blockIndex < this.#blocks.length ? this.#blocks[blockIndex] : undefined;
    if (block === undefined) this.#blocks.push(new Block([node]));
    else block.add(node);
    if (block !== undefined && block.nodes.length > LARGEST_BLOCK)
      insertAt(this.#blocks, blockIndex + 1, block.split());
  }

  #remove(node: Node): void {
    const block = node.blockSlot as Block | undefined;
    block?.remove(node);
    if (block?.nodes.length === 0) removeAt(this.#blocks, this.#blocks.indexOf(block));
  }

  /** The index in `blocks`, which must have been read, of the one that this place belongs to. */
  blockAt(score: number, id: string): number {
    const blocks = this.#blocks;
    let low = 0;
    let high = blocks.length - 1;
    while (low < high) {
      const middle = (low + high) >> 1;
      const { lastScore, lastId } = blocks[middle] as Block;
      if (lastScore < score || (lastScore === score && lastId < id)) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

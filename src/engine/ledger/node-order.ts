import { emptyVector, setAmount, type Vector } from '../../resources/vector.js';
import type { Node } from '../model/node.js';
import { emptyList, insertAt, removeAt, Stack } from '../structures/lists.js';

const LARGEST_BLOCK = 32;

/** A run of neighbours in the order. A search skips it whole when `most` is too little. */
export class Block {
  readonly nodes: Node[];
  /** At least what any one of its nodes has available. Removing a node leaves it too high until `tighten`. */
  readonly most: Vector = emptyVector();

  constructor(nodes: Node[]) {
    this.nodes = nodes;
    for (const node of nodes) node.blockSlot = this;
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
    const blockIndex = Math.min(this.blockAt(node.score, node.id), this.#blocks.length - 1);
    if (blockIndex < 0) {
      this.#blocks.push(new Block([node]));
      return;
    }
    const block = this.#blocks[blockIndex] as Block;
    insertAt(block.nodes, this.indexIn(block, node.score, node.id), node);
    block.admit(node);
    node.blockSlot = block;
    if (block.nodes.length > LARGEST_BLOCK) {
      insertAt(this.#blocks, blockIndex + 1, new Block(block.nodes.splice(LARGEST_BLOCK / 2)));
    }
  }

  #remove(node: Node): void {
    const block = node.blockSlot as Block | undefined;
    if (block === undefined) return;
    node.blockSlot = undefined;
    removeAt(block.nodes, block.nodes.indexOf(node));
    if (block.nodes.length === 0) removeAt(this.#blocks, this.#blocks.indexOf(block));
  }

  /** The index in `blocks`, which must have been read, of the first with a node at or after this place. */
  blockAt(score: number, id: string): number {
    const blocks = this.#blocks;
    let low = 0;
    let high = blocks.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      const { nodes } = blocks[middle] as Block;
      if (isNodeBefore(nodes[nodes.length - 1] as Node, score, id)) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** The index of the block's first node at or after this place. */
  indexIn({ nodes }: Block, score: number, id: string): number {
    let low = 0;
    let high = nodes.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (isNodeBefore(nodes[middle] as Node, score, id)) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

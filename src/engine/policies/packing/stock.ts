import { GPU, WHOLE_GPU } from '../../../resources/gpus.js';
import { amountIn } from '../../../resources/vector.js';
import { NO_MODEL } from '../../model/cards.js';
import type { GpuKind } from '../../model/gpu-kinds.js';
import type { Node } from '../../model/node.js';
import { insertAt, partitionPoint } from '../../structures/lists.js';

export const MEBIBYTE = 2 ** 20;

/** All that packing reads of a node at one time: its free GPUs of one kind, and the cores and memory that are free beside them. */
export class Stock implements GpuKind {
  readonly node: Node;
  readonly score: number;
  readonly model: string;
  readonly memoryBytes: number;
  /** False for GPUs that the node only counts. */
  readonly isShareable: boolean;
  /** Names those three. It is empty for a node without a GPU that works. */
  readonly kind: string;
  readonly vcore: number;
  readonly mebibytes: number;
  /** Its healthy cards, and how many of those nothing uses. */
  cards = 0;
  wholeCards = 0;
  /** What is free of each card that is partly used, in thousandths. The largest comes first. */
  readonly gaps: number[] = [];
  /** Of all the cards together, in thousandths. */
  free = 0;
  /** The measure's own: what it knows of this kind, the worth of the cards alone, and that of the whole stock. */
  usesSlot: unknown = undefined;
  worthOfCards = 0;
  worth = 0;

  constructor(node: Node, kind: GpuKind | undefined) {
    this.node = node;
    this.score = node.score;
    this.model = kind?.model ?? NO_MODEL;
    this.memoryBytes = kind?.memoryBytes ?? 0;
    this.isShareable = node.room.cards !== undefined;
    this.kind = kind === undefined ? '' : `${this.isShareable ? this.memoryBytes : 'counted'} ${this.model}`;
    this.vcore = asSmall(freeOn(node, 'vcore'));
    this.mebibytes = asSmall(freeOn(node, 'memory') / MEBIBYTE);
  }

  addCard(free: number): void {
    this.cards++;
    if (free <= 0) return;
    this.free += asSmall(free);
    if (free === WHOLE_GPU) this.wholeCards++;
    else insertAt(this.gaps, partitionPoint(this.gaps, free, isLarger), free);
  }
}

/** V8 keeps such a number in the object itself. Any other is one more read from memory for each node that is tried. */
export function asSmall(amount: number): number {
  return Math.min(amount, 2 ** 30) | 0;
}

const isLarger = (a: number, b: number): boolean => a > b;

function freeOn({ room: { free }, partition }: Node, name: string): number {
  return Math.max(0, amountIn(free, partition.world.types.find(name) ?? free.length));
}

/** One for each kind of GPU that the node has. A node without any has one that is empty. */
export function stocksOf(node: Node): Stock[] {
  const { cards } = node.room;
  const counted = node.capacity.gpus?.cards;
  if (cards === undefined && counted !== undefined) {
    const stock = new Stock(node, { model: NO_MODEL, memoryBytes: 0 });
    stock.cards = asSmall(counted);
    stock.wholeCards = asSmall(freeOn(node, GPU) / WHOLE_GPU);
    stock.free = asSmall(stock.wholeCards * WHOLE_GPU);
    return [stock];
  }
  const stocks: Stock[] = [];
  if (cards?.onlyModel !== undefined) {
    const stock = new Stock(node, cards.list[0]);
    for (const free of cards.free) stock.addCard(free);
    return [stock];
  }
  cards?.list.forEach((card, at) => {
    if (card.health !== 'healthy') return;
    let stock = stocks.find(({ model, memoryBytes }) => model === card.model && memoryBytes === card.memoryBytes);
    if (stock === undefined) stocks.push((stock = new Stock(node, card)));
    stock.addCard(cards.free[at] as number);
  });
  return stocks.length > 0 ? stocks : [new Stock(node, undefined)];
}

import { GPU, WHOLE_GPU } from '../../../resources/gpus.js';
import { amountIn } from '../../../resources/vector.js';
import { NO_MODEL } from '../../model/cards.js';
import type { GpuKind } from '../../model/gpu-kinds.js';
import type { Node } from '../../model/node.js';

/** All that packing reads of a node: its free GPUs of one kind, and the cores and memory that are free beside them. */
export class Stock implements GpuKind {
  readonly model: string;
  readonly memoryBytes: number;
  /** False for GPUs that the node only counts. */
  readonly isShareable: boolean;
  readonly vcore: number;
  readonly memory: number;
  /** Its healthy cards, and how many of those nothing uses. */
  cards = 0;
  wholeCards = 0;
  /** What is free of each card that is partly used, in thousandths. The largest comes first. */
  readonly gaps: number[] = [];
  /** Of all the cards together, in thousandths. */
  free = 0;

  constructor({ model, memoryBytes }: GpuKind, isShareable: boolean, vcore: number, memory: number) {
    this.model = model;
    this.memoryBytes = memoryBytes;
    this.isShareable = isShareable;
    this.vcore = vcore;
    this.memory = memory;
  }

  /** The most that is free of any one card. */
  get largest(): number {
    return this.wholeCards > 0 ? WHOLE_GPU : (this.gaps[0] ?? 0);
  }

  get kindKey(): string {
    return `${this.isShareable ? this.memoryBytes : -1} ${this.model}`;
  }

  /** The same for stocks that no task could tell apart. */
  get key(): string {
    return `${this.vcore} ${this.memory} ${this.cards} ${this.wholeCards} ${this.gaps.join()} ${this.kindKey}`;
  }

  addCard(free: number): void {
    this.cards++;
    if (free <= 0) return;
    this.free += free;
    if (free === WHOLE_GPU) this.wholeCards++;
    else this.gaps.splice(this.gaps.findLastIndex((gap) => gap >= free) + 1, 0, free);
  }
}

const COUNTED: GpuKind = { model: NO_MODEL, memoryBytes: 0 };

/** One for each kind of GPU that the node has. A node without any has one that is empty. */
export function stocksOf({ room: { free, cards }, capacity, partition }: Node): Stock[] {
  const { types } = partition.world;
  const freeOf = (name: string): number => Math.max(0, amountIn(free, types.find(name) ?? free.length));
  const [vcore, memory] = [freeOf('vcore'), freeOf('memory')];
  const stocks: Stock[] = [];
  cards?.list.forEach((card, at) => {
    if (card.health !== 'healthy') return;
    let stock = stocks.find(({ model, memoryBytes }) => model === card.model && memoryBytes === card.memoryBytes);
    if (stock === undefined) stocks.push((stock = new Stock(card, true, vcore, memory)));
    stock.addCard(cards.free[at] as number);
  });
  if (stocks.length > 0) return stocks;
  const stock = new Stock(COUNTED, false, vcore, memory);
  if (cards === undefined && capacity.gpus !== undefined) {
    stock.cards = capacity.gpus.cards;
    stock.wholeCards = Math.floor(freeOf(GPU) / WHOLE_GPU);
    stock.free = stock.wholeCards * WHOLE_GPU;
  }
  return [stock];
}

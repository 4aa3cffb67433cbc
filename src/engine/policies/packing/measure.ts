// What a node's free GPUs are worth to the tasks that are likely to come, in thousandths of a GPU. A task's cost on a
// node is the worth that it takes away there: its own GPUs, and whatever it strands. The worth has two parts.
//
// - The cards: each counts for the shares that would fit in it, at their prices.
// - The shapes: each counts, by its weight, for as much of those cards as the free cores and memory let it use. It counts
//   for nothing if the node has too few cards for it, or those of another model.
import { WHOLE_GPU } from '../../../resources/gpus.js';
import type { GpuNeed } from '../../../resources/size.js';
import { suits } from '../../model/cards.js';
import type { Shape } from './shapes.js';
import { worthOfGaps } from './share-prices.js';
import type { Stock } from './stock.js';

/** Against 1 for the shapes. A gap that nothing fits is lost for sure, while a node short of cores may yet get a task that needs few. */
const WEIGHT_OF_CARDS = 4;
/** This part of a card's worth grows with the square of what is free, so that of equal choices the fullest card wins. */
const BEST_FIT = 0.1;

/** The shapes that placement goes by, until it next looks at the counts. */
export interface Mix {
  /** Their weights add up to 1. */
  readonly shapes: readonly (Shape & { readonly weight: number })[];
  /** That of a task which needs all the GPUs of a node, and which may come though none has been seen. */
  readonly wholeNodeWeight: number;
}

/** What one task takes. */
export interface Need {
  readonly vcore: number;
  readonly memory: number;
  readonly gpus: GpuNeed | undefined;
}

/** A shape as the measure reads it. */
class Use {
  readonly weight: number;
  readonly wholeCards: number;
  readonly each: number;
  /** How many thousandths of a GPU such tasks can use for each unit of these that is free. */
  readonly perVcore: number;
  readonly perMemory: number;
  /** Tasks of several cards need a node that fits a whole one. The means of the others stand for tasks of many sizes. */
  readonly least: number;

  constructor({ weight, cards, each, vcore, memory }: Mix['shapes'][number]) {
    this.weight = weight;
    this.wholeCards = each === WHOLE_GPU ? cards : 0;
    this.each = Math.round(each);
    this.perVcore = (cards * each) / (vcore || Number.EPSILON);
    this.perMemory = (cards * each) / (memory || Number.EPSILON);
    this.least = cards > 1 ? cards * each : 0;
  }
}

export class Measure {
  readonly mix: Mix;
  /** By the thousandths that are free. */
  readonly worthOfCard: Float64Array;
  readonly #usesByKind = new Map<string, readonly Use[]>();

  constructor(mix: Mix) {
    this.mix = mix;
    const demand = new Map<number, number>();
    for (const { each, tasks } of mix.shapes) {
      const share = Math.round(each);
      if (share < WHOLE_GPU) demand.set(share, (demand.get(share) ?? 0) + tasks);
    }
    this.worthOfCard = worthOfGaps(demand).map(
      (worth, free) => WHOLE_GPU * ((1 - BEST_FIT) * worth + BEST_FIT * (free / WHOLE_GPU) ** 2),
    );
    this.worthOfCard[WHOLE_GPU] = WHOLE_GPU;
  }

  usesOf(stock: Stock): readonly Use[] {
    const { kindKey, isShareable } = stock;
    const uses =
      this.#usesByKind.get(kindKey) ??
      this.mix.shapes
        .filter((shape) => suits(stock, shape) && (isShareable || shape.each === WHOLE_GPU))
        .map((shape) => new Use(shape));
    this.#usesByKind.set(kindKey, uses);
    return uses;
  }
}

/** The worth of one stock under one measure, and what tasks would cost there. */
export class Appraisal {
  readonly measure: Measure;
  readonly #stock: Stock;
  readonly #uses: readonly Use[];
  /** The worth of the cards alone, that of an untouched node to a task that needs it all, and the rest. */
  readonly #cards: number;
  readonly #whole: number;
  readonly #worth: number;
  /** How fast the worth falls, at first, with the worth of the cards, with cores and with memory. It never falls slower. */
  readonly #perCard: number = WEIGHT_OF_CARDS;
  readonly #perVcore: number = 0;
  readonly #perMemory: number = 0;

  constructor(measure: Measure, stock: Stock) {
    const { wholeCards, gaps, largest, vcore, memory } = stock;
    this.measure = measure;
    this.#stock = stock;
    this.#uses = measure.usesOf(stock);
    const cards = gaps.reduce((sum, gap) => sum + (measure.worthOfCard[gap] as number), wholeCards * WHOLE_GPU);
    this.#cards = cards;
    this.#whole = wholeCards === stock.cards ? cards * measure.mix.wholeNodeWeight : 0;
    this.#worth = this.#worthOf(cards, wholeCards, largest, vcore, memory);
    for (const use of this.#uses) {
      const usable = usableBy(use, cards, wholeCards, largest, vcore, memory);
      if (usable === 0) continue;
      if (usable === cards) this.#perCard += use.weight;
      else if (usable === (vcore + 1) * use.perVcore) this.#perVcore += use.weight * use.perVcore;
      else this.#perMemory += use.weight * use.perMemory;
    }
  }

  /** `free` is what the task finds free on each card that it takes. */
  costOf({ vcore, memory, gpus }: Need, free: number): number {
    const stock = this.#stock;
    const { gaps } = stock;
    const wholeCards = stock.wholeCards - (free === WHOLE_GPU ? (gpus?.cards ?? 0) : 0);
    const otherGap = gaps[gaps[0] === free && gpus !== undefined ? 1 : 0] ?? 0;
    const largest = wholeCards > 0 ? WHOLE_GPU : Math.max(otherGap, gpus === undefined ? 0 : free - gpus.each);
    const cards = this.#cards - this.#cardsTakenBy(gpus, free);
    const left = this.#worthOf(cards, wholeCards, largest, stock.vcore - vcore, stock.memory - memory);
    return this.#worth - left + (gpus === undefined ? 0 : this.#whole);
  }

  /** No more than `costOf`, and found without a look at the shapes. */
  leastCostOf({ vcore, memory, gpus }: Need, free: number): number {
    const ofGpus = gpus === undefined ? 0 : this.#perCard * this.#cardsTakenBy(gpus, free) + this.#whole;
    return ofGpus + this.#perVcore * vcore + this.#perMemory * memory;
  }

  #cardsTakenBy(gpus: GpuNeed | undefined, free: number): number {
    const { worthOfCard } = this.measure;
    return gpus === undefined
      ? 0
      : gpus.cards * ((worthOfCard[free] as number) - (worthOfCard[free - gpus.each] as number));
  }

  #worthOf(cards: number, wholeCards: number, largest: number, vcore: number, memory: number): number {
    let worth = WEIGHT_OF_CARDS * cards;
    for (const use of this.#uses) worth += use.weight * usableBy(use, cards, wholeCards, largest, vcore, memory);
    return worth;
  }
}

/** The one unit of slack lets a task that needs none of a resource use a node that has none, and covers rounding. */
function usableBy(use: Use, cards: number, wholeCards: number, largest: number, vcore: number, memory: number): number {
  if (largest < use.each || wholeCards < use.wholeCards) return 0;
  const fed = Math.min((vcore + 1) * use.perVcore, (memory + 1) * use.perMemory);
  return fed < use.least ? 0 : Math.min(cards, fed);
}

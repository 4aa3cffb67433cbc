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
import { asSmall, MEBIBYTE, type Stock } from './stock.js';

/** Against 1 for the shapes. A gap that nothing fits is lost for sure, while a node short of cores may yet get a task that needs few. */
const WEIGHT_OF_CARDS = 4;
/** This part of a card's worth grows with the square of what is free, so that of equal choices the fullest card wins. */
const BEST_FIT = 0.1;

/** A stock keeps its worth as a whole number of these parts of a thousandth. */
const FINE = 64;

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
  /** Rounded down. */
  readonly mebibytes: number;
  readonly gpus: GpuNeed | undefined;
}

/** A shape as the measure reads it. */
class Use {
  readonly weight: number;
  readonly wholeCards: number;
  readonly each: number;
  /** How many thousandths of a GPU such tasks can use for each unit of these that is free. */
  readonly perVcore: number;
  readonly perMebibyte: number;
  /** Tasks of several cards need a node that fits a whole one. The means of the others stand for tasks of many sizes. */
  readonly least: number;

  constructor({ weight, cards, each, vcore, memory }: Mix['shapes'][number]) {
    this.weight = weight;
    this.wholeCards = each === WHOLE_GPU ? cards : 0;
    this.each = Math.round(each);
    this.perVcore = (cards * each) / (vcore || Number.EPSILON);
    this.perMebibyte = (cards * each) / (memory / MEBIBYTE || Number.EPSILON);
    this.least = cards > 1 ? cards * each : 0;
  }
}

/** The shapes that one kind of GPU can serve. */
interface Uses {
  readonly measure: Measure;
  readonly list: readonly Use[];
}

export class Measure {
  readonly mix: Mix;
  /** By the thousandths that are free. */
  readonly #worthOfCard: Int32Array;
  readonly #usesByKind = new Map<string, Uses>();
  readonly #bestGaps = new Map<number, Int32Array>();

  constructor(mix: Mix) {
    this.mix = mix;
    const demand = new Map<number, number>();
    for (const { each, tasks } of mix.shapes) {
      const share = Math.round(each);
      if (share < WHOLE_GPU) demand.set(share, (demand.get(share) ?? 0) + tasks);
    }
    this.#worthOfCard = Int32Array.from(worthOfGaps(demand), (worth, free) =>
      Math.round(WHOLE_GPU * ((1 - BEST_FIT) * worth + BEST_FIT * (free / WHOLE_GPU) ** 2)),
    );
    this.#worthOfCard[WHOLE_GPU] = WHOLE_GPU;
  }

  /** All the free parts of a card that have room for the share, by what the card would lose, and then the smallest first. */
  bestGapsFor(share: number): Int32Array {
    let gaps = this.#bestGaps.get(share);
    if (gaps !== undefined) return gaps;
    // Plain numbers sort many times faster than with a function, so each holds both the loss and the gap.
    gaps = new Int32Array(WHOLE_GPU + 1 - share);
    for (let at = 0; at < gaps.length; at++) gaps[at] = (this.#lossOf(share, share + at) << 10) + share + at;
    gaps.sort();
    for (let at = 0; at < gaps.length; at++) (gaps[at] as number) &= 1023;
    this.#bestGaps.set(share, gaps);
    return gaps;
  }

  /** In whole thousandths. `free` is what the task finds free on each card that it takes. */
  costOf(stock: Stock, { vcore, mebibytes, gpus }: Need, free: number): number {
    const uses = this.#appraise(stock);
    const taken = gpus?.cards ?? 0;
    const each = gpus?.each ?? 0;
    const wholeCards = stock.wholeCards - (free === WHOLE_GPU ? taken : 0);
    const largest = wholeCards > 0 ? WHOLE_GPU : largestGapLeft(stock.gaps, each, free);
    const cards = stock.worthOfCards - taken * this.#lossOf(each, free);
    const left = worthOf(uses, cards, wholeCards, largest, stock.vcore - vcore, stock.mebibytes - mebibytes);
    const breaksNode = taken > 0 && stock.wholeCards === stock.cards;
    return Math.round(stock.worth / FINE - left + (breaksNode ? stock.worthOfCards * this.mix.wholeNodeWeight : 0));
  }

  #lossOf(share: number, free: number): number {
    return (this.#worthOfCard[free] as number) - (this.#worthOfCard[free - share] as number);
  }

  #appraise(stock: Stock): readonly Use[] {
    const known = stock.usesSlot as Uses | undefined;
    if (known?.measure === this) return known.list;
    const { kind, isShareable, wholeCards, gaps, vcore, mebibytes } = stock;
    const serves = (shape: Shape): boolean => suits(stock, shape) && (isShareable || shape.each === WHOLE_GPU);
    const uses = this.#usesByKind.get(kind) ?? {
      measure: this,
      list: this.mix.shapes.filter(serves).map((shape) => new Use(shape)),
    };
    this.#usesByKind.set(kind, uses);
    const cards = gaps.reduce((sum, gap) => sum + (this.#worthOfCard[gap] as number), wholeCards * WHOLE_GPU);
    const largest = wholeCards > 0 ? WHOLE_GPU : (gaps[0] ?? 0);
    stock.usesSlot = uses;
    stock.worthOfCards = asSmall(cards);
    stock.worth = asSmall(FINE * worthOf(uses.list, cards, wholeCards, largest, vcore, mebibytes));
    return uses.list;
  }
}

function largestGapLeft(gaps: readonly number[], share: number, free: number): number {
  const [first = 0, second = 0] = gaps;
  return share === 0 ? first : Math.max(first === free ? second : first, free - share);
}

/** `cards` is the worth of the cards alone, and `largest` the most that is free of one. */
function worthOf(
  uses: readonly Use[],
  cards: number,
  wholeCards: number,
  largest: number,
  vcore: number,
  mebibytes: number,
): number {
  let worth = WEIGHT_OF_CARDS * cards;
  for (const use of uses) {
    if (largest < use.each || wholeCards < use.wholeCards) continue;
    // The one unit more lets a task that needs none of a resource use a node that has none, and covers rounding.
    const fed = Math.min((vcore + 1) * use.perVcore, (mebibytes + 1) * use.perMebibyte);
    if (fed >= use.least) worth += use.weight * Math.min(cards, fed);
  }
  return worth;
}

// How much of a card a share really uses up, given the other shares that tasks ask for. If nothing fits beside 0.81, it
// uses up the whole card, and if such cards have gaps enough for every 0.16, that uses up nothing. These prices are the
// dual values of the cutting-stock problem: to cut all the shares from the fewest cards. It is solved by the simplex
// method, with each column found by a knapsack (Gilmore and Gomory, 1961).
import { WHOLE_GPU } from '../../../resources/gpus.js';

/** It bounds the time. Prices that are not the best yet are still good enough to place by. */
const MOST_PIVOTS = 300;
const TOLERANCE = 1e-9;

/**
 * For each free part of a card, from 0 to 1,000 thousandths, the highest price of shares that fit in it together, from 0
 * to 1. `demand` gives the number of tasks for each share.
 */
export function worthOfGaps(demand: ReadonlyMap<number, number>): Float64Array {
  const shares = [...demand.keys()].sort((a, b) => a - b);
  const basis = shares.map((share, at): Cut => {
    const fits = Math.floor(WHOLE_GPU / share);
    const inverse = shares.map((_, other) => (other === at ? 1 / fits : 0));
    return { inverse, cards: (demand.get(share) ?? 0) / fits, cost: 1 };
  });
  for (let pivots = 0; ; pivots++) {
    const prices = shares.map((_, at) => basis.reduce((sum, { inverse, cost }) => sum + cost * of(inverse, at), 0));
    const { worth, counts } = fillCard(shares, prices);
    const most = Math.max(1, worth[WHOLE_GPU] as number);
    // A share with a negative price is better cut more often than it is wanted, and the surplus costs nothing.
    const surplus = prices.findIndex((price) => price < -TOLERANCE);
    if (pivots === MOST_PIVOTS || (surplus < 0 && most < 1 + TOLERANCE)) return worth.map((value) => value / most);
    if (surplus < 0) pivot(basis, counts, 1);
    else
      pivot(
        basis,
        shares.map((_, at) => (at === surplus ? -1 : 0)),
        0,
      );
  }
}

/** One way to cut a card, as a row of the basis. */
interface Cut {
  /** Its row of the basis's inverse. */
  inverse: readonly number[];
  /** How many cards are cut that way. */
  cards: number;
  cost: number;
}

const of = (values: readonly number[], at: number): number => values[at] as number;

/** The best worth of every free part, and how many of each share give that of a whole card. Shares are in rising order. */
function fillCard(shares: readonly number[], prices: readonly number[]): { worth: Float64Array; counts: number[] } {
  const worth = new Float64Array(WHOLE_GPU + 1);
  const last = new Int16Array(WHOLE_GPU + 1).fill(-1);
  shares.forEach((share, at) => {
    const price = of(prices, at);
    // Smaller shares may already be worth as much in the same room.
    if (price <= (worth[share] as number)) return;
    for (let free = share; free <= WHOLE_GPU; free++) {
      const value = price + (worth[free - share] as number);
      if (value <= (worth[free] as number)) continue;
      worth[free] = value;
      last[free] = at;
    }
  });
  const counts = shares.map(() => 0);
  for (let free = WHOLE_GPU, at = last[free] as number; at >= 0; at = last[(free -= of(shares, at))] as number)
    counts[at] = of(counts, at) + 1;
  return { worth, counts };
}

/** Brings the column into the basis, in place of the first cut that it uses up. */
function pivot(basis: readonly Cut[], column: readonly number[], cost: number): void {
  const rows = basis.map((cut) => ({
    cut,
    rate: cut.inverse.reduce((sum, value, at) => sum + value * of(column, at), 0),
  }));
  const [leaving] = rows
    .filter(({ rate }) => rate > TOLERANCE)
    .sort((a, b) => a.cut.cards / a.rate - b.cut.cards / b.rate);
  if (leaving === undefined) return;
  const inverse = leaving.cut.inverse.map((value) => value / leaving.rate);
  const cards = leaving.cut.cards / leaving.rate;
  for (const { cut, rate } of rows) {
    if (rate === 0) continue;
    cut.inverse = cut.inverse.map((value, at) => value - rate * of(inverse, at));
    cut.cards -= rate * cards;
  }
  Object.assign(leaving.cut, { inverse, cards, cost });
}

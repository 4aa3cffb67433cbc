// Whether a set of victims makes room for one ask.
import type { GpuNeed, Size } from '../../../resources/size.js';
import { amountIn, emptyVector, setAmount, type Vector } from '../../../resources/vector.js';
import { isAllowedWithout } from '../../ledger/evictable.js';
import type { Ask } from '../../model/ask.js';
import type { Node } from '../../model/node.js';
import type { Room } from '../../model/room.js';
import { WholeGang, withWholeGangs } from '../../model/whole-gang.js';

/** How much more of each of its types an ask needs than there is. */
export class Shortfall {
  readonly #size: Size;
  readonly #missing: number[];
  /** On a node, for an ask with GPUs: its room as victims are credited, and the only cards that are worth clearing. */
  #room: Room | undefined = undefined;
  #targets: ReadonlySet<string> | undefined = undefined;

  constructor(size: Size) {
    this.#size = size;
    this.#missing = size.types.map(() => 0.5);
  }

  given(room: Readonly<Vector>): this {
    const { types } = this.#size;
    for (let at = 0; at < types.length; at++) {
      const type = types[at] ?? 0;
      this.#missing[at] = this.#size.of(type) - amountIn(room, type);
    }
    return this;
  }

  on(room: Room, targets?: ReadonlySet<string>): this {
    this.#room = this.#size.gpus && room.copy();
    this.#targets = targets;
    return this.given(room.free);
  }

  get isCovered(): boolean {
    for (let at = 0; at < this.#missing.length; at++) if ((this.#missing[at] ?? 0) > 0) return false;
    return !this.#lacksCards();
  }

  #lacksCards(): boolean {
    return this.#room?.timesOnCards(this.#size.gpus as GpuNeed) === 0;
  }

  #clearsCard({ gpus }: Size): boolean {
    const [cards, need] = [this.#room?.cards, this.#size.gpus as GpuNeed];
    return (gpus?.held ?? []).some(({ id }) => {
      const at = cards?.placeOf(id) ?? -1;
      return (
        cards?.offers(at, need) === true && (cards.free[at] as number) < need.each && this.#targets?.has(id) !== false
      );
    });
  }

  isReducedBy(freed: Size): boolean {
    const { types, gpuTypes } = this.#size;
    // Until the cards will do, GPUs that are freed on others are of no use.
    const lacksCards = this.#room?.cards !== undefined && this.#lacksCards();
    for (let at = 0; at < types.length; at++) {
      const type = types[at] ?? 0;
      if ((this.#missing[at] ?? 0) > 0 && freed.of(type) > 0 && !(lacksCards && gpuTypes.includes(type))) return true;
    }
    return lacksCards && this.#clearsCard(freed);
  }

  credit(freed: Size, sign: 1 | -1): void {
    this.#room?.giveBack(freed, sign);
    const { types } = this.#size;
    for (let at = 0; at < types.length; at++)
      this.#missing[at] = (this.#missing[at] ?? 0) - sign * freed.of(types[at] ?? 0);
  }

  /** No fewer victims can cover it, if none is larger than `largest`. */
  fewestVictims(largest: Readonly<Vector>): number {
    const { types } = this.#size;
    let fewest = 0;
    for (let at = 0; at < types.length; at++) {
      const missing = this.#missing[at] ?? 0;
      if (missing > 0) fewest = Math.max(fewest, Math.ceil(missing / amountIn(largest, types[at] ?? 0)));
    }
    return fewest;
  }
}

/** The room that the ask's queues will have once what is leaving has gone. */
export function eventualHeadroom({ application, demand }: Ask): Vector {
  const room = emptyVector();
  for (const type of demand.types) {
    setAmount(room, type, Math.min(...application.leaf.budgets.map((budget) => budget.eventualRoom(type, budget.max))));
  }
  return room;
}

/**
 * Spares each victim that the others make needless, the last chosen first. The shortfalls must already be credited
 * with the victims: `onNode` with those on the node, and `inQueues` with all. A whole gang goes or stays as one, so
 * the result has all its members.
 */
export function withoutNeedless(
  ask: Ask,
  node: Node,
  victims: readonly Ask[],
  onNode: Shortfall,
  inQueues?: Shortfall,
): Ask[] {
  const chosen = new Set(victims);
  const kept = new Set(withWholeGangs(victims));
  const credit = (victim: Ask, sign: 1 | -1): void => {
    if (victim.node === node) onNode.credit(victim.size, sign);
    inQueues?.credit(victim.size, sign);
  };
  for (const member of kept) if (!chosen.has(member)) credit(member, 1);
  const units = new Set(victims.map((victim) => victim.unit));
  for (const unit of [...units].reverse()) {
    // A member beyond a gang's size may be a victim by itself, and also go with its gang.
    const isGang = unit instanceof WholeGang;
    if (!isGang && unit.gang !== undefined && units.has(unit.gang)) continue;
    const members = isGang ? [...unit.staying].filter((member) => !units.has(member)) : [unit];
    units.delete(unit);
    for (const member of members) {
      credit(member, -1);
      kept.delete(member);
    }
    if (onNode.isCovered && inQueues?.isCovered !== false && isAllowedWithout(ask, node, [...kept])) continue;
    for (const member of members) {
      credit(member, 1);
      kept.add(member);
    }
    units.add(unit);
  }
  return withWholeGangs(victims).filter((victim) => kept.has(victim));
}

// Tries out removals and placements without touching the engine's state. Gangs, preemption and plans all use it.
// The back end's constraints do hear of each move, so that they see a gang's other members and miss its victims.
// Every trial must therefore be undone.
import type { Size } from '../../resources/size.js';
import type { Ask } from '../model/ask.js';
import type { CardPreference } from '../model/cards.js';
import type { Node } from '../model/node.js';
import type { Room } from '../model/room.js';
import type { GangRequest, MemberGroup } from '../model/whole-gang.js';
import type { AskRef, Constraints } from '../public/commands.js';
import { emptyList } from '../structures/lists.js';
import { chargeIn } from './charges.js';
import { occupantOf } from './ledger.js';
import type { Placement } from './timeline.js';

interface Move {
  readonly node: Node;
  readonly size: Size;
  /** How many tasks of that size it takes off the node. Negative if it puts them there. */
  readonly freed: number;
  /** Those tasks, if constraints need to know. */
  readonly refs: readonly AskRef[];
  readonly placement?: Placement;
}

/** More than any card can lack. */
const UNWANTED = 2 ** 30;
const NO_REFS: readonly AskRef[] = emptyList();

export class Trial {
  /** Which cards it gives out first, of those that it has free: the ones that are busy now, or the nearest to free. */
  prefersBusyCards = false;
  readonly #constraints: Constraints | undefined;
  readonly #rooms = new Map<Node, Room>();
  readonly #moves: Move[] = [];
  readonly #placed = new Map<MemberGroup, number>();

  /** Constraints are only told if the request that is to be placed has one. */
  constructor({ isConstrained, application }: Pick<GangRequest, 'isConstrained' | 'application'>) {
    this.#constraints = isConstrained ? application.world.constraints : undefined;
  }

  /** For `undo`. */
  get mark(): number {
    return this.#moves.length;
  }

  placementsSince(mark: number): Placement[] {
    return this.#moves.slice(mark).flatMap(({ placement }) => placement ?? []);
  }

  roomOn(node: Node): Room {
    return this.#rooms.get(node) ?? node.room;
  }

  canTake(node: Node, { size, constraint }: MemberGroup): boolean {
    return this.roomOn(node).fits(size) && node.allows(constraint, 'allocate');
  }

  /** How many tasks of the group have yet to be placed. */
  unplaced(group: MemberGroup): number {
    return group.count - (this.#placed.get(group) ?? 0);
  }

  /**
   * Places as many of the group's tasks as the node takes, up to `most`, and returns how many that was. They must fit
   * in the allowance too, and are taken from it. The cards that `isWanted` picks out are given first.
   */
  place(
    group: MemberGroup,
    node: Node,
    most = Infinity,
    allowance?: Room,
    isWanted?: (card: number) => boolean,
  ): number {
    const { size, constraint } = group;
    const roomLeft = (): Room => allowance?.copy().narrowTo(this.roomOn(node)) ?? this.roomOn(node);
    const count = Math.min(most, this.unplaced(group), roomLeft().times(size));
    const hasCards = size.gpus !== undefined && node.room.cards !== undefined;
    // Each constrained task may rule out the next.
    const atOnce = constraint === undefined && !hasCards ? count : 1;
    const usual = this.preferenceOn(node, size);
    const preference = usual && isWanted ? (at: number) => usual(at) + (isWanted(at) ? 0 : UNWANTED) : usual;
    let placed = 0;
    for (; placed < count && node.allows(constraint, 'allocate'); placed += atOnce) {
      const charge = atOnce > 1 ? size : chargeIn(roomLeft(), node, size, constraint, preference);
      if (charge === undefined) break;
      const placement = { group, node, first: group.count - this.unplaced(group), count: atOnce, size: charge };
      this.#make({ node, size: charge, freed: -atOnce, refs: this.#refsOf(placement), placement });
      allowance?.take(charge, atOnce);
    }
    return placed;
  }

  /** Whether one node would take all these tasks that the trial has placed on it, on the same cards or on others. */
  stillHolds(placements: readonly Placement[]): boolean {
    const { node } = placements[0] as Placement;
    const room = this.roomOn(node).copy();
    for (const { size, count } of placements) room.giveBack(size, count);
    return placements.every((placement) => {
      const { group, size, count } = placement;
      // Only the back end could say which other cards would do for what it has granted.
      const isGranted =
        group.constraint !== undefined && this.#constraints?.grant?.(group.constraint, node.id, []) !== undefined;
      const charge = !isGranted && room.fits(group.size) ? chargeIn(room, node, group.size, undefined) : size;
      if (charge === undefined || room.times(charge) < count) return false;
      room.take(charge, count);
      const { mark } = this;
      this.#make({ node, size, freed: count, refs: this.#refsOf(placement) });
      const isAllowed = node.allows(group.constraint, 'allocate');
      this.undo(mark);
      return isAllowed;
    });
  }

  preferenceOn({ room: { cards } }: Node, { gpus }: Size): CardPreference | undefined {
    if (cards === undefined || gpus === undefined) return undefined;
    const lackOf = (at: number): number => Math.max(0, gpus.each - (cards.free[at] as number));
    return this.prefersBusyCards ? (at) => -Math.sign(lackOf(at)) : lackOf;
  }

  remove(allocation: Ask): void {
    this.#move(allocation, 1);
  }

  /** Takes back a `remove` that later moves have been built on. */
  putBack(allocation: Ask): void {
    this.#move(allocation, -1);
  }

  /** Adds room that no ask holds. */
  free(node: Node, size: Size): void {
    this.#make({ node, size, freed: 1, refs: NO_REFS });
  }

  undo(mark = 0): void {
    if (mark === 0 && this.#constraints === undefined) {
      this.#moves.length = 0;
      this.#rooms.clear();
      this.#placed.clear();
    }
    while (this.#moves.length > mark) this.#apply(this.#moves.pop() as Move, -1);
  }

  #move(allocation: Ask, freed: 1 | -1): void {
    const { node, size } = allocation;
    if (node !== undefined)
      this.#make({ node, size, freed, refs: this.#constraints ? [occupantOf(allocation).ref] : NO_REFS });
  }

  #refsOf({ group, first, count }: Placement): readonly AskRef[] {
    return this.#constraints === undefined ? NO_REFS : group.refs.slice(first, first + count);
  }

  #make(move: Move): void {
    this.#moves.push(move);
    this.#apply(move, 1);
  }

  #apply({ node, size, freed, refs, placement }: Move, direction: 1 | -1): void {
    let room = this.#rooms.get(node);
    if (room === undefined) this.#rooms.set(node, (room = node.room.copy()));
    room.giveBack(size, direction * freed);
    if (placement !== undefined) {
      this.#placed.set(placement.group, (this.#placed.get(placement.group) ?? 0) + direction * placement.count);
    }
    for (const ref of refs) {
      if (direction * freed > 0) this.#constraints?.forget(ref, node.id);
      else this.#constraints?.assume(ref, node.id, size.gpus?.held);
    }
  }
}

/** Whether the back end would let the ask onto the node if exactly these allocations were gone. */
export function isAllowedIfGone({ constraint, application }: Ask, node: Node, gone: readonly Ask[]): boolean {
  if (constraint === undefined) return true;
  const trial = new Trial({ isConstrained: true, application });
  for (const allocation of gone) trial.remove(allocation);
  const isAllowed = node.allows(constraint, 'allocate');
  trial.undo();
  return isAllowed;
}

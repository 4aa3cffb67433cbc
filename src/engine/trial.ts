// Tries out removals and placements without touching the engine's state. The back end's constraints do hear of each
// move, so that they see a gang's other members and miss its victims, and so every trial must be undone.
import type { Size } from '../resources/size.js';
import type { Vector } from '../resources/vector.js';
import type { Ask } from './applications/ask.js';
import { isAllowed } from './nodes/node-index.js';
import type { Node } from './nodes/node.js';
import { addTo } from './nodes/room.js';
import type { Constraints } from './public/commands.js';

export interface Seat {
  readonly ask: Ask;
  readonly node: Node;
}

interface Move extends Seat {
  /** What the move does to the node's room: 1 for a removal. */
  readonly sign: 1 | -1;
}

export class Trial {
  readonly #constraints: Constraints | undefined;
  readonly #rooms = new Map<Node, Vector>();
  readonly #moves: Move[] = [];

  /** The constraints may be left out if no ask that is to be placed has one. */
  constructor(constraints: Constraints | undefined) {
    this.#constraints = constraints;
  }

  /** For `undo` and `seatsSince`. */
  get mark(): number {
    return this.#moves.length;
  }

  roomOn(node: Node): Readonly<Vector> {
    return this.#rooms.get(node) ?? node.available;
  }

  canTake(node: Node, ask: Ask): boolean {
    return ask.size.fitsIn(this.roomOn(node)) && isAllowed(node, ask.constraint, 'allocate');
  }

  place(ask: Ask, node: Node): void {
    this.#make({ ask, node, sign: -1 });
  }

  remove(allocation: Ask): void {
    if (allocation.node !== undefined) this.unseat(allocation, allocation.node);
  }

  unseat(ask: Ask, node: Node): void {
    this.#make({ ask, node, sign: 1 });
  }

  /** Adds room that no ask holds. Only `reset` takes it back. */
  free(node: Node, size: Size): void {
    addTo(this.#ownRoomOn(node), size, 1);
  }

  reset(): void {
    this.undo();
    this.#rooms.clear();
  }

  /** Takes back a `remove` that later moves have been built on. */
  putBack(allocation: Ask): void {
    if (allocation.node !== undefined) this.place(allocation, allocation.node);
  }

  seatsSince(mark: number): Seat[] {
    return this.#moves.slice(mark).filter(({ ask, sign }) => sign < 0 && ask.node === undefined);
  }

  undo(mark = 0): void {
    while (this.#moves.length > mark) {
      const { ask, node, sign } = this.#moves.pop() as Move;
      this.#apply(ask, node, sign > 0 ? -1 : 1);
    }
  }

  #make(move: Move): void {
    this.#moves.push(move);
    this.#apply(move.ask, move.node, move.sign);
  }

  #ownRoomOn(node: Node): Vector {
    let room = this.#rooms.get(node);
    if (room === undefined) this.#rooms.set(node, (room = node.available.slice()));
    return room;
  }

  #apply(ask: Ask, node: Node, sign: 1 | -1): void {
    addTo(this.#ownRoomOn(node), ask.size, sign);
    if (sign > 0) this.#constraints?.forget(ask.ref, node.id);
    else this.#constraints?.assume(ask.ref, node.id);
  }
}

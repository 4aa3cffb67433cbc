// Fits a gang that filling the nodes in order has not placed. It takes the first member and node that go together, and
// if the rest then cannot be placed, it goes on with that node closed to further members of that group.
import { WHOLE_GPU } from '../../resources/gpus.js';
import type { Card, Cards } from '../model/cards.js';
import type { Node } from '../model/node.js';
import { fill } from './fill.js';
import { mayOpen, type Puzzle, type Role, type Site } from './puzzle.js';
import type { Placement } from './timeline.js';
import type { Trial } from './trial.js';

export type SearchOutcome = 'placed' | 'no-room' | 'gave-up';

/** Looking at a node is one step, and placing a member there and taking it back costs this many, and one for each group. */
export const STEPS_PER_MOVE = 20;

interface Move {
  readonly role: Role;
  /** The site's place in the puzzle. */
  readonly at: number;
  /** The places of the cards that have yet to be tried, the next one last. Each stands for all that are like it. */
  readonly cards: (number | undefined)[];
  /** If it leads nowhere, no other move would. */
  readonly isForced: boolean;
  readonly trialMark: number;
  readonly puzzleMark: number;
  /** Where the role's last member went before this one. */
  readonly cursor: number;
  placement?: Placement | undefined;
}

export class Backtracking {
  steps = 0;
  readonly #puzzle: Puzzle;
  readonly #trial: Trial;
  readonly #moves: Move[] = [];
  /** By role, the site from which to look for its next member's. */
  readonly #cursors: number[];

  constructor(puzzle: Puzzle, trial: Trial) {
    this.#puzzle = puzzle;
    this.#trial = trial;
    this.#cursors = puzzle.roles.map(() => 0);
  }

  /** If the gang is placed, the trial holds it. Otherwise the caller must undo the trial. */
  run(limit: number): SearchOutcome {
    const puzzle = this.#puzzle;
    if (!puzzle.roles.every((role) => role.dependence !== 'repulsion' || this.#fitsAlone(role))) return 'no-room';
    if (puzzle.roles.some(({ dependence }) => mayOpen(dependence)) && this.#fillFromElsewhere(limit / 2))
      return 'placed';
    puzzle.findTwins();
    for (let isStuck = false; this.steps < limit;) {
      const waiting = puzzle.roles.filter(({ group }) => this.#trial.unplaced(group) > 0);
      if (waiting.length === 0 && !isStuck) return 'placed';
      const move: Move | undefined = isStuck ? this.#takeBack() : this.#nextMove(waiting);
      if (move === undefined && isStuck) return 'no-room';
      isStuck = move === undefined || !this.#tryOrClose(move);
    }
    return 'gave-up';
  }

  /** On the way, it finds how many members each node takes before they repel each other. */
  #fitsAlone(role: Role): boolean {
    const [puzzle, trial, { group }] = [this.#puzzle, this.#trial, role];
    const { mark } = trial;
    const left = this.#fill([role], puzzle.sites);
    trial.undo(mark);
    if (left > 0) return false;
    for (const site of puzzle.sites) {
      if ((site.slots[role.index] as number) <= 1) continue;
      puzzle.narrow(site, role, trial.place(group, site.node, Infinity, site.room.copy()));
      puzzle.recount(site);
      trial.undo(mark);
    }
    return true;
  }

  /**
   * The first member of a gang with affinities draws the others after it, to a zone that may be too small. Backtracking
   * would try every arrangement there, so first the nodes are filled anew from each that no such attempt has reached.
   */
  #fillFromElsewhere(limit: number): boolean {
    const [{ sites, roles, verdicts }, trial] = [this.#puzzle, this.#trial];
    const { mark } = trial;
    const reached = new Set<Node>();
    for (let at = 0; at < sites.length && this.steps < limit; at++) {
      const { node } = sites[at] as Site;
      if (reached.has(node) || verdicts.get(node)?.includes(true) !== true) continue;
      if (this.#fill(roles, [...sites.slice(at), ...sites.slice(0, at)]) === 0) return true;
      this.steps += sites.length * roles.length + STEPS_PER_MOVE * (trial.mark - mark);
      for (const placement of trial.placementsSince(mark)) reached.add(placement.node);
      trial.undo(mark);
    }
    return false;
  }

  #fill(roles: readonly Role[], sites: readonly Site[]): number {
    const rooms = new Map(sites.map(({ node, room }) => [node, room]));
    const groups = roles.map(({ group }) => group);
    return fill(groups, [...rooms.keys()], this.#trial, (node) => rooms.get(node)?.copy());
  }

  #nextMove(waiting: readonly Role[]): Move | undefined {
    const [puzzle, trial] = [this.#puzzle, this.#trial];
    const { sites } = puzzle;
    if (!puzzle.isOpen) return undefined;
    for (const role of waiting) {
      const { group, index, dependence } = role;
      const cursor = this.#cursors[index] as number;
      for (let looked = 0; looked < sites.length; looked++) {
        const at = (cursor + looked) % sites.length;
        const site = sites[at] as Site;
        this.steps++;
        if (site.slots[index] === 0) continue;
        if (!site.node.allows(group.constraint, 'allocate')) {
          if (!mayOpen(dependence)) puzzle.close(site, role);
          continue;
        }
        // Once only alike members are left, one node is as good as another, unless the first of them draws the others.
        const isSettled = !mayOpen(dependence) || (dependence === 'affinity' && trial.unplaced(group) < group.count);
        const isForced = waiting.length === 1 && isSettled;
        const cards = isForced ? [undefined] : this.#cardsFor(role, site).reverse();
        return { role, at, cards, isForced, trialMark: trial.mark, puzzleMark: puzzle.mark, cursor };
      }
      if (role.slots < trial.unplaced(group)) return undefined;
    }
    return undefined;
  }

  #cardsFor({ group: { size } }: Role, { node, room: { cards } }: Site): (number | undefined)[] {
    if (cards === undefined || size.gpus === undefined) return [undefined];
    if (size.gpus.each === WHOLE_GPU && cards.onlyModel !== undefined) return [undefined];
    const ranked = cards.rank(size.gpus, this.#trial.preferenceOn(node, size));
    return ranked.filter((card) => ranked.find((other) => areAlike(cards, card, other)) === card);
  }

  /** Makes the move with its next card. With none left, the site takes no more such members. False if that is the end. */
  #tryOrClose(move: Move): boolean {
    const [puzzle, trial] = [this.#puzzle, this.#trial];
    const { role, cards } = move;
    const site = puzzle.sites[move.at] as Site;
    while (cards.length > 0) {
      const [card, all] = [cards.pop(), site.room.cards];
      const isWanted = card === undefined ? undefined : (other: number) => areAlike(all as Cards, card, other);
      this.steps += STEPS_PER_MOVE + puzzle.roles.length;
      if (trial.place(role.group, site.node, 1, site.room, isWanted) === 0) continue;
      [move.placement] = trial.placementsSince(move.trialMark);
      site.members++;
      puzzle.narrow(site, role, (site.slots[role.index] as number) - 1);
      for (const other of puzzle.roles) puzzle.narrow(site, other, site.room.times(other.group.size));
      puzzle.recount(site);
      this.#cursors[role.index] = move.at;
      this.#moves.push(move);
      return true;
    }
    if (move.isForced && move.placement !== undefined) return false;
    const slots = site.slots.join();
    for (let twin = site.members === 0 ? site.twin : undefined; twin !== undefined; twin = twin.twin) {
      this.steps++;
      if (twin.members === 0 && twin.slots.join() === slots) puzzle.close(twin, role);
    }
    puzzle.close(site, role);
    return true;
  }

  #takeBack(): Move | undefined {
    const move = this.#moves.pop();
    if (move === undefined) return undefined;
    const site = this.#puzzle.sites[move.at] as Site;
    site.room.giveBack((move.placement as Placement).size);
    site.members--;
    this.#trial.undo(move.trialMark);
    this.#puzzle.undo(move.puzzleMark);
    this.#cursors[move.role.index] = move.cursor;
    return move;
  }
}

function areAlike({ list, free }: Cards, a: number, b: number): boolean {
  const [one, other] = [list[a] as Card, list[b] as Card];
  return free[a] === free[b] && one.model === other.model && one.memoryBytes === other.memoryBytes;
}

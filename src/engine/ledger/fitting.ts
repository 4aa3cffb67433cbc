// Fits a gang onto some nodes: by filling them in order, and if that can have missed a way, by a bounded search.
import { amountIn } from '../../resources/vector.js';
import type { Node } from '../model/node.js';
import type { Room } from '../model/room.js';
import type { GangRequest } from '../model/whole-gang.js';
import { Backtracking, STEPS_PER_MOVE, type SearchOutcome } from './backtracking.js';
import { fill } from './fill.js';
import { dependenceOf, mayOpen, Puzzle } from './puzzle.js';
import type { Placement } from './timeline.js';
import type { Trial } from './trial.js';

/** For all the searches of one `Fitting`. Each may use half of what is left, so a hard domain leaves some to the next. */
const MOST_STEPS = 400_000;
/** Beyond that, a search may always look at each node and place each member a few times, and take this many steps. */
const FEW_STEPS = 2000;
/** Of the kinds of member, times the nodes and members. Beyond it, even to set a search up would take too long. */
const LARGEST_PUZZLE = 250_000;
const FAILURES_KEPT = 16;

/** A long search that did not place the gang. It is not repeated until some node has more to offer than it had then. */
interface Failure {
  readonly outcome: SearchOutcome;
  readonly limit: number;
  readonly steps: number;
  /** The partition's `layoutChanges`, if a rule of the gang looks at other tasks. */
  readonly layout: number | undefined;
  readonly offers: ReadonlyMap<Node, readonly number[]>;
}

const FAILURES = new WeakMap<GangRequest, readonly Failure[]>();

/** One question about one gang, which may be put to several domains or times. */
export class Fitting {
  /** Whether some search has reached its bound, so that the gang may fit though it was not placed. */
  hasGivenUp = false;
  /** Whether some search has been long and in vain. */
  hasFailedSlowly = false;
  readonly #request: GangRequest;
  #stepsLeft = MOST_STEPS;

  constructor(request: GangRequest) {
    this.#request = request;
  }

  /** Whether filling in order can miss a way. It cannot for alike members, unless they draw each other. */
  get maySearch(): boolean {
    const { groups, count } = this.#request;
    return groups.length > 1 || (count > 1 && mayOpen(dependenceOf(groups[0])));
  }

  /**
   * Where all its tasks go, or else how many of them filling in order has placed. On each node they must also fit in
   * the room that `allowanceOf` gives. It leaves the trial as it found it.
   */
  place(
    nodes: Iterable<Node>,
    trial: Trial,
    allowanceOf?: (node: Node) => Room | undefined,
  ): readonly Placement[] | number {
    const request = this.#request;
    const { groups, count } = request;
    const { mark } = trial;
    const left = fill(groups, nodes, trial, allowanceOf);
    let isPlaced = left === 0;
    if (!isPlaced && this.maySearch) {
      trial.undo(mark);
      const all = [...nodes];
      const isTooLarge = groups.length * (all.length + count) > LARGEST_PUZZLE;
      const outcome = isTooLarge ? 'gave-up' : this.#search(new Puzzle(request, all, trial, allowanceOf), trial);
      this.hasGivenUp ||= outcome === 'gave-up';
      isPlaced = outcome === 'placed';
    }
    const found = isPlaced ? trial.placementsSince(mark) : count - left;
    trial.undo(mark);
    return found;
  }

  #search(puzzle: Puzzle, trial: Trial): SearchOutcome {
    if (!puzzle.isOpen) return 'no-room';
    const request = this.#request;
    const { partition, world } = request.application;
    const { roles, sites } = puzzle;
    const few = FEW_STEPS + 4 * (STEPS_PER_MOVE * request.count + roles.length * (sites.length + request.count));
    const limit = Math.floor(this.#stepsLeft / 2);
    const layout = roles.every(({ dependence }) => dependence === 'none') ? undefined : partition.layoutChanges;
    const offers = offersIn(puzzle);
    const failures = (FAILURES.get(request) ?? []).filter((failure) => failure.layout === layout);
    const known = failures.find(
      (failure) => (failure.outcome === 'no-room' || failure.limit >= limit) && covers(failure.offers, offers),
    );
    const search = new Backtracking(puzzle, trial);
    const outcome = search.run(known === undefined ? few + limit : few);
    const steps = Math.min(limit, Math.max(0, search.steps - few));
    world.noteNodesRead(search.steps);
    if (outcome === 'gave-up' && known !== undefined) {
      this.#stepsLeft -= Math.min(limit, known.steps);
      return known.outcome;
    }
    this.#stepsLeft -= steps;
    if (outcome !== 'placed' && steps > 0) {
      this.hasFailedSlowly = true;
      const others = failures.filter((failure) => failure.limit > limit || !covers(offers, failure.offers));
      FAILURES.set(request, [{ outcome, limit, steps, layout, offers }, ...others].slice(0, FAILURES_KEPT));
    }
    return outcome;
  }
}

/** For each node, numbers that only fall as it has less to offer the gang. */
function offersIn({ sites, types, verdicts }: Puzzle): Map<Node, number[]> {
  return new Map(
    sites.map(({ node, room: { free, cards }, slots }) => [
      node,
      [
        ...slots,
        ...(verdicts.get(node) ?? []).map(Number),
        ...types.map((type) => amountIn(free, type)),
        ...(cards?.free.map((steps, at) => (cards.list[at]?.health === 'healthy' ? steps : 0)) ?? []),
      ],
    ]),
  );
}

function covers(more: Failure['offers'], less: Failure['offers']): boolean {
  for (const [node, numbers] of less) {
    const most = more.get(node);
    if (most?.length !== numbers.length || numbers.some((number, at) => number > (most[at] as number))) return false;
  }
  return true;
}

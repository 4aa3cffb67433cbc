// Finds the node on which the fewest victims make room for an ask.
import { amountIn } from '../../../resources/vector.js';
import { evictableOn, isAllowedWithout } from '../../ledger/evictable.js';
import type { Ask } from '../../model/ask.js';
import type { Node } from '../../model/node.js';
import type { Queue } from '../../model/queue.js';
import { outlasts, withWholeGangs } from '../../model/whole-gang.js';
import { PreemptionCache } from './cache.js';
import type { GuaranteeTrial } from './guarantees.js';
import { Shortfall } from './shortfall.js';
import { targetCards } from './target-cards.js';
import { compareCosts, costOf, type Cost } from './victims.js';

export interface NodeChoice {
  readonly node: Node;
  readonly victims: readonly Ask[];
}

/** Ties go to the lowest id. With a back end that has constraints, sparing protected allocations comes first. */
export function chooseNode(ask: Ask, trial: GuaranteeTrial, nodes: readonly Node[]): NodeChoice | undefined {
  const { partition, world } = ask.application;
  const cache = partition.stateOf(PreemptionCache);
  const { largestNode } = cache;
  const standingOf = (leaf: Queue): string | undefined => trial.standingOf(leaf, largestNode);
  // The counts go by a node's place among all of them.
  const counts = nodes.length === partition.nodes.size && trial.isPlain ? cache.victimCountsFor(ask) : undefined;
  counts?.review(standingOf);
  const shortfall = new Shortfall(ask.size);
  let best: NodeChoice | undefined;
  let least: Cost | undefined;
  // A node is only worth a walk if it could need fewer victims than this.
  let toBeat = trial.donors.size > 0 ? Infinity : 1;
  for (let at = 0; at < nodes.length && toBeat > 0; at++) {
    const node = nodes[at] as Node;
    if ((counts?.atLeast(at, node) ?? 0) >= toBeat || node.drained || !yieldsTo(node, ask)) continue;
    const { largest, eventualRoom } = evictableOn(node);
    const fewest = shortfall.given(eventualRoom.free).fewestVictims(largest);
    if (fewest >= toBeat) {
      counts?.note(at, node, fewest, [], standingOf);
      continue;
    }
    if (!node.allows(ask.constraint, 'vacant')) continue;
    const candidates = trial.inOrder(evictableOn(node).candidates);
    const targets = targetCards(eventualRoom, ask.size, candidates, (candidate) => trial.mayTake(candidate));
    const walk = new Walk(ask, trial, shortfall.on(eventualRoom, targets), toBeat);
    const lookedAt = walk.makeRoom(candidates);
    // On a node that holds more than it has, victims could come to more than `largestNode`.
    // So could a whole gang. And which cards are cleared depends on more than the candidates that were looked at.
    const isWithinLargest = ask.size.types.every((type) => amountIn(node.room.free, type) >= 0);
    if (isWithinLargest && targets === undefined && candidates.every(({ gang }) => gang === undefined)) {
      counts?.note(at, node, walk.atLeast, candidates.slice(0, lookedAt), standingOf);
    }
    const victims = walk.finish(node, candidates);
    if (victims === undefined) continue;
    const lost = withWholeGangs(victims);
    const { isByPriority } = trial;
    const cost = isByPriority || world.constraints !== undefined ? costOf(lost, isByPriority) : [0, lost.length];
    if (least !== undefined && compareCosts(cost, least) >= 0) continue;
    best = { node, victims };
    least = cost;
    if (cost[0] === 0 && (!isByPriority || lost.length === 0)) toBeat = lost.length;
  }
  world.noteNodesRead(nodes.length);
  return best;
}

/**
 * An ordinary reservation gives way to a higher priority, unless its ask has itself preempted. Before a drain time, there
 * must be time for the victims to stop too.
 */
export function yieldsTo(node: Node, ask: Ask): boolean {
  const { reservations, drainsAt, allocations } = node;
  if (
    drainsAt !== undefined &&
    outlasts(
      ask,
      node,
      allocations.reduce((most, { graceMs }) => Math.max(most, graceMs), 0),
    )
  )
    return false;
  if (reservations.length === 0) return true;
  const holder = reservations[0]?.ask ?? ask;
  return holder === ask || (holder.requiredNode === undefined && !holder.hasClaim && holder.priority < ask.priority);
}

/** Takes one node's candidates in order, for as long as fewer than `toBeat` could do. */
class Walk {
  /** After `makeRoom`: no fewer victims would make room. */
  atLeast = Infinity;
  readonly #victims: Ask[] = [];
  readonly #ask: Ask;
  readonly #trial: GuaranteeTrial;
  readonly #shortfall: Shortfall;
  readonly #toBeat: number;

  constructor(ask: Ask, trial: GuaranteeTrial, shortfall: Shortfall, toBeat: number) {
    this.#ask = ask;
    this.#trial = trial;
    this.#shortfall = shortfall;
    this.#toBeat = toBeat;
  }

  /** Returns how many candidates it looked at. */
  makeRoom(candidates: readonly Ask[]): number {
    let at = 0;
    for (; at < candidates.length && !this.#shortfall.isCovered; at++) {
      const candidate = candidates[at] as Ask;
      if (!this.#shortfall.isReducedBy(candidate.size) || this.#offer(candidate)) continue;
      this.atLeast = this.#victims.length + 1;
      return at;
    }
    if (this.#shortfall.isCovered) this.atLeast = this.#victims.length;
    return at;
  }

  /** The victims, if they let the ask in. The trial is left as it was before the walk. */
  finish(node: Node, candidates: readonly Ask[]): Ask[] | undefined {
    const victims = this.#victims;
    const hasRoom = this.#shortfall.isCovered;
    let isEnough = hasRoom && isAllowedWithout(this.#ask, node, victims);
    // There is room, but something on the node may still be in the way: a port, or an anti-affinity.
    const isCurable = hasRoom && !isEnough && isAllowedWithout(this.#ask, node, candidates);
    for (let at = 0; at < candidates.length && isCurable && !isEnough; at++) {
      const candidate = candidates[at] as Ask;
      if (!victims.includes(candidate) && !this.#offer(candidate)) break;
      isEnough = isAllowedWithout(this.#ask, node, victims);
    }
    this.#trial.giveBack(victims);
    return isEnough ? victims : undefined;
  }

  /** False when the walk must stop. */
  #offer(candidate: Ask): boolean {
    const donor = this.#trial.donorOf(candidate);
    if (donor === undefined || !this.#trial.canSpare(donor, candidate)) return true;
    if (this.#victims.length + 1 >= this.#toBeat || !this.#trial.take(donor, candidate)) return false;
    this.#shortfall.credit(candidate.size, 1);
    this.#victims.push(candidate);
    return true;
  }
}

// Preemption for a whole gang: victims go only if all of the gang then fits, on the nodes and under every maximum.
import { byVictimOrder, evictableOn, foreignLeavingFrom, isCandidate, leavingFrom } from '../../ledger/evictable.js';
import { fill } from '../../ledger/fill.js';
import { Fitting } from '../../ledger/fitting.js';
import { placeNearby } from '../../ledger/nearness.js';
import { nodeIndexOf } from '../../ledger/node-index.js';
import { placeNow } from '../../ledger/placement.js';
import { NO_PLAN, type Placement } from '../../ledger/timeline.js';
import { Trial } from '../../ledger/trial.js';
import type { Ask } from '../../model/ask.js';
import type { Node } from '../../model/node.js';
import { requestOf, withWholeGangs, type GangRequest, type MemberGroup } from '../../model/whole-gang.js';
import type { PreemptionFailure } from '../../public/reasons.js';
import type { Preemption } from './attempt.js';
import { PreemptionCache } from './cache.js';
import type { GuaranteeTrial } from './guarantees.js';
import { yieldsTo } from './node-choice.js';
import { eventualHeadroom, Shortfall } from './shortfall.js';
import { targetCards } from './target-cards.js';
import { compareCosts, costOf, type Cost } from './victims.js';

/** With a topology, in the domain where it does least harm. Changes nothing. */
export function planForGang(
  leader: Ask,
  guarantees: GuaranteeTrial,
  nodes: readonly Node[],
): Preemption | PreemptionFailure {
  const request = requestOf(leader);
  if (guarantees.donors.size === 0 && !mayFitWithoutVictims(request, nodes)) return 'no-victims';
  let best: { plan: Preemption; cost: Cost } | undefined;
  let failure: PreemptionFailure = 'no-node';
  leader.application.world.noteNodesRead(nodes.length);
  const fitting = new Fitting(request);
  for (const domain of request.divide(nodes.filter((node) => yieldsTo(node, leader)))) {
    const plan = new GangSearch(leader, request, guarantees).run(domain, fitting);
    if (typeof plan === 'string') {
      if (plan !== 'no-node') failure = plan;
      continue;
    }
    const cost = costOf(withWholeGangs(plan.victims), guarantees.isByPriority);
    if (best === undefined || compareCosts(cost, best.cost) < 0) best = { plan, cost };
  }
  return best?.plan ?? (guarantees.donors.size === 0 ? 'no-victims' : failure);
}

/** Room may be on its way, be kept only by a reservation or the plan, or be found with the nodes in another order. */
function mayFitWithoutVictims(request: GangRequest, nodes: readonly Node[]): boolean {
  const { partition } = request.application;
  const isFreeing =
    partition.root.budget.leaving.rounded.some((amount) => amount > 0) ||
    nodes.some((node) => node.hasForeign && foreignLeavingFrom(node).length > 0);
  if (isFreeing || request.dependsOnOrder || nodeIndexOf(partition).reserved.size > 0) return true;
  return typeof placeNow(request, NO_PLAN, Infinity) !== 'number';
}

/** One search for victims that make room for a whole gang among some nodes. It leaves both trials as it found them. */
class GangSearch {
  readonly #leader: Ask;
  readonly #request: GangRequest;
  readonly #guarantees: GuaranteeTrial;
  readonly #trial: Trial;
  readonly #inQueues: Shortfall;
  readonly #victims: Ask[] = [];
  /** The victims, with the rest of their gangs, and how many victims each goes with. */
  readonly #gone = new Map<Ask, number>();

  constructor(leader: Ask, request: GangRequest, guarantees: GuaranteeTrial) {
    this.#leader = leader;
    this.#request = request;
    this.#guarantees = guarantees;
    this.#trial = new Trial(request);
    this.#inQueues = new Shortfall(request.total).given(eventualHeadroom(leader));
  }

  run(nodes: readonly Node[], fitting: Fitting): Preemption | PreemptionFailure {
    const placements = this.#placeWithoutVictims(nodes, fitting);
    if (placements !== undefined) return { ask: this.#leader, placements, victims: [] };
    const { groups } = this.#request;
    const plan = this.#search(nodes, groups);
    this.#giveBack(0, 0);
    if (plan !== 'no-node' || groups.length === 1) return plan;
    // A large member may have taken the only node that a smaller one accepts. One that none accepts may need the others.
    const choices = new Map(
      groups.map((group) => {
        const { length } = nodes.filter(
          (node) => node.couldHold(group.size) && node.allows(group.constraint, 'vacant'),
        );
        return [group, length || nodes.length + 1];
      }),
    );
    const pickiestFirst = groups.toSorted((a, b) => (choices.get(a) as number) - (choices.get(b) as number));
    if (pickiestFirst.every((group, at) => group === groups[at])) return plan;
    const second = this.#search(nodes, pickiestFirst);
    this.#giveBack(0, 0);
    return second;
  }

  #search(nodes: readonly Node[], groups: readonly MemberGroup[]): Preemption | PreemptionFailure {
    const trial = this.#trial;
    this.#removeLeaving(nodes);
    for (const group of groups)
      if (fill([group], nodes, trial) > 0 && !this.#makeRoomFor(group, nodes)) return 'no-node';
    const placements = trial.placementsSince(0);
    if (!this.#isWithinLimits()) this.#makeHeadroom();
    if (!this.#isWithinLimits()) return this.#inQueues.isCovered ? 'over-guarantee' : 'not-enough';
    return { ask: this.#leader, placements, victims: this.#withoutNeedless(placements) };
  }

  /** In the room that is free or on its way, where filling the nodes in order could miss a place, or a nearer one. */
  #placeWithoutVictims(nodes: readonly Node[], fitting: Fitting): readonly Placement[] | undefined {
    const [request, trial] = [this.#request, this.#trial];
    if (!(fitting.maySearch || request.preferredTopology.length > 0) || !this.#isWithinLimits()) return undefined;
    this.#removeLeaving(nodes);
    const found = fitting.place(nodes, trial);
    const placements = typeof found === 'number' ? undefined : (placeNearby(request, nodes, trial) ?? found);
    trial.undo();
    return placements;
  }

  #removeLeaving(nodes: readonly Node[]): void {
    for (const node of nodes) {
      for (const other of leavingFrom(node)) this.#trial.remove(other);
      for (const { size } of foreignLeavingFrom(node)) this.#trial.free(node, size);
    }
  }

  #isWithinLimits(): boolean {
    return this.#inQueues.isCovered && this.#guarantees.exceeded.length === 0;
  }

  /** Goes first to the nodes where one member costs least. */
  #makeRoomFor(group: MemberGroup, nodes: readonly Node[]): boolean {
    if (this.#guarantees.donors.size === 0) return false;
    const trial = this.#trial;
    const offers = nodes
      .filter((node) => node.couldHold(group.size) && node.allows(group.constraint, 'vacant'))
      .flatMap((node) => this.#priceOf(group, node) ?? [])
      .sort((a, b) => compareCosts(a.cost, b.cost));
    const usable = new Set(nodes);
    for (const { node } of offers) {
      while (trial.unplaced(group) > 0) {
        const [before, left] = [this.#victims.length, trial.unplaced(group)];
        if (!this.#clearFor(group, node)) break;
        // A victim's gang may have left room on other nodes, which costs nothing more.
        const freed = withWholeGangs(this.#victims.slice(before)).flatMap((victim) => victim.node ?? []);
        for (const other of [node, ...freed]) if (usable.has(other)) trial.place(group, other);
        // The back end may grant nothing on a node that has room.
        if (trial.unplaced(group) === left) break;
      }
      if (trial.unplaced(group) === 0) return true;
    }
    return false;
  }

  #priceOf(member: MemberGroup, node: Node): { node: Node; cost: Cost } | undefined {
    const [victims, mark] = [this.#victims.length, this.#trial.mark];
    if (!this.#clearFor(member, node)) return undefined;
    const lost = withWholeGangs(this.#victims.slice(victims));
    this.#giveBack(victims, mark);
    return { node, cost: costOf(lost, this.#guarantees.isByPriority) };
  }

  /** Takes victims until the node can take the member, or else takes none. */
  #clearFor(member: MemberGroup, node: Node): boolean {
    const trial = this.#trial;
    const [victims, mark] = [this.#victims.length, trial.mark];
    const candidates = this.#guarantees.inOrder(evictableOn(node).candidates);
    const mayTake = (candidate: Ask): boolean => !this.#gone.has(candidate) && this.#guarantees.mayTake(candidate);
    const targets = targetCards(trial.roomOn(node), member.size, candidates, mayTake);
    for (const candidate of candidates) {
      if (this.#guarantees.donorOf(candidate) === undefined) continue;
      if (trial.canTake(node, member)) return true;
      const shortfall = new Shortfall(member.size).on(trial.roomOn(node), targets);
      // With room enough, anything may be what is in the way: a port, or an anti-affinity.
      if (shortfall.isCovered || shortfall.isReducedBy(candidate.size)) this.#offer(candidate);
    }
    if (trial.canTake(node, member)) return true;
    this.#giveBack(victims, mark);
    return false;
  }

  #makeHeadroom(): void {
    const cache = this.#leader.application.partition.stateOf(PreemptionCache);
    const leaves = [...this.#guarantees.donors.keys()];
    const candidates = leaves.flatMap((leaf) => cache.candidatesIn(leaf).filter(isCandidate)).sort(byVictimOrder);
    for (const candidate of this.#guarantees.inOrder(candidates)) {
      const helps = this.#inQueues.isCovered || this.#inQueues.isReducedBy(candidate.size);
      if (helps && this.#offer(candidate) && this.#isWithinLimits()) return;
    }
  }

  #offer(candidate: Ask): boolean {
    const donor = this.#gone.has(candidate) ? undefined : this.#guarantees.donorOf(candidate);
    if (donor === undefined || !this.#guarantees.canSpare(donor, candidate)) return false;
    this.#victims.push(candidate);
    for (const member of this.#credit(candidate, 1)) this.#trial.remove(member);
    return true;
  }

  /** Returns the tasks that go, or stay, because of it. */
  #credit(victim: Ask, sign: 1 | -1): Ask[] {
    this.#guarantees.credit(this.#guarantees.donorOf(victim), victim, sign);
    const changed = withWholeGangs([victim]).filter((member) => {
      const count = (this.#gone.get(member) ?? 0) + sign;
      if (count > 0) this.#gone.set(member, count);
      else this.#gone.delete(member);
      return count === (sign > 0 ? 1 : 0);
    });
    for (const { size } of changed) this.#inQueues.credit(size, sign);
    return changed;
  }

  #giveBack(victimsKept: number, mark: number): void {
    for (const victim of this.#victims.splice(victimsKept)) this.#credit(victim, -1);
    this.#trial.undo(mark);
  }

  /** Spares each victim that the others make needless, the last chosen first. */
  #withoutNeedless(placements: readonly Placement[]): Ask[] {
    const trial = this.#trial;
    const byNode = new Map<Node | undefined, Placement[]>();
    for (const placement of placements) byNode.set(placement.node, [...(byNode.get(placement.node) ?? []), placement]);
    for (let at = this.#victims.length - 1; at >= 0; at--) {
      const victim = this.#victims[at] as Ask;
      const { mark } = trial;
      const members = this.#credit(victim, -1);
      for (const member of members) trial.putBack(member);
      const nodes = this.#request.isConstrained ? byNode.keys() : new Set(members.map(({ node }) => node));
      const stillHolds = (node: Node | undefined): boolean =>
        !byNode.has(node) || trial.stillHolds(byNode.get(node) ?? []);
      if (this.#isWithinLimits() && [...nodes].every(stillHolds)) {
        this.#victims.splice(at, 1);
        continue;
      }
      this.#credit(victim, 1);
      trial.undo(mark);
    }
    return [...this.#victims];
  }
}

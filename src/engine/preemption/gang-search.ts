import type { Ask } from '../applications/ask.js';
import type { Alike, Party } from '../gangs/party.js';
import { seatOn } from '../gangs/seating.js';
import { lossFrom, withWholeGangs } from '../gangs/whole-gang.js';
import { isAllowed } from '../nodes/node-index.js';
import type { Node } from '../nodes/node.js';
import type { PreemptionFailure } from '../public/reasons.js';
import type { Seat, Trial } from '../trial.js';
import type { GuaranteeTrial } from './guarantees.js';
import { harmOf } from './node-choice.js';
import { eventualHeadroom } from './queue-preemption.js';
import { byVictimOrder, foreignLeavingFrom, isCandidate, leavingFrom, surveyOf } from './survey.js';
import { Shortfall } from './trial.js';

export interface GangPlan {
  readonly seats: readonly Seat[];
  /** One member stands for each whole gang among them. */
  readonly victims: readonly Ask[];
}

/** One search for victims that make room for a whole gang among some nodes. It leaves both trials as it found them. */
export class GangSearch {
  readonly #leader: Ask;
  readonly #party: Party;
  readonly #guarantees: GuaranteeTrial;
  readonly #trial: Trial;
  readonly #inQueues: Shortfall;
  readonly #victims: Ask[] = [];
  /** The victims, with the rest of their gangs. */
  readonly #gone = new Set<Ask>();

  constructor(leader: Ask, party: Party, guarantees: GuaranteeTrial) {
    this.#leader = leader;
    this.#party = party;
    this.#guarantees = guarantees;
    this.#trial = party.startTrial();
    this.#inQueues = new Shortfall(party.total).given(eventualHeadroom(leader));
  }

  run(nodes: readonly Node[]): GangPlan | PreemptionFailure {
    const plan = this.#search(nodes);
    this.#giveBack(0, 0);
    this.#trial.reset();
    return plan;
  }

  #search(nodes: readonly Node[]): GangPlan | PreemptionFailure {
    const trial = this.#trial;
    for (const node of nodes) {
      for (const other of leavingFrom(node)) trial.remove(other);
      for (const { size } of foreignLeavingFrom(node)) trial.free(node, size);
    }
    for (const group of this.#party.groups) {
      const [left] = seatOn([group], nodes, trial);
      if (left !== undefined && !this.#makeRoomFor(left, nodes)) return 'no-node';
    }
    const seats = trial.seatsSince(0);
    if (!this.#isWithinLimits) this.#makeHeadroom();
    if (!this.#isWithinLimits) return this.#inQueues.isCovered ? 'over-guarantee' : 'not-enough';
    return { seats, victims: this.#withoutNeedless(seats) };
  }

  get #isWithinLimits(): boolean {
    return this.#inQueues.isCovered && this.#guarantees.exceeded.length === 0;
  }

  /** Goes first to the nodes where one member costs least. */
  #makeRoomFor(group: Alike, nodes: readonly Node[]): boolean {
    if (this.#guarantees.donors.size === 0) return false;
    const [first] = group;
    const offers = nodes
      .filter((node) => node.couldHold(first.size) && isAllowed(node, first.constraint, 'vacant'))
      .flatMap((node) => this.#priceOf(first, node) ?? [])
      .sort((a, b) => a.harm - b.harm || a.lost - b.lost);
    let seated = 0;
    // A victim's gang may have left room on other nodes, which costs nothing more.
    const seatFreely = (freed: readonly Node[]): void => {
      for (const node of freed) {
        while (seated < group.length && this.#trial.canTake(node, group[seated] as Ask))
          this.#trial.place(group[seated++] as Ask, node);
      }
    };
    const usable = new Set(nodes);
    for (const { node } of offers) {
      for (let member = group[seated]; member !== undefined; member = group[seated]) {
        const before = this.#victims.length;
        if (!this.#clearFor(member, node)) break;
        const freed = withWholeGangs(this.#victims.slice(before)).flatMap((victim) => victim.node ?? []);
        seatFreely([node, ...freed.filter((other) => usable.has(other))]);
      }
      if (seated === group.length) return true;
    }
    return false;
  }

  #priceOf(member: Ask, node: Node): { node: Node; harm: number; lost: number } | undefined {
    const [victims, mark] = [this.#victims.length, this.#trial.mark];
    if (!this.#clearFor(member, node)) return undefined;
    const lost = withWholeGangs(this.#victims.slice(victims));
    this.#giveBack(victims, mark);
    return { node, harm: harmOf(lost), lost: lost.length };
  }

  /** Takes victims until the node can take the member, or else takes none. */
  #clearFor(member: Ask, node: Node): boolean {
    const trial = this.#trial;
    const [victims, mark] = [this.#victims.length, trial.mark];
    for (const candidate of surveyOf(node).candidates) {
      if (this.#guarantees.donorOf(candidate) === undefined) continue;
      if (trial.canTake(node, member)) return true;
      const shortfall = new Shortfall(member.size).given(trial.roomOn(node));
      // With room enough, anything may be what is in the way: a port, or an anti-affinity.
      if (shortfall.isCovered || shortfall.isReducedBy(candidate.size)) this.#offer(candidate);
    }
    if (trial.canTake(node, member)) return true;
    this.#giveBack(victims, mark);
    return false;
  }

  #makeHeadroom(): void {
    const { preemptionMemory } = this.#leader.application.partition;
    const leaves = [...this.#guarantees.donors.keys()];
    for (const candidate of leaves.flatMap((leaf) => preemptionMemory.candidatesIn(leaf)).sort(byVictimOrder)) {
      const helps = this.#inQueues.isCovered || this.#inQueues.isReducedBy(candidate.size);
      if (helps && isCandidate(candidate) && this.#offer(candidate) && this.#isWithinLimits) return;
    }
  }

  #offer(candidate: Ask): boolean {
    const donor = this.#gone.has(candidate) ? undefined : this.#guarantees.donorOf(candidate);
    if (donor === undefined || !this.#guarantees.canSpare(donor, candidate)) return false;
    this.#victims.push(candidate);
    this.#credit(candidate, 1);
    for (const member of withWholeGangs([candidate])) this.#trial.remove(member);
    return true;
  }

  #credit(victim: Ask, sign: 1 | -1): void {
    this.#guarantees.credit(this.#guarantees.donorOf(victim), victim, sign);
    this.#inQueues.credit(lossFrom(victim), sign);
    for (const member of withWholeGangs([victim])) this.#gone[sign > 0 ? 'add' : 'delete'](member);
  }

  #giveBack(victimsKept: number, mark: number): void {
    for (const victim of this.#victims.splice(victimsKept)) this.#credit(victim, -1);
    this.#trial.undo(mark);
  }

  /** Spares each victim that the others make needless, the last chosen first. */
  #withoutNeedless(seats: readonly Seat[]): Ask[] {
    const trial = this.#trial;
    const seatsOn = new Map<Node | undefined, Seat[]>();
    for (const seat of seats) seatsOn.set(seat.node, [...(seatsOn.get(seat.node) ?? []), seat]);
    for (let at = this.#victims.length - 1; at >= 0; at--) {
      const victim = this.#victims[at] as Ask;
      const members = withWholeGangs([victim]);
      const { mark } = trial;
      for (const member of members) trial.putBack(member);
      this.#credit(victim, -1);
      const nearby = [...new Set(members.map(({ node }) => node))].flatMap((node) => seatsOn.get(node) ?? []);
      if (this.#isWithinLimits && (this.#party.isConstrained ? seats : nearby).every((seat) => this.#holds(seat))) {
        this.#victims.splice(at, 1);
        continue;
      }
      this.#credit(victim, 1);
      trial.undo(mark);
    }
    return [...this.#victims];
  }

  #holds({ ask, node }: Seat): boolean {
    const trial = this.#trial;
    const { mark } = trial;
    trial.unseat(ask, node);
    const isAllowedStill = trial.canTake(node, ask);
    trial.undo(mark);
    return isAllowedStill;
  }
}

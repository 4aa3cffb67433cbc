// Evicting for a whole gang: victims go only if all of the gang then fits.
import { compare, fitsLimit, minus, sizeOf, type Amounts } from './amounts.js';
import { chargeIn, fitsOn } from './cards.js';
import { askersRemainder, canSpare, harmOf, mayClaim } from './guarantees.js';
import { groupsOf, type Job } from './jobs.js';
import { preempt, reserve, unreserve } from './life-cycle.js';
import { couldHold, permits, withGangs, without, type Ask, type Cluster, type Node, type Placement } from './model.js';
import { canTake, domainsOf, placeInBest, put, type Site } from './placing.js';
import { eventualSite, openClaim, queueShortfall, spareNeedless, yieldsTo } from './preemption.js';
import { makesRoom, targetCards } from './target-cards.js';

/** One member stands for each whole gang among the victims. */
interface Attempt {
  readonly victims: readonly Ask[];
  readonly placements: readonly Placement[];
}

/** Changes nothing, and returns what carries it out. */
export function preemptForGang(cluster: Cluster, job: Job, candidates: Ask[]): (() => true) | undefined {
  const { leader, demand } = job;
  if (!mayClaim(job) || !fitsLimit(demand, askersRemainder(leader, candidates))) return undefined;
  const nodes = cluster.nodes.filter((node) => yieldsTo(cluster, node, leader)).sort((a, b) => compare(a.id, b.id));
  const [best] = domainsOf(cluster, job, nodes)
    .flatMap((domain) => new Search(cluster, job, candidates, domain).run() ?? [])
    .sort((a, b) => byCost(withGangs(a.victims), withGangs(b.victims)));
  const sizes = new Map(job.members.map((ask) => [ask, ask.size]));
  return best && (() => carryOut(cluster, job, best, sizes));
}

function carryOut(cluster: Cluster, job: Job, best: Attempt, sizes: ReadonlyMap<Ask, Amounts>): true {
  const { leader, gang } = job;
  const victims = withGangs(best.victims);
  cluster.note(victims.length > 0 ? 'preemption for a whole gang' : 'claim of a gang without victims');
  for (const { node } of best.placements) node.reservations.forEach(unreserve);
  for (const victim of victims) preempt(cluster, victim);
  for (const { ask, node } of best.placements) {
    reserve(cluster, ask, node);
    ask.claim = { size: sizes.get(ask)!, victims: [] };
  }
  openClaim(cluster, leader, sizes.get(leader)!, victims);
  gang!.claimants = job.members;
  return true;
}

const byCost = (a: readonly Ask[], b: readonly Ask[]): number => harmOf(a) - harmOf(b) || a.length - b.length;

class Search {
  constructor(
    private readonly cluster: Cluster,
    private readonly job: Job,
    private readonly candidates: readonly Ask[],
    private readonly nodes: readonly Node[],
  ) {}

  run(): Attempt | undefined {
    const sites = this.nodes.map((node) => this.siteOf({ victims: [], placements: [] }, node));
    const unaided = this.isWithinLimits([]) && placeInBest(this.cluster, this.job, [sites]);
    if (unaided) return { victims: [], placements: unaided };
    const placeAll = (groups: Ask[][]) =>
      groups.reduce<Attempt | undefined>((sofar, group) => sofar && this.placeGroup(sofar, group), {
        victims: [],
        placements: [],
      });
    const choicesOf = ([ask]: Ask[]) =>
      this.nodes.filter((node) => couldHold(ask!, node) && permits(this.cluster, ask!, node, [])).length ||
      this.nodes.length + 1;
    const groups = groupsOf(this.cluster, this.job);
    const attempt = placeAll(groups) ?? placeAll(groups.toSorted((a, b) => choicesOf(a) - choicesOf(b)));
    if (attempt === undefined) return undefined;
    const { placements } = attempt;
    let { victims } = attempt;
    for (const candidate of this.candidates) {
      if (this.isWithinLimits(victims)) break;
      const short = queueShortfall(this.cluster, this.job, withGangs(victims));
      if (short.length === 0 || short.some((type) => type in candidate.size)) victims = this.offer(victims, candidate);
    }
    const suffice = (taken: readonly Ask[]) =>
      this.isWithinLimits(taken) && this.nodes.every((node) => this.holds(taken, placements, node));
    return this.isWithinLimits(victims) ? { placements, victims: spareNeedless(victims, suffice) } : undefined;
  }

  /** Whether the members on the node would fit there on cards that are chosen afresh. */
  private holds(victims: readonly Ask[], placements: readonly Placement[], node: Node): boolean {
    let { room } = eventualSite(node, withGangs(victims));
    return placements
      .filter((each) => each.node === node)
      .every((each) => {
        if (!fitsOn(each.ask, node, room)) return false;
        room = minus(room, chargeIn(each.ask, node, room)!);
        return permits(
          this.cluster,
          each.ask,
          node,
          this.siteOf({ victims, placements: without(placements, each) }, node).occupants,
        );
      });
  }

  /** Uses the room that is free or on its way, and then the nodes where one member costs least. */
  private placeGroup(before: Attempt, group: readonly Ask[]): Attempt | undefined {
    const [first] = group as [Ask];
    let attempt = this.fill(before, group, this.nodes);
    const isPlaced = () => attempt.placements.length === before.placements.length + group.length;
    const newlyLost = (victims: readonly Ask[]) => withGangs(victims.slice(attempt.victims.length));
    const offers = this.nodes
      .filter((node) => !isPlaced() && couldHold(first, node) && permits(this.cluster, first, node, []))
      .flatMap((node) => {
        const victims = this.clear(attempt, first, node);
        return victims === undefined ? [] : { node, lost: newlyLost(victims) };
      })
      .sort((a, b) => byCost(a.lost, b.lost));
    for (const { node } of offers) {
      for (let victims; !isPlaced() && (victims = this.clear(attempt, first, node));) {
        const freed = newlyLost(victims).map((victim) => victim.node!);
        attempt = this.fill({ ...attempt, victims }, group, [node, ...freed.filter((it) => this.nodes.includes(it))]);
      }
    }
    return isPlaced() ? attempt : undefined;
  }

  private fill({ victims, placements }: Attempt, group: readonly Ask[], nodes: readonly Node[]): Attempt {
    for (const ask of group.filter((member) => !placements.some((each) => each.ask === member))) {
      const node = nodes.find((each) => this.canTake({ victims, placements }, ask, each));
      if (node !== undefined) placements = [...placements, put(ask, this.siteOf({ victims, placements }, node))];
    }
    return { victims, placements };
  }

  /** The victims so far, and those that let the node take one more member. */
  private clear({ victims, placements }: Attempt, member: Ask, node: Node): readonly Ask[] | undefined {
    const here = this.candidates.filter((each) => each.node === node);
    const room = () => this.siteOf({ victims, placements }, node).room;
    const targets = targetCards(
      member,
      node,
      room(),
      here.filter((each) => this.offer(victims, each) !== victims),
    );
    for (const candidate of here) {
      if (this.canTake({ victims, placements }, member, node)) break;
      // With room enough, any of them may be what the constraint objects to.
      if (fitsOn(member, node, room()) || makesRoom(candidate, member, node, room(), targets))
        victims = this.offer(victims, candidate);
    }
    return this.canTake({ victims, placements }, member, node) ? victims : undefined;
  }

  private offer(victims: readonly Ask[], candidate: Ask): readonly Ask[] {
    const isTaken = !withGangs(victims).includes(candidate) && canSpare(this.cluster, this.job, candidate, victims, []);
    return isTaken ? [...victims, candidate] : victims;
  }

  private siteOf({ victims, placements }: Attempt, node: Node): Site {
    const { room, occupants } = eventualSite(node, withGangs(victims));
    const members = placements.filter((each) => each.node === node);
    return { node, room: minus(room, sizeOf(members)), occupants: [...occupants, ...members.map(({ ask }) => ask)] };
  }

  private canTake(attempt: Attempt, ask: Ask, node: Node): boolean {
    return canTake(this.cluster, ask, this.siteOf(attempt, node));
  }

  private isWithinLimits(victims: readonly Ask[]): boolean {
    const { cluster, job } = this;
    const isCovered = queueShortfall(cluster, job, withGangs(victims)).length === 0;
    return isCovered && fitsLimit(job.demand, askersRemainder(job.leader, victims));
  }
}

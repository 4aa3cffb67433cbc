// Preemption for a whole gang: victims go only if all of the gang then fits, on the nodes and under every maximum.
import type { Ask } from '../applications/ask.js';
import type { Party } from '../gangs/party.js';
import { findSeats } from '../gangs/seating.js';
import { withWholeGangs } from '../gangs/whole-gang.js';
import type { Node } from '../nodes/node.js';
import { dropOrdinaryReservation, openClaim, reserve, shareClaim } from '../nodes/reserving.js';
import { shapeOf } from '../planning/openings.js';
import type { PreemptionFailure } from '../public/reasons.js';
import { compareText } from '../structures/sorted.js';
import { preempt } from './evict.js';
import { GangSearch, type GangPlan } from './gang-search.js';
import { harmOf, yieldsTo } from './node-choice.js';
import { attempt, openTrial } from './queue-preemption.js';

export function tryGangPreemption(leader: Ask): void {
  const { gang, application, priority, bundle } = leader;
  const shape = bundle === undefined ? '' : shapeOf(bundle.lane);
  const plan = attempt(leader, `${application.leaf.path} ${priority} gang ${shape}`, planGangPreemption);
  if (plan === undefined || gang === undefined) return;
  const victims = withWholeGangs(plan.victims);
  for (const { node } of plan.seats) dropOrdinaryReservation(node);
  for (const victim of victims) preempt(victim, leader);
  gang.claimants = plan.seats.map(({ ask }) => ask);
  for (const { ask, node } of plan.seats) {
    if (ask === leader) openClaim(reserve(ask, node), victims);
    else shareClaim(reserve(ask, node));
  }
}

/** With a topology, in the domain where it does least harm. Changes nothing. */
export function planGangPreemption(leader: Ask): GangPlan | PreemptionFailure {
  const party = leader.gang?.party;
  if (party === undefined) return 'no-node';
  const guarantees = openTrial(leader);
  if (typeof guarantees === 'string') return guarantees;
  if (guarantees.donors.size === 0 && !mayFitWithoutVictims(party, leader)) return 'no-victims';
  let best: { plan: GangPlan; harm: number; lost: number } | undefined;
  let failure: PreemptionFailure = 'no-node';
  for (const nodes of domainsFor(party, leader)) {
    const plan = new GangSearch(leader, party, guarantees).run(nodes);
    if (typeof plan === 'string') {
      if (plan !== 'no-node') failure = plan;
      continue;
    }
    const lost = withWholeGangs(plan.victims);
    const harm = harmOf(lost);
    if (best === undefined || (harm - best.harm || lost.length - best.lost) < 0)
      best = { plan, harm, lost: lost.length };
  }
  return best?.plan ?? (guarantees.donors.size === 0 ? 'no-victims' : failure);
}

/** Room may be on its way, or be kept only by a reservation or the plan. */
function mayFitWithoutVictims(party: Party, { application: { partition } }: Ask): boolean {
  const isFreeing = partition.root.budget.leaving.rounded.some((amount) => amount > 0);
  return isFreeing || partition.nodeIndex.reserved.size > 0 || typeof findSeats(party) !== 'number';
}

function domainsFor(party: Party, leader: Ask): Node[][] {
  const { partition, world } = leader.application;
  const { nodes } = partition.preemptionMemory.nodesById(partition.nodes);
  world.noteNodesRead(nodes.length);
  const domains = party.divide(nodes.filter((node) => yieldsTo(node, leader)));
  return [...domains].sort(([a], [b]) => compareText(a, b)).map(([, members]) => members);
}

// Preemption for one task: the node where it costs least, and then victims anywhere until its queues have room.
import { byVictimOrder, evictableOn, isCandidate } from '../../ledger/evictable.js';
import type { Ask } from '../../model/ask.js';
import type { Node } from '../../model/node.js';
import { requestOf } from '../../model/whole-gang.js';
import type { PreemptionFailure } from '../../public/reasons.js';
import { Heap } from '../../structures/heap.js';
import type { Preemption } from './attempt.js';
import { PreemptionCache } from './cache.js';
import type { GuaranteeTrial } from './guarantees.js';
import { chooseNode, type NodeChoice } from './node-choice.js';
import { eventualHeadroom, Shortfall, withoutNeedless } from './shortfall.js';

export function planForAsk(ask: Ask, trial: GuaranteeTrial, nodes: readonly Node[]): Preemption | PreemptionFailure {
  const plan = chooseNode(ask, trial, nodes);
  if (plan === undefined) return trial.donors.size === 0 ? 'no-victims' : 'no-node';

  const { node } = plan;
  const inQueues = new Shortfall(ask.size).given(eventualHeadroom(ask));
  for (const victim of plan.victims) {
    inQueues.credit(victim.size, 1);
    trial.credit(trial.donorOf(victim), victim, 1);
  }
  const victims = inQueues.isCovered ? plan.victims : [...plan.victims, ...victimsForHeadroom(plan, trial, inQueues)];
  if (!inQueues.isCovered) return trial.donors.size === 0 ? 'no-victims' : 'not-enough';
  const placements = [{ group: requestOf(ask).groups[0], node, first: 0, count: 1, size: ask.size }];
  return {
    ask,
    placements,
    victims: withoutNeedless(ask, node, victims, shortfallAfter(ask, node, victims), inQueues),
  };
}

function shortfallAfter(ask: Ask, node: Node, victims: readonly Ask[]): Shortfall {
  const shortfall = new Shortfall(ask.size).on(evictableOn(node).eventualRoom);
  for (const victim of victims) if (victim.node === node) shortfall.credit(victim.size, 1);
  return shortfall;
}

interface Cursor {
  heapIndex: number;
  readonly candidates: readonly Ask[];
  at: number;
}

/** Further victims, on any node, until the shortfall is covered or no more may be taken. */
function victimsForHeadroom(plan: NodeChoice, trial: GuaranteeTrial, shortfall: Shortfall): Ask[] {
  const cache = plan.node.partition.stateOf(PreemptionCache);
  const headOf = (cursor: Cursor): Ask => cursor.candidates[cursor.at] as Ask;
  const cursors = new Heap<Cursor>({ isBefore: (a, b) => byVictimOrder(headOf(a), headOf(b)) < 0 });
  const ofEach = Array.from(trial.donors.keys(), (leaf) => cache.candidatesIn(leaf));
  // The usual order is kept for each leaf, so the lists only have to be merged.
  for (const candidates of trial.isByPriority ? [trial.inOrder(ofEach.flat().filter(isCandidate))] : ofEach)
    if (candidates.length > 0) cursors.add({ heapIndex: 0, candidates, at: 0 });
  const victims: Ask[] = [];
  for (let cursor = cursors.top; cursor !== undefined && !shortfall.isCovered; cursor = cursors.top) {
    const candidate = headOf(cursor);
    const { size } = candidate;
    const donor = isCandidate(candidate) ? trial.donorOf(candidate) : undefined;
    if (donor !== undefined && !plan.victims.includes(candidate)) {
      if (shortfall.isReducedBy(size) && trial.canSpare(donor, candidate)) {
        if (!trial.take(donor, candidate)) break;
        shortfall.credit(size, 1);
        victims.push(candidate);
      }
    }
    if (++cursor.at < cursor.candidates.length) cursors.update(cursor);
    else cursors.remove(cursor);
  }
  return victims;
}

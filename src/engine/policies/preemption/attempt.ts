// One job's attempt to preempt: an ask whose queue is short of its guarantee takes room from queues that are over theirs.
// Failing that, and if its leaf preempts by priority, it takes room from the lower priorities there.
import type { Flavor } from '../../../resources/size.js';
import { emptyVector, setAmount } from '../../../resources/vector.js';
import type { Job } from '../../checks/check.js';
import { budgetWithoutRoom } from '../../checks/limits.js';
import { isCandidate } from '../../ledger/evictable.js';
import { nodeIndexOf } from '../../ledger/node-index.js';
import type { Placement, Plan } from '../../ledger/timeline.js';
import { about, type Ask } from '../../model/ask.js';
import { inSomeFlavor } from '../../model/flavors.js';
import type { Node } from '../../model/node.js';
import type { Queue } from '../../model/queue.js';
import { waitingGangOf } from '../../model/whole-gang.js';
import { causeOf, type PreemptionFailure } from '../../public/reasons.js';
import { PreemptionCache } from './cache.js';
import { planForAsk } from './for-ask.js';
import { planForGang } from './for-gang.js';
import { GuaranteeTrial, type SearchRules } from './guarantees.js';
import { Shortfall } from './shortfall.js';

export interface Preemption {
  readonly ask: Ask;
  /** Where it, or each member of its gang, will go. */
  readonly placements: readonly Placement[];
  /** One member stands for each whole gang among them. */
  readonly victims: readonly Ask[];
}

/** What would make room for the ask or its gang, on the nodes and under every maximum. It changes nothing, and looks only at the given nodes. */
export function planPreemption(
  ask: Ask,
  nodes = nodeIndexOf(ask.application.partition).byId,
  byPriority: SearchRules['byPriority'] = ask.application.leaf.settings.preemptsByPriority ? 'on' : 'off',
): Preemption | PreemptionFailure {
  const sources = byPriority === 'off' ? (['others'] as const) : (['others', 'own-leaf'] as const);
  const hasSurplus = ask.application.partition.elasticGangs.size > 0;
  let outcome = 'no-guarantee' as Preemption | PreemptionFailure;
  for (const from of sources) {
    for (const onlySurplus of hasSurplus ? [true, false] : [false]) {
      const succeeds = (flavor: Flavor | undefined): boolean => {
        // No victim makes room under the limit of a user or group.
        if (flavor !== undefined && (budgetWithoutRoom(ask)?.holder ?? 'queue') !== 'queue') return false;
        const trial = new GuaranteeTrial(ask, { from, byPriority, onlySurplus });
        const plan = from === 'others' ? planAmongOthers(ask, trial, nodes) : planWithinLeaf(ask, trial, nodes);
        if (typeof plan !== 'string') outcome = plan;
        else if (trial.sawShielded) outcome = 'shielded';
        else if (outcome === 'no-guarantee' && !onlySurplus) outcome = plan;
        return typeof plan !== 'string';
      };
      if (inSomeFlavor(ask, succeeds)) return outcome;
    }
  }
  return outcome;
}

function planWithinLeaf(ask: Ask, trial: GuaranteeTrial, nodes: readonly Node[]): Preemption | PreemptionFailure {
  if (!hasLowerPriority(ask.application.leaf, ask.priority)) return 'no-lower-priority';
  trial.findDonors();
  return waitingGangOf(ask) === undefined ? planForAsk(ask, trial, nodes) : planForGang(ask, trial, nodes);
}

function hasLowerPriority({ allocations }: Queue, priority: number): boolean {
  return allocations.some((other) => other.priority < priority);
}

function planAmongOthers(ask: Ask, trial: GuaranteeTrial, nodes: readonly Node[]): Preemption | PreemptionFailure {
  if (!trial.hasGuarantee) return 'no-guarantee';
  const { guaranteed, children } = ask.application.leaf;
  if (guaranteed.isSet && children.size === 0 && trial.exceeded.length > 0) return 'over-guarantee';
  trial.findDonors();
  if (!couldFitGuarantees(ask, trial)) return 'over-guarantee';
  return waitingGangOf(ask) === undefined ? planForAsk(ask, trial, nodes) : planForGang(ask, trial, nodes);
}

/** Announces a failure. */
export function attempt({ ask, plan, refusal }: Job, nodes?: readonly Node[]): Preemption | undefined {
  // Claiming a guarantee counts for more than the plan, but not one that the top job has as well.
  if (refusal !== undefined && causeOf(refusal.reason) === 'held' && !hasOwnGuarantee(ask, plan)) return undefined;
  const { events, stopwatch, clock } = ask.application.world;
  stopwatch?.start();
  const preemption = planPreemption(ask, nodes);
  stopwatch?.lap('preemption');
  if (typeof preemption !== 'string') return preemption;
  // Attempts are skipped while nothing changes, but a shield ends with time alone.
  if (preemption === 'shielded') clock.noteChange();
  events.push({ kind: 'preemption-failed', ...about(ask), cause: preemption });
  return undefined;
}

function hasOwnGuarantee({ application: { leaf } }: Ask, [first]: Plan): boolean {
  return leaf.lineage.some(
    (queue) => queue.guaranteed.isSet && first?.ask.application.leaf.lineage.includes(queue) !== true,
  );
}

/** Whether taking candidates from under a shared ancestor could bring the ask within that ancestor's guarantee. */
function couldFitGuarantees(ask: Ask, trial: GuaranteeTrial): boolean {
  const cache = ask.application.partition.stateOf(PreemptionCache);
  return trial.exceeded.every((remaining) => {
    const room = emptyVector();
    for (const type of ask.demand.types) setAmount(room, type, remaining.unclaimed(type));
    const shortfall = new Shortfall(ask.demand).given(room);
    for (const { leaf, guarantees } of trial.donors.values()) {
      if (!guarantees.includes(remaining)) continue;
      for (const candidate of cache.candidatesIn(leaf)) {
        if (isCandidate(candidate) && trial.donorOf(candidate) !== undefined) shortfall.credit(candidate.size, 1);
        if (shortfall.isCovered) return true;
      }
    }
    return false;
  });
}

// What preemption would do for an ask now, from the planning that an attempt itself runs.
import { budgetWithoutRoom } from '../checks/limits.js';
import { shortagesUnder } from '../checks/shortages.js';
import type { Ask } from '../model/ask.js';
import { RETRY_INTERVAL_MS } from '../model/clock.js';
import { inEachFlavor, inSomeFlavor } from '../model/flavors.js';
import { canReplacePlaceholder } from '../model/placeholders.js';
import { withWholeGangs } from '../model/whole-gang.js';
import { firstAttemptAt, nextAttemptAt } from '../pending/attempt-times.js';
import { pendingOf } from '../pending/pending-queue.js';
import { planPreemption } from '../policies/preemption/attempt.js';
import { victimsOnRequiredNode } from '../policies/preemption/for-required-node.js';
import { GuaranteeTrial } from '../policies/preemption/guarantees.js';
import { Rounds } from '../policies/preemption/rounds.js';
import type { PreemptionOutlook } from '../public/explanation.js';
import type { WaitObstacle } from '../public/reasons.js';

type Failure = PreemptionOutlook & { kind: 'fails' };

export function outlookFor(ask: Ask, obstacles: readonly WaitObstacle[]): PreemptionOutlook | undefined {
  const { application, reservation, requiredNode } = ask;
  if (obstacles.length === 0 || obstacles.some(({ permanent }) => permanent)) return undefined;
  if (ask.phase === 'swapping' || canReplacePlaceholder(ask) || !obstacles.some(isAboutLimitsOrRoom)) return undefined;
  if (reservation?.claim !== undefined) return { kind: 'done', node: reservation.node.id };
  if (requiredNode === undefined && nextAttemptAt(ask) === Infinity) {
    return { kind: 'disabled', by: application.partition.config.preemption ? 'ask' : 'partition' };
  }
  const first = obstacleBeforeAttempt(ask, obstacles);
  if (first !== undefined) return { kind: 'not-tried', obstacle: first };
  return requiredNode === undefined ? amongQueues(ask) : onRequiredNode(ask, requiredNode);
}

function isAboutLimitsOrRoom({ kind }: WaitObstacle): boolean {
  return [
    'application-limit',
    'resource-limit',
    'cluster-full',
    'no-node',
    'own-node',
    'gang-no-room',
    'gang-search-limit',
  ].includes(kind);
}

/** A pass gets as far as an attempt only past these. */
function obstacleBeforeAttempt(ask: Ask, obstacles: readonly WaitObstacle[]): WaitObstacle['kind'] | undefined {
  const admission = obstacles.find(({ kind }) => kind === 'application-limit' || kind === 'starting');
  if (admission !== undefined && ask.application.state === 'Accepted') return admission.kind;
  const getsPastLimits = (): boolean => {
    const full = budgetWithoutRoom(ask);
    return full === undefined || (full.holder === 'queue' && ask.requiredNode === undefined);
  };
  if (!inSomeFlavor(ask, getsPastLimits)) return 'resource-limit';
  return obstacles.find(({ kind }) => kind === 'resuming')?.kind;
}

function amongQueues(ask: Ask): PreemptionOutlook {
  const { backoff, world, partition, leaf } = ask.application;
  const at = Math.max(
    pendingOf(partition).isDeep ? nextRoundFor(ask) : nextAttemptAt(ask),
    world.clock.now,
    backoff?.at ?? 0,
    ask.delayedUntil ?? 0,
  );
  const plan = planPreemption(ask);
  if (typeof plan !== 'string') {
    return {
      kind: 'planned',
      at,
      node: plan.placements[0]?.node.id ?? '',
      victims: withWholeGangs(plan.victims).length,
    };
  }
  const guarantee =
    plan === 'over-guarantee' ? inEachFlavor(ask, () => exceededGuarantee(ask)).find(Boolean) : undefined;
  const failure = { kind: 'fails', cause: plan, at: plan === 'no-guarantee' ? undefined : at, guarantee } as const;
  const other = leaf.settings.preemptsByPriority ? plan : planPreemption(ask, undefined, 'assumed');
  if (typeof other === 'string' || other.victims.length === 0) return failure;
  return {
    ...failure,
    byPriority: other.victims[0]?.application.leaf === leaf ? 'lower-priorities' : 'larger-victims',
  };
}

function nextRoundFor(ask: Ask): number {
  const { partition, world } = ask.application;
  const oldEnoughAt = firstAttemptAt(ask);
  return oldEnoughAt > world.clock.now
    ? Math.ceil(oldEnoughAt / 1000) * 1000
    : partition.stateOf(Rounds).lastAt + RETRY_INTERVAL_MS;
}

function exceededGuarantee(ask: Ask): Failure['guarantee'] {
  const [remaining] = new GuaranteeTrial(ask).exceeded;
  if (remaining === undefined) return undefined;
  const { path, guaranteed, budget } = remaining.queue;
  return {
    queue: path,
    shortages: shortagesUnder(ask.demand, guaranteed, budget, (type) => remaining.unclaimed(type)),
  };
}

function onRequiredNode(ask: Ask, id: string): PreemptionOutlook {
  const { partition, world } = ask.application;
  const node = partition.nodes.get(id);
  const victims = node === undefined ? undefined : victimsOnRequiredNode({ ask, node });
  if (victims === undefined) return { kind: 'fails', cause: 'required-node', at: undefined, guarantee: undefined };
  return { kind: 'planned', at: Math.max(world.clock.now, ask.delayedUntil ?? 0), node: id, victims: victims.length };
}

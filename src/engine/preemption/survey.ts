// Which allocations could be victims at all, and in what order.
import type { Size } from '../../resources/size.js';
import { amountIn, emptyVector, setAmount, type Vector } from '../../resources/vector.js';
import { newestFirst, type Ask } from '../applications/ask.js';
import { addTo } from '../nodes/room.js';
import type { ForeignUsage, Node } from '../nodes/node.js';
import type { Queue } from '../queues/queue.js';

/** What preemption needs to know of a node, worked out once for all the asks that look at it unchanged. */
export interface Survey {
  /** In victim order. */
  readonly candidates: readonly Ask[];
  /** The most of each type that any one of them holds. */
  readonly largest: Readonly<Vector>;
  /** What will be available when the allocations that are being stopped have gone. */
  readonly eventualRoom: Readonly<Vector>;
}

export function isCandidate(ask: Ask): boolean {
  return ask.phase === 'allocated' && ask.requiredNode === undefined && (ask.evicting ?? ask.termination) === undefined;
}

/** Those that opted out go last, and originators last but for them. Otherwise the least work is lost. */
export function byVictimOrder(a: Ask, b: Ask): number {
  if (a.isPreemptible !== b.isPreemptible) return a.isPreemptible ? -1 : 1;
  if (a.isOriginator !== b.isOriginator) return a.isOriginator ? 1 : -1;
  return newestFirst(a, b);
}

export function candidatesIn(leaf: Queue): Ask[] {
  const candidates: Ask[] = [];
  for (const application of leaf.applications) {
    for (const ask of application.asks.values()) if (isCandidate(ask)) candidates.push(ask);
  }
  return candidates;
}

export function raiseTo(largest: Vector, size: Size): void {
  for (const type of size.types) setAmount(largest, type, Math.max(amountIn(largest, type), size.of(type)));
}

export function surveyOf(node: Node): Survey {
  if (node.survey !== undefined) return node.survey;
  const candidates = node.allocations.filter(isCandidate).sort(byVictimOrder);
  const largest = emptyVector();
  const eventualRoom = node.available.slice();
  for (const { size } of candidates) raiseTo(largest, size);
  for (const { size } of [...leavingFrom(node), ...foreignLeavingFrom(node)]) addTo(eventualRoom, size, 1);
  node.survey = { candidates, largest, eventualRoom };
  return node.survey;
}

/** The allocations whose room is already on its way. */
export function leavingFrom({ leaving, allocations }: Node): Ask[] {
  return leaving === 0 ? [] : allocations.filter(({ termination }) => termination === 'under-way');
}

export function foreignLeavingFrom({ foreignKeys, partition }: Node): ForeignUsage[] {
  return [...foreignKeys]
    .flatMap((key) => partition.world.foreignUsage.get(key) ?? [])
    .filter(({ leaving }) => leaving);
}

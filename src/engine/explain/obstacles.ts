// All that an ask waits for. The cycle stops at the first check that refuses it, and this runs the whole table.
import { Job, type Evidence } from '../checks/check.js';
import { allObstacles } from '../checks/table.js';
import { NodeSearch } from '../ledger/node-index.js';
import { NO_PLAN, timelineOf } from '../ledger/timeline.js';
import type { Ask } from '../model/ask.js';
import { inEachFlavor } from '../model/flavors.js';
import { canReplacePlaceholder } from '../model/placeholders.js';
import type { Queue } from '../model/queue.js';
import { holdOf, leaderOf, waitingGangOf } from '../model/whole-gang.js';
import type { World } from '../model/world.js';
import { placementPurposeOf } from '../pending/filing.js';
import { workOf } from '../pending/pending-queue.js';
import type { WaitingCount } from '../public/explanation.js';
import type { Shortage, WaitObstacle } from '../public/reasons.js';

/** What no waiting removes comes first, and then the order is that of the checks. */
export function obstaclesOf(member: Ask, evidence: Evidence): WaitObstacle[] {
  const ask = leaderOf(member);
  if (ask.phase === 'swapping')
    return [{ kind: 'placeholder-leaving', permanent: false, node: ask.swapsWith?.node?.id ?? '' }];
  const found = inAnyFlavor(inEachFlavor(ask, () => obstaclesAsItIs(ask, evidence)));
  if (found[0]?.kind === 'gang-incomplete') return found;
  return [...delaysOf(ask), ...(found.length > 0 ? victimsOf(ask) : []), ...found].sort(
    (a, b) => Number(b.permanent) - Number(a.permanent),
  );
}

function obstaclesAsItIs(ask: Ask, evidence: Evidence): WaitObstacle[] {
  const checked = allObstacles(jobOf(ask), evidence);
  const onNodes = checked.find(({ kind }) => kind === 'no-node' || kind === 'gang-no-room');
  return checked.filter((obstacle) => obstacle.kind !== 'cluster-full' || !isSaidBy(onNodes, obstacle.shortages));
}

/** One flavor is enough to start in, so those that are hopeless are left out while any is not. Limits come first. */
function inAnyFlavor(flavors: readonly WaitObstacle[][]): WaitObstacle[] {
  const only = flavors.length === 1 ? flavors[0] : flavors.find((obstacles) => obstacles.length === 0);
  if (only !== undefined) return only;
  const hopeful = flavors.filter((obstacles) => obstacles.every(({ permanent }) => !permanent));
  const textOf = (obstacle: WaitObstacle): string =>
    JSON.stringify(obstacle, (_, value: unknown) => (typeof value === 'bigint' ? `${value}` : value));
  const distinct = new Map(
    (hopeful.length > 0 ? hopeful : flavors).flat().map((obstacle) => [textOf(obstacle), obstacle]),
  );
  const isAboutRoom = ({ kind }: WaitObstacle): number =>
    Number(['cluster-full', 'no-node', 'gang-no-room', 'gang-search-limit'].includes(kind));
  return [...distinct.values()].sort((a, b) => isAboutRoom(a) - isAboutRoom(b));
}

/** It need not be filed. */
export function jobOf(ask: Ask): Job {
  const { application, size, constraint, reservation } = ask;
  // The placeholders of a Resuming application are all going, and none will be swapped.
  const purpose = canReplacePlaceholder(ask) && application.state !== 'Resuming' ? 'swap' : placementPurposeOf(ask);
  const plan = reservation === undefined ? timelineOf(application.partition).planAhead(ask) : NO_PLAN;
  return new Job(ask, purpose, plan, new NodeSearch('', size, constraint, holdOf(ask)));
}

/** What keeps an ask out of every pass. */
function delaysOf(ask: Ask): WaitObstacle[] {
  const { application } = ask;
  const { delayedUntil } = waitingGangOf(ask) ?? ask;
  const found: WaitObstacle[] = [];
  if (application.state === 'Resuming')
    found.push({ kind: 'resuming', permanent: false, placeholders: application.gang?.heldCount ?? 0 });
  if (delayedUntil !== undefined && delayedUntil > application.world.clock.now) {
    found.push({ kind: 'retry-delay', permanent: false, until: delayedUntil });
  }
  return found;
}

function victimsOf({ reservation }: Ask): WaitObstacle[] {
  const victims = reservation?.claim?.victims ?? 0;
  return reservation === undefined || victims === 0
    ? []
    : [{ kind: 'victims-leaving', permanent: false, node: reservation.node.id, victims }];
}

/** Whether the cluster's shortages only repeat those of its one node, or of nodes that are all too small. */
function isSaidBy(onNodes: WaitObstacle | undefined, shortages: readonly Shortage[]): boolean {
  if (onNodes?.kind !== 'no-node' || (onNodes.nodes > 1 && !onNodes.permanent)) return false;
  const said = onNodes.nearest?.shortages ?? [];
  return shortages.every(({ resource, missing }) =>
    said.some((other) => other.resource === resource && other.missing >= missing),
  );
}

/** Reads the reason that was last recorded for each class, and runs no check. */
export function waitingByReason(world: World): WaitingCount[] {
  return [...world.partitions.values()].flatMap((partition) => [...partition.queues.values()].flatMap(countsIn));
}

function countsIn(queue: Queue): WaitingCount[] {
  const counts = new Map<WaitingCount['reason'], number>();
  let other = queue.pendingAsks;
  for (const child of queue.children.values()) other -= child.pendingAsks;
  for (const askClass of workOf(queue).classes.values()) {
    const { reason, purpose, tasks, shape } = askClass;
    if (reason === undefined) continue;
    // Only leaders are filed, and gangs that share a class need as many members each.
    const { gang } = askClass.head;
    const count = purpose !== 'gang' ? tasks : tasks === 1 ? (gang?.pendingTasks ?? 1) : tasks * shape.count;
    counts.set(reason.kind, (counts.get(reason.kind) ?? 0) + count);
    other -= count;
  }
  if (other > 0) counts.set('other', other);
  return Array.from(counts, ([reason, count]) => ({
    partition: queue.partition.name,
    queue: queue.path,
    reason,
    count,
  }));
}

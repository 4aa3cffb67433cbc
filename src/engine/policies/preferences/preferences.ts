// Once the checks have let a job start, it is moved to the nodes that the back end prefers for it. This decides only
// where a job starts, never whether.
import { budgetShortOf, chargeOn, roomFor } from '../../checks/charge.js';
import type { Job } from '../../checks/check.js';
import { withinDomainsOf } from '../../ledger/nearness.js';
import { nodeIndexOf } from '../../ledger/node-index.js';
import { allowanceOn, OPEN_ENDED, type Placement } from '../../ledger/timeline.js';
import { Trial } from '../../ledger/trial.js';
import type { Node } from '../../model/node.js';
import type { Room } from '../../model/room.js';
import { requestOf, sumOf } from '../../model/whole-gang.js';
import type { World } from '../../model/world.js';
import type { Preferences } from '../../public/commands.js';
import { MOST_SCORED, takeBest } from './best-nodes.js';

/** A large gang's members share this many candidates, but each has at least the few. */
const MOST_SCORED_FOR_GANG = 50_000;
const FEW_SCORED = 16;

/** Moves a single task. If it has preferences, returns a test for the nodes that are as good as the one it now has. */
export function preferForTask(job: Job): ((node: Node) => boolean) | undefined {
  const { ask, size, node: current, purpose } = job;
  if (current === undefined || ask.hasClaim || (purpose !== 'place' && purpose !== 'other-node')) return undefined;
  const { partition, world } = ask.application;
  const preferences = preferencesOf(ask.constraint, world);
  if (preferences === undefined) return undefined;
  const index = nodeIndexOf(partition);
  return takeBest({
    preferences,
    current,
    inOrder: () => index.withRoomForAny([size]),
    all: () => index.byId,
    hasRoom: (node) => node.isOpen && roomFor(job, node).fits(size),
    allows: (node) => {
      world.noteNodesRead(1);
      return node.canTake(ask);
    },
    take: (node) => {
      if (node === current) return true;
      const charge = chargeOn(job, node);
      if (charge !== undefined) [job.node, job.charge] = [node, charge];
      return charge !== undefined;
    },
    mostScored: MOST_SCORED,
    turn: ask.sequence,
  });
}

/**
 * Places a gang's members again, one after another, so that each sees those before it. The gang stays in its domains,
 * and as it was placed if it does not fit this way.
 */
export function preferForGang(job: Job): void {
  const { ask, placements: found, plan } = job;
  const { partition, world } = ask.application;
  if (found === undefined || ask.hasClaim) return;
  // These groups, unlike the request's, are in the flavor that has passed the checks.
  const groups = [...new Set(found.map(({ group }) => group))];
  if (groups.every(({ constraint }) => preferencesOf(constraint, world) === undefined)) return;
  const request = requestOf(ask);
  const isWithinDomains = withinDomainsOf(request, found);
  let inDomain: Node[] | undefined;
  const nodes = (): Node[] =>
    (inDomain ??= [...nodeIndexOf(partition).withRoomForAny(groups.map(({ size }) => size))].filter(isWithinDomains));
  const trial = new Trial(request);
  const allowances = new Map<Node, Room | undefined>();
  const allowanceFor = (node: Node): Room | undefined => {
    if (plan.length > 0 && !allowances.has(node)) allowances.set(node, allowanceOn(node, OPEN_ENDED, job.until, plan));
    return allowances.get(node);
  };
  const mostScored = Math.min(MOST_SCORED, Math.max(FEW_SCORED, Math.floor(MOST_SCORED_FOR_GANG / request.count)));

  const placeOne = ({ group, node: current }: Placement): boolean => {
    const take = (node: Node): boolean => trial.place(group, node, 1, allowanceFor(node)) === 1;
    const preferences = preferencesOf(group.constraint, world);
    if (preferences === undefined) return take(current) || nodes().some(take);
    const hasRoom = (node: Node): boolean =>
      trial.roomOn(node).fits(group.size) && allowanceFor(node)?.fits(group.size) !== false;
    const allows = (node: Node): boolean => {
      world.noteNodesRead(1);
      return node.allows(group.constraint, 'allocate');
    };
    const turn = ask.sequence + trial.mark;
    const search = { preferences, current, inOrder: nodes, all: nodes, hasRoom, allows, take, mostScored, turn };
    return takeBest(search) !== undefined;
  };
  const members = found.flatMap((placement) => Array.from({ length: placement.count }, () => placement));
  const isPlaced = members.every(placeOne);
  const placements = trial.placementsSince(0);
  trial.undo();
  // If no member has moved, each keeps the cards that packing chose for it.
  const hasMoved = isPlaced && placements.some(({ node }, at) => node !== members[at]?.node);
  if (hasMoved && budgetShortOf(job, sumOf(placements, world.types)) === undefined) job.placements = placements;
}

function preferencesOf(constraint: string | undefined, { constraints }: World): Preferences | undefined {
  return constraint === undefined ? undefined : constraints?.preferencesOf?.(constraint);
}

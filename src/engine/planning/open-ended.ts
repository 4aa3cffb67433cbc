// Chooses nodes for a party that must wait for work without a time limit: those that lack least. As they are then
// not filled again, what is lacking only shrinks.
import type { Ask } from '../applications/ask.js';
import { some, type Party } from '../gangs/party.js';
import { seatOn } from '../gangs/seating.js';
import type { Node } from '../nodes/node.js';
import { compareText } from '../structures/sorted.js';
import { gapTo } from '../nodes/room.js';
import type { Seat, Trial } from '../trial.js';

/** The trial must already have ended all that has a time limit. Undefined if not even empty nodes would do. */
export function seatsAfterAnyEnds(party: Party, trial: Trial): Seat[] | undefined {
  const { nodes, world } = party.members[0].application.partition;
  const { mark } = trial;
  let best: { seats: Seat[]; lacking: number } | undefined;
  for (const [, members] of [...party.divide(nodes.values())].sort(([a], [b]) => compareText(a, b))) {
    const lacking = seatIn(members, party, trial);
    if (lacking < (best?.lacking ?? Infinity)) best = { seats: trial.seatsSince(mark), lacking };
    trial.undo(mark);
  }
  world.noteNodesRead(nodes.size);
  return best?.seats;
}

/** Returns how much the members lack on their nodes, or Infinity. */
function seatIn(nodes: readonly Node[], party: Party, trial: Trial): number {
  const emptied = new Set<Node>();
  let lacking = 0;
  for (const group of party.groups) {
    const [{ size }] = group;
    const gapOn = (node: Node): number => gapTo(size, trial.roomOn(node));
    const large = nodes.filter((node) => node.timesBeside(size, 'outlastsPlans') > 0);
    const withRoom = large.filter((node) => gapOn(node) === 0).sort((a, b) => compareText(a.id, b.id));
    let [left]: (readonly Ask[] | undefined)[] = seatOn([group], withRoom, trial);
    if (left === undefined) continue;

    const nearest = large.map((node) => ({ node, gap: gapOn(node) }));
    nearest.sort((a, b) => a.gap - b.gap || compareText(a.node.id, b.node.id));
    let seated = 0;
    // One on each, as that uses the room that is already free; a second on the same node would lack everything.
    for (const { node, gap } of nearest) {
      const member = left[seated];
      if (member === undefined) break;
      if (!seatAfterEmptying(member, node, emptied, trial)) continue;
      lacking += gap;
      seated++;
    }
    left = left.slice(seated);
    if (left.length === 0) continue;
    const byNearness = nearest.map(({ node }) => node);
    if (seatOn([some(left)], byNearness, trial).length > 0) return Infinity;
    lacking += left.length * size.types.length;
  }
  return lacking;
}

function seatAfterEmptying(member: Ask, node: Node, emptied: Set<Node>, trial: Trial): boolean {
  if (!emptied.has(node))
    for (const other of node.allocations) if (other.lease === undefined && !other.outlastsPlans) trial.remove(other);
  emptied.add(node);
  if (!trial.canTake(node, member)) return false;
  trial.place(member, node);
  return true;
}

import type { Node } from '../model/node.js';
import type { Room } from '../model/room.js';
import type { MemberGroup } from '../model/whole-gang.js';
import type { Trial } from './trial.js';

/**
 * Fills the nodes in order, each with all that it takes, and returns how many tasks are left over. On each node the
 * tasks must also fit in the room that `allowanceOf` gives.
 */
export function fill(
  groups: readonly MemberGroup[],
  nodes: Iterable<Node>,
  trial: Trial,
  allowanceOf?: (node: Node) => Room | undefined,
): number {
  const allowances = new Map<Node, Room | undefined>();
  const fillWith = (group: MemberGroup): void => {
    for (const node of trial.unplaced(group) > 0 ? nodes : []) {
      if (!trial.roomOn(node).fits(group.size)) continue;
      const allowance = allowances.get(node) ?? allowanceOf?.(node);
      if (allowance !== undefined) allowances.set(node, allowance);
      trial.place(group, node, Infinity, allowance);
      if (trial.unplaced(group) === 0) return;
    }
  };
  const mayGoOn = (): boolean => groups.some((group) => group.constraint !== undefined && trial.unplaced(group) > 0);
  // One task's placement can open a node to another, through an affinity or a spread.
  for (let mark = -1; mark < 0 || (mark < trial.mark && mayGoOn());) {
    mark = trial.mark;
    groups.forEach(fillWith);
  }
  return groups.reduce((left, group) => left + trial.unplaced(group), 0);
}

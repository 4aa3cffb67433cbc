// Finds the nodes that the back end scores highest, among a number of candidates that does not grow with the cluster.
import { isNodeBefore } from '../../ledger/node-order.js';
import type { Node } from '../../model/node.js';
import type { Preferences } from '../../public/commands.js';

/** As many as kube-scheduler scores in a cluster of 5,000. */
export const MOST_SCORED = 500;
/** A task that has no preference of its own gives up after this many nodes with room, however few of them allow it. */
const MOST_ASKED = 1000;
const GOLDEN_SECTION = 0.618;

export interface Search {
  readonly preferences: Preferences;
  /** Where the task goes unless another node scores higher. */
  readonly current: Node | undefined;
  /** The nodes that may have room, in the node order, and as a list to take samples from. */
  readonly inOrder: () => Iterable<Node>;
  readonly all: () => readonly Node[];
  readonly hasRoom: (node: Node) => boolean;
  readonly allows: (node: Node) => boolean;
  /** The last check, which is made only of a winner. The search ends at the first node that passes. */
  readonly take: (node: Node) => boolean;
  readonly mostScored: number;
  /** Searches with different turns take different samples. */
  readonly turn: number;
}

/** Takes the best node, and returns a test for the nodes that are as good. Undefined if none could be taken. */
export function takeBest(search: Search): ((node: Node) => boolean) | undefined {
  const { preferences, current, take } = search;
  const isIdeal = ({ id }: Node): boolean => preferences.isIdeal(id);
  const nodes: Node[] = [];
  for (const { node, isInOrder } of candidatesOf(search)) {
    if (isInOrder && isIdeal(node) && take(node)) return isIdeal;
    if (nodes.push(node) === search.mostScored) break;
  }
  const scores = preferences.scoresOf(nodes.map(({ id }) => id));
  for (const score of [...new Set(scores)].sort((a, b) => b - a)) {
    const equals = new Set(nodes.filter((_, at) => scores[at] === score));
    const isTaken =
      (current !== undefined && equals.has(current) && take(current)) ||
      [...equals].sort((a, b) => (isNodeBefore(a, b.score, b.id) ? -1 : 1)).some(take);
    if (isTaken) return (node) => equals.has(node);
  }
  return undefined;
}

/** Half come from the head of the node order. The rest are a sample, since preferred nodes fill up and move to its end. */
function* candidatesOf(search: Search): Generator<{ node: Node; isInOrder: boolean }, void> {
  const { preferences, current, hasRoom, allows, mostScored } = search;
  const asked = new Set<Node>();
  const isCandidate = (node: Node): boolean => {
    if (!hasRoom(node) || asked.has(node)) return false;
    asked.add(node);
    return allows(node);
  };
  const isHeadDone = (): boolean => asked.size >= mostScored / 2;
  if (current !== undefined && isCandidate(current)) yield { node: current, isInOrder: true };
  for (const node of search.inOrder()) {
    if (isCandidate(node)) yield { node, isInOrder: true };
    if (isHeadDone()) break;
  }
  if (!isHeadDone()) return;

  // Neighbours in the list tend to be alike, so the sample goes round it in long strides that meet each node once.
  const all = search.all();
  let stride = Math.ceil(all.length * GOLDEN_SECTION);
  while (greatestCommonDivisor(stride, all.length) > 1) stride++;
  const first = (search.turn * Math.ceil(mostScored / 2)) % all.length;
  for (let step = 0; step < all.length && (preferences.areOwn || asked.size < MOST_ASKED); step++) {
    const node = all[((first + step) * stride) % all.length] as Node;
    if (isCandidate(node)) yield { node, isInOrder: false };
  }
}

function greatestCommonDivisor(a: number, b: number): number {
  return b === 0 ? a : greatestCommonDivisor(b, a % b);
}

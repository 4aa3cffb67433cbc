// Explains what drain times do to a job. The searches for nodes apply them, so they need no check of their own.
import { ownHoldOf, timeLimitOf, type Ask } from '../model/ask.js';
import { outlasts, requestOf } from '../model/whole-gang.js';
import type { WaitObstacle } from '../public/reasons.js';

/** Adds to the obstacles on the nodes. It goes first if a node that it closes has room, and alone if it closes them all. */
export function withDrainTime(ask: Ask, others: WaitObstacle[]): WaitObstacle[] {
  const { nodes, drainingNodes } = ask.application.partition;
  if (drainingNodes.size === 0 || others.length === 0 || others.some(({ permanent }) => permanent)) return others;
  const large = [...nodes.values()].filter(
    (node) => !node.drained && node.couldHold(ask.size) && node.allows(ask.constraint, 'vacant'),
  );
  const closed = large.filter((node) => outlasts(ask, node));
  if (closed.length === 0) return others;
  const { id: node, drainsAt = 0 } = closed.reduce((a, b) => ((b.drainsAt ?? 0) > (a.drainsAt ?? 0) ? b : a));
  const own = {
    kind: 'drain-time',
    permanent: false,
    nodes: closed.length,
    node,
    drainsAt,
    ...longestIn(ask),
  } as const;
  if (closed.length === large.length) return [own];
  return closed.some(({ room }) => room.fits(ask.size)) ? [own, ...others] : [...others, own];
}

/** Of the member of the job that could hold its room for longest. */
export function longestIn(ask: Ask): { timeLimitMs: number | undefined; graceMs: number } {
  const longest = requestOf(ask).asks.reduce((a, b) => (ownHoldOf(b) > ownHoldOf(a) ? b : a));
  return { timeLimitMs: timeLimitOf(longest) || undefined, graceMs: longest.graceMs };
}

// Why no node takes an ask.
import type { NodeCause, NodeMiss, WaitObstacle } from '../../engine/index.js';
import { formatUtc } from '../../resources/duration.js';
import { isGpuType } from '../../resources/gpus.js';
import { describeCards, isWrongKind, remedyForCards } from './cards.js';
import {
  amountsIn,
  askForLess,
  describeHolders,
  describeShortages,
  isBeyond,
  jobNamed,
  namesOf,
  plainly,
  UNNAMED_JOB,
  type WordingContext,
  type Words,
} from './context.js';
import { amountsOf, count, listOf, nameOf, numberOf, spanOf } from './units.js';

/** A back end may word each node's refusal differently. */
const CAUSES_NAMED = 6;

function describeCause(cause: NodeCause): string {
  switch (cause.cause) {
    case 'short':
      return `short of ${nameOf(cause.resource)}`;
    case 'too-small':
      return `too small in ${nameOf(cause.resource)}`;
    case 'no-card':
      return 'without the cards free that it needs';
    case 'wrong-gpus':
      return 'without GPUs of the kind that it needs';
    case 'refused':
      return `ruled out (${cause.refusal})`;
    case 'draining':
      return 'to be drained before it could end';
    case 'drained':
    case 'reserved':
      return cause.cause;
  }
}

/** `412 short of GPUs, 80 drained, 8 reserved`. */
function describeCauses(causes: readonly NodeCause[]): string {
  const named = causes.slice(0, CAUSES_NAMED).map((cause) => `${numberOf(cause.count)} ${describeCause(cause)}`);
  const others = causes.slice(CAUSES_NAMED).reduce((sum, cause) => sum + cause.count, 0);
  return [...named, ...(others > 0 ? [`${numberOf(others)} for other causes`] : [])].join(', ');
}

function describeMiss(
  { drained, drainsAt, reservedFor, refusal, shortages, gpus, foreign }: NodeMiss,
  context: WordingContext,
): string {
  return [
    drained && 'drained',
    drainsAt !== undefined && 'to be drained before it could end',
    reservedFor !== undefined && `reserved for ${jobNamed(reservedFor, context)}`,
    refusal,
    shortages.length > 0 && describeShortages(shortages),
    gpus && describeCards(gpus),
    Object.keys(foreign).length > 0 && `work outside Allot uses ${amountsOf(foreign)}`,
  ]
    .filter((part) => typeof part === 'string')
    .join('; ');
}

function summariseMiss({ node, drained, drainsAt, reservedFor, refusal, shortages, gpus }: NodeMiss): string {
  if (shortages.some(isBeyond)) return `node ${node} is too small (${namesOf(shortages.filter(isBeyond))})`;
  if (gpus !== undefined && isWrongKind(gpus)) return `node ${node} lacks such GPUs`;
  if (drained || drainsAt !== undefined) return `node ${node} is ${drained ? '' : 'to be '}drained`;
  if (shortages.length > 0) return `not enough ${namesOf(shortages)} free`;
  if (gpus !== undefined)
    return gpus.share < 1 ? `no card has ${numberOf(gpus.share)} free` : 'not enough whole GPUs free';
  if (refusal !== undefined) return `node ${node}: ${refusal}`;
  return `node ${node} is reserved for ${jobNamed(reservedFor ?? UNNAMED_JOB, {})}`;
}

function remedyFor(
  { node, drained, drainsAt, reservedFor, refusal, shortages, gpus }: NodeMiss,
  context: WordingContext,
): string {
  const beyond = shortages.filter(isBeyond);
  if (beyond.length > 0) return `${askForLess(beyond)}, or provide a node with ${amountsIn(beyond, 'needed')}`;
  if (gpus !== undefined && isWrongKind(gpus)) return remedyForCards(gpus, node, context);
  const toFree = gpus === undefined ? shortages : shortages.filter(({ resource }) => !isGpuType(resource));
  return listOf(
    [
      (drained || drainsAt !== undefined) && `undrain the node (${context.undrainCommand ?? 'allot undrain'} ${node})`,
      reservedFor !== undefined && `wait for ${jobNamed(reservedFor, context)} to start`,
      toFree.length > 0 && `wait for ${amountsIn(toFree, 'missing')} to be freed on ${node}`,
      gpus && remedyForCards(gpus, node, context),
      refusal !== undefined && `change what rules out ${node}`,
    ].filter((step) => typeof step === 'string'),
  );
}

function holdersOf(
  { permanent, holders }: WaitObstacle & { kind: 'no-node' | 'own-node' },
  context: WordingContext,
): string[] {
  return permanent ? [] : describeHolders(holders, context);
}

export function wordNoNode(obstacle: WaitObstacle & { kind: 'no-node' }, context: WordingContext): Words {
  const { nodes, causes, nearest } = obstacle;
  if (nearest === undefined) {
    return { summary: 'there are no nodes', message: 'there are no nodes', details: [], remedy: 'add a node' };
  }
  const miss = `${nearest.node}: ${describeMiss(nearest, context)}`;
  const remedy = remedyFor(nearest, context);
  if (nodes === 1) {
    return { summary: summariseMiss(nearest), message: `node ${miss}`, details: holdersOf(obstacle, context), remedy };
  }
  return {
    summary: `no node fits (${describeCauses(causes.slice(0, 1))})`,
    message: `none of ${count(nodes, 'node')} can take it: ${describeCauses(causes)}`,
    details: [`the nearest miss is ${miss}`, ...holdersOf(obstacle, context)],
    remedy,
  };
}

export function wordOwnNode(obstacle: WaitObstacle & { kind: 'own-node' }, context: WordingContext): Words {
  const { nearest } = obstacle;
  return {
    summary: `needs node ${nearest.node}`,
    message: `it can run only on node ${nearest.node}: ${describeMiss(nearest, context)}`,
    details: holdersOf(obstacle, context),
    remedy: remedyFor(nearest, context),
  };
}

export function wordDrainTime(obstacle: WaitObstacle & { kind: 'drain-time' }, context: WordingContext): Words {
  const { nodes, node, drainsAt, timeLimitMs, graceMs } = obstacle;
  const which = nodes === 1 ? `node ${node}` : `${count(nodes, 'node')}, the last of them ${node},`;
  const when = `${formatUtc(drainsAt)} UTC`;
  const undrain = `undrain the node (${context.undrainCommand ?? 'allot undrain'} ${node})`;
  if (drainsAt <= context.now)
    return plainly(`node ${node} is drained`, `nothing starts on ${which} since the drain time, ${when}`, undrain);
  const grace = graceMs > 0 ? ` and take ${spanOf(graceMs)} to stop` : '';
  const own = timeLimitMs === undefined ? 'has no time limit' : `may run for ${spanOf(timeLimitMs)}${grace}`;
  const leftMs = drainsAt - context.now - graceMs;
  return plainly(
    `would run past the drain of ${node}`,
    `${which} will be drained in ${spanOf(drainsAt - context.now)}, at ${when}, and this job ${own}`,
    leftMs >= 1000 ? `give it a --time under ${spanOf(leftMs)}, or ${undrain}` : undrain,
  );
}

// Why the GPUs of a node will not do, although their total may.
import type { CardMiss, DeviceHealth } from '../../engine/index.js';
import { GPU } from '../../resources/gpus.js';
import type { WordingContext } from './context.js';
import { amountOf, count, figureOf, listOf, numberOf } from './units.js';

const HEALTH: Record<DeviceHealth, string> = {
  healthy: 'healthy',
  drained: 'drained',
  busy: 'in use outside Allot',
  failed: 'out of order',
};

export const isWrongKind = ({ suitable, cards }: CardMiss): boolean => suitable < cards;

const are = (number: number): string => (number === 1 ? 'is' : 'are');

/** ` of model a100 or h100 with 40 GiB of memory`, or nothing. */
function kindOf({ models, memoryBytes }: CardMiss): string {
  const ofModel = models === undefined ? '' : ` of model ${models.map((model) => model || 'unknown').join(' or ')}`;
  return memoryBytes === undefined ? ofModel : `${ofModel} with ${figureOf('memory', memoryBytes)} of memory`;
}

/** `1.5 GPUs are free, but no card has 0.6`. */
export function describeCards(miss: CardMiss): string {
  const { withheld, isListed } = miss;
  if (!isListed) return 'its GPUs are only counted, so they have no model and cannot be shared';
  const notes = [...new Set(withheld.map(({ health }) => health))].map((health) => {
    const number = withheld.filter((card) => card.health === health).length;
    return `${count(number, 'GPU')} ${are(number)} ${HEALTH[health]}`;
  });
  return [describeLack(miss), ...notes].join('; ');
}

function describeLack(miss: CardMiss): string {
  const { cards, share, suitable, free, withRoom } = miss;
  const needs = `this needs ${numberOf(cards * share)}`;
  if (isWrongKind(miss)) return `it has ${amountOf(GPU, suitable)}${kindOf(miss)}, ${needs}`;
  const isFree = `${amountOf(GPU, free)}${kindOf(miss)} ${are(free)} free`;
  if (free < cards * share) return `${isFree}, ${needs}`;
  if (share < 1) return `${isFree}, but no card has ${numberOf(share)}`;
  if (withRoom === 0) return `${isFree}, but no card is wholly free`;
  return `${isFree}, but only ${count(withRoom, 'card')} ${are(withRoom)} wholly free, and ${needs}`;
}

export function remedyForCards(miss: CardMiss, node: string, context: WordingContext): string {
  const { cards, share, withheld, withRoom } = miss;
  if (isWrongKind(miss)) return `ask for other GPUs, or provide a node with ${count(cards, 'GPU')}${kindOf(miss)}`;
  const lacking =
    share < 1 ? `${numberOf(share)} of one card` : count(cards - withRoom, withRoom > 0 ? 'more card' : 'whole card');
  const wait = `wait for ${lacking} to be free on ${node}`;
  const drained = withheld.filter(({ health }) => health === 'drained').map(({ id }) => id);
  return drained.length > 0 && context.undrainCommand === undefined
    ? `${wait}, or undrain GPU ${listOf(drained)}`
    : wait;
}

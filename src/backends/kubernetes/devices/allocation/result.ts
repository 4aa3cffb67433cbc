// Writes a solution as a claim's `status.allocation`, and reads what an allocation holds.
import { randomUUID } from 'node:crypto';
import { WHOLE_GPU } from '../../../../resources/gpus.js';
import type { RawNodeSelectorTerm } from '../../filters/raw.js';
import { amountOf, textOf } from './amounts.js';
import { shareOf } from './capacity.js';
import { appliesTo, type Claim } from './claim.js';
import { deviceIdOf, GPU_CLASSES, type Device } from './device.js';
import type { Inventory } from './inventory.js';
import type { RawAllocation, RawNodeSelector, RawResult } from './raw.js';
import type { Choice } from './search.js';

/** What one result of an allocation takes. A result with admin access takes nothing, and has no holding. */
export interface Holding {
  readonly id: string;
  readonly className: string;
  readonly isGpu: boolean;
  /** From 0.001 to 1. Two holdings may name one device. */
  readonly share: number;
}

export function allocationOf(
  inventory: Inventory,
  claim: Claim,
  choices: readonly Choice[],
  node: string,
): RawAllocation {
  const chosen = [...new Set(choices.map(({ option }) => option.alternative))];
  const ofClasses = [...new Set(chosen.map(({ className }) => className))].flatMap((className) => {
    const requests = chosen.filter((one) => one.className === className).map(({ name }) => name);
    return (inventory.deviceClass(className)?.config ?? []).map((one) => ({ source: 'FromClass', requests, ...one }));
  });
  const ofClaim = claim.config
    .filter(({ requests = [] }) => requests.length === 0 || chosen.some((one) => appliesTo(requests, one)))
    .map((one) => ({ source: 'FromClaim', ...one }));
  return {
    devices: { results: choices.map(resultOf), config: unlessEmpty([...ofClasses, ...ofClaim]) },
    nodeSelector: nodeSelectorOf(
      choices.map(({ device }) => device),
      node,
    ),
  };
}

function unlessEmpty<Item>(items: readonly Item[]): readonly Item[] | undefined {
  return items.length > 0 ? items : undefined;
}

function resultOf({ device, portions, option: { alternative } }: Choice): RawResult {
  return {
    request: alternative.name,
    driver: device.driver,
    pool: device.pool,
    device: device.name,
    adminAccess: alternative.isAdmin || undefined,
    tolerations: unlessEmpty(alternative.tolerations),
    bindingConditions: device.raw.bindingConditions,
    bindingFailureConditions: device.raw.bindingFailureConditions,
    shareID: device.isShareable ? randomUUID() : undefined,
    consumedCapacity:
      portions.length > 0 ? Object.fromEntries(portions.map(({ name, amount }) => [name, textOf(amount)])) : undefined,
  };
}

/** The nodes that reach all the devices. */
function nodeSelectorOf(devices: readonly Device[], node: string): RawNodeSelector | undefined {
  if (devices.some((device) => device.node !== undefined || device.raw.bindsToNode === true))
    return { nodeSelectorTerms: [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] }] };
  // The API server allows a slice's selector only one term.
  const terms = devices.flatMap(({ reach }) => reach.nodeSelector?.nodeSelectorTerms ?? []);
  const joined = (part: keyof RawNodeSelectorTerm): RawNodeSelectorTerm['matchFields'] =>
    unlessEmpty([
      ...new Map(terms.flatMap((term) => term[part] ?? []).map((one) => [JSON.stringify(one), one])).values(),
    ]);
  if (terms.length === 0) return undefined;
  return { nodeSelectorTerms: [{ matchExpressions: joined('matchExpressions'), matchFields: joined('matchFields') }] };
}

/** For a claim that is allocated already, by any scheduler. A device that no slice has listed counts as a whole one. */
export function holdingsOf(inventory: Inventory, claim: Claim, { devices }: RawAllocation): Holding[] {
  const alternatives = claim.requests.flat();
  return (devices?.results ?? [])
    .filter(({ adminAccess }) => adminAccess !== true)
    .map((result) => {
      const id = deviceIdOf(result);
      const device = inventory.device(id);
      const className = alternatives.find(({ name }) => name === result.request)?.className ?? result.driver;
      const share = device === undefined || result.shareID === undefined ? WHOLE_GPU : shareIn(result, device);
      return { id, className, isGpu: device?.isGpu ?? GPU_CLASSES.has(className), share: share / WHOLE_GPU };
    });
}

function shareIn({ consumedCapacity = {} }: RawResult, { capacity }: Device): number {
  const consumed = new Map(Object.entries(consumedCapacity));
  return shareOf(
    Object.entries(capacity).map(([name, { value }]) => ({
      name,
      amount: amountOf(consumed.get(name) ?? '0'),
      of: amountOf(value),
    })),
  );
}

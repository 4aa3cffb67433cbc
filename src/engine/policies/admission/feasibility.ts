// Whether a request could run at all, however long it waited.
import { amountNamed } from '../../../resources/limit.js';
import { formatQuantity, formatResources, type Amounts, type Resources } from '../../../resources/quantity.js';
import { chooseGroup, limitsOn } from '../../model/budget.js';
import type { Partition } from '../../model/partition.js';
import type { Queue } from '../../model/queue.js';
import { reject } from '../../model/world.js';
import type { GangSpec, Rejection, WholeGangSpec } from '../../public/commands.js';
import type { Applicant } from './placement-rules.js';
import { quotaIn, type Tags } from './tags.js';

/** The size of the cluster and the limits of the user are not checked, as in YuniKorn. */
export function gangRefusal(leaf: Queue, { total }: GangSpec, tags: Tags): Rejection | undefined {
  if (Object.values(total).every((amount) => amount === 0)) return undefined;
  if (leaf.settings.applicationSort !== 'fifo') {
    return reject('gang-refused', `a gang needs a fifo queue, and ${leaf.path} sorts applications fairly`);
  }
  const excess = excessOverQueues(leaf, tags, total);
  return excess === undefined ? undefined : reject('gang-refused', `the whole gang ${excess}`);
}

export function neverFits(leaf: Queue, applicant: Applicant, resources: Resources): Rejection | undefined {
  const cause = noNodeHolds(leaf.partition, resources) ?? excessOverLimits(leaf, applicant, resources);
  return cause === undefined ? undefined : reject('never-fits', `it can never run: it ${cause}`);
}

/** Well above the largest training jobs. */
const MOST_GANG_MEMBERS = 200_000;

export function problemWithGangSize(size: number): Rejection | undefined {
  if (Number.isInteger(size) && size >= 1 && size <= MOST_GANG_MEMBERS) return undefined;
  return reject('invalid-request', `a gang has from 1 to ${MOST_GANG_MEMBERS} members, not ${size}`);
}

/** For a whole gang of alike members, each of which could run alone. */
export function gangNeverFits(
  leaf: Queue,
  applicant: Applicant,
  each: Resources,
  gang: Omit<WholeGangSpec, 'name'>,
): Rejection | undefined {
  const invalid = problemWithGangSize(gang.size);
  if (invalid !== undefined) return invalid;
  const total = Object.fromEntries(Object.entries(each).map(([type, amount]) => [type, amount * gang.size]));
  const cause = tooFewNodes(leaf.partition, each, gang) ?? excessOverLimits(leaf, applicant, total);
  return cause === undefined ? undefined : reject('never-fits', `it can never run: the whole gang ${cause}`);
}

function tooFewNodes(
  { nodes }: Partition,
  each: Resources,
  { size, topology }: Omit<WholeGangSpec, 'name'>,
): string | undefined {
  const wanted = Object.entries(each).filter(([, amount]) => amount > 0);
  const rooms = new Map<string, number>();
  let most = 0;
  for (const node of nodes.values()) {
    const domain = node.domainBy(topology);
    if (domain === undefined) continue;
    const times = wanted.map(([type, amount]) =>
      Math.floor((amountNamed(node.capacity.resources, type) ?? 0) / amount),
    );
    const sum = (rooms.get(domain) ?? 0) + Math.min(...times);
    if (sum >= size) return undefined;
    rooms.set(domain, sum);
    most = Math.max(most, sum);
  }
  const where =
    topology !== undefined
      ? `no one value of ${topology} holds more than`
      : nodes.size === 1
        ? 'the only node holds'
        : 'the nodes hold';
  return `needs room for ${size} tasks of ${formatResources(each)} at once, and ${where} ${most}`;
}

function excessOverLimits(leaf: Queue, { user, groups, tags }: Applicant, resources: Resources): string | undefined {
  let cause = excessOverQueues(leaf, tags, resources);
  for (const { holder, name, queue, config } of limitsOn(leaf, user, chooseGroup(leaf, groups))) {
    cause ??= excessOver(config.maxResources, resources, `the limit of ${holder} ${name} on ${queue.path}`);
  }
  return cause;
}

function excessOverQueues(leaf: Queue, tags: Tags, resources: Resources): string | undefined {
  const taggedMax = leaf.config === undefined ? quotaIn(tags).resources?.max : undefined;
  let excess: string | undefined;
  for (const queue of leaf.lineage.slice(0, -1)) {
    const max = (queue === leaf ? taggedMax : undefined) ?? queue.budget.max.amounts;
    excess ??= excessOver(max, resources, `the max of ${queue.path}`);
  }
  return excess;
}

function noNodeHolds({ nodes }: Partition, resources: Resources): string | undefined {
  const capacities = [...nodes.values()].map((node) => node.capacity.resources);
  const wanted = Object.entries(resources);
  if (capacities.some((capacity) => wanted.every(([type, amount]) => amount <= (amountNamed(capacity, type) ?? 0))))
    return undefined;
  const most = wanted.map(([type]) => {
    const largest = capacities.reduce((sofar, capacity) => Math.max(sofar, amountNamed(capacity, type) ?? 0), 0);
    return [type, BigInt(largest)] as const;
  });
  const holder = nodes.size === 1 ? 'the capacity of the only node' : 'the most that any node has';
  return (
    excessOver(Object.fromEntries(most), resources, holder) ??
    `needs ${formatResources(resources)}, and no one node has all that`
  );
}

function excessOver(bound: Amounts, resources: Resources, boundName: string): string | undefined {
  for (const [type, amount] of Object.entries(resources)) {
    const most = amountNamed(bound, type);
    if (most === undefined || amount <= most) continue;
    return `needs ${type}=${formatQuantity(type, amount)}, and ${boundName} is ${formatQuantity(type, most)}`;
  }
  return undefined;
}

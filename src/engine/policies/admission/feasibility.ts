// Whether a request could run at all, however long it waited.
import { GPU, modelOfResource, stepsIn, WHOLE_GPU } from '../../../resources/gpus.js';
import { amountNamed } from '../../../resources/limit.js';
import { formatQuantity, formatResources, type Amounts, type Resources } from '../../../resources/quantity.js';
import { GpuNeed, withGpus, type GpuTraits } from '../../../resources/size.js';
import { chooseGroup, limitsOn } from '../../model/budget.js';
import { suits } from '../../model/cards.js';
import { groupsOfModels } from '../../model/flavors.js';
import type { Node } from '../../model/node.js';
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

/** What one task asks for, before the engine has learnt of its types. */
export interface Request {
  readonly resources: Resources;
  readonly traits?: GpuTraits;
}

export function neverFits(leaf: Queue, applicant: Applicant, request: Request): Rejection | undefined {
  const { partition } = leaf;
  const causeOf = (flavored: Request): string | undefined =>
    noNodeHolds(partition, flavored) ?? excessOverLimits(leaf, applicant, flavored.resources);
  const cause = noCardSuits(partition, request) ?? causeOf(request) ?? inEveryFlavor(leaf, applicant, request, causeOf);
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
  each: Request,
  gang: Omit<WholeGangSpec, 'name'>,
): Rejection | undefined {
  const invalid = problemWithGangSize(gang.size);
  if (invalid !== undefined) return invalid;
  const causeOf = (flavored: Request): string | undefined => {
    const total = Object.entries(flavored.resources).map(
      ([type, amount]) => [type, (inSteps(type, amount) * gang.size) / stepsIn(type)] as const,
    );
    return tooFewNodes(leaf.partition, flavored, gang) ?? excessOverLimits(leaf, applicant, Object.fromEntries(total));
  };
  const cause = causeOf(each) ?? inEveryFlavor(leaf, applicant, each, causeOf);
  return cause === undefined ? undefined : reject('never-fits', `it can never run: the whole gang ${cause}`);
}

function tooFewNodes(
  { nodes }: Partition,
  each: Request,
  { size, topology }: Omit<WholeGangSpec, 'name'>,
): string | undefined {
  const rooms = new Map<string, number>();
  let most = 0;
  for (const node of nodes.values()) {
    const domain = node.domainBy(topology);
    if (domain === undefined) continue;
    const sum = (rooms.get(domain) ?? 0) + timesOn(node, each);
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
  return `needs room for ${size} tasks of ${formatResources(each.resources)} at once, and ${where} ${most}`;
}

function inSteps(type: string, amount: number): number {
  return Math.round(amount * stepsIn(type));
}

function gpusOf({ resources, traits }: Request): GpuNeed | undefined {
  const steps = inSteps(GPU, resources[GPU] ?? 0);
  return steps > 0 ? new GpuNeed(steps, traits) : undefined;
}

/** How many such tasks the node could hold at best. */
function timesOn(node: Node, request: Request): number {
  const gpus = gpusOf(request);
  const times = Object.entries(request.resources)
    .filter(([, amount]) => amount > 0)
    .map(([type, amount]) =>
      Math.floor(inSteps(type, amountNamed(node.capacity.resources, type) ?? 0) / inSteps(type, amount)),
    );
  return Math.min(...times, gpus === undefined ? Infinity : node.timesOnCardsAtBest(gpus));
}

function noCardSuits({ gpuKinds }: Partition, request: Request): string | undefined {
  const [gpus, kinds] = [gpusOf(request), gpuKinds.all];
  if (gpus === undefined || kinds.length === 0) return undefined;
  const { models, memoryBytes, each } = gpus;
  const ofModels = kinds.filter(({ model }) => models?.includes(model) ?? true);
  if (ofModels.length === 0) {
    const known = [...new Set(kinds.flatMap(({ model }) => model || []))].sort();
    const have = known.length === 0 ? 'no GPU here has a known model' : `the models here are ${known.join(', ')}`;
    return `needs a GPU of model ${models?.join(' or ')}, and ${have}`;
  }
  const most = Math.max(...ofModels.map((kind) => kind.memoryBytes));
  if (memoryBytes > most) {
    const have =
      most === 0 ? 'the memory of the GPUs is not known' : `the largest has ${formatQuantity('memory', most)}`;
    return `needs a GPU with ${formatQuantity('memory', memoryBytes)} of memory, and ${have}`;
  }
  return each < WHOLE_GPU && !gpuKinds.isListed
    ? 'needs a share of a GPU, and the GPUs here are only counted'
    : undefined;
}

/** Where limits or guarantees name models, a job's GPUs are all of one of those, or all of the others. */
function inEveryFlavor(
  leaf: Queue,
  { user, groups }: Applicant,
  request: Request,
  causeOf: (flavored: Request) => string | undefined,
): string | undefined {
  const gpus = gpusOf(request);
  if (gpus === undefined) return undefined;
  const bounds = [
    ...leaf.lineage.slice(0, -1).flatMap(({ budget, guaranteed }) => [budget.max.amounts, guaranteed.amounts]),
    ...limitsOn(leaf, user, chooseGroup(leaf, groups)).map(({ config }) => config.maxResources),
  ];
  const named = bounds.flatMap((bound) => Object.keys(bound)).flatMap((type) => modelOfResource(type) ?? []);
  const kinds = leaf.partition.gpuKinds.all.filter((kind) => suits(kind, gpus));
  const causes = groupsOfModels(kinds, named).map((models) =>
    causeOf({
      resources: withGpus(request.resources, request.resources[GPU] ?? 0, models),
      traits: { ...request.traits, models },
    }),
  );
  if (causes.length < 2 || causes.includes(undefined)) return causes.length === 1 ? causes[0] : undefined;
  return `cannot mix models of GPU that its queue limits or guarantees; with some it ${causes.join('; with others it ')}`;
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

function noNodeHolds({ nodes }: Partition, request: Request): string | undefined {
  for (const node of nodes.values()) if (timesOn(node, request) > 0) return undefined;
  const { resources } = request;
  const capacities = [...nodes.values()].map((node) => node.capacity.resources);
  const wanted = Object.entries(resources);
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

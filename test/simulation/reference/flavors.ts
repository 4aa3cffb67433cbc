// A job whose cost depends on the GPUs that it gets is tried once for each kind.
import type { DeviceSpec } from '../../../src/engine/index.js';
import { GPU, sizeOf } from './amounts.js';
import { isByMemory, modelType, shareFor, suits, wanting, type Want } from './cards.js';
import type { Job } from './jobs.js';
import { userBudgets } from './limits.js';
import { pathOf, type Ask, type Cluster, type Node } from './model.js';

interface Flavor {
  readonly models: readonly string[];
  readonly memory: number;
}

/** The working cards, and one without a model for each node that only counts its GPUs. */
export const cardsOn = (nodes: readonly Node[]): Omit<DeviceSpec, 'id'>[] =>
  nodes.flatMap(
    ({ devices, capacity }) => devices?.filter(({ health }) => health !== 'failed') ?? (GPU in capacity ? [{}] : []),
  );

function flavorsOf({ nodes }: Cluster, members: readonly Ask[]): Flavor[] {
  const [{ application, spec }] = members as [Ask];
  const wants = members.map(({ asked }) => asked).filter(({ size }) => GPU in size);
  if (wants.length === 0 || nodes.every(({ devices }) => devices === undefined)) return [];
  const bounds = [
    ...userBudgets(application).map(({ max }) => max),
    ...pathOf(application.queue).flatMap(({ traits, parent }) => (parent ? [traits.max, traits.guaranteed] : [])),
  ];
  const hasChoice = wants.some(({ models }) => models?.length !== 1);
  const isNamed = (model: string) => hasChoice && bounds.some((bound) => modelType(model) in bound);
  const namesAny =
    hasChoice && bounds.some((bound) => Object.keys(bound).some((type) => type.startsWith(modelType(''))));
  if (!namesAny && !wants.some(isByMemory)) return [];
  const own = nodes.filter(({ id }) => id === spec.requiredNode);
  const cards = cardsOn(own.length > 0 ? own : nodes).filter((card) => wants.some((want) => suits(card, want)));
  const models = [...new Set(cards.map(({ model = '' }) => model))].sort();
  return [models.filter((model) => !isNamed(model)), ...models.filter(isNamed).map((model) => [model])].flatMap(
    (some) => {
      const ofThese = cards.filter(({ model = '' }) => some.includes(model));
      const memories = new Set(ofThese.map(({ memoryBytes = 0 }) => (wants.some(isByMemory) ? memoryBytes : 0)));
      return [...memories].sort((a, b) => b - a).map((memory) => ({ models: some, memory }));
    },
  );
}

function flavored(want: Want, flavor: Flavor): Want {
  if (!(GPU in want.size)) return want;
  const shared = flavor.models.filter((model) => want.models?.includes(model) ?? true);
  const models = shared.length > 0 ? shared : want.models?.slice(0, 1);
  if (!isByMemory(want)) return wanting(want.size, want.size[GPU]!, models, want.memory);
  const memory = Math.max(want.memory!, flavor.memory);
  const share = shareFor(want.memory!, memory);
  return wanting(want.size, share > want.size[GPU]! ? share : want.size[GPU]!, models, memory);
}

const become = (ask: Ask, { size, models, memory }: Want) => Object.assign(ask, { size, models, memory });

/** What `look` gives while the tasks have their size in each flavor. It must change nothing. */
export function inEachFlavor<T>(cluster: Cluster, members: readonly Ask[], look: (isFlavored: boolean) => T): T[] {
  const flavors = flavorsOf(cluster, members);
  if (flavors.length === 0) return [look(false)];
  const before = members.map(({ size, models, memory }) => ({ size, models, memory }));
  return flavors.map((flavor) => {
    for (const ask of members) become(ask, flavored(ask.asked, flavor));
    const found = look(true);
    members.forEach((ask, at) => become(ask, before[at]!));
    return found;
  });
}

export const forEachFlavor = <T>(cluster: Cluster, job: Job, look: (job: Job, isFlavored: boolean) => T): T[] =>
  inEachFlavor(cluster, job.members, (isFlavored) =>
    look(isFlavored ? { ...job, demand: sizeOf(job.members) } : job, isFlavored),
  );

export const firstFound = <T>(found: readonly (T | undefined | false)[]): T | undefined =>
  found.find(Boolean) as T | undefined;

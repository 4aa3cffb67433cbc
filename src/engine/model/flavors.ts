// What a job costs can depend on the GPUs that it gets: a limit may name their model, and an amount of memory is a
// larger share of a smaller card. Such a job is tried in one flavor at a time, as in Kueue. In a flavor it has an exact
// size, so the checks, plans and preemption need know nothing of models.
import { WHOLE_GPU } from '../../resources/gpus.js';
import type { Flavor, GpuNeed } from '../../resources/size.js';
import type { Application } from './application.js';
import type { Ask } from './ask.js';
import { suits } from './cards.js';
import { GpuKinds, type GpuKind } from './gpu-kinds.js';
import { waitingGangOf } from './whole-gang.js';

/** In the order in which they are tried. Undefined for most jobs, which cost the same on any GPU. */
export function flavorsOf(ask: Ask): readonly Flavor[] | undefined {
  const { application, asked, requiredNode } = ask;
  const { partition } = application;
  if (!partition.gpuKinds.isListed || (asked.gpus === undefined && ask.gang === undefined)) return undefined;
  if (ask.gang === undefined && asked.gpus?.memoryBytes === 0 && !namesModels(application)) return undefined;
  const sizes = waitingGangOf(ask)?.plainRequest?.groups.map(({ size }) => size) ?? [asked];
  const needs = sizes.flatMap(({ gpus }) => gpus ?? []);
  const isByMemory = needs.some(({ memoryBytes, each }) => memoryBytes > 0 && each < WHOLE_GPU);
  const named = needs.some(({ models }) => models?.length !== 1) ? modelsNamedFor(application) : [];
  if (!isByMemory && named.length === 0) return undefined;

  const node = requiredNode === undefined ? undefined : partition.nodes.get(requiredNode);
  const kinds = suitableKinds(node === undefined ? partition.gpuKinds : new GpuKinds().count(node, 1), needs);
  const flavors = groupsOfModels(kinds, named).flatMap((group) => {
    const memories = isByMemory
      ? kinds.filter(({ model }) => group.includes(model)).map((kind) => kind.memoryBytes)
      : [0];
    return [...new Set(memories)].sort((a, b) => b - a).map((memoryBytes) => flavorOf(group, memoryBytes));
  });
  return flavors.length > 0 ? flavors : undefined;
}

/** The models that nothing names go first and together, which saves the others for jobs that need them. */
export function groupsOfModels(kinds: readonly GpuKind[], named: readonly string[]): string[][] {
  const models = [...new Set(kinds.map(({ model }) => model))].sort();
  const others = models.filter((model) => !named.includes(model));
  return [others, ...models.filter((model) => named.includes(model)).map((model) => [model])].filter(
    ({ length }) => length > 0,
  );
}

function flavorOf(models: readonly string[], memoryBytes: number): Flavor {
  return { key: `${memoryBytes} ${models.join(' ')}`, models, memoryBytes };
}

function suitableKinds({ all }: GpuKinds, needs: readonly GpuNeed[]): GpuKind[] {
  return all.filter((kind) => needs.some((need) => suits(kind, need)));
}

/** Those that a limit or a guarantee names on the application's way to root. */
export function modelsNamedFor({ budgets, leaf }: Application): string[] {
  const named: string[] = [];
  for (const budget of budgets) if (!budget.isCluster) named.push(...budget.max.models);
  for (const queue of leaf.lineage) named.push(...queue.guaranteed.models);
  return named;
}

/** Whether `modelsNamedFor` has any. It is asked for each ask that is checked, so it builds no list. */
function namesModels({ budgets, leaf }: Application): boolean {
  for (const budget of budgets) if (!budget.isCluster && budget.max.models.length > 0) return true;
  for (const queue of leaf.lineage) if (queue.guaranteed.models.length > 0) return true;
  return false;
}

/** While `read` runs, the pending ask and its gang have their size in that flavor. It must change nothing. */
export function inFlavor<Result>(ask: Ask, flavor: Flavor | undefined, read: () => Result): Result {
  if (flavor === undefined) return read();
  const gang = waitingGangOf(ask);
  const [size, former] = [ask.size, gang?.flavor];
  ask.size = ask.application.world.sizes.inFlavor(ask.asked, flavor);
  if (gang !== undefined) gang.flavor = flavor;
  try {
    return read();
  } finally {
    ask.size = size;
    if (gang !== undefined) gang.flavor = former;
  }
}

/** What `read` gives in each of the job's flavors, or for the job as it is. */
export function inEachFlavor<Result>(ask: Ask, read: (flavor: Flavor | undefined) => Result): Result[] {
  return flavorsOf(ask)?.map((flavor) => inFlavor(ask, flavor, () => read(flavor))) ?? [read(undefined)];
}

export function inSomeFlavor(ask: Ask, holds: (flavor: Flavor | undefined) => boolean): boolean {
  return flavorsOf(ask)?.some((flavor) => inFlavor(ask, flavor, () => holds(flavor))) ?? holds(undefined);
}

import { MAX_RESOURCE_TYPES } from '../../config/model.js';
import { isGpuType, stepsIn } from '../../resources/gpus.js';
import type { Resources } from '../../resources/quantity.js';
import type { Size } from '../../resources/size.js';
import { reject, type World } from '../model/world.js';
import type { Rejection } from '../public/commands.js';

export function problemWith(resources: Resources): Rejection | undefined {
  const entries = Object.entries(resources);
  const invalid = entries.find(([name, amount]) => {
    const steps = Math.round(amount * stepsIn(name));
    return !Number.isSafeInteger(steps) || steps < 0 || steps / stepsIn(name) !== amount;
  });
  if (invalid !== undefined) {
    const form = isGpuType(invalid[0])
      ? 'of GPUs has at most three decimals, and is from 0 to 9 trillion'
      : 'is a whole number from 0 to 2^53 - 1';
    return reject('invalid-resources', `${invalid[0]} is ${invalid[1]}, but an amount ${form}`);
  }
  if (entries.length <= MAX_RESOURCE_TYPES) return undefined;
  return reject(
    'invalid-resources',
    `there are ${entries.length} resource types, and the limit is ${MAX_RESOURCE_TYPES}`,
  );
}

/** For what the back end has seen to exist: a node, or usage on one. */
export function observedSize(world: World, resources: Resources): Size | Rejection {
  return world.sizes.find(resources) ?? problemWith(resources) ?? world.sizes.intern(resources);
}

/** For what a user asks for. Invented types cannot crowd out those of nodes, which the limit does not bind. */
export function requestedSize(world: World, resources: Resources): Size | Rejection {
  return (
    world.sizes.find(resources) ?? problemWithNewTypes(world, Object.keys(resources)) ?? observedSize(world, resources)
  );
}

export function problemWithNewTypes({ types }: World, names: readonly string[]): Rejection | undefined {
  const unknown = names.filter((name) => types.find(name) === undefined);
  if (unknown.length === 0 || types.count + unknown.length <= MAX_RESOURCE_TYPES) return undefined;
  return reject(
    'invalid-resources',
    `no node has ${unknown[0] ?? ''}, and the limit of ${MAX_RESOURCE_TYPES} resource types is reached`,
  );
}

// How many nodes are how full, for each resource.
import type { NodeView } from '../engine/index.js';
import { toSteps } from '../resources/gpus.js';
import { amountNamed } from '../resources/limit.js';

export const BUCKET_NAMES: readonly string[] = Array.from({ length: 10 }, (_, at) => `${10 * at}-${10 * at + 10}%`);

export interface ResourceUtilization {
  readonly resource: string;
  /** The ids of the nodes in each of `BUCKET_NAMES`. */
  readonly buckets: string[][];
  /** Nodes that use the resource and have none of it. */
  readonly notComputable: string[];
}

/** Truncated from floating point, as in YuniKorn, so that both put a node in the same bucket. */
export function percentOf(used: bigint, total: bigint): number {
  return Math.trunc((Number(used) / Number(total)) * 100);
}

/** Counts drained nodes too, and leaves foreign usage out. A node over 100% is in the last bucket. */
export class UtilizationHistogram {
  readonly #byResource = new Map<string, ResourceUtilization>();
  readonly #percentOf: typeof percentOf;

  constructor(percent = percentOf) {
    this.#percentOf = percent;
  }

  add({ id, capacity, allocated }: NodeView): void {
    for (const [resource, total] of Object.entries(capacity)) {
      const used = toSteps(resource, amountNamed(allocated, resource) ?? 0n);
      const tenth = Math.ceil(this.#percentOf(used, toSteps(resource, total)) / 10);
      this.of(resource).buckets[Math.min(Math.max(tenth, 1), BUCKET_NAMES.length) - 1]?.push(id);
    }
    for (const resource of Object.keys(allocated)) {
      if (!Object.hasOwn(capacity, resource)) this.of(resource).notComputable.push(id);
    }
  }

  of(resource: string): ResourceUtilization {
    const known = this.#byResource.get(resource);
    if (known !== undefined) return known;
    const added = { resource, buckets: BUCKET_NAMES.map(() => []), notComputable: [] };
    this.#byResource.set(resource, added);
    return added;
  }

  /** By name. */
  get resources(): ResourceUtilization[] {
    return [...this.#byResource.keys()].sort().map((resource) => this.of(resource));
  }
}

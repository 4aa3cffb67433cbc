// What a pod asks of a node, and what a node has.
import type { V1Container, V1ContainerStatus, V1Pod, V1PodStatus } from '@kubernetes/client-node';
import type { Resources } from '../../../resources/quantity.js';
import { Interner } from './interner.js';
import { readAmount, typeOf } from './quantity.js';

type Quantities = Readonly<Record<string, string>> | undefined;
/** By Kubernetes' names. An amount past 2^53 is rounded, but stays past it, and so is never taken for exact. */
type Amounts = Map<string, number>;
/** Since Kubernetes 1.35, a pod's own status has these too. */
type Held = Pick<V1ContainerStatus, 'resources' | 'allocatedResources'>;

const sum = (a: number, b: number): number => a + b;

export class Sizes {
  readonly #amounts = new Interner<number>();
  readonly #sizes = new Interner<Resources>();

  ofNode(allocatable: Quantities): Resources {
    return this.#intern(this.#read(allocatable));
  }

  ofPod({ spec, status }: V1Pod): Resources {
    const isResizeRefused =
      status?.resize === 'Infeasible' ||
      status?.conditions?.some(({ type, reason }) => type === 'PodResizePending' && reason === 'Infeasible') === true;
    const total: Amounts = new Map();
    const startUp: Amounts = new Map();
    for (const container of spec?.initContainers ?? []) {
      const own = this.#ofContainer(container, status?.initContainerStatuses, isResizeRefused);
      // So far the total is that of the sidecars, which go on running beside every later container.
      merge(startUp, merge(container.restartPolicy === 'Always' ? total : new Map(total), own, sum), Math.max);
    }
    for (const container of spec?.containers ?? []) {
      merge(total, this.#ofContainer(container, status?.containerStatuses, isResizeRefused), sum);
    }
    merge(total, startUp, Math.max);
    merge(total, this.#ofPodLevel(spec?.resources?.requests, status, isResizeRefused), (_, ofPod) => ofPod);
    return this.#intern(merge(total, this.#read(spec?.overhead), sum).set('pods', 1));
  }

  /** A pod's status has totals of every type, of which only those count that it requests as a whole. */
  #ofPodLevel(requests: Quantities, status: (V1PodStatus & Held) | undefined, isResizeRefused: boolean): Amounts {
    const amounts = this.#whileResizing(requests, requests && status?.resources && status, isResizeRefused);
    for (const name of amounts.keys()) if (requests?.[name] === undefined) amounts.delete(name);
    return amounts;
  }

  #ofContainer(container: V1Container, statuses: V1ContainerStatus[] | undefined, isResizeRefused: boolean): Amounts {
    const status = statuses?.find(({ name }) => name === container.name);
    return this.#whileResizing(container.resources?.requests, status, isResizeRefused);
  }

  /** During a resize, the node may be holding the old size or the new. */
  #whileResizing(requests: Quantities, status: Held | undefined, isResizeRefused: boolean): Amounts {
    const wanted = this.#read(requests);
    if (status === undefined) return wanted;
    const held = merge(this.#read(status.resources?.requests), this.#read(status.allocatedResources), Math.max);
    return isResizeRefused && held.size > 0 ? held : merge(wanted, held, Math.max);
  }

  #read(quantities: Quantities): Amounts {
    const amounts: Amounts = new Map();
    for (const name in quantities) {
      const text = quantities[name] ?? '';
      const read = (): number => Math.max(0, Number(readAmount(name, text) ?? 0));
      amounts.set(name, this.#amounts.get(name === 'cpu' ? `cpu ${text}` : text, read));
    }
    return amounts;
  }

  #intern(amounts: Amounts): Resources {
    let key = '';
    for (const [name, amount] of amounts) key += `${name}=${amount},`;
    return this.#sizes.get(key, () => Object.fromEntries(Array.from(amounts, ([name, sum]) => [typeOf(name), sum])));
  }
}

function merge(into: Amounts, other: Amounts, combine: (a: number, b: number) => number): Amounts {
  for (const [name, amount] of other) into.set(name, combine(into.get(name) ?? 0, amount));
  return into;
}

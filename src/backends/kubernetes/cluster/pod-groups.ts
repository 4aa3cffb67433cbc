// The cluster's PodGroups, and the pods that name each. A group can decide a pod's queue and whether it is in a gang at
// all, so such a pod joins no application until its group has been read.
import type { Client } from '../client/index.js';
import type { Membership, PodGroupApi } from '../conventions/index.js';
import type { Managed, Pod, PodGroup } from './model.js';
import { PodGroupSource } from './pod-group-apis.js';

export interface PodGroupListener {
  /** Without a key, any may have. */
  groupChanged(key: string | undefined): void;
  /** There is a new version of a pod that names it, or one has gone. */
  membersChanged(key: string): void;
  /** Its group has changed what is known of it. */
  podChanged(pod: Pod): void;
}

export const awaitingPodGroup = (name: string, cause: string): string => `It waits for its PodGroup ${name}: ${cause}`;

export const dependsOnPodGroup = (gang: Membership | undefined, queue: string): boolean =>
  gang?.api === 'kubernetes' || (gang?.api === 'volcano' && queue === '');

export class PodGroups {
  readonly #sources: Record<PodGroupApi, PodGroupSource>;
  readonly #listener: PodGroupListener;
  readonly #intern: (managed: Managed) => Managed;
  readonly #members = new Map<string, Set<Pod>>();
  readonly #keyOf = new Map<Pod, string>();

  constructor(client: Client, intern: (managed: Managed) => Managed, listener: PodGroupListener) {
    const sourceOf = (api: PodGroupApi): PodGroupSource => new PodGroupSource(client, api, (key) => this.#changed(key));
    this.#sources = {
      coscheduling: sourceOf('coscheduling'),
      volcano: sourceOf('volcano'),
      kubernetes: sourceOf('kubernetes'),
    };
    this.#listener = listener;
    this.#intern = intern;
    // Operators make no pods for one of Volcano's until its status says that it is queued.
    this.#sources.volcano.start();
  }

  /** A text says why there is none. */
  get(key: string): PodGroup | string {
    return this.#sourceOf(key).get(key.slice(key.indexOf('/') + 1));
  }

  all(): PodGroup[] {
    return Object.values(this.#sources).flatMap((source) => [...source.values()]);
  }

  membersOf(key: string): Iterable<Pod> {
    return this.#members.get(key) ?? [];
  }

  async caughtUp(since: number): Promise<void> {
    await Promise.all(Object.values(this.#sources).map((source) => source.caughtUp(since)));
  }

  /** Call it with each version of a pod, before the listeners hear of it. */
  setPod(pod: Pod): void {
    const key = pod.managed?.podGroup;
    if (key !== this.#keyOf.get(pod)) this.removePod(pod);
    if (key === undefined) return;
    this.#keyOf.set(pod, key);
    this.#members.set(key, (this.#members.get(key) ?? new Set()).add(pod));
    this.#sourceOf(key).want();
    this.#complete(pod, key);
    this.#listener.membersChanged(key);
  }

  removePod(pod: Pod): void {
    const key = this.#keyOf.get(pod);
    if (key === undefined) return;
    this.#keyOf.delete(pod);
    const members = this.#members.get(key);
    if (members?.delete(pod) === true && members.size === 0) this.#members.delete(key);
    this.#listener.membersChanged(key);
  }

  #sourceOf(key: string): PodGroupSource {
    return this.#sources[key.slice(0, key.indexOf('/')) as PodGroupApi];
  }

  #changed(key: string | undefined): void {
    for (const each of key === undefined ? this.#members.keys() : [key]) {
      for (const pod of this.membersOf(each)) if (this.#complete(pod, each)) this.#listener.podChanged(pod);
    }
    this.#listener.groupChanged(key);
  }

  /** Gives the pod what it awaits of its group, or else the reason why it cannot have that. True if that is news. */
  #complete(pod: Pod, key: string): boolean {
    const { managed } = pod;
    if (managed?.awaitsPodGroup === undefined) return false;
    const group = this.get(key);
    pod.managed = this.#intern(
      typeof group === 'string'
        ? { ...managed, awaitsPodGroup: awaitingPodGroup(managed.gang?.name ?? '', group) }
        : {
            ...managed,
            awaitsPodGroup: undefined,
            queue: managed.queue || group.queue,
            gang: group.isGang || group.unsupported !== undefined ? managed.gang : undefined,
          },
    );
    return pod.managed !== managed;
  }
}

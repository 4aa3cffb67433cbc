// Coscheduling's PodGroups. They are a custom resource, which a cluster may lack, gain or lose at any time.
import { follow, hasStatus, messageOf, pause, resourcePath } from '../client/index.js';
import type { Client, Follower, RawObject } from '../client/index.js';
import { OWN_ANNOTATIONS, preferredTopologyIn } from '../conventions/index.js';
import type { Labels, PodGroup } from './model.js';

interface RawPodGroup {
  readonly metadata?: RawObject['metadata'] & { readonly annotations?: Labels };
  readonly spec?: { readonly minMember?: number };
}

const API = 'scheduling.x-k8s.io/v1alpha1';
const LIST_AGAIN_MS = 2000;

export class PodGroups {
  readonly #client: Client;
  /** Takes `namespace/name`, or nothing if any may have changed. */
  readonly #changed: (key?: string) => void;
  #follower: Follower<PodGroup> | undefined;
  #trouble: string | undefined = 'it has not been read yet';

  constructor(client: Client, changed: (key?: string) => void) {
    this.#client = client;
    this.#changed = changed;
  }

  /** Call it when a pod names one. A cluster that uses none is never asked for them. */
  want(): void {
    if (this.#follower === undefined) void this.#followOnceListed();
  }

  /** By `namespace/name`. A text says why there is none. */
  get(key: string): PodGroup | string {
    return this.#follower?.get(key) ?? this.#trouble ?? 'it does not exist';
  }

  /** Never rejects, and does not wait for a definition that has gone. */
  async caughtUp(since: number): Promise<void> {
    await Promise.race([this.#follower?.caughtUp(since).catch(() => undefined), pause(LIST_AGAIN_MS)]);
  }

  async #followOnceListed(): Promise<void> {
    const { closing } = this.#client;
    while (!closing.aborted) {
      this.#follower = follow<RawPodGroup, PodGroup>(this.#client, {
        path: resourcePath(API, 'podgroups'),
        keep: ({ metadata, spec }) => ({
          key: `${metadata?.namespace ?? ''}/${metadata?.name ?? ''}`,
          minMember: Math.max(1, spec?.minMember ?? 1),
          topology: metadata?.annotations?.[OWN_ANNOTATIONS.gangTopology]?.trim() || undefined,
          preferredTopology: preferredTopologyIn(metadata?.annotations),
        }),
        changed: ({ key }) => this.#changed(key),
        removed: ({ key }) => this.#changed(key),
      });
      const trouble = await this.#follower.synced.then(() => undefined, troubleOf);
      if (trouble !== this.#trouble) {
        this.#trouble = trouble;
        this.#changed();
      }
      if (trouble === undefined) return;
      await pause(LIST_AGAIN_MS, closing);
    }
  }
}

function troubleOf(error: unknown): string {
  if (hasStatus(error, 404)) return `the cluster has no CustomResourceDefinition for PodGroup in ${API}`;
  return hasStatus(error, 403) ? "Allot's account may not list podgroups, as its Helm chart allows" : messageOf(error);
}

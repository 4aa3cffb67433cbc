// The three kinds of PodGroup, and how each is found and followed. A cluster may lack, gain or lose any of them at any
// time, and Kubernetes' own changes its version with each release.
import { follow, hasStatus, messageOf, pause, resourcePath } from '../client/index.js';
import type { Client, Follower, RawObject } from '../client/index.js';
import { OWN_ANNOTATIONS, POD_GROUP_APIS, preferredTopologyIn, type PodGroupApi } from '../conventions/index.js';
import type { Labels, PodGroup, PodGroupStatus } from './model.js';

interface RawPodGroup {
  readonly metadata?: RawObject['metadata'] & { readonly annotations?: Labels };
  readonly spec?: {
    readonly minMember?: number;
    readonly queue?: string;
    readonly networkTopology?: { readonly mode?: string };
    readonly schedulingPolicy?: { readonly basic?: object; readonly gang?: { readonly minCount?: number } };
    readonly schedulingConstraints?: { readonly topology?: readonly { readonly key?: string }[] };
    readonly parentCompositePodGroupName?: string;
  };
  readonly status?: PodGroupStatus;
}

interface Served {
  readonly apiVersion: string;
  readonly hasStatusResource: boolean;
}

const PLURAL = 'podgroups';
const LOOK_AGAIN_MS = 30_000;
/** While a pod waits for it. */
const LOOK_AGAIN_SOON_MS = 2000;
/** Other pods wait no longer than this for a new leader to read the groups. */
const CATCH_UP_MS = 5000;
/** Volcano's definition fills this in where a group names no queue. */
const NO_QUEUE = 'default';

export const podGroupKey = (api: PodGroupApi, namespace: string, name: string): string => `${api}/${namespace}/${name}`;

/** The PodGroups of one API. */
export class PodGroupSource {
  readonly #client: Client;
  readonly #api: PodGroupApi;
  /** Takes a group's key, or nothing if any may have changed. */
  readonly #changed: (key?: string) => void;
  #followed: (Served & { readonly follower: Follower<PodGroup> }) | undefined;
  #trouble: string | undefined = 'it has not been read yet';
  #firstLook: Promise<void> | undefined;
  #isWanted = false;

  constructor(client: Client, api: PodGroupApi, changed: (key?: string) => void) {
    this.#client = client;
    this.#api = api;
    this.#changed = changed;
  }

  /** Until this is called, the cluster is not asked for them. */
  start(): void {
    if (this.#firstLook !== undefined) return;
    this.#firstLook = this.#look();
    void this.#keepLooking();
  }

  /** Call it when a pod names one. */
  want(): void {
    this.#isWanted = true;
    this.start();
  }

  /** By `namespace/name`. A text says why there is none. */
  get(name: string): PodGroup | string {
    return this.#followed?.follower.get(name) ?? this.#trouble ?? 'it does not exist';
  }

  values(): Iterable<PodGroup> {
    return this.#followed?.follower.values() ?? [];
  }

  /** Never rejects, and does not wait long for a definition that has gone. */
  async caughtUp(since: number): Promise<void> {
    const done = new AbortController();
    const caughtUp = this.#firstLook?.then(() => this.#followed?.follower.caughtUp(since));
    void Promise.allSettled([caughtUp]).then(() => done.abort());
    await pause(CATCH_UP_MS, done.signal);
  }

  async #keepLooking(): Promise<void> {
    const { closing } = this.#client;
    await this.#firstLook;
    for (let lookedAt = performance.now(); !closing.aborted;) {
      await pause(LOOK_AGAIN_SOON_MS, closing);
      if (!(this.#isWanted && this.#trouble !== undefined) && performance.now() - lookedAt < LOOK_AGAIN_MS) continue;
      await this.#look();
      lookedAt = performance.now();
    }
  }

  async #look(): Promise<void> {
    const [former, group] = [this.#followed, POD_GROUP_APIS[this.#api]];
    let trouble: string | undefined;
    try {
      const served = await this.#discover();
      if (served?.apiVersion !== former?.apiVersion) this.#followed = served && (await this.#follow(served));
      const lack = this.#api === 'kubernetes' ? 'does not serve' : 'has no CustomResourceDefinition for';
      if (served === undefined) trouble = `the cluster ${lack} PodGroup in ${group}`;
    } catch (error) {
      // What is followed already is still good, and the follower reports its own failures.
      if (former !== undefined) return;
      const forbidden = `Allot's account may not list ${PLURAL} in ${group}, as its Helm chart allows`;
      trouble = hasStatus(error, 403) ? forbidden : messageOf(error);
    }
    if (former === this.#followed && trouble === this.#trouble) return;
    former?.follower.close();
    this.#trouble = trouble;
    this.#changed();
  }

  /** The API server lists a group's versions with the one that it prefers first. */
  async #discover(): Promise<Served | undefined> {
    const read = <Answer>(path: string): Promise<Answer | undefined> =>
      this.#client.request<Answer>({ path: `/apis/${path}` }).catch((error: unknown) => {
        if (hasStatus(error, 404)) return undefined;
        throw error;
      });
    const group = await read<{ versions: { groupVersion: string }[] }>(POD_GROUP_APIS[this.#api]);
    for (const { groupVersion: apiVersion } of group?.versions ?? []) {
      const names = (await read<{ resources: { name: string }[] }>(apiVersion))?.resources.map(({ name }) => name);
      if (names?.includes(PLURAL)) return { apiVersion, hasStatusResource: names.includes(`${PLURAL}/status`) };
    }
    return undefined;
  }

  async #follow(served: Served): Promise<Served & { follower: Follower<PodGroup> }> {
    const tell = ({ key }: PodGroup): void => {
      if (this.#followed?.follower === follower) this.#changed(key);
    };
    const follower = follow<RawPodGroup, PodGroup>(this.#client, {
      path: resourcePath(served.apiVersion, PLURAL),
      keep: (raw) => readPodGroup(this.#api, served, raw),
      changed: tell,
      removed: tell,
    });
    await follower.synced;
    return { ...served, follower };
  }
}

function readPodGroup(api: PodGroupApi, served: Served, { metadata = {}, spec = {}, status }: RawPodGroup): PodGroup {
  const { namespace = '', name = '', resourceVersion, annotations } = metadata;
  const { apiVersion, hasStatusResource } = served;
  const [level, ...otherLevels] = spec.schedulingConstraints?.topology ?? [];
  const topology = level?.key ?? (annotations?.[OWN_ANNOTATIONS.gangTopology]?.trim() || undefined);
  const { basic, gang } = spec.schedulingPolicy ?? {};
  const unread = {
    'a parent CompositePodGroup': spec.parentCompositePodGroupName !== undefined,
    'more than one topology key': otherLevels.length > 0,
    'a scheduling policy other than basic and gang': api === 'kubernetes' && (basic ?? gang) === undefined,
    [`a hard networkTopology in place of the annotation ${OWN_ANNOTATIONS.gangTopology}`]:
      spec.networkTopology !== undefined && spec.networkTopology.mode !== 'soft' && topology === undefined,
  };
  return {
    ...{ api, apiVersion, namespace, resourceVersion, topology },
    preferredTopology: preferredTopologyIn(annotations),
    key: podGroupKey(api, namespace, name),
    size: Math.max(1, gang?.minCount ?? spec.minMember ?? 1),
    // Only a gang keeps its pods within one domain, so a basic group with a topology is a gang of one.
    isGang: basic === undefined || topology !== undefined,
    queue: spec.queue === NO_QUEUE ? '' : (spec.queue ?? ''),
    unsupported: Object.keys(unread).find((feature) => unread[feature]),
    status: status ?? {},
    statusPath: resourcePath(apiVersion, PLURAL, namespace, name, hasStatusResource ? 'status' : undefined),
  };
}

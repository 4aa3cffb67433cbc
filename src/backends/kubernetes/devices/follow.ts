// Follows the cluster's classes, slices, claims and taint rules. A cluster may lack them, and an installation may lack
// the right to read them. Either can change at any time, and neither may stop the pods that need no claim.
import { follow, hasStatus, messageOf, pause, resourcePath } from '../client/index.js';
import type { Client, Follower, RawObject } from '../client/index.js';
import type { RawDeviceClass, RawDeviceTaintRule, RawResourceSlice, Touched } from './allocation/index.js';
import type { Devices } from './devices.js';
import { claimOf, DRA_API, DRA_GROUP, type RawResourceClaim, type StoredClaim } from './model.js';

const TAINT_RULES = 'devicetaintrules';
const REQUIRED = ['deviceclasses', 'resourceslices', 'resourceclaims'] as const;
const PLURALS = [...REQUIRED, TAINT_RULES] as const;
/** Taint rules have moved from one to the next. */
const VERSIONS = ['v1', 'v1beta2', 'v1alpha3'];
const LOOK_AGAIN_MS = 60_000;
/** While a pod waits for it. */
const LOOK_AGAIN_SOON_MS = 2000;
/** Other pods wait no longer than this for a new leader to read the claims. */
const CATCH_UP_MS = 30_000;
const NOT_READ = "Allot has not read the cluster's resource claims yet";

type Plural = (typeof PLURALS)[number];

interface Followed {
  readonly path: string;
  readonly follower: Follower<unknown>;
  /** Closes it, and takes back all that it has told. */
  readonly drop: () => void;
}

export class DeviceFollower {
  /** Resolves once they have been read, or it is known that they cannot be. */
  readonly synced: Promise<void>;
  readonly #client: Client;
  readonly #devices: Devices;
  readonly #followed = new Map<Plural, Followed>();
  #trouble: string | undefined = NOT_READ;
  #isBehind = false;

  constructor(client: Client, devices: Devices) {
    this.#client = client;
    this.#devices = devices;
    this.#tell();
    this.synced = this.#look();
    void this.#keepLooking();
  }

  /** Never rejects. If that takes long, it resolves all the same, and claims wait until it is done. */
  async caughtUp(since: number): Promise<void> {
    this.#isBehind = true;
    const done = new AbortController();
    const all = Array.from(this.#followed.values(), ({ follower }) => follower.caughtUp(since));
    void Promise.allSettled(all).then(() => {
      this.#isBehind = false;
      this.#tell();
      done.abort();
    });
    await pause(CATCH_UP_MS, done.signal);
    this.#tell();
  }

  #tell(): void {
    this.#devices.setTrouble(this.#trouble ?? (this.#isBehind ? NOT_READ : undefined));
  }

  async #keepLooking(): Promise<void> {
    const { closing } = this.#client;
    await this.synced;
    for (let lookedAt = performance.now(); !closing.aborted;) {
      await pause(this.#trouble === undefined ? LOOK_AGAIN_MS : LOOK_AGAIN_SOON_MS, closing);
      if (this.#trouble !== undefined && !this.#devices.isWanted && performance.now() - lookedAt < LOOK_AGAIN_MS)
        continue;
      await this.#look();
      lookedAt = performance.now();
    }
  }

  async #look(): Promise<void> {
    const { closing, logger } = this.#client;
    let trouble: string | undefined;
    try {
      const paths = await this.#discover();
      const refusals = await Promise.all(PLURALS.map((plural) => this.#follow(plural, paths.get(plural))));
      const refused = PLURALS.filter((_, at) => refusals[at]);
      if (!paths.has('resourceclaims')) trouble = `the cluster does not serve resource claims (${DRA_API})`;
      else if (refused.length > 0) {
        trouble = `Allot's account may not list ${refused.join(', ')} in ${DRA_GROUP}, as its Helm chart allows`;
        if (trouble !== this.#trouble) logger?.warn({ cause: trouble }, 'pods with resource claims will wait');
      }
    } catch (error) {
      // What is followed already is still good, and each follower reports its own failures.
      if (this.#trouble === undefined || closing.aborted) return;
      trouble = `${NOT_READ}: ${messageOf(error)}`;
    }
    this.#trouble = trouble;
    this.#tell();
  }

  async #discover(): Promise<Map<Plural, string>> {
    const paths = new Map<Plural, string>();
    for (const version of VERSIONS) {
      const api = `${DRA_GROUP}/${version}`;
      const served = await this.#client
        .request<{ resources: { name: string }[] }>({ path: `/apis/${api}` })
        .catch((error: unknown) => {
          if (!hasStatus(error, 404)) throw error;
        });
      for (const plural of api === DRA_API ? PLURALS : ([TAINT_RULES] as const)) {
        if (served?.resources.some(({ name }) => name === plural)) paths.set(plural, resourcePath(api, plural));
      }
      if (paths.size === 0 || paths.has(TAINT_RULES)) break;
    }
    return paths;
  }

  /** Resolves to whether the list was forbidden. */
  async #follow(plural: Plural, path: string | undefined): Promise<boolean> {
    const former = this.#followed.get(plural);
    if (former?.path === path) return false;
    former?.drop();
    this.#followed.delete(plural);
    if (path === undefined) return false;
    const followed = this.#open(plural, path);
    try {
      await followed.follower.synced;
    } catch (error) {
      followed.drop();
      if (hasStatus(error, 403)) return true;
      throw error;
    }
    this.#followed.set(plural, followed);
    return false;
  }

  #open(plural: Plural, path: string): Followed {
    const devices = this.#devices;
    const { inventory } = devices;
    const open = <Kept>(keep: (raw: never) => Kept, removed: (kept: Kept) => void): Followed => {
      const follower = follow<RawObject, Kept>(this.#client, { path, keep: (raw) => keep(raw as never), removed });
      const drop = (): void => {
        follower.close();
        for (const kept of follower.values()) removed(kept);
      };
      return { path, follower, drop };
    };
    const intoInventory = (set: (raw: never) => Touched, remove: (name: string) => Touched): Followed =>
      open(
        (raw: RawObject) => {
          devices.inventoryChanged(set(raw as never));
          return raw.metadata?.name ?? '';
        },
        (name) => devices.inventoryChanged(remove(name)),
      );
    const keepClaim = (raw: RawResourceClaim): Pick<StoredClaim, 'key' | 'uid'> => {
      const claim = claimOf(raw);
      devices.setClaim(claim, 'watch');
      return claim;
    };
    switch (plural) {
      case 'deviceclasses':
        return intoInventory(
          (raw: RawDeviceClass) => inventory.setClass(raw),
          (name) => inventory.removeClass(name),
        );
      case 'resourceslices':
        return intoInventory(
          (raw: RawResourceSlice) => inventory.setSlice(raw),
          (name) => inventory.removeSlice(name),
        );
      case TAINT_RULES:
        return intoInventory(
          (raw: RawDeviceTaintRule) => inventory.setTaintRule(raw),
          (name) => inventory.removeTaintRule(name),
        );
      case 'resourceclaims':
        return open(keepClaim, (claim) => devices.removeClaim(claim));
    }
  }
}

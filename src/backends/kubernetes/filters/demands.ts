// Gives one name to all the waiting pods that every filter treats alike.
import { Pool } from './collections.js';
import { idsOf, type Group } from './groups.js';
import type { Needs } from './needs.js';
import type { Wakeups, Topic } from './wakeups.js';
import type { Spread, Spreads } from './spread.js';
import type { Newcomer, Term, AffinityTerms, WeightedTerm } from './terms.js';

/** A pod's needs, with the counts that they are judged by. */
export interface Demands {
  readonly id: number;
  readonly needs: Needs;
  readonly affinity: readonly Term[];
  readonly antiAffinity: readonly Term[];
  readonly spreads: readonly Spread[];
  readonly preferredPods: readonly WeightedTerm[];
  readonly preferredSpreads: readonly Spread[];
}

/** Of a pod's labels, only the groups that they put it in matter. */
export interface Profile extends Newcomer {
  readonly name: string;
  readonly demands: Demands;
}

export class Profiles {
  readonly #terms: AffinityTerms;
  readonly #spreads: Spreads;
  readonly #wakeups: Wakeups;
  readonly #profiles = new Pool<Profile>(({ name }) => this.#wakeups.unwatch(name));
  readonly #demands = new Pool<Demands>(({ affinity, antiAffinity, spreads, preferredPods, preferredSpreads }) => {
    this.#terms.release([...affinity, ...antiAffinity]);
    this.#terms.releaseWeighted(preferredPods);
    this.#spreads.release([...spreads, ...preferredSpreads]);
  });
  #lastId = 0;

  constructor(terms: AffinityTerms, spreads: Spreads, wakeups: Wakeups) {
    this.#terms = terms;
    this.#spreads = spreads;
    this.#wakeups = wakeups;
  }

  get size(): number {
    return this.#profiles.size + this.#demands.size;
  }

  named(name: string): Profile | undefined {
    return this.#profiles.get(name);
  }

  acquireDemands(needs: Needs): Demands {
    return this.#demands.acquire(JSON.stringify(needs), () => ({
      id: ++this.#lastId,
      needs,
      affinity: this.#terms.acquireAttracting(needs.affinity),
      antiAffinity: this.#terms.acquireRepelling(needs.antiAffinity),
      spreads: needs.spreads.map((spec) => this.#spreads.acquire(spec)),
      preferredPods: this.#terms.acquireWeighted(needs.preferredPods),
      preferredSpreads: needs.preferredSpreads.map((spec) => this.#spreads.acquire(spec)),
    }));
  }

  releaseDemands(demands: Demands | undefined): void {
    this.#demands.release(demands);
  }

  acquire(demands: Demands, groups: readonly Group[]): Profile {
    const name = `${demands.id}:${idsOf(groups)}`;
    const watch = (topic: Topic): void => this.#wakeups.watch(name, topic);
    return this.#profiles.acquire(name, () => ({ name, demands, groups, watch }));
  }

  release(profile: Profile | undefined): void {
    this.#profiles.release(profile);
  }
}

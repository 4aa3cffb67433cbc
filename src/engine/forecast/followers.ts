import type { Engine } from '../engine.js';
import type { Follower } from './model.js';

/** Gives an engine each application that was held back, once those that it follows have ended. */
export class Followers {
  /** Those that the engine has yet to hear of. */
  readonly held: ReadonlySet<string>;
  readonly #engine: Engine;
  readonly #behind = new Map<string, { readonly follower: Follower; awaited: number }[]>();

  /** The list may be a little older than the engine's state. */
  constructor(engine: Engine, listed: readonly Follower[]) {
    const followers = listed.filter(({ application }) => engine.stateOf(application.id) === undefined);
    this.#engine = engine;
    this.held = new Set(followers.map(({ application }) => application.id));
    for (const follower of followers) {
      const awaited = follower.after.filter((id) => this.held.has(id) || engine.stateOf(id) !== undefined);
      const entry = { follower, awaited: awaited.length };
      for (const id of awaited) {
        const behind = this.#behind.get(id) ?? [];
        this.#behind.set(id, behind);
        behind.push(entry);
      }
      if (awaited.length === 0) this.#admit(follower);
    }
  }

  ended(application: string): void {
    for (const entry of this.#behind.get(application) ?? []) if (--entry.awaited === 0) this.#admit(entry.follower);
  }

  #admit({ application, ask, count }: Follower): void {
    if (!this.#engine.submit(application).ok) return;
    this.#engine.ask({ ...ask, application: application.id, key: '', count });
  }
}

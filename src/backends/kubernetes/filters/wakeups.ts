// Keeps track of which refusals may have lapsed, so that the engine looks again at those and no others.
import { MultiMap, NONE } from './collections.js';

/** Something that a refusal rests on: a count, or the name of an object. */
export type Topic = object | string;

/** Whoever is being judged. A check that refuses says what it would take to change its mind. */
export interface Watcher {
  watch(topic: Topic): void;
}

export class Wakeups {
  readonly #namesByTopic = new MultiMap<Topic, string>();
  readonly #topicsByName = new MultiMap<string, Topic>();
  readonly #relaxed = new Set<string>();
  readonly #changedNodes = new Set<string>();
  readonly #onWakeup: () => void;

  constructor(onWakeup: () => void) {
    this.#onWakeup = onWakeup;
  }

  get topics(): number {
    return this.#namesByTopic.size;
  }

  watch(constraint: string, topic: Topic): void {
    if (this.#topicsByName.get(constraint).has(topic)) return;
    this.#topicsByName.add(constraint, topic);
    this.#namesByTopic.add(topic, constraint);
  }

  unwatch(constraint: string): void {
    for (const topic of this.#topicsByName.get(constraint)) {
      this.#namesByTopic.delete(topic, constraint);
      this.#topicsByName.delete(constraint, topic);
    }
  }

  /** Each watcher hears once. If it is refused again, it watches again. */
  announce(topic: Topic): void {
    for (const constraint of this.#namesByTopic.get(topic)) {
      this.unwatch(constraint);
      this.#relaxed.add(constraint);
      this.#onWakeup();
    }
  }

  announceNode(name: string): void {
    this.#changedNodes.add(name);
    this.#onWakeup();
  }

  takeRelaxed(): readonly string[] {
    return drain(this.#relaxed);
  }

  takeChangedNodes(): readonly string[] {
    return drain(this.#changedNodes);
  }
}

export function drain<Item>(items: Set<Item>): readonly Item[] {
  if (items.size === 0) return NONE;
  const taken = [...items];
  items.clear();
  return taken;
}

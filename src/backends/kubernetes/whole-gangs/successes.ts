// A member that has succeeded will not come again, so its gang needs one fewer. But names are used again, as by each
// run of a CronJob, and the pods of an earlier run must not count.
import type { Pod } from '../cluster/model.js';

export class Successes {
  /** When the gang's first member was created. */
  readonly #since: number;
  /** Those that ended after that. */
  #alongside = 0;
  /** How many of those have been deleted since. A later leader cannot know of them. */
  departed = 0;
  /** The others, and the live members, by the UID of their owner. Empty stands for none. */
  readonly #earlier = new Map<string, number>();
  readonly #live = new Map<string, number>();
  /** What `count` added for each, since a pod's end may be reported later than its phase. */
  readonly #counted = new WeakMap<Pod, 'alongside' | 'earlier'>();

  constructor(since: number) {
    this.#since = since;
  }

  count(pod: Pod, sign: 1 | -1): void {
    const when = this.#counted.get(pod) ?? ((pod.ending?.at ?? pod.createdAt) > this.#since ? 'alongside' : 'earlier');
    this.#counted.set(pod, when);
    if (when === 'alongside' && sign < 0) this.departed++;
    if (when === 'alongside') this.#alongside += sign;
    else tally(this.#earlier, pod, sign);
  }

  countLive(pod: Pod, sign: 1 | -1): void {
    tally(this.#live, pod, sign);
  }

  /** Of the earlier ones, an owner's count for its own pods. Of those with no owner, each full set was a run. */
  lessen(size: number): number {
    let succeeded = this.#alongside;
    for (const [owner, count] of this.#earlier) {
      if (this.#live.has(owner)) succeeded += owner === '' ? count % size : count;
    }
    return Math.max(1, size - succeeded);
  }
}

function tally(counts: Map<string, number>, { owner }: Pod, sign: 1 | -1): void {
  const key = owner?.uid ?? '';
  const count = (counts.get(key) ?? 0) + sign;
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
}

// The binds that start a gang. Kubernetes binds one pod at a time and unbinds none, so they go in three steps:
//   1. Every member's volumes are bound and its bind is tried without effect. A refusal here costs no pod.
//   2. All but the last are bound, each with a note of which is the last.
//   3. The last is bound. While it is not, any later leader can tell from the notes that the gang is partial.
import type { Labels } from '../cluster/model.js';
import { BINDING_NOTES } from '../conventions/index.js';
import type { Task } from '../scheduling/task.js';

type Go = (annotations: Labels | undefined) => void;

export class Launch {
  readonly needed: number;
  /** The first `needed` to be placed. Any others are bound once these are. */
  readonly #core = new Set<Task>();
  readonly #extras = new Set<Task>();
  /** Those of the core that have not come through the first step, and through the second or third. */
  readonly #unready = new Set<Task>();
  readonly #unbound = new Set<Task>();
  readonly #awaitingPermit = new Map<Task, Go>();
  #last: Task | undefined;
  #stage: 'preparing' | 'binding' | 'closing' | 'done' | 'called-off' = 'preparing';

  /** `bound` are those that an earlier leader left. */
  constructor(needed: number, bound: Iterable<Task> = []) {
    this.needed = needed;
    for (const task of bound) this.#core.add(task);
  }

  get isFullyPlaced(): boolean {
    return this.#core.size >= this.needed;
  }

  get isDone(): boolean {
    return this.#stage === 'done';
  }

  /** Whether it fails without this task. */
  awaits(task: Task): boolean {
    return this.#unbound.has(task);
  }

  add(task: Task): void {
    if (this.isFullyPlaced) this.#extras.add(task);
    else {
      for (const tasks of [this.#core, this.#unready, this.#unbound]) tasks.add(task);
      this.#last = task;
    }
  }

  /** Call it after the first step. Resolves to the annotations to bind with, or to nothing if it must not be bound. */
  permitFor(task: Task): Promise<Labels | undefined> {
    return new Promise((go) => {
      this.#awaitingPermit.set(task, go);
      this.#unready.delete(task);
      this.#advance();
      this.#letGo(task, go);
    });
  }

  sawBound(task: Task): void {
    this.#unready.delete(task);
    if (this.#unbound.delete(task)) this.#advance();
  }

  /** Returns all that it has placed. */
  callOff(): Task[] {
    this.#enter('called-off');
    return [...this.#core, ...this.#extras];
  }

  #advance(): void {
    if (this.#stage === 'preparing' && this.isFullyPlaced && this.#unready.size === 0) this.#enter('binding');
    const others = this.#unbound.size - Number(this.#last !== undefined && this.#unbound.has(this.#last));
    if (this.#stage === 'binding' && others === 0) this.#enter('closing');
    if (this.#stage === 'closing' && this.#unbound.size === 0) this.#enter('done');
  }

  #enter(stage: 'binding' | 'closing' | 'done' | 'called-off'): void {
    this.#stage = stage;
    for (const [task, go] of this.#awaitingPermit) this.#letGo(task, go);
  }

  #letGo(task: Task, go: Go): void {
    const stage = this.#stage;
    if (stage === 'called-off') go(undefined);
    else if (stage === 'done' || (stage === 'closing' && task === this.#last)) go({});
    else if (stage === 'binding' && task !== this.#last && this.#core.has(task)) {
      go({ [BINDING_NOTES.lastOfGang]: this.#last?.pod.uid ?? '' });
    }
  }
}

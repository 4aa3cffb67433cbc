// Times how long a running gang has been short of its size. The start is noted on one of its pods, so that a later
// leader goes on from there.
import { formatDuration } from '../../../resources/duration.js';
import { BINDING_NOTES } from '../conventions/index.js';
import type { Context } from '../scheduling/context.js';
import type { Task } from '../scheduling/task.js';

/** The time-out is read each time, as the queue's property may change. Most gangs are mended before the first. */
const CHECK_MS = 1000;

interface Spell {
  readonly since: number;
}

export class Breakage {
  readonly #context: Context;
  readonly #survivors: ReadonlySet<Task>;
  readonly #release: (timeout: string) => void;
  /** The members that have the note, each with what calls off the write. */
  readonly #noted = new Map<Task, AbortController | undefined>();
  #spell: Spell | undefined;

  constructor(context: Context, survivors: ReadonlySet<Task>, release: (timeout: string) => void) {
    this.#context = context;
    this.#survivors = survivors;
    this.#release = release;
  }

  /** Takes over the notes of an earlier leader. True if there are any. */
  resume(members: Iterable<Task>): boolean {
    let since = this.#context.engine.now;
    for (const task of members) {
      if (task.pod.gangBrokenAt === undefined) continue;
      this.#noted.set(task, undefined);
      since = Math.min(since, task.pod.gangBrokenAt);
    }
    if (this.#noted.size > 0) this.#begin(since);
    return this.#noted.size > 0;
  }

  set(isBroken: boolean): void {
    if (isBroken === (this.#spell !== undefined)) return;
    if (isBroken) this.#begin(this.#context.engine.now);
    else this.#end();
  }

  #end(): void {
    this.#spell = undefined;
    for (const [task, write] of this.#noted) {
      write?.abort('superseded');
      // If all are going, the note tells a later leader to finish the release.
      if (this.#survivors.size > 0) this.#note(task, null);
    }
    this.#noted.clear();
  }

  #begin(since: number): void {
    const spell = (this.#spell = { since });
    this.#context.later(CHECK_MS, () => this.#check(spell));
  }

  #check(spell: Spell): void {
    const { engine } = this.#context;
    const [survivor] = this.#survivors;
    if (spell !== this.#spell) return;
    const timeoutMs = engine.queue(survivor?.application?.queue ?? '')?.settings.gangTimeoutMs ?? 0;
    if (timeoutMs > 0 && engine.now - spell.since >= timeoutMs) {
      this.#release(formatDuration(timeoutMs));
      return;
    }
    if (timeoutMs > 0 && survivor?.pod.node !== undefined && !this.#noted.has(survivor)) {
      this.#noted.set(survivor, this.#note(survivor, new Date(spell.since).toISOString()));
    }
    this.#context.later(CHECK_MS, () => this.#check(spell));
  }

  #note({ pod }: Task, text: string | null): AbortController {
    const write = new AbortController();
    void this.#context.actions.annotate(pod, { [BINDING_NOTES.gangBrokenSince]: text }, write.signal);
    return write;
  }
}

// A server's what-ifs. Each runs on a thread of its own, which is ended to cancel it, and is then kept for a while.
import { randomUUID } from 'node:crypto';
import type { Finding } from '../../config/index.js';
import type { History } from '../../runtime/history/index.js';
import { Refusal } from '../../runtime/callers.js';
import { TaskThread } from '../../runtime/task-thread.js';
import type * as Tasks from './worker-main.js';
import type { Assignment, WhatIfResult } from './worker-main.js';

/** docs/limits.md states these. */
export const WHAT_IF_LIMITS = {
  tasks: 500_000,
  heapMb: 768,
  minutes: 10,
  kept: 20,
  keptMs: 3_600_000,
  waitingChecks: 16,
} as const;

const WORKER_FILE = 'replay/what-if/worker-main.js';
const SHORTER = 'choose a shorter period, or use `allot replay`';

export interface Question {
  readonly since: number;
  readonly until: number;
  /** The proposed one. */
  readonly configuration: string;
}

export interface WhatIfView extends Question {
  readonly id: string;
  readonly state: 'running' | 'done' | 'failed';
  readonly progress: number;
  readonly startedAt: number;
  readonly message: string | null;
  readonly result: WhatIfResult | null;
}

class WhatIf {
  readonly id = randomUUID();
  readonly user: string;
  readonly #question: Question;
  readonly #startedAt = Date.now();
  readonly #progress = new Float64Array(new SharedArrayBuffer(Float64Array.BYTES_PER_ELEMENT));
  readonly #thread: TaskThread<typeof Tasks>;
  readonly #timeLimit: NodeJS.Timeout;
  #end: Pick<WhatIfView, 'state' | 'message' | 'result'> | undefined;

  constructor(user: string, question: Question) {
    const { tasks, heapMb, minutes } = WHAT_IF_LIMITS;
    const data: Assignment = { since: question.since, mostTasks: tasks, progress: this.#progress };
    this.user = user;
    this.#question = question;
    this.#thread = new TaskThread(WORKER_FILE, { data, heapMb });
    this.#timeLimit = setTimeout(() => this.fail(`It took over ${minutes} minutes; ${SHORTER}`), minutes * 60_000);
  }

  get isRunning(): boolean {
    return this.#end === undefined;
  }

  get view(): WhatIfView {
    const { state = 'running', message = null, result = null } = this.#end ?? {};
    const progress = state === 'done' ? 1 : (this.#progress[0] ?? 0);
    return { ...this.#question, id: this.id, startedAt: this.#startedAt, state, progress, message, result };
  }

  async run(history: History, present: string): Promise<void> {
    const { since, until, configuration: proposed } = this.#question;
    // A task would start a thread that was ended again.
    const ifRunning = (): TaskThread<typeof Tasks> => {
      if (this.isRunning) return this.#thread;
      throw new Error('it was stopped');
    };
    try {
      let after: string | undefined;
      do {
        const read = after === undefined ? history.read : history.readAsStored;
        const { page, next } = await read('readPeriod', { since, until, after });
        await ifRunning().run('addPage', page);
        after = next ?? undefined;
      } while (after !== undefined);
      const past = [];
      for (const query of await ifRunning().run('prepare', { present, proposed })) {
        past.push(await history.readAsStored('findDecayedUsage', { ...query, isRecounted: true }));
      }
      this.#finish({ state: 'done', message: null, result: await ifRunning().run('compare', past.flat()) });
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      const isTooLarge = code === 'ERR_WORKER_OUT_OF_MEMORY';
      this.fail(isTooLarge ? `It needs over ${WHAT_IF_LIMITS.heapMb} MiB of memory; ${SHORTER}` : message);
    }
  }

  fail(message: string): void {
    this.#finish({ state: 'failed', message, result: null });
  }

  #finish(end: Pick<WhatIfView, 'state' | 'message' | 'result'>): void {
    this.#end ??= end;
    clearTimeout(this.#timeLimit);
    this.#thread.close();
  }
}

export class WhatIfs {
  /** The oldest first. */
  readonly #kept = new Map<string, WhatIf>();
  readonly #checker = new TaskThread<typeof Tasks>(WORKER_FILE);
  #waitingChecks = 0;

  async check(configuration: string): Promise<{ ok: boolean; findings: Finding[] }> {
    if (this.#waitingChecks >= WHAT_IF_LIMITS.waitingChecks) {
      throw new Refusal('too-many-requests', `${this.#waitingChecks} configurations are being checked already`);
    }
    this.#waitingChecks++;
    return this.#checker.run('check', configuration).finally(() => this.#waitingChecks--);
  }

  /** One runs at a time, which bounds what they take from the scheduler. A user's new one ends their last. */
  async start(user: string, question: Question, history: History, present: string): Promise<WhatIfView> {
    const error = (await this.check(question.configuration)).findings.find(({ severity }) => severity === 'error');
    if (error !== undefined) {
      throw new Refusal('invalid', `configuration: ${error.line > 0 ? `line ${error.line}: ` : ''}${error.message}`);
    }
    const running = [...this.#kept.values()].find(({ isRunning }) => isRunning);
    if (running !== undefined && running.user !== user) {
      throw new Refusal('conflict', `A replay for ${running.user} is running, and one runs at a time; try again soon`);
    }
    running?.fail('You have started another');
    for (const id of [...this.#kept.keys()].slice(0, 1 - WHAT_IF_LIMITS.kept)) this.#kept.delete(id);
    const whatIf = new WhatIf(user, question);
    const { id } = whatIf;
    this.#kept.set(id, whatIf);
    void whatIf.run(history, present).then(() => this.#expireLater(id));
    return whatIf.view;
  }

  read(user: string, id: string): WhatIfView {
    return this.#find(user, id).view;
  }

  /** Stops it, if it runs. */
  remove(user: string, id: string): void {
    this.#find(user, id).fail('It was cancelled');
    this.#kept.delete(id);
  }

  close(): void {
    for (const whatIf of this.#kept.values()) whatIf.fail('The server is stopping');
    this.#checker.close();
  }

  /** In a scope of its own, so that the timer holds no more than the id. */
  #expireLater(id: string): void {
    setTimeout(() => this.#kept.delete(id), WHAT_IF_LIMITS.keptMs).unref();
  }

  #find(user: string, id: string): WhatIf {
    const whatIf = this.#kept.get(id);
    if (whatIf?.user !== user) throw new Refusal('not-found', 'You have no such what-if; each is kept for an hour');
    return whatIf;
  }
}

// A made-up back end on the real runtime. It tells the history of each allocation twice: at its start and at its end.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import type { AllocationFacts } from '../../src/history/model.js';
import type { Resources } from '../../src/index.js';
import { History, type RunEntry } from '../../src/runtime/history/index.js';
import { Runtime } from '../../src/runtime/runtime.js';
import { configurationWith, GiB, GPU, times } from '../engine/cluster.js';

export const TASKS_PER_JOB = 10;
export const USERS = 500;
const QUEUES = 100;
const NODES = 1000;

/** Job number `index` is one of 500 users', who each use two queues, and asks for one of 24 sizes. */
export function jobOf(index: number): { user: string; queue: string; resources: Resources } {
  const user = (index * 7919) % USERS;
  const resources = {
    vcore: 1000 * (1 + (index % 4)),
    memory: (2 + (index % 3)) * GiB,
    ...(index % 7 === 0 && { [GPU]: 1 }),
  };
  return { user: `user-${user}`, queue: `root.team-${(user + (Math.floor(index / USERS) % 2)) % QUEUES}`, resources };
}

interface Job {
  readonly id: string;
  readonly entry: RunEntry;
  readonly resources: Resources;
  readonly submittedAt: number;
  readonly running: AllocationFacts[];
}

export class Load {
  readonly history: History;
  allocations = 0;
  /** From a job's submission to the decision on one of its tasks. */
  longestDelayMs = 0;
  readonly #runtime = new Runtime(configurationWith(times(QUEUES, (index) => ({ name: `team-${index}` }))));
  /** Oldest first. */
  readonly #jobs = new Map<string, Job>();
  readonly #prefix = `load-${Date.now()}`;
  readonly #spool = mkdtempSync(join(tmpdir(), 'allot-spool-'));
  #submitted = 0;

  constructor(location: string) {
    const runtime = this.#runtime;
    this.history = new History({ location, spool: this.#spool }, runtime, pino({ level: 'silent' }));
    runtime.use((engine) => {
      for (let index = 0; index < NODES; index++) {
        engine.addNode({ id: `node-${index}`, capacity: { vcore: 128_000, memory: 512 * GiB, [GPU]: 16 } });
      }
    });
    runtime.onEvents((events) => {
      for (const event of events)
        if (event.kind === 'allocated') this.#started(event.application.id, event.key, event.node);
    });
    runtime.start();
    this.history.start(() => Promise.resolve());
  }

  get liveJobs(): number {
    return this.#jobs.size;
  }

  submit(): void {
    const { user, queue, resources } = jobOf(this.#submitted);
    const [id, submittedAt] = [`${this.#prefix}-${this.#submitted++}`, Date.now()];
    const facts = { application: id, origin: '', continues: false, name: id, tags: {}, priority: 0 };
    const entry = this.history.journal.open({ ...facts, user, groups: [user], queue, submittedAt });
    this.history.journal.announce(id, entry);
    this.#jobs.set(id, { id, entry, resources, submittedAt, running: [] });
    this.#runtime.use((engine) => {
      engine.submit({ id, user, queue });
      for (let task = 0; task < TASKS_PER_JOB; task++) engine.ask({ application: id, key: `${task}`, resources });
    });
  }

  /** False if that job has not started whole. */
  endOldest(): boolean {
    const [job] = this.#jobs.values();
    if (job?.running.length !== TASKS_PER_JOB) return false;
    const end = { at: Date.now(), outcome: 'succeeded', exitCode: 0 } as const;
    for (const facts of job.running) job.entry.allocation({ ...facts, end });
    job.entry.finish({});
    this.#jobs.delete(job.id);
    this.#runtime.use((engine) => engine.completeApplication(job.id));
    return true;
  }

  async close(): Promise<void> {
    this.#runtime.stop();
    await this.history.close();
    rmSync(this.#spool, { recursive: true });
  }

  #started(application: string, key: string, node: string): void {
    const { entry, resources, submittedAt, running } = this.#jobs.get(application) as Job;
    const [identity, startedAt] = [`${submittedAt}/${application}/${key}`, Date.now()];
    const plain = { attempt: 1, name: null, isPlaceholder: false, priority: 0, timeLimitMs: null };
    const facts = { ...plain, identity, key, node, resources, askedAt: submittedAt, startedAt };
    running.push(facts);
    entry.allocation(facts);
    this.allocations++;
    this.longestDelayMs = Math.max(this.longestDelayMs, startedAt - submittedAt);
  }
}

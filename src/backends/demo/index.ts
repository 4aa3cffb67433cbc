// A back end that runs nothing. Its engine first lives through a week on a clock that flies, and then keeps real time.
import { createHash, randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { parseConfiguration } from '../../config/index.js';
import { readServiceSettings } from '../../diagnostics/settings.js';
import { JobManager } from '../../jobs/manager.js';
import { Store } from '../../jobs/store/store.js';
import type { Account } from '../../runtime/accounts.js';
import { steadyNow } from '../../runtime/clocks.js';
import type { History } from '../../runtime/history/index.js';
import type { JobService } from '../../jobs/service.js';
import { Refusal, type UserService } from '../../runtime/callers.js';
import { Runtime } from '../../runtime/runtime.js';
import { SimulatedExecutor } from './executor.js';
import { addNodes, drainForRepair, nodesOf, queuesOf, stretchOf, type DemoSize } from './site.js';
import { TICK_MS, Timers } from './timers.js';
import { accountOf, WEEK_MS, Workload } from './workload.js';

export const DEMO_USER = 'demo';

/** The past gives way while more records than this wait to be written, and none is ever dropped. */
const MOST_UNWRITTEN = 20_000;
const PAUSE_MS = 10;
const REPAIR_AGO_MS = 3 * 3_600_000;
const JOBS_PER_SWEEP = 50;
const OWNER = { user: DEMO_USER, isOwner: true };
const BACKLOG_JOBS_PER_TURN = 200;

export class Demo {
  readonly runtime: Runtime;
  readonly token = `allot_${randomBytes(32).toString('base64url')}`;
  readonly #size: DemoSize;
  readonly #workload: Workload;
  readonly #timers: Timers;
  readonly #accounts = new Map([[DEMO_USER, accountOf(DEMO_USER, DEMO_USER)]]);
  /** The submissions and cancellations of the made-up users that are under way. */
  readonly #requests = new Set<Promise<unknown>>();
  #store: Store | undefined;
  #jobs: JobManager | undefined;
  /** Undefined once it has caught up with the present. */
  #pastTime: number | undefined;
  #ticker: NodeJS.Timeout | undefined;

  constructor(size: DemoSize) {
    const parsed = parseConfiguration(queuesOf(size));
    if (!parsed.ok) throw new Error(`the demo's queues are refused: ${JSON.stringify(parsed.findings)}`);
    const endsAt = Math.floor(steadyNow() / TICK_MS) * TICK_MS;
    this.#size = size;
    this.#pastTime = endsAt - WEEK_MS;
    this.#workload = new Workload(size, endsAt);
    this.#timers = new Timers(this.#pastTime);
    const settings = readServiceSettings({ 'log.level': 'WARN' });
    this.runtime = new Runtime(parsed.configuration, { settings, pastTime: () => this.#pastTime });
  }

  /** Resolves once the week is in the history, or early if the signal is aborted. */
  async live(
    { dataDir, history, logger }: { dataDir: string; history: History; logger: Logger },
    signal: AbortSignal,
  ): Promise<{ jobs: JobService; users: UserService }> {
    const { runtime } = this;
    const store = (this.#store = await Store.open(dataDir, logger, { isDurable: false }));
    const executor = new SimulatedExecutor(this.#timers, () => runtime.now());
    const accounts = {
      accountOf: (user: string) => Promise.resolve(this.#accounts.get(user) as Account),
      isOwner: ({ name }: Account) => name === DEMO_USER,
    };
    const { journal } = history;
    const jobs = (this.#jobs = new JobManager({
      runtime,
      store,
      executor,
      nodes: nodesOf(runtime),
      accounts,
      journal,
    }));
    executor.listener = jobs.listener;
    runtime.use((engine) => addNodes(engine, this.#size.nodes));
    runtime.settle();
    history.start(jobs.recount);
    await history.caughtUp();
    this.#awaitArrival(jobs, runtime.now());
    this.#timers.at(runtime.now() + WEEK_MS - REPAIR_AGO_MS, () =>
      runtime.use((engine) => drainForRepair(engine, this.#size.nodes)),
    );

    /** All that an instant brings is stored and acted on before the clock moves. Returns the engine's next deadline. */
    const settle = async (): Promise<number> => {
      await Promise.all(this.#requests);
      const deadline = runtime.settle() ?? Infinity;
      if (store.isBehind) await store.flushed();
      while (history.status.waiting > MOST_UNWRITTEN && history.status.problem === null) await sleep(PAUSE_MS);
      return deadline;
    };
    // Each step costs a turn of the scheduler and a transaction, and jobs last for hundreds of them.
    const stepMs = Math.ceil(Math.min(stretchOf(this.#size), 2) * 30) * TICK_MS;
    for (let time = runtime.now(), deadline = time; time < steadyNow() && !signal.aborted; time += stepMs) {
      this.#pastTime = time;
      if (this.#timers.fireUpTo(time) || time >= deadline) deadline = await settle();
    }
    this.#pastTime = undefined;
    for (let added = 1; added <= this.#size.backlog && !signal.aborted; added++) {
      this.#submitNext(jobs);
      if (added % BACKLOG_JOBS_PER_TURN === 0 || added === this.#size.backlog) await settle();
    }
    await history.caughtUp();
    runtime.start();
    this.#ticker = setInterval(() => this.#timers.fireUpTo(runtime.now()), TICK_MS);
    return { jobs, users: this.#users() };
  }

  async close(): Promise<void> {
    clearInterval(this.#ticker);
    this.runtime.stop();
    this.#jobs?.close();
    await this.#store?.close();
  }

  #awaitArrival(jobs: JobManager, after: number): void {
    const at = this.#workload.arrivalAfter(after);
    this.#timers.at(at, () => {
      this.#submitNext(jobs);
      this.#awaitArrival(jobs, at);
    });
  }

  #submitNext(jobs: JobManager): void {
    const { account, ...submission } = this.#workload.nextJob();
    const caller = { user: account.name, isOwner: false };
    this.#accounts.set(account.name, account);
    const submit = async (): Promise<void> => {
      for (const { id, submittedAt } of await jobs.submitAll(caller, submission)) {
        if (Number(id) % JOBS_PER_SWEEP !== 0) continue;
        this.#timers.at(submittedAt + this.#workload.givesUpAfterMs, () => this.#track(giveUpBefore(jobs, id)));
      }
    };
    this.#track(submit());
  }

  /** A made-up user whose request is refused gives up. */
  #track(request: Promise<void>): void {
    const done = request.catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
    });
    this.#requests.add(done);
    void done.then(() => this.#requests.delete(done));
  }

  #users(): UserService {
    const refuse = (): Promise<never> => Promise.reject(new Refusal('unsupported', 'The demo has one user'));
    const digest = digestOf(this.token);
    return {
      authenticate: (token) => (digestOf(token) === digest ? OWNER : undefined),
      list: () => Promise.resolve([{ ...OWNER, addedAt: this.runtime.startedAt }]),
      add: refuse,
      remove: refuse,
    };
  }
}

/** Users cancel the jobs that have waited too long for their first start. */
async function giveUpBefore(jobs: JobManager, before: string): Promise<void> {
  const waiting = await jobs.list(OWNER, { states: ['waiting'], before, limit: JOBS_PER_SWEEP });
  const stale = waiting.filter(({ user, startedAt }) => user !== DEMO_USER && startedAt === null);
  await Promise.all(stale.map(({ user, id }) => jobs.cancel({ user, isOwner: false }, id)));
}

/** Comparing these tells nothing of the token by the time that it takes. */
const digestOf = (token: string): string => createHash('sha256').update(token).digest('base64');

// A back end that runs nothing. Its engine first lives through a week on a clock that flies, and then keeps real time.
import { createHash, randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseConfiguration } from '../../config/index.js';
import { readServiceSettings } from '../../diagnostics/settings.js';
import { steadyNow } from '../../runtime/clocks.js';
import { Forecaster } from '../../runtime/forecast/index.js';
import type { History } from '../../runtime/history/index.js';
import type { JobService } from '../../jobs/service.js';
import { Refusal, type UserService } from '../../runtime/callers.js';
import { Runtime } from '../../runtime/runtime.js';
import { Slice } from '../../runtime/slices.js';
import { Cluster } from './cluster.js';
import { jobService } from './service.js';
import { addNodes, drainForRepair, queuesOf, type DemoSize } from './site.js';
import { TICK_MS, Timers } from './timers.js';
import { WEEK_MS, Workload } from './workload.js';

export const DEMO_USER = 'demo';

/** The past gives way while more records than this wait to be written, and none is ever dropped. */
const MOST_UNWRITTEN = 20_000;
const PAUSE_MS = 10;
const REPAIR_AGO_MS = 3 * 3_600_000;
/** A demo that is left running with its nodes drained must not fill the memory. */
const MOST_LIVE_TASKS = 1_000_000;

export class Demo {
  readonly runtime: Runtime;
  readonly token = `allot_${randomBytes(32).toString('base64url')}`;
  readonly #size: DemoSize;
  readonly #workload: Workload;
  readonly #timers: Timers;
  readonly #forecaster: Forecaster;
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
    this.#forecaster = new Forecaster(this.runtime);
  }

  /** Resolves once the week is in the history, or early if the signal is aborted. */
  async live(history: History, signal: AbortSignal): Promise<{ jobs: JobService; users: UserService }> {
    const { runtime } = this;
    const cluster = new Cluster(runtime, history.journal, this.#timers);
    runtime.use((engine) => addNodes(engine, this.#size.nodes));
    runtime.settle();
    history.start(cluster.recount);
    await history.caughtUp();
    this.#awaitArrival(cluster, runtime.now());
    this.#timers.at(runtime.now() + WEEK_MS - REPAIR_AGO_MS, () =>
      runtime.use((engine) => drainForRepair(engine, this.#size.nodes)),
    );

    const slice = new Slice();
    async function giveWay(): Promise<void> {
      while (history.status.waiting > MOST_UNWRITTEN && history.status.problem === null) await sleep(PAUSE_MS);
      await slice.next();
    }
    for (let time = runtime.now(), deadline = time; time < steadyNow() && !signal.aborted; time += TICK_MS) {
      this.#pastTime = time;
      if (!this.#timers.fireUpTo(time) && time < deadline) continue;
      deadline = runtime.settle() ?? Infinity;
      if (slice.isOver) await giveWay();
    }
    this.#pastTime = undefined;
    for (let added = 1; added <= this.#size.backlog && !signal.aborted; added++) {
      cluster.submit(this.#workload.nextJob());
      if (!slice.isOver && added < this.#size.backlog) continue;
      runtime.settle();
      await giveWay();
    }
    await history.caughtUp();
    runtime.start();
    this.#ticker = setInterval(() => this.#timers.fireUpTo(runtime.now()), TICK_MS);
    return { jobs: jobService(runtime, cluster, this.#forecaster), users: this.#users() };
  }

  close(): void {
    clearInterval(this.#ticker);
    this.runtime.stop();
  }

  #awaitArrival(cluster: Cluster, after: number): void {
    const at = this.#workload.arrivalAfter(after);
    this.#timers.at(at, () => {
      if (cluster.liveTasks < MOST_LIVE_TASKS) cluster.submit(this.#workload.nextJob());
      this.#awaitArrival(cluster, at);
    });
  }

  #users(): UserService {
    const refuse = (): Promise<never> => Promise.reject(new Refusal('unsupported', 'The demo has one user'));
    const [caller, digest] = [{ user: DEMO_USER, isOwner: true }, digestOf(this.token)];
    return {
      authenticate: (token) => (digestOf(token) === digest ? caller : undefined),
      list: () => Promise.resolve([{ ...caller, addedAt: this.runtime.startedAt }]),
      add: refuse,
      remove: refuse,
    };
  }
}

/** Comparing these tells nothing of the token by the time that it takes. */
const digestOf = (token: string): string => createHash('sha256').update(token).digest('base64');

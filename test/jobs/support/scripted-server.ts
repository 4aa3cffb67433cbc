// A server whose tasks end when a test says so, on a clock that the test moves. Its stores and its HTTP API are real.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { listen } from '../../../src/api/server/index.js';
import { yunikornApi } from '../../../src/api/yunikorn/index.js';
import { parseConfiguration } from '../../../src/config/index.js';
import type { Executor, ExecutorListener } from '../../../src/jobs/executor.js';
import { JobManager } from '../../../src/jobs/manager.js';
import type { AttemptEnd } from '../../../src/jobs/model/lifecycle.js';
import type { JobOutcome } from '../../../src/jobs/model/states.js';
import type { TaskAttempt } from '../../../src/jobs/records.js';
import { unfinishedJobs } from '../../../src/jobs/store/queries.js';
import { Store } from '../../../src/jobs/store/store.js';
import { History } from '../../../src/runtime/history/index.js';
import { Monitor } from '../../../src/runtime/monitor.js';
import { Runtime } from '../../../src/runtime/runtime.js';

const logger = pino({ level: 'silent' });
const ACCOUNT = { name: 'alice', uid: 1000, gid: 1000, groups: [1000], groupNames: ['alice'], home: '/', shell: 'sh' };

/** Four cores, of which each of the first two queues is guaranteed half. The third may use one. */
const QUEUES = `
partitions:
  - name: default
    queues:
      - name: root
        submitacl: '*'
        properties: { preemption.delay: 5s }
        queues:
          - { name: a, resources: { guaranteed: { vcore: 2 } } }
          - { name: b, resources: { guaranteed: { vcore: 2 } } }
          - { name: small, resources: { max: { vcore: 1 } } }
`;

interface Life {
  readonly runtime: Runtime;
  readonly store: Store;
  readonly jobs: JobManager;
  readonly history: History | undefined;
}

export class ScriptedServer {
  now = Date.now() - 30 * 86_400_000;
  /** The tasks that run, by run id. They outlive a server. */
  readonly running = new Map<string, TaskAttempt>();
  readonly #unheardEnds = new Map<string, AttemptEnd>();
  readonly #directory = mkdtempSync(join(tmpdir(), 'allot-scripted-'));
  #life: Life | undefined;
  #listener: ExecutorListener | undefined;
  #url = '';
  #runs = 0;

  /** It lasts until the test ends. One HTTP server stands before all its lives, as that takes longest to start. */
  static async create(): Promise<ScriptedServer> {
    const server = new ScriptedServer();
    await server.start();
    const current = <Part extends keyof Life>(part: Part) =>
      new Proxy({} as NonNullable<Life[Part]>, {
        get(_, name) {
          const target = server.#life?.[part] as object;
          const value = Reflect.get(target, name);
          return typeof value === 'function' ? value.bind(target) : value;
        },
      });
    const [runtime, jobs, history] = [current('runtime'), current('jobs'), current('history')];
    const monitor = new Monitor(runtime);
    const api = await listen({
      ...{ host: '127.0.0.1', port: 0, version: 'test', logger, backend: 'local', runtime, jobs, history, monitor },
      yunikorn: yunikornApi({ runtime, monitor, version: 'test', signal: AbortSignal.abort() }),
      users: { authenticate: () => ({ user: ACCOUNT.name, isOwner: true }) } as never,
      stop: () => undefined,
    });
    server.#url = `http://127.0.0.1:${api.address.port}`;
    onTestFinished(async () => {
      monitor.close();
      await api.close();
      await server.stop();
      rmSync(server.#directory, { recursive: true, force: true });
    });
    return server;
  }

  /** Without a history it is like a server that is killed before any of its records reaches the disk. */
  async start({ hasHistory = true } = {}): Promise<void> {
    const runtime = new Runtime(parseConfiguration(QUEUES).configuration, { pastTime: () => this.now });
    const places = { location: join(this.#directory, 'history.db'), spool: join(this.#directory, 'spool') };
    const history = hasHistory ? new History(places, runtime, logger) : undefined;
    const store = await Store.open(this.#directory, logger, { isDurable: false });
    runtime.use((engine) => engine.addNode({ id: 'node', capacity: { vcore: 4000 } }));
    const accounts = { accountOf: async () => ACCOUNT, isOwner: () => true };
    const nodes = {
      partition: undefined,
      setDrained: async () => undefined,
      describeGpus: () => ({ gpus: [], devices: [] }),
    };
    const options = { runtime, store, executor: this.#executor(), nodes, accounts, journal: history?.journal };
    const jobs = new JobManager(options, await store.read(unfinishedJobs));
    [this.#life, this.#listener] = [{ runtime, store, jobs, history }, jobs.listener];
    await store.flushed();
    history?.start(jobs.recount);
    await this.settle();
  }

  async stop(): Promise<void> {
    const life = this.#life;
    await life?.history?.caughtUp();
    this.#listener = undefined;
    life?.jobs.close();
    await life?.history?.close();
    await life?.store.close();
    this.#life = undefined;
  }

  /** Lets all happen that is due now. */
  async settle(): Promise<void> {
    if (this.#life === undefined) return;
    const { runtime, store, history } = this.#life;
    for (runtime.settle(); store.isBehind; runtime.settle()) await store.flushed();
    await history?.caughtUp();
  }

  async advance(ms: number): Promise<void> {
    this.now += ms;
    await this.settle();
  }

  /** A task that has been told to stop ends for that cause. */
  async end({ runId, stopCause }: TaskAttempt, outcome: JobOutcome = 'succeeded'): Promise<void> {
    const exitCode = outcome === 'succeeded' ? 0 : 1;
    const end = { outcome: stopCause ?? outcome, endedAt: this.now, exitCode, signal: null, message: null };
    this.running.delete(runId);
    if (this.#listener) this.#listener.attemptEnded(runId, end);
    else this.#unheardEnds.set(runId, end);
    await this.settle();
  }

  tasksOf(id: string): TaskAttempt[] {
    return [...this.running.values()].filter(({ jobId }) => jobId === id);
  }

  /** A path that does not begin with `/ws` is one of the native API. */
  async request(path: string, method = 'GET', body?: object) {
    const headers = { authorization: 'Bearer any', ...(body && { 'content-type': 'application/json' }) };
    const url = this.#url + (path.startsWith('/ws') ? '' : '/api/v1') + path;
    const response = await fetch(url, { method, headers, body: body && JSON.stringify(body) });
    const answer = await response.json();
    // A random control may come too late, which the caller can see from the answer.
    if (!response.ok && response.status !== 409) throw new Error(`${method} ${path}: ${JSON.stringify(answer)}`);
    if (method !== 'GET') await this.settle();
    return answer;
  }

  async submit(spec: object): Promise<string> {
    const job = { command: ['true'], cwd: '/', queue: 'root.a', resources: { vcore: 1000 }, ...spec };
    return (await this.request('/jobs', 'POST', job)).id;
  }

  #executor(): Executor {
    return {
      graceMs: 10_000,
      nameAttempt: () => ({ runId: String(++this.#runs), bootId: '' }),
      start: ({ attempt }) => {
        const end = this.#unheardEnds.get(attempt.runId);
        if (end) return this.#listener?.attemptEnded(attempt.runId, end);
        this.running.set(attempt.runId, attempt);
        this.#listener?.attemptStarted(attempt.runId, undefined);
      },
      stop: () => undefined,
      timeLimitChanged: () => undefined,
      openLog: () => ({ readNew: async function* () {}, close: async () => undefined }),
    };
  }
}

// The server that bench/api.ts measures: the built runtime and APIs as `serve` joins them, over a made-up cluster.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { JobService } from '../src/jobs/service.js';
import type { UserService } from '../src/runtime/callers.js';

export type Order = 'burst' | 'clear' | 'backlog';

const built = <Module>(path: string): Promise<Module> => import(`../dist/${path}.js`) as Promise<Module>;
const { listen } = await built<typeof import('../src/api/server/index.js')>('api/server/index');
const { Monitor } = await built<typeof import('../src/runtime/monitor.js')>('runtime/monitor');
const { yunikornApi } = await built<typeof import('../src/api/yunikorn/index.js')>('api/yunikorn/index');
const { parseConfiguration } = await built<typeof import('../src/config/index.js')>('config/index');
const { Loggers } = await built<typeof import('../src/diagnostics/loggers.js')>('diagnostics/loggers');
const { reportOn } = await built<typeof import('../src/diagnostics/wording/index.js')>('diagnostics/wording/index');
const { observe } = await built<typeof import('../src/runtime/observe.js')>('runtime/observe');
const { forEachInSlices } = await built<typeof import('../src/runtime/slices.js')>('runtime/slices');
const { Runtime } = await built<typeof import('../src/runtime/runtime.js')>('runtime/runtime');

const [NODES, JOBS, ASKS_PER_JOB, QUEUES] = [5000, 1000, 100, 20];
const GiB = 2 ** 30;

// The burst fills each queue to its guarantee, and to within a little of its maximum.
const resources = { guaranteed: { vcore: 15_000 }, max: { vcore: 15_020 } };
const queues = Array.from({ length: QUEUES }, (_, index) => ({ name: `q${index}`, resources }));
const parsed = parseConfiguration(
  JSON.stringify({ partitions: [{ name: 'default', queues: [{ name: 'root', submitacl: '*', queues }] }] }),
);
if (!parsed.ok) throw new Error(JSON.stringify(parsed.findings));
const runtime = new Runtime(parsed.configuration);
const loggers = new Loggers({ write: () => undefined });
observe(runtime, loggers);
const monitor = new Monitor(runtime);
const yunikorn = yunikornApi({ runtime, monitor, version: 'bench', signal: new AbortController().signal });
runtime.use((engine) => {
  const capacity = { vcore: 64_000, memory: 256 * GiB };
  for (let index = 0; index < NODES; index++) engine.addNode({ id: `node-${index}`, capacity });
});

// The local back end runs one node, so the benchmark takes its place, and answers the one question that it asks.
const why: JobService['why'] = (_caller, id) => {
  const explanation = runtime.read((engine) => engine.why(id));
  if (explanation === undefined) throw new Error(`there is no job ${id}`);
  const report = reportOn(explanation, { now: runtime.now() });
  return Promise.resolve({
    id,
    state: 'waiting',
    queue: explanation.queue ?? '',
    message: '',
    waitedMs: 0,
    ranMs: 0,
    ...report,
  });
};
const authenticate: UserService['authenticate'] = () => ({ user: 'alice', isOwner: true });
const api = await listen({
  ...{ host: '127.0.0.1', port: 0, version: 'bench', logger: loggers.get('core.rest'), runtime, monitor, yunikorn },
  ...{
    backend: 'local' as const,
    jobs: { why, counts: (): unknown => [] } as JobService,
    users: { authenticate } as UserService,
    stop: () => undefined,
  },
});
runtime.start();

let allocated = 0;
runtime.onTurn(({ allocations }) => (allocated += allocations));

/** As from a back end that works through a long list while the first asks are already being placed. */
async function submitJobs(prefix: string, coresOf: (job: number) => number): Promise<void> {
  await forEachInSlices(Array(JOBS).keys(), (job) => {
    const [application, size] = [`${prefix}-${job}`, { vcore: 1000 * coresOf(job), memory: 4 * GiB }];
    runtime.use((engine) => {
      engine.submit({ id: application, queue: `root.q${job % QUEUES}`, user: `user${job % 50}` });
      for (let ask = 0; ask < ASKS_PER_JOB; ask++) {
        engine.ask({ application, key: `${application}-${ask}`, resources: size });
      }
    });
  });
}

const orders: Record<Order, () => Promise<void>> = {
  async burst() {
    allocated = 0;
    await submitJobs('burst', () => 3);
    while (allocated < JOBS * ASKS_PER_JOB) await nextTurn();
  },
  async clear() {
    for (let job = 0; job < JOBS; job++) {
      runtime.use((engine) => engine.removeApplication(`burst-${job}`));
      await nextTurn();
    }
  },
  /** Some are too large for what any node has free, and some for what their queue has left too. */
  backlog: () => submitJobs('waiting', (job) => 8 + (job % 30)),
};

process.on('message', (order: Order) => void orders[order]().then(() => process.send?.(order)));
process.on('disconnect', () => process.exit(0));
process.send?.(api.address.port);

// `npm run bench:pressure`: what preemption and a waiting gang cost on a full cluster, and what a blocked backlog costs
// while nothing changes.
import { setTimeout as sleep } from 'node:timers/promises';
import { Engine, type Resources } from '../../src/index.js';
import { tuneCompiler } from '../../src/runtime/v8-flags.js';
import { Runtime } from '../../src/runtime/runtime.js';
import { Cluster, configurationWith, GiB, PLAIN_ASK, times } from './cluster.js';

const NODES = 5000;
const ASKS = 1000;

const cores = (count: number): Resources => ({ vcore: Math.round(1000 * count), memory: Math.round(3 * count * GiB) });

interface PreemptionCase {
  readonly name: string;
  /** The cores of the 20 allocations on a node, oldest first. */
  readonly layout: (node: number) => number[];
  readonly ask: (index: number) => Resources;
  /** In cores: the maximum of the parent of both leaves, if that is what is full. */
  readonly parentMax?: number;
}

const uneven = (node: number): number[] =>
  times(20, (index) => [1, 2, 3, 4, 6][(index * (1 + (node % 4)) + node) % 5] ?? 0);

const CASES: readonly PreemptionCase[] = [
  { name: 'one victim each', layout: () => times(20, () => 3.2), ask: () => cores(3.2) },
  { name: 'several victims each, of mixed sizes', layout: uneven, ask: (index) => cores(8 + (index % 5)) },
  { name: "a parent's maximum", layout: () => times(20, () => 3), ask: () => cores(3), parentMax: 60 * NODES },
];

function timePreemption({ name, layout, ask, parentMax }: PreemptionCase): void {
  const leaves = [{ name: 'borrower' }, { name: 'owner', resources: { guaranteed: { vcore: 20 * ASKS } } }];
  const limit = parentMax === undefined ? {} : { resources: { max: { vcore: parentMax } } };
  const engine = new Engine(configurationWith([{ name: 'org', ...limit, queues: leaves }]));
  const cluster = new Cluster(engine, engine);
  cluster.addNodes(NODES);
  for (let node = 0; node < NODES; node++) {
    const application = `running-${node}`;
    engine.submit({ id: application, queue: 'root.org.borrower', user: 'user' });
    for (const [index, size] of layout(node).entries()) {
      engine.ask({ application, key: `${index}`, resources: cores(size), node: `node-${node}` });
    }
  }
  for (let index = 0; index < ASKS; index++) cluster.submit(`urgent-${index}`, 'root.org.owner', 'user', 1, ask(index));
  cluster.settle();

  const startedAt = performance.now();
  engine.advanceTo(30_000);
  cluster.settle();
  const seconds = (performance.now() - startedAt) / 1000;

  for (const { id, asks } of engine.applications()) {
    for (const { key, evicting } of asks) if (evicting !== undefined) engine.confirmRelease(id, key);
  }
  const { evictions } = cluster;
  cluster.settle();
  const problems = engine.audit();
  if (cluster.started.length !== ASKS || cluster.evictions !== evictions || problems.length > 0) {
    throw new Error(`${name}: the victims made room for ${cluster.started.length} asks\n${problems.join('\n')}`);
  }
  console.log(`preemption, ${name}: ${evictions} victims for ${ASKS} asks in ${seconds.toFixed(2)} s`);
}

/** Each round submits the gang, lets ten other tasks end and start while it waits, asks why it does, and withdraws it. */
function timeWaitingGang(size: number): number {
  const [nodes, rounds] = [2000, 200];
  const engine = new Engine(configurationWith([{ name: 'a' }], 'fair', { 'allot.backfill': 'in-order' }));
  const cluster = new Cluster(engine, engine);
  cluster.addNodes(nodes);
  // Each node has a core to spare, but not the memory for a member of the gang.
  const resources = { vcore: 63_000, memory: 255 * GiB };
  cluster.submitPlanned('running', 'root.a', 'user', nodes, { resources, timeLimitMs: 86_400_000 });
  cluster.submit('short', 'root.a', 'user', 0, {});
  cluster.settle();
  const short = { application: 'short', resources: { vcore: 1000 }, timeLimitMs: 60_000 };
  const member = { application: 'gang', key: '', resources: PLAIN_ASK, timeLimitMs: 3_600_000 };
  const startedAt = performance.now();
  for (let round = 0; round < rounds; round++) {
    engine.submit({ id: 'gang', queue: 'root.a', user: 'user' });
    engine.ask({ ...member, count: size, gang: { name: 'all', size } });
    for (let task = 0; task < 10; task++) {
      engine.ask({ ...short, key: `${round}-${task}` });
      cluster.settle();
      engine.release('short', `${round}-${task}`);
    }
    if (engine.why('gang')?.waiting[0]?.count !== size) throw new Error('the gang should wait');
    engine.removeApplication('gang');
  }
  const ms = (performance.now() - startedAt) / rounds;
  const problems = engine.audit();
  if (cluster.started.length !== nodes + 10 * rounds || problems.length > 0)
    throw new Error(`${cluster.started.length} tasks started beside the gang\n${problems.join('\n')}`);
  return ms;
}

/** On the real clock. In their first minute the asks grow old enough to reserve, and then to try preemption. */
async function timeIdling(): Promise<void> {
  const runtime = new Runtime(
    configurationWith(times(10, (index) => ({ name: `team-${index}`, resources: { guaranteed: { vcore: 6400 } } }))),
  );
  runtime.use((engine) => {
    const cluster = new Cluster(engine, engine);
    cluster.addNodes(1000);
    for (let index = 0; index < 16_400; index++)
      cluster.submit(`app-${index}`, `root.team-${index % 10}`, 'user', 10, PLAIN_ASK);
    cluster.settle();
    if (cluster.started.length !== 64_000) throw new Error(`${cluster.started.length} asks were placed`);
  });
  runtime.start();
  for (const period of ['first', 'second', 'third']) {
    const before = process.cpuUsage();
    await sleep(60_000);
    const { user, system } = process.cpuUsage(before);
    console.log(`100,000 blocked asks, ${period} minute: ${((user + system) / 600_000).toFixed(2)}% of a core`);
  }
  runtime.stop();
}

tuneCompiler();
const isWanted = (part: string): boolean => (process.argv[2] ?? part) === part;
if (isWanted('preemption')) CASES.forEach(timePreemption);
if (isWanted('gang')) {
  // This warms the compiler.
  timeWaitingGang(100);
  for (const size of [10, 100_000]) console.log(`a waiting gang of ${size}: ${timeWaitingGang(size).toFixed(2)} ms`);
}
if (isWanted('idle')) await timeIdling();

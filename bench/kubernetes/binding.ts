// Binds the same waiting pods with a script, Allot and kube-scheduler, each on a fresh control plane: npm run bench:kubernetes
import { setTimeout as sleep } from 'node:timers/promises';
import { Option } from 'commander';
import { table } from '../../src/cli/terminal/table.js';
import { watchBinds } from '../../test/kubernetes/support/binds.js';
import { Cluster } from '../../test/kubernetes/support/cluster.js';
import { cpuSecondsOf, describeMachine, peakMiBOf, printVerdicts } from '../measures.js';
import { BINDERS, type BinderName } from './binders.js';
import { fill } from './burst.js';
import type { RuleName } from './mix.js';
import { benchCommand, profileOption, profilingArgs, rulesOption, type Size } from './options.js';

/** A binder that writes no event for this long has written its last. */
const QUIET_MS = 5000;
const STALLED_MS = 120_000;

const names = Object.keys(BINDERS) as BinderName[];
const options = benchCommand('bench:kubernetes', { nodes: 500, pods: 5000 })
  .addOption(profileOption())
  .addOption(new Option('--only <binders...>').choices(names).default(names))
  .addOption(rulesOption(['none']))
  .parse()
  .opts<Size & { only: BinderName[]; profile?: string; rules: RuleName[] }>();

interface Result {
  /** From the first bind to the last. */
  readonly podsPerSecond: number;
  /** From the binder's start. */
  readonly firstBindS: number;
  readonly events: number;
  /** From the first bind. */
  readonly lastEventS: number;
  /** From the binder's start to its last event. */
  readonly ownCpuS: number;
  /** The part of it before the first bind. */
  readonly startCpuS: number;
  readonly serverCpuS: number;
  readonly peakMiB: number;
}

/** By polling, since a watch would add to the server's cost of each event. */
async function awaitLastEvent({ admin }: Cluster): Promise<{ count: number; at: number }> {
  let last = { count: 0, at: performance.now() };
  while (performance.now() < last.at + QUIET_MS) {
    const request = { path: '/api/v1/namespaces/default/events', query: { limit: 1 } };
    const page = await admin.request<{ items: unknown[]; metadata: { remainingItemCount?: number } }>(request);
    const count = page.items.length + (page.metadata.remainingItemCount ?? 0);
    if (count > last.count) last = { count, at: performance.now() };
    await sleep(250);
  }
  return last;
}

async function measure(name: BinderName, cluster: Cluster): Promise<Result> {
  const placements = await fill(cluster, options, options.rules);
  const { times: boundAt } = await watchBinds(cluster);

  const serverCpuBefore = cpuSecondsOf(cluster.apiServer.pid);
  const binder = await BINDERS[name](cluster, { placements, nodeArgs: profilingArgs(options.profile) });
  const startedAt = performance.now();
  let startCpuS = 0;
  while (boundAt.length < placements.length) {
    if (boundAt.length === 0) startCpuS = cpuSecondsOf(binder.pid);
    if (!binder.isRunning || performance.now() > (boundAt.at(-1) ?? startedAt) + STALLED_MS) {
      throw new Error(`${name} stopped after ${boundAt.length} pods:\n${binder.output().slice(-4000)}`);
    }
    await sleep(100);
  }
  const events = await awaitLastEvent(cluster);
  const [first = NaN, last = NaN] = [boundAt[0], boundAt.at(-1)];
  const result = {
    podsPerSecond: ((placements.length - 1) * 1000) / (last - first),
    firstBindS: (first - startedAt) / 1000,
    events: events.count,
    lastEventS: (events.at - first) / 1000,
    ownCpuS: cpuSecondsOf(binder.pid),
    startCpuS,
    serverCpuS: cpuSecondsOf(cluster.apiServer.pid) - serverCpuBefore,
    peakMiB: peakMiBOf(binder.pid),
  };
  await binder.kill('SIGTERM');
  return result;
}

function printResults(results: ReadonlyMap<BinderName, Result>): void {
  const head = [
    'BINDER',
    'PODS/S',
    'FIRST BIND',
    'EVENTS',
    'LAST EVENT',
    'OWN CPU',
    'TO START',
    'API SERVER CPU',
    'PEAK MIB',
  ];
  const seconds = (figure: number): string => `${figure.toFixed(1)} s`;
  const rows = [...results].map(([name, result]) => [
    name,
    result.podsPerSecond.toFixed(0),
    seconds(result.firstBindS),
    `${result.events}`,
    result.events > 0 ? seconds(result.lastEventS) : '-',
    seconds(result.ownCpuS),
    seconds(result.startCpuS),
    seconds(result.serverCpuS),
    result.peakMiB.toFixed(0),
  ]);
  console.log(`${table([head, ...rows]).join('\n')}\n`);

  const [script, allot, peer] = [results.get('script'), results.get('allot'), results.get('kube-scheduler')];
  if (!script || !allot || !peer) return;
  const [ofScript, ofPeer] = [allot.podsPerSecond / script.podsPerSecond, allot.podsPerSecond / peer.podsPerSecond];
  const cpu = allot.ownCpuS / peer.ownCpuS;
  printVerdicts([
    ["Allot's rate over the script's", ofScript.toFixed(2), '0.9 or more', ofScript >= 0.9],
    ["Allot's rate over kube-scheduler's", ofPeer.toFixed(2), '1.7 or more', ofPeer >= 1.7],
    ["Allot's CPU over kube-scheduler's", cpu.toFixed(2), '0.5 or less', cpu <= 0.5],
  ]);
}

console.log(`${options.pods} pods, ${options.nodes} nodes; ${describeMachine()}`);
const results = new Map<BinderName, Result>();
for (const name of options.only) {
  const cluster = new Cluster({ env: {} });
  try {
    await cluster.start();
    results.set(name, await measure(name, cluster));
  } finally {
    await cluster.stop();
  }
}
printResults(results);

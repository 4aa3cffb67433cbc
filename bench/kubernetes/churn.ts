// Pods come and go at a steady rate on a cluster that already runs many: npm run bench:kubernetes-churn
import { setTimeout as sleep } from 'node:timers/promises';
import { table } from '../../src/cli/terminal/table.js';
import { wholeNumber } from '../../src/cli/values.js';
import { watchBinds } from '../../test/kubernetes/support/binds.js';
import { Cluster } from '../../test/kubernetes/support/cluster.js';
import { eventually } from '../../test/kubernetes/support/processes.js';
import { cpuSecondsOf, describeMachine } from '../measures.js';
import { BINDERS } from './binders.js';
import { fill } from './burst.js';
import { podOf, type RuleName } from './mix.js';
import { benchCommand, profileOption, profilingArgs, rulesOption, type Size } from './options.js';

/** As many as a gang has, so that no member waits for the others to be made. */
const BATCH = 10;
const SETTLE_MS = 8000;
const PATIENCE_MS = 120_000;

const options = benchCommand('bench:kubernetes-churn', { nodes: 500, pods: 2000 })
  .option('--rate <count>', 'pods deleted, and made, each second', wholeNumber(BATCH, 10_000), 100)
  .addOption(rulesOption())
  .addOption(profileOption())
  .parse()
  .opts<Size & { rate: number; rules: RuleName[]; profile?: string }>();
const { pods, rate, rules } = options;

/** Replaces every pod once, the oldest first. */
async function measure(name: 'allot' | 'kube-scheduler', cluster: Cluster): Promise<string[]> {
  const placements = await fill(cluster, options, rules);
  const { times, byPod } = await watchBinds(cluster);
  const reach = (count: number): Promise<number> =>
    eventually(() => times[count - 1] ?? Promise.reject(new Error(`${name} bound ${times.length}`)), PATIENCE_MS);
  const binder = await BINDERS[name](cluster, { placements, nodeArgs: profilingArgs(options.profile) });
  await reach(pods);
  await sleep(SETTLE_MS);

  const [cpuBefore, began, madeAt] = [cpuSecondsOf(binder.pid), performance.now(), new Map<string, number>()];
  for (let first = 0; first < pods; first += BATCH) {
    await sleep(Math.max(0, began + (first * 1000) / rate - performance.now()));
    const indexes = Array.from({ length: Math.min(BATCH, pods - first) }, (_, i) => first + i);
    await Promise.all(indexes.map((i) => cluster.remove(podOf(i, rules))));
    const made = indexes.map((i) => podOf(pods + i, rules));
    for (const { metadata } of made) madeAt.set(metadata?.name ?? '', performance.now());
    await cluster.createAll(made);
  }
  await reach(2 * pods);
  await sleep(SETTLE_MS / 4);
  const cpuMs = ((cpuSecondsOf(binder.pid) - cpuBefore) * 1000) / pods;
  await binder.kill('SIGTERM');
  const waits = [...madeAt].map(([pod, at]) => (byPod.get(pod) ?? NaN) - at).sort((a, b) => a - b);
  const [median, tail] = [0.5, 0.99].map((part) => `${waits[Math.floor(part * pods)]?.toFixed(0)} ms`);
  return [name, median ?? '', tail ?? '', `${cpuMs.toFixed(2)} ms`];
}

console.log(`${pods} pods, ${options.nodes} nodes, ${rate} a second; ${describeMachine()}`);
const rows = [['BINDER', 'MEDIAN WAIT', '99TH PERCENTILE', 'CPU FOR EACH POD']];
for (const name of ['allot', 'kube-scheduler'] as const) {
  const cluster = new Cluster({ env: {} });
  try {
    await cluster.start();
    rows.push(await measure(name, cluster));
  } finally {
    await cluster.stop();
  }
}
console.log(table(rows).join('\n'));

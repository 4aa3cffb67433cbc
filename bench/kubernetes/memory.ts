// The real back end's memory, on a cluster of the largest size that Kubernetes supports: npm run bench:kubernetes-memory
import { table } from '../../src/cli/terminal/table.js';
import { startAllot, type Allot } from '../../test/kubernetes/support/allot.js';
import { Cluster } from '../../test/kubernetes/support/cluster.js';
import { eventually } from '../../test/kubernetes/support/processes.js';
import { cpuSecondsOf, describeMachine, peakMiBOf, printVerdicts } from '../measures.js';
import { Feed } from './feed.js';
import { benchCommand, profileOption, profilingArgs, type Size } from './options.js';
import { populationOf } from './population.js';

const TARGET_MIB = 1024;
const PATIENCE_MS = 900_000;

const options = benchCommand('bench:kubernetes-memory', { nodes: 5000, pods: 150_000 })
  .addOption(profileOption())
  .parse()
  .opts<Size & { profile?: string }>();
const { collections, allocations, waiting } = populationOf(options);

interface Root {
  readonly allocatedResource?: { readonly pods?: number };
  readonly pendingResource?: { readonly pods?: number };
}

/** A back end that had dropped pods would have an easy time. */
async function requireAllCounted({ url }: Allot): Promise<void> {
  const root = (await (await fetch(`${url}/ws/v1/partition/default/queue/root`)).json()) as Root;
  if (root.allocatedResource?.pods === allocations && root.pendingResource?.pods === waiting) return;
  throw new Error(`Allot should count ${allocations} running and ${waiting} waiting pods: ${JSON.stringify(root)}`);
}

const kibOf = (item: string): string => `${(item.length / 1024).toFixed(1)} KiB`;
console.log(describeMachine());
console.log(
  `${options.nodes} nodes of ${kibOf(collections.nodes.item(0, 1))}, ${options.pods} pods of ${kibOf(collections.pods.item(0, 1))}:`,
  `${allocations} running in Allot's queues, ${waiting} waiting, the others foreign`,
);

const feed = new Feed(collections);
await feed.start();
// Only its directory and its programs: it starts no control plane.
const site = new Cluster();
try {
  site.makeDirectory();
  const kubeconfig = site.write('kubeconfig', feed.kubeconfig);
  const allot = await startAllot(site, { kubeconfig, nodeArgs: profilingArgs(options.profile), ready: false });
  const rows = [['STAGE', 'TIME', 'OWN CPU', 'PEAK MIB SO FAR']];
  const stage = async (name: string, work: () => Promise<unknown>): Promise<void> => {
    const [began, cpuBefore] = [performance.now(), cpuSecondsOf(allot.pid)];
    await Promise.race([work(), allot.exited.then(() => Promise.reject(new Error(allot.output().slice(-4000))))]);
    const seconds = [(performance.now() - began) / 1000, cpuSecondsOf(allot.pid) - cpuBefore];
    rows.push([name, ...seconds.map((figure) => `${figure.toFixed(1)} s`), peakMiBOf(allot.pid).toFixed(0)]);
  };
  const whileRunning = (check: () => unknown) => () => eventually(() => allot.isRunning && check(), PATIENCE_MS);

  const requireStarted = (): void => {
    if (!allot.output().includes('server started')) throw new Error('Allot has not read the cluster');
  };
  await stage('start, and list every object', whileRunning(requireStarted));
  await stage(
    'rebuild the cache, as a new leader does',
    whileRunning(() => requireAllCounted(allot)),
  );
  const requireAllTold = (): void => {
    if (feed.conditions < waiting) throw new Error(`Only ${feed.conditions} waiting pods were given a condition`);
  };
  await stage('tell each waiting pod why', whileRunning(requireAllTold));
  await stage('an update of every node and pod', async () => {
    await feed.updateAll('nodes');
    await feed.updateAll('pods');
  });
  await stage('list every pod again, after a 410', () => feed.expire('pods'));
  await requireAllCounted(allot);

  const peak = peakMiBOf(allot.pid);
  await allot.stop();
  console.log(`${table(rows).join('\n')}\n`);
  printVerdicts([['peak resident memory', `${peak.toFixed(0)} MiB`, `under ${TARGET_MIB} MiB`, peak < TARGET_MIB]]);
} finally {
  await site.stop();
}

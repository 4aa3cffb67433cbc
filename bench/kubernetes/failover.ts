// How long binding pauses when something fails in the middle of a burst: npm run bench:kubernetes-failover
import { installRbac, startAllot } from '../../test/kubernetes/support/allot.js';
import { watchBinds } from '../../test/kubernetes/support/binds.js';
import { Cluster } from '../../test/kubernetes/support/cluster.js';
import { eventually } from '../../test/kubernetes/support/processes.js';
import { describeMachine, printVerdicts, type Verdict } from '../measures.js';
import { fill, limitRate } from './burst.js';
import { benchCommand, type Size } from './options.js';

/** The rate limit draws the burst out to this, so that it outlasts every failure. */
const BURST_S = 50;
const PATIENCE_MS = 120_000;
/** More than a leader has open at once, so that those of the old one do not pass for the new one's. */
const PROOF_OF_LIFE = 100;

const size = benchCommand('bench:kubernetes-failover', { nodes: 500, pods: 5000 }).parse().opts<Size>();

async function measure(cluster: Cluster): Promise<Verdict[]> {
  const kubeconfig = await installRbac(cluster);
  await limitRate(cluster, Math.ceil(size.pods / BURST_S));
  await fill(cluster, size);
  const { times } = await watchBinds(cluster);
  const reach = (count: number): Promise<number> =>
    eventually(() => times[count - 1] ?? Promise.reject(new Error(`Only ${times.length} are bound`)), PATIENCE_MS);

  /** The longest time without a bind, from now on. */
  async function pauseAfter(what: string, targetS: number, act: () => unknown): Promise<Verdict> {
    const [from, began] = [times.length, performance.now()];
    await act();
    await reach(times.length + PROOF_OF_LIFE);
    const marks = [began, ...times.slice(from)];
    const seconds = Math.max(...marks.map((at, i) => at - (marks[i - 1] ?? at))) / 1000;
    return [what, `${seconds.toFixed(1)} s`, `within ${targetS} s`, seconds <= targetS];
  }

  const start = () => startAllot(cluster, { kubeconfig });
  const [first, second] = [await start(), await start()];
  await reach(PROOF_OF_LIFE);
  const killed = await pauseAfter('the leader is killed', 12, () => first.kill('SIGKILL'));
  await start();
  const stopped = await pauseAfter('the leader is told to stop', 5, () => second.stop());
  await start();
  const restarted = await pauseAfter('the API server is killed and started', 20, async () => {
    await cluster.stopApiServer();
    await cluster.startApiServer();
  });
  return [killed, stopped, restarted];
}

console.log(`${size.pods} pods, ${size.nodes} nodes; ${describeMachine()}`);
const cluster = new Cluster({ env: {} });
try {
  await cluster.start();
  printVerdicts(await measure(cluster));
} finally {
  await cluster.stop();
}

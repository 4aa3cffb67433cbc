// What is wrong with a server, and what to do about it.
import { count, numberOf } from '../../diagnostics/wording/units.js';
import type { History } from '../../runtime/history/index.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Context } from './context.js';
import type { Overview } from './types.js';

type Check = Overview['health'][number];
type Verdict = Omit<Check, 'name'>;

const WORST_FIRST: readonly Check['status'][] = ['failing', 'warning', 'ok'];

const ok = (message: string): Verdict => ({ status: 'ok', message, remedy: null });
const warning = (message: string, remedy: string): Verdict => ({ status: 'warning', message, remedy });
const failing = (message: string, remedy: string): Verdict => ({ status: 'failing', message, remedy });

/** What a recount finds can name jobs, so it is told only to a caller who sees them all. */
export async function checkHealth(context: Context, seesAll: boolean): Promise<Check[]> {
  const { backend, runtime, history, discrepancies } = context;
  const checks = [
    { name: 'Accounting', ...ofBooks(runtime, await discrepancies(), seesAll) },
    { name: 'Configuration', ...ofConfiguration(runtime) },
    { name: 'Nodes', ...ofNodes(runtime) },
    ...(backend === 'local' ? [{ name: 'Storage', ...ofStorage(runtime) }] : []),
    ...(history ? [{ name: 'History', ...ofHistory(history) }] : []),
  ];
  return checks.sort((a, b) => WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status));
}

function ofBooks({ settings }: Runtime, found: readonly string[], seesAll: boolean): Verdict {
  if (found.length === 0 && settings.healthCheckIntervalMs <= 0) {
    return warning('Nothing is checked, since health.checkInterval is off', 'Set it to a time, such as 30s');
  }
  if (found.length === 0) return ok('Every total equals a recount');
  const message = `Some totals differ from a recount${seesAll ? `. ${found.join('. ')}` : ''}`;
  return failing(message, 'Restart the server, which rebuilds them, and report this as a bug');
}

function ofConfiguration(runtime: Runtime): Verdict {
  if (!runtime.refusals.hasAny) return ok('The latest one is in force');
  return failing(
    'The latest one was refused, and the last good one is in force',
    "The server's log says why, and `allot config check` names the line",
  );
}

function ofNodes(runtime: Runtime): Verdict {
  const partitions = runtime.read((engine) => engine.partitions());
  const all = partitions.reduce((sum, { nodes }) => sum + nodes, 0);
  const drained = partitions.reduce((sum, { drainedNodes }) => sum + drainedNodes, 0);
  if (all === 0) return failing('There is no node, so nothing can start', 'Add a node to the cluster');
  if (drained === 0) return ok(`${count(all, 'node')}, none drained`);
  const remedy = 'A drained node takes no new work until `allot undrain`, or `kubectl uncordon`';
  if (drained === all) return failing('Every node is drained, so nothing can start', remedy);
  return warning(`${numberOf(drained)} of ${count(all, 'node')} ${drained === 1 ? 'is' : 'are'} drained`, remedy);
}

function ofStorage({ storageProblem: problem }: Runtime): Verdict {
  return problem ? failing(problem.message, problem.remedy) : ok('The data directory can be written');
}

function ofHistory({ status: { problem, isSpooling, waiting, lost } }: History): Verdict {
  if (problem !== null) {
    return failing(
      `It cannot be written (${problem}); records that wait: ${waiting}`,
      'Bring its database back. Scheduling goes on, and the records are then written',
    );
  }
  if (!isSpooling) {
    return warning(
      'It is being written, but its spool is not, so a crash could lose records',
      "Make the data directory writable. The server's log gives the cause",
    );
  }
  if (lost === 0) return ok('It is being written');
  return warning(
    `This server has dropped ${count(lost, 'record')}`,
    'Give the data directory room for the spool, or raise allot.history.bufferSize',
  );
}

// What is wrong with a server, and what to do about it.
import type { PartitionView } from '../engine/index.js';
import type { Audit } from './audit.js';
import { count, numberOf } from './wording/units.js';

export interface HealthFacts {
  readonly audit: Audit;
  /** If not, `audit` may be as old as the server. */
  readonly isAuditOn: boolean;
  readonly isConfigurationRefused: boolean;
  readonly partitions: readonly PartitionView[];
  readonly storageProblem: { readonly message: string; readonly remedy: string } | null;
  /** Undefined for a server that checks no GPUs. */
  readonly gpus?: GpuFacts | undefined;
  /** A sentence for each partition whose queues name a model that none of its GPUs has. */
  readonly unknownModels: readonly string[];
  /** Undefined for a server that keeps no history. */
  readonly history: HistoryFacts | undefined;
}

export interface GpuFacts {
  readonly gpus: number;
  /** A sentence for each GPU that has failed. */
  readonly faults: readonly string[];
  readonly drained: readonly string[];
  /** Why their state is not known, or why none was found. */
  readonly problem: string | undefined;
}

export interface HistoryFacts {
  readonly problem: string | null;
  readonly isSpooling: boolean;
  readonly waiting: number;
  readonly lost: number;
}

interface Verdict {
  readonly status: 'ok' | 'warning' | 'failing';
  readonly message: string;
  readonly remedy: string | null;
}

export interface HealthCheck extends Verdict {
  readonly name: string;
}

export interface HealthOptions {
  /** Whether the back end keeps its jobs in the data directory. */
  readonly storesJobs: boolean;
  /** A discrepancy can name jobs, so it is told only to a caller who may see them all. */
  readonly showsDiscrepancies: boolean;
}

const WORST_FIRST: readonly Verdict['status'][] = ['failing', 'warning', 'ok'];
const MOST_NAMED = 20;

export const MODEL_NAME_REMEDY = 'Write a model as `allot gpus` shows it, or give it that name in allot.gpu.modelNames';

const ok = (message: string): Verdict => ({ status: 'ok', message, remedy: null });
const warning = (message: string, remedy: string): Verdict => ({ status: 'warning', message, remedy });
const failing = (message: string, remedy: string): Verdict => ({ status: 'failing', message, remedy });

export function healthChecks(facts: HealthFacts, { storesJobs, showsDiscrepancies }: HealthOptions): HealthCheck[] {
  const checks = [
    { name: 'Accounting', ...ofAccounting(facts, showsDiscrepancies) },
    { name: 'Configuration', ...ofConfiguration(facts) },
    { name: 'Nodes', ...ofNodes(facts) },
    ...(facts.gpus ? [{ name: 'GPUs', ...ofGpus(facts.gpus) }] : []),
    ...(storesJobs ? [{ name: 'Storage', ...ofStorage(facts) }] : []),
    ...(facts.history ? [{ name: 'History', ...ofHistory(facts.history) }] : []),
  ];
  return checks.sort((a, b) => WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status));
}

/** `[a; b; c]`, or the first twenty and how many more there are. */
export function listSome(items: readonly string[]): string {
  const more = items.length > MOST_NAMED ? ` and ${items.length - MOST_NAMED} more` : '';
  return `[${items.slice(0, MOST_NAMED).join('; ')}]${more}`;
}

function ofAccounting({ audit: { discrepancies }, isAuditOn }: HealthFacts, showsDiscrepancies: boolean): Verdict {
  if (discrepancies.length > 0) {
    const details = showsDiscrepancies ? `: ${listSome(discrepancies.map(({ message }) => message))}` : '';
    return failing(
      `Some totals differ from a recount${details}`,
      'Restart the server, which rebuilds them, and report this as a bug',
    );
  }
  if (isAuditOn) return ok('Every total equals a recount');
  return warning('Nothing is checked, since health.checkInterval is off', 'Set it to a time, such as 30s');
}

function ofConfiguration({ isConfigurationRefused, unknownModels }: HealthFacts): Verdict {
  if (isConfigurationRefused) {
    return failing(
      'The latest one was refused, and the last good one is in force',
      "The server's log says why, and `allot config check` names the line",
    );
  }
  if (unknownModels.length > 0) return warning(unknownModels.join('. '), MODEL_NAME_REMEDY);
  return ok('The latest one is in force');
}

function ofNodes({ partitions }: HealthFacts): Verdict {
  const all = partitions.reduce((sum, { nodes }) => sum + nodes, 0);
  const drained = partitions.reduce((sum, { drainedNodes }) => sum + drainedNodes, 0);
  if (all === 0) return failing('There is no node, so nothing can start', 'Add a node to the cluster');
  if (drained === 0) return ok(`${count(all, 'node')}, none drained`);
  const remedy = 'A drained node takes no new work until `allot undrain`, or `kubectl uncordon`';
  if (drained === all) return failing('Every node is drained, so nothing can start', remedy);
  return warning(`${numberOf(drained)} of ${count(all, 'node')} ${drained === 1 ? 'is' : 'are'} drained`, remedy);
}

function ofGpus({ gpus, faults, drained, problem }: GpuFacts): Verdict {
  if (faults.length > 0) {
    const remedy = "See `nvidia-smi` and the kernel's log. A GPU is given out again once it works";
    return failing(faults.length === 1 ? String(faults[0]) : listSome(faults), remedy);
  }
  if (problem !== undefined) return warning(problem, 'Run `nvidia-smi` to see what is wrong with the driver');
  if (drained.length === 0) return ok(`${count(gpus, 'GPU')}, none failed or drained`);
  return warning(`Drained: ${drained.join(', ')}`, 'A drained GPU takes no new work until `allot undrain --gpu`');
}

function ofStorage({ storageProblem: problem }: HealthFacts): Verdict {
  return problem ? failing(problem.message, problem.remedy) : ok('The data directory can be written');
}

function ofHistory({ problem, isSpooling, waiting, lost }: HistoryFacts): Verdict {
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

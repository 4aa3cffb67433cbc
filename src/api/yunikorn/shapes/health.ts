// Allot's health as YuniKorn's nine checks, followed by those that it has no counterpart for.
import type { Audit } from '../../../diagnostics/audit.js';
import { listSome, type HealthFacts, type HistoryFacts } from '../../../diagnostics/health.js';
import type { Discrepancy } from '../../../engine/index.js';
import type { Fields } from '../http/json.js';

interface Check {
  readonly Name: string;
  readonly Succeeded: boolean;
  readonly Description: string;
  readonly DiagnosisMessage: string;
}

const CONFIGURATION_REFUSED: Check = {
  Name: 'Configuration',
  Succeeded: false,
  Description: 'The latest configuration is in force',
  DiagnosisMessage: 'It was refused, and the last good one is in force',
};

export function healthReport({
  audit,
  isAuditOn,
  history,
  isConfigurationRefused,
  storageProblem,
  gpus,
}: HealthFacts): Fields {
  const checks = checksOfAudit(audit).map((check) => (isAuditOn ? check : asStale(check)));
  if (history) checks.push(checkOfHistory(history));
  if (isConfigurationRefused) checks.push(CONFIGURATION_REFUSED);
  if (storageProblem) {
    const DiagnosisMessage = storageProblem.message;
    checks.push({ Name: 'Storage', Succeeded: false, Description: 'Jobs can be stored', DiagnosisMessage });
  }
  if (gpus?.faults.length) {
    const DiagnosisMessage = listSome(gpus.faults);
    checks.push({ Name: 'GPUs', Succeeded: false, Description: 'No GPU has failed', DiagnosisMessage });
  }
  return { Healthy: checks.every(({ Succeeded }) => Succeeded), HealthChecks: checks };
}

function checksOfAudit(audit: Audit): Check[] {
  const { negativePartitions: partitions, negativeNodes: nodes } = audit;
  const ratios = audit.reservationsPerNode.map((ratio) => ratio.toFixed(6));
  const found = (wanted: Discrepancy['kind']): string[] =>
    audit.discrepancies.filter(({ kind }) => kind === wanted).map(({ message }) => message);
  return [
    counted('Scheduling errors', 'No ask was rejected in the last 5 minutes', 'Rejected asks', audit.rejectedAsks),
    counted('Failed nodes', 'No node was added to an unknown partition', 'Rejected nodes', audit.rejectedNodes),
    listed('Negative resources', 'No partition has a negative total', 'Partitions with negative resources', partitions),
    listed('Negative resources', 'No node holds more than it has', 'Nodes with negative resources', nodes),
    listed(
      'Consistency of data',
      'The totals of partitions, queues, users and applications equal a recount',
      'Differences',
      found('other'),
    ),
    listed('Consistency of data', 'The totals of nodes equal a recount', 'Differences', found('node-total')),
    {
      ...listed('Reservation check', 'Reports each partition, and never fails', 'Reservations per node', ratios),
      Succeeded: true,
    },
    listed(
      'Orphan allocation on node check',
      'Each allocation on a node is in an application',
      'Orphan allocations',
      found('stray-on-node'),
    ),
    listed(
      'Orphan allocation on app check',
      'Each allocation of an application is on its node',
      'Orphan allocations',
      found('stray-in-application'),
    ),
  ];
}

/** YuniKorn's shape has no place for a check that is off, and keeps its last verdict. */
function asStale(check: Check): Check {
  const DiagnosisMessage = `Not checked, since health.checkInterval is off. When last checked: ${check.DiagnosisMessage}`;
  return { ...check, DiagnosisMessage };
}

/** The route may be open to callers with no token, so this leaves out the cause, which can name the database and its user. */
function checkOfHistory({ problem, waiting, lost }: HistoryFacts): Check {
  const DiagnosisMessage = `Records waiting: ${waiting}, lost: ${lost}`;
  return { Name: 'History', Succeeded: problem === null, Description: 'The history can be written', DiagnosisMessage };
}

function counted(Name: string, Description: string, label: string, count: number): Check {
  return { Name, Succeeded: count === 0, Description, DiagnosisMessage: `${label}: ${count}` };
}

function listed(Name: string, Description: string, label: string, items: readonly string[]): Check {
  return { Name, Succeeded: items.length === 0, Description, DiagnosisMessage: `${label}: ${listSome(items)}` };
}

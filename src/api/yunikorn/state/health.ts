// YuniKorn's nine health checks, and one of the history. The costly ones rest on the engine's audit, which is repeated only after a change.
import type { Discrepancy, EngineEvent } from '../../../engine/index.js';
import type { Amounts } from '../../../resources/quantity.js';
import { LONGEST_TIMER_MS } from '../../../runtime/clocks.js';
import type { History } from '../../../runtime/history/index.js';
import type { Runtime } from '../../../runtime/runtime.js';
import { forEachInSlices } from '../../../runtime/slices.js';
import type { EngineReader } from '../context.js';
import type { Fields } from '../http/json.js';

/** How long a rejected ask makes the scheduler unhealthy. */
const ERROR_WINDOW_MS = 5 * 60_000;
const MOST_NAMED = 20;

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

export class Health {
  readonly #runtime: Runtime;
  readonly #engine: EngineReader;
  /** Rejected asks, by the second. */
  readonly #errors = new Map<number, number>();
  #failedNodes = 0;
  #hasChanged = true;
  #audited: readonly Check[] = [];
  #latest: Promise<readonly Check[]>;
  #isChecking = false;
  #intervalMs = 0;
  #history: History | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(runtime: Runtime, engine: EngineReader) {
    this.#runtime = runtime;
    this.#engine = engine;
    this.#latest = this.#check();
    this.checkEvery(runtime.settings.healthCheckIntervalMs);
  }

  checkEvery(intervalMs: number): void {
    if (intervalMs === this.#intervalMs) return;
    this.close();
    this.#intervalMs = intervalMs;
    if (intervalMs > 0)
      this.#timer = setInterval(() => this.#refresh(), Math.min(intervalMs, LONGEST_TIMER_MS)).unref();
  }

  watch(history: History): void {
    this.#history = history;
  }

  note(event: EngineEvent): void {
    this.#hasChanged = true;
    if (event.kind === 'node-rejected') this.#failedNodes++;
    if (event.kind !== 'ask-rejected') return;
    const second = Math.floor(event.at / 1000);
    if (!this.#errors.has(second)) this.#forgetOldErrors();
    this.#errors.set(second, (this.#errors.get(second) ?? 0) + 1);
  }

  /** The last check that has finished, or else the first. */
  async report(): Promise<Fields> {
    const periodic = (await this.#latest).map((check) => (this.#intervalMs > 0 ? check : asStale(check)));
    const checks = [...periodic, ...(this.#history ? [checkOf(this.#history)] : [])];
    if (this.#runtime.refusals.hasAny) checks.push(CONFIGURATION_REFUSED);
    const DiagnosisMessage = this.#runtime.storageProblem?.message;
    if (DiagnosisMessage !== undefined)
      checks.push({ Name: 'Storage', Succeeded: false, Description: 'Jobs can be stored', DiagnosisMessage });
    return { Healthy: checks.every(({ Succeeded }) => Succeeded), HealthChecks: checks };
  }

  async discrepancies(): Promise<string[]> {
    const ofBooks = (await this.#latest).filter(({ Name }) => /^(Consistency|Orphan)/.test(Name));
    return ofBooks.filter(({ Succeeded }) => !Succeeded).map(({ DiagnosisMessage }) => DiagnosisMessage);
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #refresh(): void {
    if (this.#isChecking) return;
    const checking = this.#check();
    // An audit that throws is news for whoever asks, and no reason to end the process.
    const publish = (): void => void (this.#latest = checking);
    checking.then(publish, publish);
  }

  async #check(): Promise<readonly Check[]> {
    this.#isChecking = true;
    try {
      if (this.#hasChanged) {
        this.#hasChanged = false;
        this.#audited = await audit(this.#engine);
      }
    } finally {
      this.#isChecking = false;
    }
    this.#forgetOldErrors();
    const errors = [...this.#errors.values()].reduce((sum, count) => sum + count, 0);
    return [
      counted('Scheduling errors', 'No ask was rejected in the last 5 minutes', 'Rejected asks', errors),
      counted('Failed nodes', 'No node was added to an unknown partition', 'Rejected nodes', this.#failedNodes),
      ...this.#audited,
    ];
  }

  #forgetOldErrors(): void {
    const oldest = (this.#runtime.now() - ERROR_WINDOW_MS) / 1000;
    for (const second of this.#errors.keys()) if (second < oldest) this.#errors.delete(second);
  }
}

async function audit(engine: EngineReader): Promise<Check[]> {
  const found: Record<Discrepancy['kind'], string[]> = {
    'node-total': [],
    'stray-on-node': [],
    'stray-in-application': [],
    other: [],
  };
  await forEachInSlices(engine.auditInSteps(), (step) =>
    step.forEach(({ kind, message }) => found[kind].push(message)),
  );
  const nodes: string[] = [];
  await forEachInSlices(engine.eachNode(), ({ id, capacity, allocated, foreign, available }) => {
    if ([capacity, allocated, foreign, available].some(hasNegative)) nodes.push(id);
  });
  const views = engine.partitions();
  const partitions = views.filter((view) => [view.capacity, view.allocated].some(hasNegative)).map(({ name }) => name);
  const ratios = views.map((view) => (view.reservations / Math.max(view.nodes, 1)).toFixed(6));
  return [
    listed('Negative resources', 'No partition has a negative total', 'Partitions with negative resources', partitions),
    listed('Negative resources', 'No node holds more than it has', 'Nodes with negative resources', nodes),
    listed(
      'Consistency of data',
      'The totals of partitions, queues, users and applications equal a recount',
      'Differences',
      found.other,
    ),
    listed('Consistency of data', 'The totals of nodes equal a recount', 'Differences', found['node-total']),
    {
      ...listed('Reservation check', 'Reports each partition, and never fails', 'Reservations per node', ratios),
      Succeeded: true,
    },
    listed(
      'Orphan allocation on node check',
      'Each allocation on a node is in an application',
      'Orphan allocations',
      found['stray-on-node'],
    ),
    listed(
      'Orphan allocation on app check',
      'Each allocation of an application is on its node',
      'Orphan allocations',
      found['stray-in-application'],
    ),
  ];
}

/** YuniKorn's shape has no place for a check that is off, and keeps its last verdict. */
function asStale(check: Check): Check {
  const DiagnosisMessage = `Not checked, since health.checkInterval is off. When last checked: ${check.DiagnosisMessage}`;
  return { ...check, DiagnosisMessage };
}

/** It may be read with no token, so it leaves out the cause, which can name the database and its user. */
function checkOf({ status: { problem, waiting, lost } }: History): Check {
  const DiagnosisMessage = `Records waiting: ${waiting}, lost: ${lost}`;
  return { Name: 'History', Succeeded: problem === null, Description: 'The history can be written', DiagnosisMessage };
}

function hasNegative(amounts: Amounts): boolean {
  return Object.values(amounts).some((amount) => amount < 0n);
}

function counted(Name: string, Description: string, label: string, count: number): Check {
  return { Name, Succeeded: count === 0, Description, DiagnosisMessage: `${label}: ${count}` };
}

function listed(Name: string, Description: string, label: string, items: readonly string[]): Check {
  const more = items.length > MOST_NAMED ? ` and ${items.length - MOST_NAMED} more` : '';
  const DiagnosisMessage = `${label}: [${items.slice(0, MOST_NAMED).join('; ')}]${more}`;
  return { Name, Succeeded: items.length === 0, Description, DiagnosisMessage };
}

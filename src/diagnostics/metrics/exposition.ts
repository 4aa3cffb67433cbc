// The text of a scrape. The series of queues and resources are written here, a few at a time: their names come and go,
// and a registry would format tens of thousands of them in one go.
import type { Engine, QueueView } from '../../engine/index.js';
import { DEVICE_HEALTHS } from '../../resources/gpus.js';
import { amountNamed } from '../../resources/limit.js';
import { UtilizationHistogram } from '../utilization.js';
import { Counts, type Counters, type QueueCounts } from './counters.js';

type MeasuredEngine = Pick<Engine, 'partitions' | 'queue' | 'eachNode'>;
type Labels = Readonly<Record<string, string>>;

interface Family {
  readonly name: string;
  readonly type: 'counter' | 'gauge';
  readonly help: string;
}

const family = (type: Family['type'], name: string, help: string): Family => ({
  name: `yunikorn_${name.replace(/[^\w:]/g, '_')}`,
  type,
  help,
});

const CONTAINERS = family(
  'counter',
  'scheduler_container_allocation_attempt_total',
  'Asks that were allocated, released or rejected.',
);
const SUBMISSIONS = family(
  'counter',
  'scheduler_application_submission_total',
  'Applications that were placed, accepted or rejected.',
);
const APPLICATIONS = family('gauge', 'scheduler_application_total', 'Applications by state.');
const NODES = family('gauge', 'scheduler_node', 'Nodes by state. Those that drain are active too.');
const QUEUE_APPLICATIONS = family('gauge', 'queue_app', 'Applications of a queue by state.');
const QUEUE_OUTCOMES = family('counter', 'queue_app_total', 'Applications of a queue that have ended.');
const QUEUE_RESOURCES = family('gauge', 'queue_resource', 'The limits and usage of a queue.');
const queueContainers = (path: string): Family =>
  family('counter', `${path}_queue_container`, 'Allocations of the queue that were released, or found running.');
const nodeUsage = (resource: string): Family =>
  family('gauge', `scheduler_${resource}_node_usage_total`, 'Nodes by how much of the resource is allocated.');
const GPUS: Family = { name: 'allot_gpus', type: 'gauge', help: 'The GPUs that nodes list, by model and health.' };

class Exposition {
  /** By the family's name, its heading and then the value of each series. */
  readonly #families = new Map<string, { heading: string; series: Counts }>();

  /** Two queues or resources can have one name once it is made fit for a metric. Their values are then added. */
  add({ name, type, help }: Family, labels: Labels, value: number): void {
    const known = this.#families.get(name) ?? {
      heading: `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`,
      series: new Counts(),
    };
    this.#families.set(name, known);
    const pairs = Object.keys(labels)
      .sort()
      .map((label) => `${label}="${escapeLabel(labels[label] ?? '')}"`);
    known.series.add(pairs.join(','), value);
  }

  addAll(each: Family, label: string, counts: Iterable<readonly [string, number]>, labels: Labels = {}): void {
    for (const [name, count] of counts) this.add(each, { ...labels, [label]: name }, count);
  }

  *lines(rest: string): Iterable<string> {
    for (const [name, { heading, series }] of this.#families) {
      yield heading;
      for (const [labels, value] of series) yield `${name}{${labels}} ${value}\n`;
    }
    yield rest;
  }
}

function escapeLabel(text: string): string {
  return text.replace(/["\\\n]/g, (character) => (character === '\n' ? '\\n' : `\\${character}`));
}

/** Yields wherever other work may run. `registered` is the text of the registry's metrics, and comes last. */
export function* metricsText(
  engine: MeasuredEngine,
  counters: Counters,
  registered: string,
): Generator<void, Iterable<string>> {
  const exposition = new Exposition();
  exposition.addAll(CONTAINERS, 'state', counters.containers);
  exposition.addAll(SUBMISSIONS, 'result', counters.submissions);
  exposition.addAll(APPLICATIONS, 'state', counters.applications);
  exposition.addAll(NODES, 'state', counters.nodes);
  for (const { name: partition, nodes, drainedNodes, notReadyNodes } of engine.partitions()) {
    exposition.add(NODES, { state: 'active' }, nodes - notReadyNodes);
    if (notReadyNodes > 0) exposition.add(NODES, { state: 'unhealthy' }, notReadyNodes);
    if (drainedNodes > 0) exposition.add(NODES, { state: 'draining' }, drainedNodes);
    yield* addNodes(exposition, engine, partition);
    for (const [path, counts] of counters.queues.get(partition) ?? []) {
      const view = engine.queue(path, partition);
      if (view !== undefined) addQueue(exposition, view, counts);
      yield;
    }
  }
  for (const [partition, queues] of counters.outcomes) {
    for (const [queue, counts] of queues) {
      exposition.addAll(QUEUE_OUTCOMES, 'state', counts, { partition, queue });
      yield;
    }
  }
  return exposition.lines(registered);
}

/** Unlike the utilisation routes, this does not round a percentage down before it chooses the bucket. */
function* addNodes(exposition: Exposition, engine: MeasuredEngine, partition: string): Generator<void, void> {
  const histogram = new UtilizationHistogram((used, total) => Number(used * 100n) / Number(total));
  const gpus = new Map<string, Counts>();
  for (const node of engine.eachNode(partition)) {
    histogram.add(node);
    for (const { model = '', health } of node.devices ?? []) {
      const counts = gpus.get(model) ?? new Counts(DEVICE_HEALTHS.map((each) => [each, 0]));
      gpus.set(model, counts);
      counts.add(health);
    }
    yield;
  }
  for (const [model, counts] of gpus) exposition.addAll(GPUS, 'health', counts, { partition, model });
  for (const { resource, buckets } of histogram.resources) {
    const counts = buckets.map(
      (nodes, at) => [at === 0 ? '[0,10%]' : `(${10 * at}%,${10 * at + 10}%]`, nodes.length] as const,
    );
    exposition.addAll(nodeUsage(resource), 'range', counts, { partition });
  }
}

function addQueue(exposition: Exposition, view: QueueView, { applications, containers, types }: QueueCounts): void {
  const { partition, path: queue } = view;
  exposition.addAll(QUEUE_APPLICATIONS, 'state', applications, { partition, queue });
  exposition.addAll(queueContainers(queue), 'state', containers, { partition });
  exposition.add(
    QUEUE_RESOURCES,
    { partition, queue, resource: 'apps', state: 'maxRunningApps' },
    view.maxApplications,
  );
  for (const state of ['guaranteed', 'max', 'allocated', 'pending', 'preempting'] as const) {
    const used = state === 'guaranteed' || state === 'max' ? [] : types[state];
    for (const resource of new Set([...used, ...Object.keys(view[state])])) {
      exposition.add(
        QUEUE_RESOURCES,
        { partition, queue, resource, state },
        Number(amountNamed(view[state], resource) ?? 0),
      );
    }
  }
}

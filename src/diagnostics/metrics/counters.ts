// What the metrics count from events. A label's value is there from its first use, as in YuniKorn.
import { lineageOf } from '../../config/names.js';
import type { ApplicationFacts, ApplicationState, EngineEvent } from '../../engine/index.js';
import type { Resources } from '../../resources/quantity.js';

/** A queue for each short-lived namespace would otherwise add series, and memory, for ever. */
const MOST_DEPARTED_QUEUES = 1000;

export class Counts extends Map<string, number> {
  add(label: string, change = 1): void {
    this.set(label, (this.get(label) ?? 0) + change);
  }
}

export type Holding = 'pending' | 'allocated' | 'preempting';

export class QueueCounts {
  readonly applications = new Counts();
  readonly containers = new Counts();
  /** The resource types that have been used, whose series stay when they come back to zero. */
  readonly types: Record<Holding, Set<string>> = { pending: new Set(), allocated: new Set(), preempting: new Set() };
  /** Alike asks share their resources, so one look at the types serves a whole burst. */
  readonly lastSeen: Record<Holding, Resources | undefined> = {
    pending: undefined,
    allocated: undefined,
    preempting: undefined,
  };
}

/** By partition, and then by queue path. */
class ByQueue<Value> extends Map<string, Map<string, Value>> {
  constructor(private readonly make: () => Value) {
    super();
  }

  at(partition: string, queue: string): Value {
    let queues = this.get(partition);
    if (queues === undefined) this.set(partition, (queues = new Map<string, Value>()));
    let value = queues.get(queue);
    if (value === undefined) queues.set(queue, (value = this.make()));
    return value;
  }
}

const STATE_LABELS: Record<ApplicationState, string> = {
  New: 'new',
  Accepted: 'accepted',
  Starting: 'running',
  Running: 'running',
  Completing: 'completing',
  Completed: 'completed',
  Resuming: 'resuming',
  Failing: 'failing',
  Failed: 'failed',
  Rejected: 'rejected',
  Expired: 'expired',
};

export class Counters {
  readonly containers = new Counts([['error', 0]]);
  readonly submissions = new Counts();
  readonly applications = new Counts();
  readonly nodes = new Counts([['failed', 0]]);
  readonly queues = new ByQueue(() => new QueueCounts());
  /** By partition, its live applications in each state. */
  readonly live = new Map<string, Counts>();
  /** These outlive their queue. */
  readonly outcomes = new ByQueue(() => new Counts());
  /** The queues that are gone and still have outcomes, in the order in which they went. */
  readonly #departed = new Map<Counts | undefined, { partition: string; queue: string }>();

  count(event: EngineEvent): void {
    switch (event.kind) {
      case 'allocated':
        this.#noteTypes(event, 'allocated');
        (event.recovered ? this.#queueOf(event.application) : this).containers.add('allocated');
        break;
      case 'released':
        if (event.cause !== 'replaced') this.#queueOf(event.application).containers.add('released');
        this.containers.add('released');
        break;
      case 'ask-added':
        this.#noteTypes(event, 'pending');
        break;
      case 'preempted':
        this.#noteTypes(event, 'preempting');
        break;
      case 'ask-rejected':
        this.containers.add('rejected');
        this.containers.add('error');
        break;
      case 'application-placed':
        this.submissions.add('new');
        this.#countState(event.application, 'New', 1);
        break;
      case 'application-state':
        this.#stateChanged(event);
        break;
      case 'application-left':
        if (event.state !== 'Completed' && event.state !== 'Failed')
          this.#countState(event.application, event.state, -1);
        break;
      case 'node-rejected':
        this.nodes.add('failed');
        break;
      case 'node-removed':
        this.nodes.add('decommissioned');
        break;
      case 'node-drained':
        this.nodes.add('draining', 0);
        break;
      case 'queue-added':
        this.queues.at(event.partition, event.queue);
        this.#departed.delete(this.outcomes.get(event.partition)?.get(event.queue));
        break;
      case 'queue-removed':
        this.queues.get(event.partition)?.delete(event.queue);
        this.#noteDeparture(event);
        break;
      default:
    }
  }

  #noteDeparture({ partition, queue }: { partition: string; queue: string }): void {
    const counts = this.outcomes.get(partition)?.get(queue);
    if (counts !== undefined) this.#departed.set(counts, { partition, queue });
    for (const [oldest, place] of this.#departed) {
      if (this.#departed.size <= MOST_DEPARTED_QUEUES) break;
      this.#departed.delete(oldest);
      this.outcomes.get(place.partition)?.delete(place.queue);
    }
  }

  #stateChanged({ application, state, previous }: EngineEvent & { kind: 'application-state' }): void {
    const label = STATE_LABELS[state];
    if (state === 'Rejected' || (state === 'Accepted' && previous === 'New')) this.submissions.add(label);
    if (state === 'Expired' || application.queue === undefined) return;
    this.#countState(application, previous, -1);
    this.#countState(application, state, 1);
    if (state === 'Completed' || state === 'Failed')
      this.outcomes.at(application.partition, application.queue).add(label);
  }

  #countState(application: ApplicationFacts, state: ApplicationState, change: 1 | -1): void {
    this.#queueOf(application).applications.add(STATE_LABELS[state], change);
    if (state !== 'New' && state !== 'Accepted') this.applications.add(STATE_LABELS[state], change);
    if (state === 'Completed' || state === 'Failed') return;
    let live = this.live.get(application.partition);
    if (live === undefined) this.live.set(application.partition, (live = new Counts()));
    live.add(state, change);
  }

  #queueOf({ partition, queue = 'root' }: ApplicationFacts): QueueCounts {
    return this.queues.at(partition, queue);
  }

  #noteTypes(
    { application, resources }: { application: ApplicationFacts; resources: Resources },
    holding: Holding,
  ): void {
    const { lastSeen, types } = this.#queueOf(application);
    if (lastSeen[holding] === resources) return;
    lastSeen[holding] = resources;
    for (const type in resources) {
      if (types[holding].has(type)) continue;
      for (const path of lineageOf(application.queue ?? 'root'))
        this.queues.at(application.partition, path).types[holding].add(type);
    }
  }
}

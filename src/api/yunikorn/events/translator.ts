// Turns the engine's events into YuniKorn's records, in YuniKorn's order. It runs for every event, so it only stores.
import { keysOf, type EngineEvent } from '../../../engine/index.js';
import type { Amounts } from '../../../resources/quantity.js';
import type { EngineReader } from '../context.js';
import type { ApplicationNames } from '../state/names.js';
import * as forms from './forms.js';
import type { EventOf, OfApplication, OfAsk } from './forms.js';
import { LimitEvents } from './limits.js';
import type { Change } from './record.js';
import type { RequestEvents } from './requests.js';
import type { EventRing } from './ring.js';

/** YuniKorn has a record for each ask. All those of a large array would push every other record out of the ring. */
const MOST_TASKS_RECORDED = 1000;

function tasksOf<Event extends { readonly key: string; readonly count: number }>(event: Event): Event[] {
  if (event.count === 1) return [event];
  const keys = keysOf({ key: event.key, count: Math.min(event.count, MOST_TASKS_RECORDED) });
  return keys.map((key) => ({ ...event, key, count: 1 }));
}

export class Translator {
  readonly #engine: EngineReader;
  readonly #ring: EventRing;
  readonly #requests: RequestEvents;
  readonly #names: ApplicationNames;
  readonly #limits: LimitEvents;
  /** By application, the group that a record has linked it to. */
  readonly #links = new Map<string, string>();
  /** The capacity of each partition. */
  readonly #totals = new Map<string, Amounts>();
  #events: readonly EngineEvent[] = [];
  #next = 0;

  constructor(engine: EngineReader, ring: EventRing, requests: RequestEvents, names: ApplicationNames) {
    this.#engine = engine;
    this.#ring = ring;
    this.#requests = requests;
    this.#names = names;
    this.#limits = new LimitEvents(ring);
  }

  translate(events: readonly EngineEvent[]): void {
    this.#events = events;
    this.#next = 0;
    this.#requests.beginBatch();
    while (this.#next < events.length) this.#translate(events[this.#next++] as EngineEvent);
    this.#events = [];
  }

  #translate(event: EngineEvent): void {
    const ring = this.#ring;
    this.#requests.note(event);
    switch (event.kind) {
      case 'allocated':
        this.#allocated(event, true);
        break;
      case 'released':
        this.#released(event);
        break;
      case 'ask-added':
        for (const task of tasksOf(event)) ring.add(forms.askAdded, task);
        this.#link(event);
        break;
      case 'ask-withdrawn':
        for (const task of tasksOf(event)) ring.add(forms.askRemoved, task);
        break;
      case 'ask-timed-out':
        for (const task of tasksOf(event)) ring.add(forms.askTimedOut, task);
        break;
      case 'ask-resized':
        if (event.node === undefined) return;
        this.#usage({ ...event, resources: event.previous }, 'remove');
        this.#usage(event, 'add');
        break;
      case 'application-submitted':
        this.#names.add(event.application.id);
        ring.add(forms.applicationAdded, event);
        break;
      case 'application-placed':
        ring.add(forms.queueMember, event, 'add');
        break;
      case 'application-state':
        if (event.state === 'Completing') this.#unlink(event);
        ring.add(forms.stateEntered, event);
        if (event.state === 'Rejected') this.#names.remove(event.application.id);
        break;
      case 'application-left':
        this.#unlink(event);
        ring.add(forms.queueMember, event, 'remove');
        ring.add(forms.applicationRemoved, event);
        this.#names.remove(event.application.id);
        break;
      default:
        this.#translateCluster(event);
    }
  }

  #translateCluster(event: EngineEvent): void {
    const ring = this.#ring;
    switch (event.kind) {
      case 'reserved':
      case 'unreserved':
        ring.add(forms.nodeReservation, event, event.kind === 'reserved' ? 'add' : 'remove');
        break;
      case 'foreign-added':
      case 'foreign-removed':
        ring.add(forms.nodeAllocation, event, event.kind === 'foreign-added' ? 'add' : 'remove');
        break;
      case 'node-added':
      case 'node-resized':
      case 'node-removed':
        this.#nodeChanged(event);
        break;
      case 'node-drained':
      case 'node-undrained':
        ring.add(forms.nodeSchedulable, event, event.kind === 'node-undrained');
        break;
      case 'queue-added':
      case 'queue-removed':
        ring.add(
          forms.queueChange,
          event as EventOf<'queue-added' | 'queue-removed'>,
          event.kind === 'queue-added' ? 'add' : 'remove',
        );
        break;
      case 'queue-changed':
        for (const field of ['isLeaf', 'max', 'guaranteed'] as const)
          if (field in event) ring.add(forms.queueSetting, event, field);
        break;
      case 'queue-shrunk':
        ring.add(forms.queueShrunk, event);
        break;
      case 'configuration-loaded':
        this.#limits.announce(this.#engine.configuration, event.at);
        break;
      default:
    }
  }

  #allocated(event: EventOf<'allocated'>, isNewsToNode: boolean): void {
    const ring = this.#ring;
    const entered = this.#takeState(event);
    this.#link(event);
    if (isNewsToNode) ring.add(forms.nodeAllocation, event, 'add');
    if (entered !== undefined && !event.placeholder) ring.add(forms.stateEntered, entered);
    this.#usage(event, 'add');
    if (entered !== undefined && event.placeholder) ring.add(forms.stateEntered, entered);
    ring.add(forms.allocationAdded, event);
  }

  #released(event: EventOf<'released'>): void {
    const ring = this.#ring;
    const following = this.#events[this.#next];
    const isSwap =
      event.cause === 'replaced' &&
      following?.kind === 'allocated' &&
      following.application.id === event.application.id;
    const entered = this.#takeState(event);
    ring.add(forms.userUsage, event, 'remove');
    if (entered?.state === 'Completing') this.#unlink(event);
    if (event.application.group !== undefined) ring.add(forms.groupUsage, event, 'remove');
    if (entered !== undefined) ring.add(forms.stateEntered, entered);
    ring.add(forms.allocationRemoved, event);
    // YuniKorn says nothing of the node when a real ask takes a placeholder's place on it.
    const isNewsToNode = !isSwap || following.node !== event.node;
    if (isNewsToNode) ring.add(forms.nodeAllocation, event, 'remove');
    if (isSwap) {
      this.#next++;
      this.#requests.note(following);
      this.#allocated(following, isNewsToNode);
    }
    if (event.cause !== 'returned') ring.add(forms.askRemoved, event);
  }

  /** The engine emits a change of state after the event that caused it. YuniKorn puts it among that event's records. */
  #takeState({ application }: OfApplication): EventOf<'application-state'> | undefined {
    const following = this.#events[this.#next];
    if (following?.kind !== 'application-state' || following.application.id !== application.id) return undefined;
    this.#next++;
    return following;
  }

  #usage(event: OfAsk, change: Change): void {
    this.#ring.add(forms.userUsage, event, change);
    if (event.application.group !== undefined) this.#ring.add(forms.groupUsage, event, change);
  }

  #link(event: OfApplication): void {
    const { id, group } = event.application;
    if (this.#links.get(id) === group) return;
    this.#unlink(event);
    if (group === undefined) return;
    this.#links.set(id, group);
    this.#ring.add(forms.groupLinked, event, group);
  }

  #unlink(event: OfApplication): void {
    const group = this.#links.get(event.application.id);
    if (group === undefined) return;
    this.#links.delete(event.application.id);
    this.#ring.add(forms.groupUnlinked, event, group);
  }

  #nodeChanged(event: EventOf<'node-added' | 'node-resized' | 'node-removed'>): void {
    const { kind, node, partition, total } = event;
    const following = this.#events[this.#next];
    const isAddedDrained = kind === 'node-added' && following?.kind === 'node-drained' && following.node === node;
    if (isAddedDrained) this.#next++;
    if (kind !== 'node-resized') this.#ring.add(forms.nodeSchedulable, event, kind === 'node-added' && !isAddedDrained);
    // YuniKorn's record holds the max that root had before the change.
    this.#ring.add(forms.rootMax, event, this.#totals.get(partition));
    this.#totals.set(partition, total);
    this.#ring.add(forms.nodeChanged, event);
  }
}

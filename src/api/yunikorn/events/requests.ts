// The records that say what holds an application or ask back. The engine repeats a refusal; these tell only of a
// change.
import type { AskRef, EngineEvent, WaitingAsks, WaitReason } from '../../../engine/index.js';
import type { Amounts } from '../../../resources/quantity.js';
import type { EngineReader } from '../context.js';
import { headroom } from '../shapes/amounts.js';
import { headroomOf } from '../shapes/queues.js';
import { applicationChange, type EventOf, type OfApplication, type OfAsk } from './forms.js';
import { DETAIL } from './record.js';
import { Reminders } from './reminders.js';
import {
  fitsAgain,
  largerThanPlaceholder,
  noVictim,
  overQueueMax,
  overUserQuota,
  preempted,
  unschedulable,
  type Bound,
  type Refusals,
} from './request-forms.js';
import type { EventRing } from './ring.js';

/** Counting the nodes that refuse an ask reads them all, so it is done at most this often. */
const SURVEY_EVERY_MS = 100;

const CANNOT_RUN = {
  queue: applicationChange('none', DETAIL.appCannotRunQueue),
  user: applicationChange('none', DETAIL.appCannotRunQuota),
};
const RUNNABLE = {
  queue: applicationChange('none', DETAIL.appRunnableQueue),
  user: applicationChange('none', DETAIL.appRunnableQuota),
};

class AskNote {
  over: Bound | undefined = undefined;
  hasPreempted = false;
  /** What the back end said when the nodes were last counted. */
  refusals: Refusals | undefined = undefined;
}

export class RequestEvents {
  readonly #engine: EngineReader;
  readonly #ring: EventRing;
  /** Pending asks that have been refused, by application and key. */
  readonly #asks = new Map<string, Map<string, AskNote>>();
  /** Applications that a `maxapplications` holds back. */
  readonly #held = new Map<string, Bound>();
  /** By queue or by application, as of the end of this batch of events. */
  readonly #rooms = { queue: new Map<string, Amounts>(), user: new Map<string, Amounts>() };
  /** Asks that have lately been called unschedulable. */
  readonly #reminders: Reminders<AskNote>;
  #surveyedAt = -Infinity;

  /** `onReminded` hears of the records that follow from no event of the engine. */
  constructor(engine: EngineReader, ring: EventRing, now: () => number, onReminded: () => void) {
    this.#engine = engine;
    this.#ring = ring;
    this.#reminders = new Reminders(now, (note, ask) => {
      this.#remind(note, ask);
      onReminded();
    });
  }

  close(): void {
    this.#reminders.close();
  }

  noteOn({ application, key }: AskRef): Readonly<AskNote> | undefined {
    return this.#asks.get(application)?.get(key);
  }

  beginBatch(): void {
    for (const rooms of Object.values(this.#rooms)) if (rooms.size > 0) rooms.clear();
  }

  note(event: EngineEvent): void {
    switch (event.kind) {
      case 'blocked':
        this.#blocked(event);
        break;
      case 'allocated':
      case 'reserved':
        this.#setHeld(event, undefined);
        this.#gotOn(event);
        break;
      case 'ask-withdrawn':
      case 'ask-timed-out':
        this.#forget(event);
        break;
      case 'application-left':
        this.#held.delete(event.application.id);
        break;
      case 'preempted':
        if (event.by !== undefined) this.#noteFor(event.by.application, event.by.key).hasPreempted = true;
        this.#ring.add(preempted, event);
        break;
      case 'preemption-failed':
        this.#preemptionFailed(event);
        break;
      case 'placeholder-too-small':
        this.#ring.add(largerThanPlaceholder, event);
        break;
      default:
    }
  }

  #blocked(event: EventOf<'blocked'>): void {
    const { reason, application, key } = event;
    this.#setHeld(event, reason.kind === 'application-limit' ? boundOf(reason) : undefined);
    if (reason.kind === 'application-limit' || reason.kind === 'starting' || reason.kind === 'backoff') return;
    const over = boundOf(reason);
    const refusal = reason.kind === 'no-node' ? reason.refusal : undefined;
    const needsNote = over !== undefined || refusal !== undefined;
    const note = needsNote ? this.#noteFor(application.id, key) : this.#asks.get(application.id)?.get(key);
    if (note === undefined) return;
    this.#setOver(event, note, over);
    if (refusal === undefined || !this.#reminders.add(note, event)) return;
    note.refusals = this.#survey(event);
    this.#ring.add(unschedulable, event, note.refusals ?? refusal);
  }

  #gotOn(event: EventOf<'allocated' | 'reserved' | 'unreserved'>): void {
    const note = this.#asks.get(event.application.id)?.get(event.key);
    if (note === undefined) return;
    // An ask that preempts reserves a node while it is still over its queue's max.
    if (event.kind === 'allocated' || !note.hasPreempted) this.#setOver(event, note, undefined);
    if (event.kind === 'allocated') this.#forget(event);
  }

  #preemptionFailed(event: EventOf<'preemption-failed'>): void {
    if (event.cause !== 'required-node') return;
    if (this.#reminders.add(this.#noteFor(event.application.id, event.key), event)) this.#ring.add(noVictim, event);
  }

  /** Repeats the event, with current figures, if the ask is still unschedulable. */
  #remind(note: AskNote, ask: OfAsk): void {
    const waiting = this.#ring.isEnabled ? this.#explain(ask) : undefined;
    if (waiting === undefined) return;
    const event = { ...ask, resources: waiting.resources };
    const refusals = refusalsIn(waiting);
    if (refusals !== undefined) {
      note.refusals = refusals;
      this.#ring.add(unschedulable, event, refusals);
    } else if (waiting.preemption?.kind === 'fails' && waiting.preemption.cause === 'required-node') {
      this.#ring.add(noVictim, event);
    } else return;
    this.#reminders.add(note, event);
  }

  #setHeld(event: OfApplication, bound: Bound | undefined): void {
    const { id } = event.application;
    const before = this.#held.get(id);
    if (before === bound) return;
    if (before !== undefined) this.#ring.add(RUNNABLE[before], event);
    if (bound === undefined) this.#held.delete(id);
    else {
      this.#held.set(id, bound);
      this.#ring.add(CANNOT_RUN[bound], event);
    }
  }

  #setOver(event: OfAsk, note: AskNote, bound: Bound | undefined): void {
    if (note.over === bound) return;
    if (note.over !== undefined) this.#ring.add(fitsAgain, event, note.over);
    note.over = bound;
    if (bound === undefined || !this.#ring.isEnabled) return;
    const { partition, queue, id } = event.application;
    if (bound === 'user') this.#ring.add(overUserQuota, event, this.#userRoom(id));
    else this.#ring.add(overQueueMax, event, headroomOf(this.#engine, partition, queue, this.#rooms.queue));
  }

  #userRoom(id: string): Amounts {
    const room =
      this.#rooms.user.get(id) ??
      this.#engine
        .usage(id)
        .reduce<Amounts>((above, usage) => headroom(usage.maxResources, usage.allocated, above), {});
    this.#rooms.user.set(id, room);
    return room;
  }

  #survey(ask: OfAsk): Refusals | undefined {
    if (ask.at < this.#surveyedAt + SURVEY_EVERY_MS) return undefined;
    this.#surveyedAt = ask.at;
    const waiting = this.#explain(ask);
    return waiting && refusalsIn(waiting);
  }

  #explain({ application, key }: OfAsk): WaitingAsks | undefined {
    return this.#engine.why(application.id, key)?.waiting[0];
  }

  #noteFor(application: string, key: string): AskNote {
    let notes = this.#asks.get(application);
    if (notes === undefined) this.#asks.set(application, (notes = new Map<string, AskNote>()));
    let note = notes.get(key);
    if (note === undefined) notes.set(key, (note = new AskNote()));
    return note;
  }

  #forget({ application, key }: OfAsk): void {
    const notes = this.#asks.get(application.id);
    const note = notes?.get(key);
    if (notes === undefined || note === undefined) return;
    this.#reminders.remove(note);
    notes.delete(key);
    if (notes.size === 0) this.#asks.delete(application.id);
  }
}

/** YuniKorn takes the cluster for the queue root, and a group's limit for the user's. */
function boundOf(reason: WaitReason): Bound | undefined {
  if (reason.kind === 'cluster-full') return 'queue';
  if (reason.kind !== 'resource-limit' && reason.kind !== 'application-limit') return undefined;
  return reason.holder === 'queue' ? 'queue' : 'user';
}

/** YuniKorn runs the back end's checks only for an ask that is within its limits, and on the nodes that have room. */
function refusalsIn({ obstacles: [obstacle, another] }: WaitingAsks): Refusals | undefined {
  if (obstacle?.kind !== 'no-node' || another !== undefined) return undefined;
  const refusals = obstacle.causes.flatMap((cause) =>
    cause.cause === 'refused' && cause.withRoom > 0 ? [[cause.refusal, cause.withRoom] as const] : [],
  );
  return refusals.length > 0 ? refusals : undefined;
}

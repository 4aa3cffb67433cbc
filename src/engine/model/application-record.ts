// An application's identity and life cycle: the part of it that stays readable after it has left its queue.
import type { ApplicationFacts } from '../public/events.js';
import type { ApplicationState } from '../public/views.js';
import type { Timer } from '../structures/deadlines.js';
import type { World } from './world.js';

export type Signal =
  | 'refused'
  | 'asked'
  /** The first real allocation, in a leaf with a Starting state. */
  | 'started'
  | 'ran'
  | 'idled'
  /** It has nothing for now, and must be admitted again when it asks. */
  | 'paused'
  /** No placeholder remains to be waited for. */
  | 'emptied'
  | 'softTimeout'
  | 'failed'
  | 'timeUp';

const NEXT_STATE: Record<ApplicationState, Partial<Record<Signal, ApplicationState>>> = {
  New: { refused: 'Rejected', asked: 'Accepted', failed: 'Failing' },
  Accepted: { started: 'Starting', ran: 'Running', idled: 'Completing', softTimeout: 'Resuming', failed: 'Failing' },
  Starting: { ran: 'Running', timeUp: 'Running', idled: 'Completing', paused: 'Accepted', failed: 'Failing' },
  Running: { idled: 'Completing', paused: 'Accepted', failed: 'Failing' },
  Completing: { asked: 'Running', ran: 'Running', emptied: 'Completed', failed: 'Failing' },
  Resuming: { emptied: 'Accepted', failed: 'Failing' },
  Failing: { emptied: 'Failed' },
  Completed: { timeUp: 'Expired' },
  Failed: { timeUp: 'Expired' },
  Rejected: { timeUp: 'Expired' },
  Expired: {},
};

class StateChange {
  readonly state: ApplicationState;
  readonly at: number;
  readonly previous: StateChange | undefined;
  readonly count: number;

  constructor(state: ApplicationState, at: number, previous: StateChange | undefined) {
    this.state = state;
    this.at = at;
    this.previous = previous;
    this.count = (previous?.count ?? 0) + 1;
  }
}

export class ApplicationRecord {
  readonly world: World;
  readonly id: string;
  readonly partition: string;
  readonly user: string;
  readonly groups: readonly string[];
  /** Lowered to the creation time of any older ask. */
  submittedAt: number;
  queue: string | undefined = undefined;
  state: ApplicationState = 'New';
  /** The newest entry of its state log. */
  lastChange: StateChange | undefined = undefined;
  /** What events say of it. It is replaced, never changed. */
  facts: ApplicationFacts;
  message: string | undefined = undefined;
  /** The one timer of its state. */
  timer: Timer | undefined = undefined;

  constructor(world: World, id: string, partition: string, user: string, groups: readonly string[], at: number) {
    this.world = world;
    this.id = id;
    this.partition = partition;
    this.user = user;
    this.groups = groups;
    this.submittedAt = at;
    this.facts = { id, partition, user, queue: undefined, group: undefined };
  }

  /** Oldest first. */
  get stateLog(): { state: ApplicationState; at: number }[] {
    const log = [];
    for (let change = this.lastChange; change !== undefined; change = change.previous) {
      log.push({ state: change.state, at: change.at });
    }
    return log.reverse();
  }
}

/** An application that goes idle and wakes for ever must not grow for ever, so past this its latest round replaces the one before. */
const LONGEST_STATE_LOG = 100;

/** Takes the transition, if the state has one for this signal, and says whether it did. */
export function transition(record: ApplicationRecord, signal: Signal, message?: string): boolean {
  const { state: previous, lastChange, facts, world } = record;
  const state = NEXT_STATE[previous][signal];
  if (state === undefined) return false;
  const at = world.clock.now;
  record.timer?.cancel();
  record.timer = undefined;
  record.state = state;
  record.message = message ?? record.message;
  record.lastChange = new StateChange(
    state,
    at,
    lastChange?.count === LONGEST_STATE_LOG ? lastChange.previous?.previous : lastChange,
  );
  world.events.push({ kind: 'application-state', at, application: facts, state, previous, message });
  return true;
}

const DAY_MS = 86_400_000;
const EXPIRY_MS = 3 * DAY_MS;
/** Three days of a busy cluster would not fit in memory, so past this many the oldest go early. */
const MOST_RECORDS = 100_000;

/** Completed, Failed and Rejected applications. They expire after three days, and go in the next daily sweep. */
export class Archive {
  /** Oldest first. Several may share an id. */
  readonly records = new Set<ApplicationRecord>();
  readonly #latest = new Map<string, ApplicationRecord>();

  add(record: ApplicationRecord): void {
    const previous = this.#latest.get(record.id);
    if (previous?.state === 'Rejected') this.#forget(previous);
    if (this.records.size >= MOST_RECORDS) {
      // A batch at a time: finding the first entry of a Set costs as much as the deletions before it.
      for (const oldest of [...this.records].slice(0, MOST_RECORDS / 100)) this.#forget(oldest);
    }
    this.records.add(record);
    this.#latest.set(record.id, record);
    const { clock } = record.world;
    record.timer = clock.set(clock.now + EXPIRY_MS, this.#expire, record);
  }

  latest(id: string): ApplicationRecord | undefined {
    return this.#latest.get(id);
  }

  readonly #expire = (record: ApplicationRecord): void => {
    const { clock } = record.world;
    transition(record, 'timeUp');
    record.timer = clock.set(clock.nextTick(DAY_MS), this.#forget, record);
  };

  readonly #forget = (record: ApplicationRecord): void => {
    record.timer?.cancel();
    this.records.delete(record);
    if (this.#latest.get(record.id) === record) this.#latest.delete(record.id);
  };
}

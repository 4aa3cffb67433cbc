import type { ResourceTypes } from '../../resources/resource-types.js';
import type { Size } from '../../resources/size.js';
import { Tally } from '../../resources/tally.js';
import type { Timer } from '../structures/deadlines.js';
import { OrderedSet } from '../structures/ordered-set.js';
import type { Application } from './application.js';
import type { Ask } from './ask.js';

export const DEFAULT_GANG_TIMEOUT_MS = 15 * 60_000;

export class TaskGroup {
  readonly name: string;
  /** Placeholders that are pending or allocated. While there are any, real asks wait to take their place. */
  placeholders = 0;
  /** The allocated placeholders that have not been told to go. */
  readonly free = new OrderedSet<Ask>();
  readonly realAsks = new Set<Ask>();
  /** That of its first placeholder. */
  size: Size | undefined = undefined;
  /** Placeholders ever added, ever replaced, and ever ended in any other way. */
  added = 0;
  replaced = 0;
  timedOut = 0;

  constructor(name: string) {
    this.name = name;
  }
}

/** The placeholders of one application. */
export class PlaceholderGang {
  /** Absent if the application uses task groups without having declared a gang. */
  readonly total: Size | undefined;
  readonly isHard: boolean;
  readonly timeoutMs: number;
  readonly taskGroups = new Map<string, TaskGroup>();
  /** The allocated placeholders, those that are going included. */
  readonly held = new Tally();
  heldCount = 0;
  timer: Timer | undefined = undefined;

  constructor(total: Size | undefined, isHard: boolean, timeoutMs: number) {
    this.total = total;
    this.isHard = isHard;
    this.timeoutMs = timeoutMs;
  }

  isComplete(types: ResourceTypes): boolean {
    const { total, held } = this;
    if (total?.fitsIn(held.rounded) !== true) return false;
    return held.rounded.every((sum, type) => sum === total.of(type) || types.isModel(type));
  }
}

export function taskGroupOf(application: Application, name: string): TaskGroup {
  application.gang ??= new PlaceholderGang(undefined, false, DEFAULT_GANG_TIMEOUT_MS);
  let group = application.gang.taskGroups.get(name);
  if (group === undefined) application.gang.taskGroups.set(name, (group = new TaskGroup(name)));
  return group;
}

export function canReplacePlaceholder(ask: Ask): boolean {
  return ask.taskGroup !== undefined && !ask.isPlaceholder && ask.taskGroup.placeholders > 0;
}

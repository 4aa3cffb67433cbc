import { DEFAULT_QUEUE_SETTINGS } from '../../../config/model.js';
import type { QueueView } from '../../../engine/index.js';
import type { Amounts } from '../../../resources/quantity.js';
import type { Context, EngineReader } from '../context.js';
import { lazily, omitEmpty, type Fields } from '../http/json.js';
import { headroom, percentages, roundedUp } from './amounts.js';

/** What YuniKorn shows when nothing is pending. */
export const NO_PRIORITY = -(2 ** 31);

export function queueTree(context: Context, partition: string): Fields | undefined {
  const root = context.engine.queue('root', partition);
  return root && { ...queue(context, root, true), partition };
}

export function queue({ engine, names, statistics }: Context, top: QueueView, withChildren: boolean): Fields {
  const { partition } = top;
  const accepted = statistics.allocatingAccepted(partition);
  const shape = (view: QueueView, above: Amounts): Fields => {
    const room = headroom(view.max, view.allocated, above);
    const child = (path: string): Fields | undefined => {
      const found = engine.queue(path, partition);
      return found && shape(found, room);
    };
    return {
      ...identity(view),
      ...holdings(view, room),
      ...policies(view),
      ...omitEmpty({
        allocatingAcceptedApps: accepted.get(view.path)?.map((id) => names.of(id)),
        children: withChildren && lazily(view.children, child),
      }),
    };
  };
  return shape(top, headroomOf(engine, partition, top.parent));
}

/** `known` spares a caller with many queues from reading their ancestors again. */
export function headroomOf(
  engine: EngineReader,
  partition: string,
  path: string | undefined,
  known = new Map<string, Amounts>(),
): Amounts {
  if (path === undefined) return {};
  const key = `${path} ${partition}`;
  const cached = known.get(key);
  if (cached !== undefined) return cached;
  const view = engine.queue(path, partition);
  const room = view ? headroom(view.max, view.allocated, headroomOf(engine, partition, view.parent, known)) : {};
  known.set(key, room);
  return room;
}

function identity({ path, state, parent, children, isLeaf, isDynamic }: QueueView): Fields {
  const fields = { queuename: path, status: state, partition: '', isLeaf, isManaged: !isDynamic };
  return { ...fields, ...omitEmpty({ parent, childNames: children }) };
}

function holdings(view: QueueView, room: Amounts): Fields {
  return omitEmpty({
    maxResource: view.max,
    guaranteedResource: view.guaranteed,
    allocatedResource: roundedUp(view.allocated),
    pendingResource: roundedUp(view.pending),
    preemptingResource: roundedUp(view.preempting),
    headroom: room,
    absUsedCapacity: percentages(view.allocated, view.max),
    maxRunningApps: view.maxApplications,
    runningApps: view.runningApplications,
  });
}

/** The sorting policy and the preemption delay act only in a leaf, so YuniKorn shows a parent's as fixed. */
function policies({ isLeaf, priority, properties, settings, template }: QueueView): Fields {
  const { maxApplications, max: maxResource, guaranteed: guaranteedResource } = template;
  return {
    currentPriority: priority ?? NO_PRIORITY,
    sortingPolicy: isLeaf ? settings.applicationSort : 'fair',
    prioritySorting: settings.sortByPriority,
    isPriorityFence: settings.priorityFence,
    preemptionEnabled: settings.preemptionPolicy !== 'disabled',
    isPreemptionFence: settings.preemptionPolicy === 'fence',
    preemptionDelay: goDuration((isLeaf ? settings : DEFAULT_QUEUE_SETTINGS).preemptionDelayMs),
    quotaPreemptionDelay: goDuration(settings.quotaPreemptionDelayMs),
    ...omitEmpty({
      priorityOffset: settings.priorityOffset,
      properties,
      template:
        !isLeaf && omitEmpty({ maxApplications, maxResource, guaranteedResource, properties: template.properties }),
    }),
  };
}

/** As `1h0m0s`, `10m0s`, `1.5s` or `250ms`. */
function goDuration(milliseconds: number): string {
  if (milliseconds > 0 && milliseconds < 1000) return `${milliseconds}ms`;
  const hours = Math.floor(milliseconds / 3_600_000);
  const minutes = Math.floor(milliseconds / 60_000) % 60;
  return `${hours > 0 ? `${hours}h` : ''}${hours + minutes > 0 ? `${minutes}m` : ''}${(milliseconds % 60_000) / 1000}s`;
}

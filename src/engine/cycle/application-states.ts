// What entering and leaving each state does to a live application.
import { announceGain } from '../ledger/ledger.js';
import { transition, type Signal } from '../model/application-record.js';
import { isRunning, type Application } from '../model/application.js';
import { leaveBudgets, track } from '../model/budget.js';
import type { Queue } from '../model/queue.js';
import { refileAll } from '../pending/filing.js';
import { refreshSchedulingKey, setSlot } from '../pending/groups.js';
import { FairShare } from '../policies/fair-share/fair-share.js';
import { isSmart, SmartOrder } from '../policies/run-times/smart-order.js';
import type { ApplicationState } from '../public/views.js';
import { evictPlaceholders } from './eviction.js';
import { sweepSoon } from './queue-sweep.js';

const COMPLETING_MS = 30_000;

export function signal(application: Application, what: Signal, message?: string): boolean {
  const { record, leaf, world } = application;
  const { clock } = world;
  const before = record.state;
  if (!transition(record, what, message)) return false;
  const { state } = record;
  clock.noteChange();
  world.changed?.add(application);
  countState(application, before, -1);
  countState(application, state, 1);
  if (isRunning(state)) setSlot(application, 'hasQueueSlot', true);
  if (state === 'Starting')
    record.timer = clock.set(clock.now + leaf.settings.startingTimeoutMs, endStarting, application);
  if (state === 'Completing') {
    setSlot(application, 'hasQueueSlot', false);
    record.timer = clock.set(clock.now + COMPLETING_MS, endCompleting, application);
  }
  refreshSchedulingKey(application);
  if (state === 'Resuming' || before === 'Resuming') refileAll(application);
  if (state === 'Completed' || state === 'Failed') {
    leaveQueue(application);
    if (world.partitions.get(record.partition) === application.partition) world.archive.add(record);
  }
  return true;
}

export function countState({ leaf, partition }: Application, state: ApplicationState, sign: 1 | -1): void {
  if (!isRunning(state)) return;
  for (let queue: Queue | undefined = leaf; queue !== undefined; queue = queue.parent)
    queue.runningApplications += sign;
  if (state !== 'Starting') return;
  leaf.startingApplications += sign;
  if (sign < 0) announceGain(partition, [leaf.budget]);
}

export function endStarting(application: Application): void {
  signal(application, 'timeUp');
}

export function endCompleting(application: Application): void {
  if ((application.gang?.heldCount ?? 0) > 0) evictPlaceholders(application);
  else signal(application, 'emptied');
}

/** Call it after one or more asks or allocations of the application have gone. */
export function settleState(application: Application, gone: { real: boolean; placeholder: boolean }): void {
  const { gang } = application;
  const holdsPlaceholders = gang !== undefined && gang.heldCount > 0;
  const isIdle = application.pendingAsks === 0 && application.realAllocations === 0;
  const isDone = isIdle && (gone.real || !holdsPlaceholders);
  if (isDone) setSlot(application, 'hasUserSlot', false);
  if (gang !== undefined && gone.placeholder && !holdsPlaceholders) {
    gang.timer?.cancel();
    gang.timer = undefined;
    if (signal(application, 'emptied')) {
      if (application.realAllocations > 0) signal(application, 'ran');
      return;
    }
  }
  if (!isDone) return;
  signal(application, application.isPaused ? 'paused' : 'idled');
  if (application.isPaused) setSlot(application, 'hasQueueSlot', false);
}

/** The application must hold nothing and ask for nothing. */
export function leaveQueue(application: Application): void {
  const { world, partition, leaf, record, id } = application;
  setSlot(application, 'hasQueueSlot', false);
  setSlot(application, 'hasUserSlot', false);
  leaveBudgets(application);
  partition.stateOf(FairShare).leave(application);
  if (isSmart(application)) partition.stateOf(SmartOrder).forget(application);
  record.timer?.cancel();
  application.gang?.timer?.cancel();
  application.backoff?.cancel();
  leaf.applications.delete(application);
  world.applications.delete(id);
  world.changed?.add(application);
  world.clock.noteChange();
  world.events.push({ kind: 'application-left', at: world.clock.now, application: record.facts, state: record.state });
  track(partition, 'user', record.user, -1);
  track(partition, 'group', application.group, -1);
  sweepSoon(leaf);
}

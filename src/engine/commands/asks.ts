// Adds, resizes, binds and ends asks on the back end's word.
import { GPU, type DeviceShare } from '../../resources/gpus.js';
import { Size } from '../../resources/size.js';
import { book, clear, confirmEviction, returnToPending, stop } from '../cycle/allocations.js';
import { settleState, signal } from '../cycle/application-states.js';
import { setConstraint } from '../cycle/constraints.js';
import { expectRelease } from '../cycle/eviction.js';
import { joinGang, noteGangChange, redefineGang } from '../cycle/gangs.js';
import { enterPending, register } from '../cycle/phases.js';
import { armIfOverMax } from '../cycle/quota-preemption.js';
import { endClaim } from '../cycle/reservations.js';
import { chargeAsFound } from '../ledger/charges.js';
import { countPending, countUsage, noteLayoutChange, occupy, vacate } from '../ledger/ledger.js';
import { firstIndexOf, type Application } from '../model/application.js';
import { about, Ask } from '../model/ask.js';
import type { Node } from '../model/node.js';
import { taskGroupOf } from '../model/placeholders.js';
import { OK, reject, type World } from '../model/world.js';
import { firstTaskOf, splitOffFront } from '../pending/arrays.js';
import { refile } from '../pending/filing.js';
import { markUnranked, noteUsageChange, wakeClassesOf } from '../pending/ranks.js';
import { problemWithGangSize } from '../policies/admission/feasibility.js';
import { isPacked, Packing } from '../policies/packing/packing.js';
import { isSmart, SmartOrder } from '../policies/run-times/smart-order.js';
import {
  MOST_TOPOLOGY_LEVELS,
  type AskSpec,
  type Outcome,
  type Rejection,
  type WholeGangSpec,
} from '../public/commands.js';
import { keysOf, parseTaskKey } from '../public/task-keys.js';
import { HIGHEST_PRIORITY, LOWEST_PRIORITY } from '../structures/priority-counts.js';
import { askedSize } from './gpus.js';

export function ask(world: World, spec: AskSpec): Outcome {
  const outcome = acceptAsk(world, spec);
  if (!outcome.ok) {
    const { application, key } = spec;
    world.events.push({
      kind: 'ask-rejected',
      at: world.clock.now,
      ask: { application, key },
      message: outcome.message,
    });
  }
  return outcome;
}

function acceptAsk(world: World, spec: AskSpec): Outcome {
  const application = world.applications.get(spec.application);
  if (application === undefined) return unknownApplication(spec.application);
  const size = askedSize(application.partition, spec);
  if (!(size instanceof Size)) return size;
  if (size.types.length === 0) return reject('invalid-resources', 'an ask needs a positive amount of some resource');
  const node = spec.node === undefined ? undefined : application.partition.nodes.get(spec.node);
  if (spec.node !== undefined && node === undefined) {
    return reject('unknown-node', `there is no node ${spec.node} in partition ${application.partition.name}`);
  }
  if (spec.startedAt !== undefined && !Number.isFinite(spec.startedAt))
    return reject('invalid-request', `startedAt is ${spec.startedAt}, which is not a time`);
  if (!isTimeLimit(spec.grantedTimeLimitMs ?? undefined))
    return reject('invalid-request', `a time limit of ${spec.grantedTimeLimitMs} ms is not valid`);
  const ofGang = spec.gang === undefined ? undefined : problemWithMember(spec, spec.gang);
  if (ofGang !== undefined) return ofGang;
  if (spec.count !== undefined) return addArray(application, spec, size);
  const found = application.find(spec.key);
  if (found === undefined) return problemWithNew(application, spec) ?? addAsk(application, spec, size, node, 1);
  const known = isolate(found);
  if (spec.gang !== undefined && known.gang?.name === spec.gang.name) redefineGang(known.gang, spec.gang);
  const held = known.size.gpus?.held;
  const devices = node !== undefined && node === known.node ? spec.devices : undefined;
  if (!size.equals(known.asked) || (devices !== undefined && !areSameShares(devices, held ?? []))) {
    const isAsMany = size.resources[GPU] === known.asked.resources[GPU];
    resize(known, size, (its) => chargeAsFound(its, size, devices ?? (isAsMany ? held : undefined)));
  }
  if (node !== undefined && known.phase !== 'allocated') recover(known, node, spec);
  return OK;
}

function problemWithNew(application: Application, spec: AskSpec): Rejection | undefined {
  const { priority = 0, createdAt = 0, graceMs = 0 } = spec;
  if (!isPriority(priority)) return invalidPriority(priority);
  if (!(graceMs >= 0 && graceMs < Infinity))
    return reject('invalid-request', `a grace period of ${graceMs} ms is not valid`);
  if (!Number.isFinite(createdAt)) return reject('invalid-request', `createdAt is ${createdAt}, which is not a time`);
  if (!isTimeLimit(spec.timeLimitMs))
    return reject('invalid-request', `a time limit of ${spec.timeLimitMs} ms is not valid`);
  if (spec.placeholder === true && (spec.taskGroup ?? '') === '')
    return reject('invalid-request', 'a placeholder needs a task group');
  if (application.state === 'Failing' || (application.state === 'Resuming' && spec.placeholder === true)) {
    return reject('invalid-request', `the gang of application ${application.id} has timed out`);
  }
  return undefined;
}

/** Well above the largest job arrays that other schedulers allow. */
const MOST_ARRAY_TASKS = 10_000_000;

function addArray(application: Application, spec: AskSpec, size: Size): Outcome {
  const { key: prefix, count = 1, firstIndex = 0 } = spec;
  if (!Number.isInteger(count) || count < 1 || count > MOST_ARRAY_TASKS) {
    return reject('invalid-request', `an array has from 1 to ${MOST_ARRAY_TASKS} tasks, not ${count}`);
  }
  if (!Number.isSafeInteger(firstIndex + count) || firstIndex < 0)
    return reject('invalid-request', `${firstIndex} is not an index`);
  if (/\d$/.test(prefix))
    return reject('invalid-request', `the key of an array must not end in a digit, as ${prefix} does`);
  if (spec.node !== undefined || (spec.taskGroup ?? '') !== '') {
    return reject('invalid-request', 'an array can have neither a node nor a task group');
  }
  const known = knownTaskAmong(application, prefix, firstIndex, count);
  if (known !== undefined) return reject('duplicate-id', `application ${application.id} already has an ask ${known}`);
  return (
    problemWithNew(application, spec) ??
    addAsk(application, { ...spec, key: `${prefix}${firstIndex}` }, size, undefined, count)
  );
}

/** It reads the new keys or the known ones, whichever are fewer. */
function knownTaskAmong(application: Application, prefix: string, first: number, count: number): string | undefined {
  const array = application.arrayReaching(prefix, first);
  if (array !== undefined && firstIndexOf(array) < first + count)
    return `${prefix}${Math.max(first, firstIndexOf(array))}`;
  const { asks } = application;
  if (count <= asks.size) return keysOf({ key: `${prefix}${first}`, count }).find((key) => asks.get(key) !== undefined);
  return [...asks.values()].find(({ key }) => {
    const task = parseTaskKey(key);
    return task?.prefix === prefix && task.index >= first && task.index < first + count;
  })?.key;
}

/** Gives one task of an array an ask of its own. */
function isolate({ ask: array, offset }: { ask: Ask; offset: number }): Ask {
  if (array.count === 1) return array;
  const parts = offset > 0 ? [splitOffFront(array, offset)] : [];
  const task = firstTaskOf(array);
  if (task.gang !== undefined) noteGangChange(task.gang);
  [...parts, task].forEach(refile);
  return task;
}

export function isPriority(priority: number): boolean {
  return Number.isInteger(priority) && priority >= LOWEST_PRIORITY && priority <= HIGHEST_PRIORITY;
}

export function invalidPriority(priority: number): Rejection {
  return reject(
    'invalid-request',
    `priority ${priority} is not a whole number from ${LOWEST_PRIORITY} to ${HIGHEST_PRIORITY}`,
  );
}

export function isTimeLimit(limitMs: number | undefined): boolean {
  return limitMs === undefined || (limitMs > 0 && limitMs < Infinity);
}

function problemWithMember(
  { requiredNode, taskGroup = '' }: AskSpec,
  { size, preferredTopology = [] }: WholeGangSpec,
): Rejection | undefined {
  if (preferredTopology.length > MOST_TOPOLOGY_LEVELS)
    return reject('invalid-request', `a gang's preferred topology has at most ${MOST_TOPOLOGY_LEVELS} levels`);
  if (requiredNode === undefined && taskGroup === '') return problemWithGangSize(size);
  return reject('invalid-request', 'a member of a whole gang can have neither a task group nor a required node');
}

function addAsk(application: Application, spec: AskSpec, size: Size, node: Node | undefined, count: number): Outcome {
  const { record, world } = application;
  const added = new Ask(application, spec, size, world.arrivals);
  added.count = count;
  world.arrivals += count;
  if (spec.taskGroup !== undefined && spec.taskGroup !== '') added.taskGroup = taskGroupOf(application, spec.taskGroup);
  if (added.createdAt < record.submittedAt) {
    record.submittedAt = added.createdAt;
    application.hasStatedTime = true;
    markUnranked(application);
  }
  application.firstAskedInRound ??= world.rounds;
  application.isPaused = false;
  if (spec.gang !== undefined) joinGang(added, spec.gang);
  register(added);
  if (isSmart(application)) application.partition.stateOf(SmartOrder).noteAsk(added);
  if (isPacked(application)) application.partition.stateOf(Packing).noteArrival(added);
  if (record.state !== 'Accepted' && record.state !== 'Running') signal(application, 'asked');
  if (node !== undefined) recover(added, node, spec);
  else {
    world.events.push({
      kind: 'ask-added',
      at: world.clock.now,
      application: record.facts,
      key: added.key,
      count,
      resources: size.resources,
    });
    enterPending(added);
  }
  return OK;
}

function recover(running: Ask, node: Node, spec: AskSpec): void {
  book(running, node, undefined, spec);
  markUnranked(running.application);
  running.application.leaf.lineage.forEach(armIfOverMax);
}

function areSameShares(a: readonly DeviceShare[], b: readonly DeviceShare[]): boolean {
  return (
    a.length === b.length && a.every(({ id, share }) => b.some((other) => other.id === id && other.share === share))
  );
}

/** Changes what it asks for and is charged, and nothing else, with no check. */
export function resize(known: Ask, size: Size, chargeOn: (node: Node) => Size): void {
  const { application, phase, node, reservation, asked: formerlyAsked, size: formerSize } = known;
  const count = (sign: 1 | -1): void => {
    if (phase === 'pending') countPending(known, sign);
    if (phase === 'allocated') countUsage(known, sign);
  };
  if (reservation?.claim !== undefined) endClaim(reservation.claim);
  if (reservation !== undefined) application.partition.doubtedNodes.add(reservation.node);
  count(-1);
  vacate(known);
  known.asked = known.size = size;
  application.world.changed?.add(known);
  if (node !== undefined) occupy(known, node, chargeOn(node));
  count(1);
  if (known.gang !== undefined) noteGangChange(known.gang);
  if (isSmart(application)) application.partition.stateOf(SmartOrder).noteAsk(known, formerlyAsked);
  noteLayoutChange(application.partition);
  refile(known);
  noteUsageChange(application);
  if (known.isPlaceholder) wakeClassesOf(application);
  if (phase === 'allocated') application.leaf.lineage.forEach(armIfOverMax);
  application.world.events.push({
    kind: 'ask-resized',
    ...about(known),
    previous: formerSize.resources,
    node: phase === 'allocated' ? node?.id : undefined,
  });
}

export function unknownApplication(id: string): Rejection {
  return reject('unknown-application', `there is no live application ${id}`);
}

function find(world: World, applicationId: string, key: string): Ask | Rejection {
  const application = world.applications.get(applicationId);
  if (application === undefined) return unknownApplication(applicationId);
  const whole = application.asks.get(key);
  const found = whole?.count === 1 ? undefined : application.find(key);
  return (found && isolate(found)) ?? whole ?? reject('unknown-ask', `application ${applicationId} has no ask ${key}`);
}

export function release(world: World, applicationId: string, key: string): Outcome {
  const found = find(world, applicationId, key);
  if (!(found instanceof Ask)) return found;
  stop(found.application, [found], 'stopped');
  return OK;
}

export function setPreemptible(world: World, applicationId: string, key: string, preemptible: boolean): Outcome {
  const found = find(world, applicationId, key);
  if (!(found instanceof Ask)) return found;
  found.isPreemptible = preemptible;
  world.changed?.add(found);
  // The orders of victims that are kept for its node and its leaf are out of date.
  if (found.node !== undefined) found.node.evictableSlot = undefined;
  found.application.leaf.charges++;
  return OK;
}

export function constrain(world: World, applicationId: string, key: string, constraint: string | undefined): Outcome {
  const found = find(world, applicationId, key);
  if (!(found instanceof Ask)) return found;
  setConstraint(found, constraint);
  return OK;
}

export function releaseAll(application: Application): Outcome {
  const { asks, isPaused } = application;
  application.isPaused = false;
  application.world.changed?.add(application);
  if (asks.size > 0 || isPaused) settleState(application, clear(application));
  return OK;
}

export function confirmRelease(world: World, applicationId: string, key: string): Outcome {
  const found = find(world, applicationId, key);
  if (!(found instanceof Ask)) return found;
  if (found.evicting === undefined) return reject('invalid-request', `${key} has not been told to go`);
  confirmEviction(found, found.evicting);
  return OK;
}

export function stopping(world: World, applicationId: string, key: string, goneBy: number): Outcome {
  const found = find(world, applicationId, key);
  if (!(found instanceof Ask)) return found;
  if (found.phase !== 'allocated') return reject('invalid-request', `${key} is not allocated`);
  if (!Number.isFinite(goneBy)) return reject('invalid-request', `goneBy is ${goneBy}, which is not a time`);
  expectRelease(found, goneBy);
  return OK;
}

export function requeue(world: World, applicationId: string, key: string, delayMs: number): Outcome {
  const found = find(world, applicationId, key);
  if (!(found instanceof Ask)) return found;
  if (found.phase !== 'allocated') return reject('invalid-request', `${key} is not allocated`);
  if (!(delayMs >= 0 && delayMs < Infinity)) return reject('invalid-request', `a delay of ${delayMs} ms is not valid`);
  // A placeholder that was told to go, or whose gang is over, is wanted no more.
  const isWanted = !found.isPlaceholder || (found.evicting === undefined && found.application.state !== 'Completing');
  if (isWanted) returnToPending(found, delayMs);
  else confirmEviction(found, found.evicting ?? 'stopped');
  return OK;
}

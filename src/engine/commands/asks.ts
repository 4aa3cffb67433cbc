// Adds, resizes, binds and ends asks on the back end's word.
import { expectRelease } from '../preemption/termination.js';
import { Size } from '../../resources/size.js';
import { markUnranked, wakeLanesOf } from '../agenda/bundles.js';
import { refile } from '../agenda/filing.js';
import { SWAP_PASS } from '../agenda/lane.js';
import { book } from '../applications/allocate.js';
import { about } from '../applications/announce.js';
import type { Application } from '../applications/application.js';
import { Ask } from '../applications/ask.js';
import { settleState, signal } from '../applications/life-cycle.js';
import { enterPending, register } from '../applications/phases.js';
import { clear, confirmEviction, returnToPending, stop } from '../applications/release.js';
import { taskGroupOf } from '../gangs/gang.js';
import { joinGang, noteGangChange, redefineGang } from '../gangs/membership.js';
import { countPending, countUsage, occupy, vacate } from '../ledger.js';
import { setConstraint } from '../nodes/constraints.js';
import type { Node } from '../nodes/node.js';
import { endClaim } from '../nodes/reserving.js';
import { armIfOverMax } from '../preemption/quota-timer.js';
import type { AskSpec, Outcome, Rejection, WholeGangSpec } from '../public/commands.js';
import { HIGHEST_PRIORITY, LOWEST_PRIORITY } from '../structures/priority-counts.js';
import { OK, reject, type World } from '../world.js';
import { problemWithGangSize } from './feasibility.js';
import { requestedSize } from './sizes.js';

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
  const size = requestedSize(world, spec.resources);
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
  const known = application.asks.get(spec.key);
  if (known === undefined) return problemWithNew(application, spec) ?? addAsk(application, spec, size, node);
  if (spec.gang !== undefined && known.gang?.name === spec.gang.name) redefineGang(known.gang, spec.gang);
  if (!size.equals(known.size)) resize(known, size);
  if (node !== undefined && known.phase !== 'allocated') recover(known, node, spec);
  return OK;
}

function problemWithNew(application: Application, spec: AskSpec): Rejection | undefined {
  const { priority = 0, createdAt = 0 } = spec;
  if (!Number.isInteger(priority) || priority < LOWEST_PRIORITY || priority > HIGHEST_PRIORITY) {
    return reject(
      'invalid-request',
      `priority ${priority} is not a whole number from ${LOWEST_PRIORITY} to ${HIGHEST_PRIORITY}`,
    );
  }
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

function isTimeLimit(limitMs: number | undefined): boolean {
  return limitMs === undefined || (limitMs > 0 && limitMs < Infinity);
}

function problemWithMember({ requiredNode, taskGroup = '' }: AskSpec, { size }: WholeGangSpec): Rejection | undefined {
  if (requiredNode === undefined && taskGroup === '') return problemWithGangSize(size);
  return reject('invalid-request', 'a member of a whole gang can have neither a task group nor a required node');
}

function addAsk(application: Application, spec: AskSpec, size: Size, node: Node | undefined): Outcome {
  const { record, world } = application;
  const added = new Ask(application, spec, size);
  if (spec.taskGroup !== undefined && spec.taskGroup !== '') added.taskGroup = taskGroupOf(application, spec.taskGroup);
  if (added.createdAt < record.submittedAt) {
    record.submittedAt = added.createdAt;
    application.hasStatedTime = true;
    markUnranked(application);
  }
  application.firstAskedInRound ??= world.rounds;
  if (spec.gang !== undefined) joinGang(added, spec.gang);
  register(added);
  if (record.state !== 'Accepted' && record.state !== 'Running') signal(application, 'asked');
  if (node !== undefined) recover(added, node, spec);
  else {
    world.events.push({
      kind: 'ask-added',
      at: world.clock.now,
      application: record.facts,
      key: added.key,
      resources: size.resources,
    });
    enterPending(added);
  }
  return OK;
}

function recover(running: Ask, node: Node, spec: AskSpec): void {
  book(running, node, true, spec);
  markUnranked(running.application);
  running.application.leaf.lineage.forEach(armIfOverMax);
}

/** Changes the size and nothing else, with no check. */
function resize(known: Ask, size: Size): void {
  const { application, phase, node, reservation } = known;
  const previous = known.size.resources;
  const count = (sign: 1 | -1): void => {
    if (phase === 'pending') countPending(known, sign);
    if (phase === 'allocated') countUsage(known, sign);
  };
  if (reservation?.claim !== undefined) endClaim(reservation.claim);
  count(-1);
  vacate(known);
  known.size = size;
  application.world.changed?.add(known);
  if (node !== undefined) occupy(known, node);
  count(1);
  if (known.gang !== undefined) noteGangChange(known.gang);
  application.partition.planner.noteLayoutChange();
  refile(known);
  if (known.isPlaceholder) wakeLanesOf(application, SWAP_PASS);
  if (phase === 'allocated') application.leaf.lineage.forEach(armIfOverMax);
  application.world.events.push({
    kind: 'ask-resized',
    ...about(known),
    previous,
    node: phase === 'allocated' ? node?.id : undefined,
  });
}

export function unknownApplication(id: string): Rejection {
  return reject('unknown-application', `there is no live application ${id}`);
}

function find(world: World, applicationId: string, key: string): Ask | Rejection {
  const application = world.applications.get(applicationId);
  if (application === undefined) return unknownApplication(applicationId);
  return application.asks.get(key) ?? reject('unknown-ask', `application ${applicationId} has no ask ${key}`);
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
  if (found.node !== undefined) found.node.survey = undefined;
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
  if (application.asks.size > 0) settleState(application, clear(application));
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

// Answers `why`: what each kind of an application's waiting asks waits for, and who is ahead of it.
import { Evidence } from '../checks/check.js';
import { HolderSearch } from '../checks/holders.js';
import { timelineOf } from '../ledger/timeline.js';
import type { Application } from '../model/application.js';
import { byUrgency, isWaiting, type Ask } from '../model/ask.js';
import type { Queue } from '../model/queue.js';
import { leaderOf, waitingGangOf } from '../model/whole-gang.js';
import type { World } from '../model/world.js';
import { classOf, filedDurationOf, groupOf, RESERVED_PASS, type AskClass } from '../pending/classes.js';
import { groupsOf } from '../pending/groups.js';
import { compareApplications, rankOf } from '../pending/order.js';
import { childrenInOrder } from '../pending/pending-queue.js';
import { FairShare } from '../policies/fair-share/fair-share.js';
import { yieldingsOf } from '../policies/fair-share/views.js';
import { smartPlaceOf } from '../policies/run-times/passing.js';
import type { Explanation, GangProgress, Inquire, PlaceInLine, WaitingAsks } from '../public/explanation.js';
import type { WaitObstacle } from '../public/reasons.js';
import { obstaclesOf } from './obstacles.js';
import { outlookFor } from './preemption.js';

/** Each costs a walk over the nodes, and nobody reads more. */
const KINDS_EXPLAINED = 8;

const NOTHING_WAITS = { ahead: { applications: 0, queues: [] }, gang: undefined, waiting: [], otherAsks: 0 };

/** Of the live application, or else of the latest that finished or was rejected. With a key, of that ask alone. */
export function explain(world: World, id: string, key?: string): Explanation | undefined {
  const application = world.applications.get(id);
  if (application === undefined) {
    const record = world.archive.latest(id);
    if (record === undefined) return undefined;
    const { state, queue, message } = record;
    return { at: world.clock.now, state, queue, message, ...NOTHING_WAITS };
  }
  if (key !== undefined) {
    const first = application.find(key)?.ask;
    const found = explainKinds(application, first !== undefined && isWaiting(first) ? [{ first, count: 1 }] : []);
    return { ...found, waiting: found.waiting.map((kind) => ({ ...kind, key })) };
  }
  const { kinds, asks } = kindsOf(application, KINDS_EXPLAINED);
  return { ...explainKinds(application, kinds), otherAsks: kinds.reduce((left, { count }) => left - count, asks) };
}

export function explainKinds(application: Application, kinds: readonly AskKind[]): Explanation {
  const { world, record, leaf } = application;
  const facts = { at: world.clock.now, state: record.state, queue: leaf.path, message: record.message };
  if (kinds.length === 0) return { ...facts, ...NOTHING_WAITS };
  const evidence = new Evidence(new HolderSearch(world));
  const waiting = kinds.map((kind) => explainKind(kind, evidence));
  const smart = smartPlaceOf(application, Math.min(...waiting.map(({ since }) => since)));
  const ahead = { ...placeInLine(application), ...(smart && { smart }) };
  return { ...facts, ahead, gang: progressOf(application), waiting, otherAsks: 0 };
}

function explainKind({ first, count }: AskKind, evidence: Evidence): WaitingAsks {
  const obstacles = obstaclesOf(first, evidence);
  return {
    key: first.key,
    count,
    resources: first.size.resources,
    since: first.createdAt,
    placeholder: first.isPlaceholder,
    reservedNode: first.reservation?.node.id,
    obstacles,
    plan: planOf(leaderOf(first)),
    preemption: outlookFor(leaderOf(first), obstacles),
  };
}

function planOf(ask: Ask): WaitingAsks['plan'] {
  const start = timelineOf(ask.application.partition).plan.find((each) => each.ask === ask);
  return start && { nodes: start.byNode.size, startsBy: start.startsBy };
}

function progressOf({ gang, state }: Application): GangProgress | undefined {
  if (gang?.total === undefined || state !== 'Accepted') return undefined;
  const placeholders = [...gang.taskGroups.values()].reduce((sum, group) => sum + group.placeholders, 0);
  if (placeholders === 0) return undefined;
  return { placed: gang.heldCount, placeholders, style: gang.isHard ? 'hard' : 'soft', timesOutAt: gang.timer?.at };
}

export function briefInquiry(world: World): Inquire {
  const evidence = new Evidence();
  const firsts = new Map<Application, Ask | undefined>();
  const known = new Map<AskClass | Ask, readonly WaitObstacle[]>();

  function firstOf(application: Application): Ask | undefined {
    if (!firsts.has(application)) firsts.set(application, kindsOf(application, 1).kinds[0]?.first);
    return firsts.get(application);
  }

  function sharedObstaclesOf(ask: Ask): readonly WaitObstacle[] {
    // Gangs are named in their obstacles, and the plan does not bind the applications that it waits for.
    const timeline = timelineOf(ask.application.partition);
    const isAlike =
      ask.reservation === undefined && waitingGangOf(ask) === undefined && timeline.planAhead(ask) === timeline.plan;
    const subject = (isAlike ? classOf(ask) : undefined) ?? ask;
    const obstacles = known.get(subject) ?? obstaclesOf(ask, evidence);
    known.set(subject, obstacles);
    return obstacles;
  }

  return (id, key) => {
    const application = world.applications.get(id);
    if (application === undefined) return undefined;
    const ask = key === undefined ? firstOf(application) : application.find(key)?.ask;
    if (ask === undefined || !isWaiting(ask)) return undefined;
    return { queue: application.leaf.path, obstacles: sharedObstaclesOf(leaderOf(ask)), gang: progressOf(application) };
  };
}

/** For a list: the decisive obstacle of each application's most urgent kind, without holders. */
export function mainObstacles(world: World, ids: readonly string[]): Map<string, WaitObstacle> {
  const inquire = briefInquiry(world);
  const found = new Map<string, WaitObstacle>();
  for (const id of ids) {
    const obstacle = inquire(id)?.obstacles[0];
    if (obstacle !== undefined) found.set(id, obstacle);
  }
  return found;
}

/** Waiting asks of one application that wait for the same things. */
export interface AskKind {
  /** The one that is served first. */
  first: Ask;
  count: number;
}

/** The `most` kinds that are served first, and the number of waiting asks of all kinds. */
export function kindsOf(application: Application, most: number): { kinds: AskKind[]; asks: number } {
  const kinds: AskKind[] = [];
  let asks = 0;
  eachPart(application, (first, count) => {
    asks += count;
    offer(kinds, first, count, most);
  });
  return { kinds, asks };
}

function eachPart(application: Application, visit: (first: Ask, count: number) => void): void {
  let filed = 0;
  for (const { askClass, head, tasks } of groupsOf(application)) {
    // An ask with a reservation is filed in the reserved pass as well, which must not count it twice.
    if (askClass.pass === RESERVED_PASS || askClass.purpose === 'gang') continue;
    filed += tasks;
    visit(head, tasks);
  }
  for (const { isRunning, leader, pending, pendingTasks } of application.wholeGangs?.values() ?? []) {
    const [first] = pending;
    if (isRunning || first === undefined) continue;
    filed += pendingTasks;
    visit(leader ?? first, pendingTasks);
  }
  if (filed === application.pendingAsks && application.gang === undefined) return;
  for (const ask of application.asks.values()) {
    if (isWaiting(ask) && groupOf(ask) === undefined && waitingGangOf(ask) === undefined) visit(ask, ask.count);
  }
}

/** With more kinds than `most`, a part that came before its kind was among the first is left to the rest. */
function offer(kinds: AskKind[], ask: Ask, count: number, most: number): void {
  const known = kindAmong(kinds, ask);
  if (known !== undefined) known.count += count;
  const rival = known ?? kinds[most - 1];
  if (rival !== undefined && byUrgency(rival.first, ask) < 0) return;
  if (known === undefined) kinds.push({ first: ask, count });
  else known.first = ask;
  kinds.sort((a, b) => byUrgency(a.first, b.first));
  if (kinds.length > most) kinds.pop();
}

function kindAmong(kinds: readonly AskKind[], ask: Ask): AskKind | undefined {
  for (let at = 0; at < kinds.length; at++) if (isAlike((kinds[at] as AskKind).first, ask)) return kinds[at];
  return undefined;
}

/** Groups also differ by what age lets their asks do, which makes no difference to what they wait for. */
function isAlike(a: Ask, b: Ask): boolean {
  if (a.size !== b.size || a.constraint !== b.constraint || a.requiredNode !== b.requiredNode) return false;
  if (a.hasClaim !== b.hasClaim || a.phase !== b.phase || a.isPlaceholder !== b.isPlaceholder) return false;
  if (waitingGangOf(a) !== waitingGangOf(b) || filedDurationOf(a) !== filedDurationOf(b)) return false;
  return a.taskGroup === b.taskGroup && (groupOf(a) === undefined) === (groupOf(b) === undefined);
}

const QUEUES_NAMED = 3;

export function placeInLine(application: Application): PlaceInLine {
  return application.partition.stateOf(FairShare).lookingAhead(() => placeOf(application));
}

function placeOf(application: Application): PlaceInLine {
  const { leaf } = application;
  const own = rankOf(application);
  const other = rankOf(application);
  let applications = 0;
  for (const rival of leaf.applications) {
    if (rival.pendingAsks === 0 || rival === application) continue;
    if (compareApplications(rival, application, rankOf(rival, other), own) < 0) applications++;
  }
  const queues = leaf.lineage.toReversed().flatMap(siblingsAhead).slice(0, QUEUES_NAMED);
  const yields = yieldingsOf(application);
  return { applications, queues: queues.map(({ path }) => path), ...(yields.length > 0 && { yields }) };
}

/** A queue with nothing pending has no place in the order yet. */
function siblingsAhead(queue: Queue): Queue[] {
  if (queue.parent === undefined || queue.pendingAsks === 0) return [];
  const order = childrenInOrder(queue.parent);
  return order.slice(0, Math.min(order.indexOf(queue), QUEUES_NAMED));
}

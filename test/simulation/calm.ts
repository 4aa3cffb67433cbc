// The end of every run. Faults stop, evictions must stop, all work that fits must finish, and nothing may be left.
import { suits } from './checks/limits.js';
import type { DeviceSpec, NodeView } from '../../src/engine/index.js';
import { fitsLimit, GPU, isEmpty, sizeOf, timesIn, WHOLE, type Total } from './reference/amounts.js';
import { countOf, suits as suitsCard, wanting } from './reference/cards.js';
import type { Rig } from './rig.js';
import type { Sight, Task } from './sight.js';
import { show, Violation, type Step } from './steps.js';

/** Longer than any delay, backoff or Starting time in a generated configuration. */
const PAUSE: Step = { kind: 'advance', durationMs: 45_000 };
/** For this long, an application that has lost its slot to others keeps a node that it has reserved. */
const PATIENCE: Step = { kind: 'advance', durationMs: 3_600_000 };
const RETENTION: Step = { kind: 'advance', durationMs: 5 * 24 * 3_600_000 };
const MOST_ROUNDS = 500;

const refOf = ({ application, view }: Task) => ({ application: application.id, key: view.key });

export function* calm(rig: Rig): Generator<Step> {
  for (const key of [...rig.backend.foreign.keys()]) yield { kind: 'release', key };
  for (const { id, drained } of rig.sight.nodes) if (drained) yield { kind: 'undrain', id };
  for (const { id, drainsAt } of rig.sight.nodes)
    if (drainsAt !== undefined) yield { kind: 'drainTime', id, at: undefined };
  for (const { id: node, devices = [] } of rig.sight.nodes)
    for (const { id, health } of devices) if (health !== 'healthy') yield { kind: 'gpu', node, id, health: 'healthy' };
  yield* recreateVictims(rig);
  yield* finishWork(rig);
  yield* leaveNothing(rig);
}

/** No task ends, and each victim comes back. The same evictions in the same cluster a second time are a cycle. */
function* recreateVictims(rig: Rig): Generator<Step> {
  const seen = new Set<string>();
  yield { kind: 'confirmReleases', enabled: false };
  for (let round = 0, quiet = 0; quiet < 2; round++) {
    yield PAUSE;
    const victims = rig.sight.tasks.filter(({ view }) => view.evicting);
    const lines = rig.sight.tasks.map(({ name, view }) => `${name} ${view.node} ${view.reservedNode} ${view.evicting}`);
    const picture = lines.sort().join();
    quiet = victims.length === 0 ? quiet + 1 : 0;
    if (quiet === 0 && (seen.has(picture) || round === MOST_ROUNDS)) {
      throw new Violation('no cycle of evictions', `${victims.map(({ name }) => name).join(', ')} evicted again`);
    }
    seen.add(picture);
    for (const victim of victims) yield* recreate(rig, victim);
  }
  yield { kind: 'confirmReleases', enabled: true };
}

/** Some wait in their old place, as on the local back end. The rest are asked for anew, as Kubernetes pods are. */
function* recreate({ backend }: Rig, victim: Task): Generator<Step> {
  const { spec, view } = victim;
  if (view.evicting !== 'preempted') yield { kind: 'confirm', ...refOf(victim) };
  else if (/[0-4]$/.test(spec.application)) yield { kind: 'requeue', ...refOf(victim) };
  else {
    yield { kind: 'confirm', ...refOf(victim) };
    yield {
      kind: 'ask',
      ask: {
        ...spec,
        resources: backend.asked.get(victim.name)!,
        gang: view.gang,
        node: undefined,
        createdAt: undefined,
      },
    };
  }
}

/**
 * Whether the task, with the rest of its whole gang, is sure to start on an empty cluster. Members are counted as if
 * each had the largest size and all the constraints of any, since filling nodes in order can miss a tighter packing.
 */
function fitsEmptyCluster(sight: Sight, task: Task): boolean {
  const members = sight.gangOf(task);
  if (!members.some(({ size }) => GPU in size)) return fitsAsItIs(sight, task, members);
  // Members with GPUs are counted as if they took whole cards, all of one model.
  const models = new Set(sight.nodes.flatMap(({ devices = [] }) => devices.map(({ model = '' }) => model)));
  const wholly = (member: Task, model: string): Task => {
    if (!(GPU in member.size)) return member;
    return { ...member, size: wanting(member.size, WHOLE * BigInt(countOf(member)), [model]).size };
  };
  return [...models].some((model) => {
    const suitsAll = (card: DeviceSpec) =>
      (card.model ?? '') === model && members.every((each) => suitsCard(card, each));
    const ofModel = sight.nodes.flatMap(({ devices = [] }) => devices.filter((card) => (card.model ?? '') === model));
    return (
      ofModel.every(suitsAll) &&
      fitsAsItIs(
        sight,
        task,
        members.map((each) => wholly(each, model)),
        ({ devices }) => devices?.every(suitsAll) === true,
      )
    );
  });
}

function fitsAsItIs(
  sight: Sight,
  task: Task,
  members: readonly Task[],
  mayUse: (node: NodeView) => boolean = () => true,
): boolean {
  const { size: needed = 1, topology = '' } = task.view.gang ?? {};
  const [demand, largest]: [Total, Total] = [sizeOf(members), {}];
  for (const { size } of members)
    for (const type in size) if (size[type]! > (largest[type] ?? 0n)) largest[type] = size[type]!;
  const mostOnOne = members.some(({ spec }) => spec.constraint === 'apart') ? 1 : Infinity;
  const roomOn = (node: NodeView) =>
    mayUse(node) && members.every((each) => suits(sight, each, node, 'vacant'))
      ? Math.min(mostOnOne, timesIn(node.capacity, largest))
      : 0;
  const domainOf = ({ attributes }: NodeView) => (topology === '' ? '' : attributes[topology]);
  const roomIn = (domain: string | undefined) =>
    sight.nodes.reduce((sum, node) => sum + (domain !== undefined && domainOf(node) === domain ? roomOn(node) : 0), 0);
  return (
    members.length >= needed &&
    [...new Set(sight.nodes.map(domainOf))].some((domain) => roomIn(domain) >= members.length) &&
    sight.pathOf(task.application).every(({ max }) => fitsLimit(demand, max)) &&
    sight.limitsOn(task.application).every(({ limit }) => fitsLimit(demand, limit.maxResources))
  );
}

function* withdrawHopeless({ sight }: Rig): Generator<Step> {
  for (const task of sight.tasks) if (!fitsEmptyCluster(sight, task)) yield { kind: 'release', ...refOf(task) };
}

/** Such applications never time out, and a soft gang that has resumed keeps its slot. Their back end must end them. */
function* removeUnused(rig: Rig): Generator<Step> {
  for (const { id, state, asks } of rig.sight.applications) {
    if (asks.length === 0 && (state === 'New' || state === 'Accepted')) yield { kind: 'removeApp', id };
  }
}

const isReservedWhileAccepted = ({ application, view }: Task) =>
  application.state === 'Accepted' && view.reservedNode !== undefined;

function* finishWork(rig: Rig): Generator<Step> {
  const running = () => rig.sight.tasks.filter(({ view }) => view.node !== undefined);
  while (rig.sight.tasks.length > 0) {
    // What is left of a gang whose first members have ended may be too few.
    yield* withdrawHopeless(rig);
    yield* removeUnused(rig);
    const waiting = rig.sight.tasks.length;
    // A task with a short time limit may start and end within a pause.
    const isStuck = () => running().length === 0 && rig.sight.tasks.length === waiting && waiting > 0;
    yield { kind: 'schedule' };
    if (isStuck()) yield PAUSE;
    if (isStuck() && rig.sight.tasks.some(isReservedWhileAccepted)) yield PATIENCE;
    if (isStuck()) {
      throw new Violation('work finishes', `${rig.sight.tasks.map(({ name }) => name).join(', ')} never started`);
    }
    for (const task of running()) yield { kind: 'release', ...refOf(task) };
  }
}

function* leaveNothing(rig: Rig): Generator<Step> {
  yield* removeUnused(rig);
  yield RETENTION;
  const { engine, sight } = rig;
  const remains = [
    ...engine.applications().map(({ id, state }) => `application ${id} (${state})`),
    ...sight.usage.map((usage) => `usage ${show(usage)}`),
    ...[...sight.queues.values()]
      .filter((it) => it.isDynamic || it.state === 'Draining' || it.runningApplications > 0 || !isEmpty(it.allocated))
      .map(({ path }) => `queue ${path}`),
    ...sight.nodes.filter((it) => it.allocations + it.reservedFor.length > 0).map(({ id }) => `work on ${id}`),
    ...(engine.nextDeadline() === undefined ? [] : [`a timer at ${engine.nextDeadline()} ms`]),
  ];
  if (remains.length > 0) throw new Violation('nothing is left', remains.join('; '));
}

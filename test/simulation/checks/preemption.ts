// What must hold of any plan to evict for an ask, however it was found. Judged from the views alone.
import type { QueueView } from '../../../src/engine/index.js';
import { exact, fitsLimit, fitsRoom, GPU, isEmpty, isModel, left, minus, plus, sizeOf } from '../reference/amounts.js';
import type { Sight, Task } from '../sight.js';
import { Violation } from '../steps.js';

/** Whether the askers fit once the evictions under way are over, were `spared` to stay and `rivals` to come first. */
function willFit(sight: Sight, askers: readonly Task[], spared: readonly Task[], rivals: readonly Task[]): boolean {
  const { backend } = sight;
  const leaving = sight.tasks.filter((task) => task.isLeaving && !spared.includes(task));
  const fitsNode = (asker: Task) => {
    const node = sight.node(asker.view.reservedNode)!;
    const leavingNode = leaving.filter(({ view }) => view.node === node.id);
    const foreign = [...backend.foreign.values()].filter((it) => it.node === node.id && (it.goneBy ?? -1) > sight.now);
    const freed = foreign.reduce((sum, { resources }) => plus(sum, exact(resources)), sizeOf(leavingNode));
    const others = [...rivals, ...askers].filter((it) => it !== asker && it.view.reservedNode === node.id);
    if (!fitsRoom(asker.size, minus(plus(node.room, freed), sizeOf(others)))) return false;
    const staying = backend.specsOn(node.id).filter((spec) => !leavingNode.some((task) => task.spec === spec));
    const members = others.filter((other) => askers.includes(other)).map(({ spec }) => spec);
    return (
      asker.spec.constraint === undefined || backend.permit(asker.spec.constraint, node.id, [...staying, ...members])
    );
  };
  const fitsQueue = (queue: QueueView) => {
    const inQueue = (tasks: readonly Task[]) =>
      sizeOf(tasks.filter((it) => sight.pathOf(it.application).includes(queue)));
    return fitsLimit(sizeOf(askers), left(queue.max, plus(minus(queue.allocated, inQueue(leaving)), inQueue(rivals))));
  };
  const [{ spec, application }] = askers as [Task];
  return askers.every(fitsNode) && (spec.requiredNode !== undefined || sight.pathOf(application).every(fitsQueue));
}

/** `askers` is one ask, or the members of a whole gang that it has preempted for. */
export function checkVictims(sight: Sight, askers: readonly Task[], victims: readonly Task[]): void {
  const [asker] = askers as [Task];
  const names = victims.map(({ name }) => name).join(', ');
  if (askers.some(({ view }) => view.reservedNode === undefined) || !willFit(sight, askers, [], [])) {
    throw new Violation('victims make room', `evicting ${names} leaves no room for ${asker.name}`);
  }
  // Any other ask with a reservation may have been promised room.
  const rivals = sight.tasks.filter((task) => !askers.includes(task) && task.view.reservedNode !== undefined);
  // A gang also takes victims to come within a guarantee that it shares with them.
  const sharesGuarantee = (victim: Task) =>
    asker.view.gang !== undefined &&
    sight
      .pathOf(victim.application)
      .some((it) => !isEmpty(it.guaranteed) && sight.pathOf(asker.application).includes(it));
  for (const victim of victims) {
    const isSurplus = sight.gangOf(victim).some(({ isStaying }) => isStaying);
    const spared = isSurplus ? [victim] : sight.gangOf(victim).filter((member) => victims.includes(member));
    // Which victims a task's cards and its model need is left to the reference.
    if (!sharesGuarantee(victim) && !askers.some(({ size }) => GPU in size) && willFit(sight, askers, spared, rivals)) {
      throw new Violation('no needless victim', `${asker.name} can do without ${victim.name}, of ${names}`);
    }
    if (victim.spec.requiredNode !== undefined) throw new Violation('fair victims', `${victim.name} is pinned`);
    if (asker.spec.requiredNode === undefined) checkGuarantee(sight, askers, victim, victims);
  }
}

function checkGuarantee(sight: Sight, askers: readonly Task[], victim: Task, victims: readonly Task[]): void {
  const [asker] = askers as [Task];
  const [askersPath, leaf] = [sight.pathOf(asker.application), sight.pathOf(victim.application)[0]!];
  const { preemptsByPriority, minRuntimeMs } = leaf.settings;
  const hasRunEnough = ({ name }: Task) => sight.backend.runs.get(name)!.startedAt + minRuntimeMs <= sight.now;
  if (!sight.gangOf(victim).some((member) => victims.includes(member) && hasRunEnough(member)))
    throw new Violation('fair victims', `${victim.name} has only just started`);
  if (askersPath[0] === leaf && preemptsByPriority) {
    if (askers.some(({ view }) => view.priority > victim.view.priority)) return;
    throw new Violation('fair victims', `${victim.name} has no lower priority than ${asker.name}`);
  }
  if (askersPath[0] === leaf || askersPath.every(({ guaranteed }) => isEmpty(guaranteed))) {
    throw new Violation('fair victims', `${asker.name} has no guarantee to claim from ${victim.name}`);
  }
  // A parent that a reload has made a leaf loses nothing to a child of its own.
  if (askersPath.includes(leaf) || (preemptsByPriority && askersPath[0]!.settings.preemptsByPriority)) return;
  const lost = sizeOf(victims.filter(({ application }) => application.queue === leaf.path));
  const types = Object.keys(lost).filter(
    (type) => type in leaf.guaranteed && (isModel(type) ? GPU : type) in sizeOf(askers),
  );
  const kept = minus(leaf.allocated, leaf.preempting);
  if (types.length > 0 && types.every((type) => (kept[type] ?? 0n) < leaf.guaranteed[type]!)) {
    throw new Violation('guarantees hold', `${asker.name} pushes ${leaf.path} below its guarantee`);
  }
}

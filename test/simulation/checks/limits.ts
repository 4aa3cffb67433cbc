// No start breaks a limit, and nothing waits that no limit holds back. Judged from the views alone.
import type { AskRef, Engine, NodeView } from '../../../src/engine/index.js';
import { fitsLimit, GPU, isModel, left, only, plus, same, sizeOf, type Amounts } from '../reference/amounts.js';
import { chargeIn, fitsOn, heldIn, isByMemory } from '../reference/cards.js';
import type { Sight, Task } from '../sight.js';
import { nameOf, Violation } from '../steps.js';

const isOver = (size: Amounts, used: Amounts, max: Amounts): boolean =>
  Object.keys(size).some((type) => type in max && (used[type] ?? 0n) > max[type]!);

/** For a start by the normal or reserved pass. Swaps and recovered allocations are exempt. */
export function checkStart(before: Sight, after: Sight, start: AskRef, hadSlot: boolean): void {
  const { name, application, size, spec, view } = after.task(nameOf(start))!;
  const fail = (what: string) => {
    throw new Violation('within limits', `starting ${name} on ${view.node} ${what}`);
  };
  const node = before.node(view.node)!;
  const { room } = after.node(node.id)!;
  // A card that has failed under a task leaves its model's total short, whatever the other cards have free.
  if (Object.keys(size).some((type) => (room[type] ?? 0n) < 0n && !isModel(type))) fail('overfills the node');
  if (spec.requiredNode === undefined ? node.drained : spec.requiredNode !== node.id) fail('ignores a drain or a pin');
  if (outlastsDrain(after, after.task(name)!, node)) fail('could run past the drain time');
  const others = after.backend.specsOn(node.id).filter((other) => other !== spec);
  if (spec.constraint && !after.backend.permit(spec.constraint, node.id, others)) fail('breaks its constraint');

  const isNewcomer = before.task(name)!.application.state === 'Accepted' && !hadSlot;
  for (const queue of after.pathOf(application).slice(0, spec.requiredNode === undefined ? undefined : -1)) {
    if (isOver(queue.parent ? size : only(size, (type) => !isModel(type)), queue.allocated, queue.max))
      fail(`takes ${queue.path} over its max`);
    if (isNewcomer && queue.runningApplications > (queue.maxApplications || Infinity)) fail(`crowds ${queue.path}`);
  }
  for (const usage of after.usage) {
    const old = before.usage.find((it) => it.kind === usage.kind && it.name === usage.name && it.queue === usage.queue);
    if (same(old?.allocated ?? {}, usage.allocated)) continue;
    const owner = `${usage.kind} ${usage.name} in ${usage.queue}`;
    if (isOver(size, usage.allocated, usage.maxResources)) fail(`takes ${owner} over the limit`);
    if (isNewcomer && usage.runningApplications > (usage.maxApplications || Infinity)) fail(`crowds ${owner}`);
  }
}

const outlastsDrain = ({ now }: Sight, { spec, view }: Task, { drainsAt = Infinity }: NodeView): boolean =>
  spec.requiredNode === undefined && now + (view.timeLimitMs ?? Infinity) + (spec.graceMs ?? 0) > drainsAt;

export function suits(sight: Sight, task: Task, node: NodeView, mode: 'allocate' | 'vacant'): boolean {
  const [{ backend }, { spec }] = [sight, task];
  if (outlastsDrain(sight, task, node)) return false;
  if (spec.requiredNode === undefined ? node.drained : spec.requiredNode !== node.id) return false;
  return spec.constraint === undefined || backend.refusal(spec.constraint, node.id, mode) === undefined;
}

/**
 * For an engine that says it has nothing left to do. The views show neither backoff, slots nor the plan, so where a
 * task has room and quota, `why` must find what else holds it back. It runs the engine's checks afresh.
 */
export function checkNoNeedlessWait(sight: Sight, engine: Engine, isDelayed: (name: string) => boolean): void {
  const reserving = sight.tasks.filter(({ view }) => view.reservedNode !== undefined);
  const asked = new Set<Task>();
  for (const task of sight.tasks) {
    if (task.view.node !== undefined || isDelayed(task.name) || asked.has(task)) continue;
    const isOpen = ({ id, reservedFor }: NodeView) => reservedFor.length === 0 || task.view.reservedNode === id;
    const node = sight.nodes.find(
      (each) => isOpen(each) && fitsOn(task, each, each.room) && suits(sight, task, each, 'allocate'),
    );
    // The share that an amount of memory takes is left to the reference.
    if (node === undefined || isByMemory(task)) continue;
    const size = chargeIn(task, node, node.room)!;
    if (
      new Set(heldIn(size).map(({ id }) => node.devices!.find((card) => card.id === id)!.model)).size > 1 ||
      Object.keys(size).some((type) => isModel(type) && size[type]! > (node.room[type] ?? 0n))
    )
      continue;
    // Any other ask with a reservation may have been promised room.
    const others = sizeOf(reserving.filter((other) => other !== task));
    const promised = {
      ...others,
      ...Object.fromEntries(
        Object.keys(size)
          .filter(isModel)
          .map((type) => [type, GPU in others ? 99_000n : 0n]),
      ),
    };
    const fits = (max: Amounts, used: Amounts = {}) => fitsLimit(size, left(max, plus(used, promised)));
    if (!sight.pathOf(task.application).every(({ max, allocated }) => fits(max, allocated))) continue;
    if (!sight.limitsOn(task.application).every(({ limit, usage }) => fits(limit.maxResources, usage?.allocated)))
      continue;
    for (const member of sight.gangOf(task)) asked.add(member);
    const isExplained = () => engine.why(task.application.id, task.view.key)!.waiting[0]!.obstacles.length > 0;
    if (!mayBeHeld(sight, task) || !isExplained())
      throw new Violation('no needless wait', `${task.name} waits, but ${node.id} can take it`);
  }
}

function mayBeHeld(sight: Sight, { application, spec }: Task): boolean {
  const path = sight.pathOf(application);
  const isItsPlaceholder = (other: Task) =>
    other.application === application && other.spec.placeholder && other.spec.taskGroup === spec.taskGroup;
  const mayHavePlan = (other: Task) =>
    !other.view.node && (other.view.gang || sight.pathOf(other.application)[0]!.settings.backfill !== 'off');
  if (path[0]!.settings.backoffAfterAsks > 0 || sight.tasks.some(mayHavePlan)) return true;
  if (!spec.placeholder && sight.tasks.some(isItsPlaceholder)) return true;
  if (application.state !== 'Accepted') return application.state === 'Resuming' || application.state === 'Failing';
  return (
    sight.applications.some(({ state, queue }) => state === 'Starting' && queue === application.queue) ||
    path.some(({ maxApplications }) => maxApplications > 0) ||
    sight.limitsOn(application).some(({ limit }) => limit.maxApplications > 0)
  );
}

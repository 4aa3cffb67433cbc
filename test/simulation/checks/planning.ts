// The rules of whole gangs, time limits and planned starts, which hold whatever the order of service is.
import type { Decision, Engine } from '../../../src/engine/index.js';
import { timelineOf } from '../../../src/engine/ledger/timeline.js';
import { WORLD } from '../../../src/engine/model/world.js';
import { exact, isCard, isModel, minus, only, plus, sizeOf, type Amounts } from '../reference/amounts.js';
import { holding } from '../reference/cards.js';
import type { Sight, Task } from '../sight.js';
import { nameOf, Violation } from '../steps.js';

export interface ShownStart {
  readonly name: string;
  /** -Infinity if it is open-ended. */
  readonly at: number;
  readonly endsAt: number;
  readonly isAtLimit: boolean;
  readonly placements: readonly { readonly node: string; readonly size: Amounts }[];
}

/** The views give no planned nodes, so this reads them from inside the engine. */
export function planOf(engine: Engine): ShownStart[] {
  return timelineOf(engine[WORLD].partitions.get('default')!).plan.map(
    ({ ask, at, endsAt, isAtLimit, placements }) => ({
      name: nameOf(ask.ref),
      at,
      endsAt,
      isAtLimit,
      placements: placements.flatMap(({ node, size, count }) =>
        Array.from({ length: count }, () => ({
          node: node.id,
          size: { ...exact(size.resources), ...only(holding({}, {}, size.gpus?.held ?? []), isCard) },
        })),
      ),
    }),
  );
}

/** After jobs were started beside these planned starts, each still finds its room on their nodes when its time comes. */
export function checkNothingDelayed(
  sight: Sight,
  plan: readonly ShownStart[],
  started: readonly Task[],
  before?: Sight,
): void {
  const endsBy =
    (at: number) =>
    ({ endsAt, spec }: Task) =>
      endsAt + (spec.graceMs ?? 0) <= at;
  for (const { name, at, placements } of plan.filter((each) => each.at > -Infinity)) {
    for (const task of started.filter(({ view }) => placements.some(({ node }) => node === view.node))) {
      // A task whose limit was extended has taken nothing from a start that it was going to outlast anyway.
      if (before !== undefined && !endsBy(at)(before.task(task.name)!)) continue;
      const node = sight.node(task.view.node)!;
      const ended = sight.tasks.filter((each) => each.view.node === node.id && endsBy(at)(each));
      const planned = plan.filter((each) => each.at <= at && at < each.endsAt).flatMap((each) => each.placements);
      const spare = minus(
        plus(node.room, sizeOf(ended.map((each) => ({ size: sight.chargeOf(each) })))),
        sizeOf(planned.filter((it) => it.node === node.id)),
      );
      if (
        !ended.includes(task) &&
        Object.keys(sight.chargeOf(task)).some((type) => spare[type]! < 0n && !isModel(type))
      )
        throw new Violation('backfill never delays', `${task.name} takes room that ${name} needs at ${at} ms`);
    }
  }
}

export function checkGangs(before: Sight, after: Sight, decisions: readonly Decision[]): void {
  for (const decision of decisions) {
    const task = after.task(nameOf(decision));
    if (task?.view.gang === undefined) continue;
    const staying = after.gangOf(task).filter(({ isStaying }) => isStaying);
    if (
      decision.kind === 'evict' &&
      decision.cause === 'preempted' &&
      staying.length > 0 &&
      staying.length < task.view.gang.size
    )
      throw new Violation('a gang is whole', `${task.name} is preempted without ${staying[0]!.name}`);
    // While some of it runs, further members may join one by one.
    if (decision.kind !== 'start' || before.gangOf(task).some(({ isStaying }) => isStaying)) continue;
    const { size, topology } = task.view.gang;
    if (staying.length !== size) throw new Violation('a gang is whole', `${task.name} starts with ${staying.length}`);
    const domains = new Set(staying.map(({ view }) => (topology ? after.node(view.node)!.attributes[topology] : '')));
    if (domains.size > 1 || domains.has(undefined))
      throw new Violation('a gang keeps to one rack', `${task.name} starts in ${[...domains].join(' and ')}`);
  }
}

/** For the decisions of a move of the clock. */
export function checkTimeLimits(before: Sight, after: Sight, decisions: readonly Decision[], now: number): void {
  for (const decision of decisions) {
    if (decision.kind !== 'evict' || decision.cause !== 'time-limit') continue;
    const { name, view, endsAt } = before.task(nameOf(decision))!;
    // A task may be recovered when its limit is already up.
    if (now !== Math.max(endsAt, view.allocatedAt!, before.now))
      throw new Violation('limits are exact', `${name} is stopped at ${now} ms, and not at ${endsAt} ms`);
  }
  const late = after.tasks.find(({ view, endsAt }) => endsAt <= now && !view.evicting);
  if (late !== undefined) throw new Violation('limits are enforced', `${late.name} outruns its limit`);
}

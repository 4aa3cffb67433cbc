// The engine decides as the reference does, and ends up in the same state.
import type { Decision, DeviceShare } from '../../../src/engine/index.js';
import { isCard, only, same, sizeOf } from '../reference/amounts.js';
import { heldIn } from '../reference/cards.js';
import { applicationsIn, asksOf, isAllocated, subtree, type Cluster, type Queue } from '../reference/model.js';
import type { Sight } from '../sight.js';
import type { ShownStart } from './planning.js';
import { nameOf, show, Violation } from '../steps.js';

function expectSame(rule: string, engine: string[], reference: string[]): void {
  if (engine.length === reference.length && engine.every((line, index) => line === reference[index])) return;
  if (engine.sort().join() === reference.sort().join()) return;
  const only = (lines: string[], others: string[]) => lines.filter((line) => !others.includes(line)).join('; ');
  throw new Violation(
    rule,
    `only the engine has [${only(engine, reference)}], only the reference [${only(reference, engine)}]`,
  );
}

const cardsIn = (held: readonly DeviceShare[] = []): string =>
  held
    .map(({ id, share }) => ` ${share} of card ${id}`)
    .sort()
    .join();

function describe(decision: Decision): string {
  const node = decision.kind === 'drop' ? '' : ` on ${decision.node}`;
  const limit = decision.kind === 'start' && decision.timeLimitMs ? ` for ${decision.timeLimitMs} ms` : '';
  const cards = decision.kind === 'start' ? cardsIn(decision.devices) : '';
  return `${decision.kind} ${nameOf(decision)}${node}${cards}${limit}${decision.kind === 'evict' ? ` (${decision.cause})` : ''}`;
}

/** The decisions of one command or one act, among which order means nothing. */
export function checkDecisions(engine: readonly Decision[], reference: readonly Decision[]): void {
  expectSame('same decisions', engine.map(describe), reference.map(describe));
}

const startLine = (index: number, name: string, at: number, isAtLimit: boolean, nodes: string[]) =>
  `${index + 1}. ${name} at ${at} ms on ${nodes.sort().join()}${isAtLimit ? ' at a limit' : ''}`;

export function checkSamePlan(plan: readonly ShownStart[], cluster: Cluster): void {
  expectSame(
    'same plan',
    plan.map(({ name, at, isAtLimit, placements }, index) =>
      startLine(
        index,
        name,
        at,
        isAtLimit,
        placements.map(({ node, size }) => node + cardsIn(heldIn(size))),
      ),
    ),
    cluster.plan.map(({ leader, start = -Infinity, atLimit, placements }, index) =>
      startLine(
        index,
        nameOf(leader.spec),
        start,
        atLimit,
        placements.map(({ node, size }) => node.id + cardsIn(heldIn(size))),
      ),
    ),
  );
}

/** Compares two lists of records. They are only put into words if their order or their contents differ. */
function expectSameRows(rule: string, engine: unknown[][], reference: unknown[][]): void {
  const isSame = (row: unknown[], at: number) => row.every((value, index) => value === reference[at]![index]);
  if (engine.length === reference.length && engine.every(isSame)) return;
  const inWords = (row: unknown[]) => row.map((value) => value ?? '-').join(' ');
  expectSame(rule, engine.map(inWords), reference.map(inWords));
}

export function checkState(sight: Sight, cluster: Cluster): void {
  expectSameRows(
    'same applications',
    sight.applications.map(({ id, state, queue }) => [id, state, queue]),
    cluster.applications.map(({ spec, state, queue }) => [spec.id, state, queue.path]),
  );
  expectSameRows(
    'same asks',
    sight.tasks.map(({ view, endsAt }) => [
      view.application,
      view.key,
      view.node,
      view.reservedNode,
      view.evicting,
      cardsIn(view.devices),
      endsAt,
    ]),
    asksOf(cluster.applications, () => true).map(({ spec, node, size, reservation, evicting, endsAt = Infinity }) => [
      spec.application,
      spec.key,
      node?.id,
      reservation?.node.id,
      evicting,
      cardsIn(node && heldIn(size)),
      endsAt,
    ]),
  );
  const queues = subtree(cluster.root);
  const differs = ({ path, isDraining }: Queue) =>
    sight.queues.get(path)?.state !== (isDraining ? 'Draining' : 'Active');
  if (queues.length !== sight.queues.size || queues.some(differs)) {
    expectSame(
      'same queues',
      [...sight.queues.values()].map(({ path, state }) => `${path} ${state}`),
      queues.map(({ path, isDraining }) => `${path} ${isDraining ? 'Draining' : 'Active'}`),
    );
  }
  for (const { kind, name, queue: path, allocated } of sight.usage) {
    const queue = kind === 'group' ? queues.find((each) => each.path === path) : undefined;
    if (queue === undefined) continue;
    const members = applicationsIn(queue).filter(({ group }) => group === name);
    const counted = only(sizeOf(asksOf(members, isAllocated)), (type) => !isCard(type));
    if (same(allocated, counted)) continue;
    throw new Violation('same group usage', `${name} in ${path} holds ${show(allocated)}, not ${show(counted)}`);
  }
}

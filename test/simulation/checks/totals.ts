// Every total that the engine shows equals a recount of the asks that it shows. A recount is never negative.
import type { ApplicationView } from '../../../src/engine/index.js';
import {
  addTo,
  exact,
  GPU,
  isCard,
  isModel,
  less,
  only,
  same,
  sizeOf,
  type Amounts,
  type Total,
} from '../reference/amounts.js';
import { holding } from '../reference/cards.js';
import type { Sight } from '../sight.js';
import { show, Violation } from '../steps.js';

function expectTotal(owner: string, what: string, shown: Amounts, counted: Amounts = {}): void {
  if (same(shown, counted)) return;
  throw new Violation('totals', `${what} of ${owner} is ${show(shown)}, and a recount gives ${show(counted)}`);
}

type Totals = Map<string, Total>;

function book(totals: Totals, owner: string, size: Amounts): void {
  const total = totals.get(owner);
  if (total === undefined) totals.set(owner, { ...size });
  else addTo(total, size);
}

export function checkTotals(sight: Sight): void {
  checkApplications(sight);
  checkQueuesAndUsers(sight);
  checkNodes(sight);
}

function checkApplications({ applications, tasks, swapping }: Sight): void {
  for (const application of applications) {
    const counted: Record<'allocated' | 'placeholders' | 'pending', Total> = {
      allocated: {},
      placeholders: {},
      pending: {},
    };
    for (const task of tasks) {
      if (task.application !== application || swapping.includes(task.name)) continue;
      const { node, placeholder } = task.view;
      addTo(node === undefined ? counted.pending : placeholder ? counted.placeholders : counted.allocated, task.size);
    }
    expectTotal(application.id, 'allocated', application.allocated, counted.allocated);
    expectTotal(application.id, 'placeholders', application.placeholders, counted.placeholders);
    expectTotal(application.id, 'pending', application.pending, counted.pending);
  }
}

const isUnder = (path: string, { queue = '' }: ApplicationView): boolean =>
  queue.startsWith(path) && (queue.length === path.length || queue[path.length] === '.');

function heldBy(applications: readonly ApplicationView[]): Amounts {
  const total: Total = {};
  for (const { allocated, placeholders } of applications) addTo(addTo(total, allocated), placeholders);
  return total;
}

function checkQueuesAndUsers({ applications, tasks, queues, usage }: Sight): void {
  const preempted = tasks.filter(({ view }) => view.evicting === 'preempted');
  for (const { path, allocated, pending, preempting } of queues.values()) {
    const members = applications.filter((each) => isUnder(path, each));
    expectTotal(path, 'allocated', allocated, heldBy(members));
    expectTotal(
      path,
      'pending',
      pending,
      members.reduce<Total>((sum, each) => addTo(sum, each.pending), {}),
    );
    expectTotal(path, 'preempting', preempting, sizeOf(preempted.filter((it) => members.includes(it.application))));
  }
  for (const { name, queue, allocated } of usage.filter(({ kind }) => kind === 'user')) {
    const own = applications.filter((each) => each.user === name && isUnder(queue, each));
    expectTotal(`${name} in ${queue}`, 'usage', allocated, heldBy(own));
  }
}

function checkNodes({ nodes, tasks, queues, backend, heirs, swapping }: Sight): void {
  const [allocated, foreign, capacity]: [Totals, Totals, Total] = [new Map(), new Map(), {}];
  const sizes = new Map(tasks.map(({ name, size }) => [name, size]));
  for (const [placeholder, heir] of heirs) sizes.set(heir, sizes.get(placeholder)!);
  for (const { name, view } of tasks) {
    if (view.node === undefined || backend.assumed.get(view.node)?.has(heirs.get(name) ?? name)) continue;
    throw new Violation('assume and forget', `${name} is on ${view.node}, but the back end was not told`);
  }
  // Counted from what the back end was told, which includes a real ask on its way to replace a placeholder elsewhere.
  for (const [node, names] of backend.assumed) {
    for (const name of names) {
      if (!sizes.has(name)) throw new Violation('assume and forget', `${name} has gone, but is still on ${node}`);
      book(allocated, node, sizes.get(name)!);
    }
  }
  for (const { node, resources } of backend.foreign.values()) book(foreign, node, exact(resources));
  for (const node of nodes) {
    // The views show neither the cards of foreign usage nor those of a task on its way to replace a placeholder.
    const isKnown = (type: string) => !isModel(type) && (type !== GPU || swapping.length === 0);
    expectTotal(node.id, 'allocated', only(node.allocated, isKnown), only(allocated.get(node.id) ?? {}, isKnown));
    expectTotal(
      node.id,
      'foreign usage',
      only(node.foreign, (type) => !isModel(type)),
      foreign.get(node.id),
    );
    const withheld = (node.devices ?? []).filter(
      ({ health, free }) => (health === 'busy' || health === 'drained') && free > 0,
    );
    const idle = holding(
      node,
      {},
      withheld.map(({ id, free }) => ({ id, share: free })),
    );
    expectTotal(
      node.id,
      'available',
      node.available,
      less(node.capacity, [
        { size: node.allocated },
        { size: node.foreign },
        { size: only(idle, (type) => !isCard(type)) },
      ]),
    );
    addTo(capacity, node.capacity);
  }
  expectTotal('root', 'max', queues.get('root')?.max ?? {}, capacity);
}

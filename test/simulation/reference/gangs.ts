// Placeholders: swapping them for real asks, and giving up on them.
import { fitsRoom, GPU, isModel, type Amounts } from './amounts.js';
import { chargeIn } from './cards.js';
import { firstFound, inEachFlavor } from './flavors.js';
import { chargeInPlaceOf, enter, evict, evictPlaceholders, unreserve, vacate } from './life-cycle.js';
import { userBudgets } from './limits.js';
import { available, isDelayed, isHeldPlaceholder, isPending, pathOf, permits, refOf, without } from './model.js';
import type { Application, Ask, Cluster, Node } from './model.js';
import { applicationsInOrder, asksInOrder, openNodesWithRoom } from './orders.js';

function placeholdersFor({ spec, application }: Ask): Ask[] {
  if (spec.placeholder || spec.taskGroup === undefined) return [];
  return application.asks.filter((other) => other.spec.placeholder && other.spec.taskGroup === spec.taskGroup);
}

export const canReplace = (ask: Ask): boolean => placeholdersFor(ask).length > 0;

export function swapPass(cluster: Cluster): boolean {
  const maySwap = (ask: Ask) => isPending(ask) && !isDelayed(cluster, ask) && canReplace(ask);
  if (!cluster.applications.some(({ asks }) => asks.some(maySwap))) return false;
  for (const application of applicationsInOrder(cluster, maySwap)) {
    if (application.state === 'Resuming' || application.state === 'Failing') continue;
    if (asksInOrder(application.asks.filter(maySwap)).some((ask) => trySwapping(cluster, ask))) return true;
  }
  return false;
}

function trySwapping(cluster: Cluster, ask: Ask): boolean {
  const held = placeholdersFor(ask).filter((each) => isHeldPlaceholder(each) && !each.evicting);
  for (const placeholder of held.sort((a, b) => a.allocation! - b.allocation!)) {
    if (!fitsRoom(ask.size, placeholder.size)) {
      cluster.note('placeholder too small');
      evict(cluster, placeholder, 'timeout');
    } else if (
      permits(cluster, ask, placeholder.node!, without(placeholder.node!.asks, placeholder)) &&
      chargeInPlaceOf(cluster, ask, placeholder.node!, placeholder.size)
    )
      return swap(cluster, ask, placeholder, placeholder.node!);
  }
  const placeholder = held.find((each) => !each.evicting);
  const hasEvicted = held.some((each) => each.evicting);
  // The cards of another node are looked for only in a step that has evicted nothing.
  if (placeholder === undefined || (hasEvicted && GPU in ask.size && cluster.nodes.some(({ devices }) => devices)))
    return hasEvicted;
  const found = firstFound(inEachFlavor(cluster, [ask], () => elsewhere(cluster, ask, placeholder)));
  return found ? swap(cluster, ask, placeholder, found.node, found.size) : hasEvicted;
}

/** Of a model that is limited, it gets no more than the placeholder has. */
function elsewhere(cluster: Cluster, ask: Ask, placeholder: Ask): { node: Node; size: Amounts } | undefined {
  const limits = [
    ...userBudgets(ask.application),
    ...pathOf(ask.application.queue)
      .slice(0, -1)
      .map(({ traits }) => traits),
  ];
  const isLimited = (type: string) => isModel(type) && limits.some(({ max }) => type in max);
  return openNodesWithRoom(cluster, ask)
    .filter((node) => permits(cluster, ask, node))
    .map((node) => ({ node, size: chargeIn(ask, node, available(node))! }))
    .find(({ size }) =>
      Object.keys(size)
        .filter(isLimited)
        .every((type) => size[type]! <= (placeholder.size[type] ?? 0n)),
    );
}

function swap(cluster: Cluster, ask: Ask, placeholder: Ask, node: Node, size?: Amounts): true {
  cluster.note(size ? 'swap elsewhere' : 'swap in place');
  unreserve(ask);
  ask.swap = { placeholder, node };
  if (size !== undefined) node.asks.push(Object.assign(ask, { size }));
  evict(cluster, placeholder, 'replaced');
  return true;
}

export function timeOutGang(cluster: Cluster, application: Application): void {
  cluster.note('gang timed out');
  application.gangTimeout = undefined;
  evictPlaceholders(cluster, application);
  if (application.state !== 'Accepted') return;
  const isHard = application.spec.gang?.style === 'hard';
  for (const ask of application.asks.filter((each) => !each.node && (isHard || each.spec.placeholder))) {
    vacate(cluster, ask);
    application.asks = without(application.asks, ask);
    cluster.decisions.push({ kind: 'drop', ...refOf(ask) });
  }
  enter(cluster, application, isHard ? 'Failing' : 'Resuming');
}

// Placeholders: swapping them for real asks, and giving up on them.
import { fitsRoom } from './amounts.js';
import { enter, evict, evictPlaceholders, unreserve, vacate } from './life-cycle.js';
import { isDelayed, isHeldPlaceholder, isPending, permits, refOf, without } from './model.js';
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
    } else if (permits(cluster, ask, placeholder.node!, without(placeholder.node!.asks, placeholder)))
      return swap(cluster, ask, placeholder, placeholder.node!);
  }
  const placeholder = held.find((each) => !each.evicting);
  const node = placeholder && openNodesWithRoom(cluster, ask).find((each) => permits(cluster, ask, each));
  return placeholder && node ? swap(cluster, ask, placeholder, node) : held.some((each) => each.evicting);
}

function swap(cluster: Cluster, ask: Ask, placeholder: Ask, node: Node): true {
  cluster.note(node === placeholder.node ? 'swap in place' : 'swap elsewhere');
  unreserve(ask);
  ask.swap = { placeholder, node };
  if (node !== placeholder.node) node.asks.push(ask);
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

// What the engine does when a back end's constraints change.
import { noteLayoutChange } from '../ledger/ledger.js';
import { nodeIndexOf } from '../ledger/node-index.js';
import type { Ask } from '../model/ask.js';
import type { World } from '../model/world.js';
import { refile } from '../pending/filing.js';
import { pendingOf } from '../pending/pending-queue.js';
import { noteGangChange } from './gangs.js';

/** Forgets the refusals that the back end says may have lapsed. One placement can be the cause, so each step asks. */
export function forgetRelaxed(world: World): void {
  const relaxed = world.constraints?.takeRelaxed?.();
  if (relaxed === undefined || relaxed.length === 0) return;
  const names = new Set<string | undefined>(relaxed);
  for (const partition of world.partitions.values()) {
    noteLayoutChange(partition);
    const { searches } = nodeIndexOf(partition);
    for (const search of searches.values()) if (names.has(search.constraint)) search.forget();
    const pending = pendingOf(partition);
    for (const askClass of pending.classes)
      if (askClass.waitsWith && names.has(askClass.nodeSearch.constraint)) pending.wake(askClass);
  }
}

export function setConstraint(ask: Ask, constraint: string | undefined): void {
  if (ask.constraint === constraint) return;
  const { partition, world } = ask.application;
  ask.constraint = constraint;
  world.changed?.add(ask);
  if (ask.gang !== undefined) noteGangChange(ask.gang);
  noteLayoutChange(partition);
  refile(ask);
  if (ask.reservation !== undefined) partition.doubtedNodes.add(ask.reservation.node);
}

// What a forecaster asks of the running engine, each at about the cost of a reason in a list.
import { Evidence } from '../checks/check.js';
import type { Engine } from '../engine.js';
import { kindsOf } from '../explain/explanation.js';
import { obstaclesOf } from '../explain/obstacles.js';
import { timelineOf } from '../ledger/timeline.js';
import { isWaiting } from '../model/ask.js';
import { DEFAULT_PARTITION, WORLD } from '../model/world.js';
import type { Subject } from './model.js';

/** While it stays the same, so does a forecast. */
export function versionOf(engine: Engine): number {
  return engine[WORLD].clock.version;
}

/** How many planned starts of the default partition stand as they are. The simulation checks the others afresh. */
export function freshStarts(engine: Engine): number {
  const partition = engine[WORLD].partitions.get(DEFAULT_PARTITION);
  return partition === undefined ? 0 : timelineOf(partition).freshStarts;
}

/** How many things a copy would hold. */
export function sizeOf(engine: Engine): number {
  const { nodes, applications, partitions } = engine[WORLD];
  let size = nodes.size + applications.size;
  for (const { root } of partitions.values()) size += root.pendingAsks;
  for (const { allocations } of nodes.values()) size += allocations.length;
  return size;
}

export function isWaitingIn(engine: Engine, { application: id, key }: Subject): boolean {
  const application = engine[WORLD].applications.get(id);
  if (key === undefined) return application !== undefined && application.pendingAsks > 0;
  const ask = application?.find(key)?.ask;
  return ask !== undefined && isWaiting(ask);
}

/** Returns a test of whether no waiting would let a subject start. Alike subjects share one walk over the nodes. */
export function hopelessnessIn(engine: Engine): (subject: Subject) => boolean {
  const evidence = new Evidence();
  return ({ application: id, key }) => {
    const application = engine[WORLD].applications.get(id);
    const ask =
      application && (key === undefined ? kindsOf(application, 1).kinds[0]?.first : application.find(key)?.ask);
    return ask !== undefined && isWaiting(ask) && obstaclesOf(ask, evidence)[0]?.permanent === true;
  };
}

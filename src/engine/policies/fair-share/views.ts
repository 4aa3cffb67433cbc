import type { Application } from '../../model/application.js';
import type { Queue } from '../../model/queue.js';
import type { World } from '../../model/world.js';
import { compareApplications } from '../../pending/order.js';
import { workOf } from '../../pending/pending-queue.js';
import type { ShareView, Yielding } from '../../public/shares.js';
import { Account, guaranteeOf } from './account.js';
import { FairShare } from './fair-share.js';

export function* eachShare(world: World): Iterable<ShareView> {
  for (const account of [...world.partitions.values()].flatMap((partition) => [
    ...partition.stateOf(FairShare).accounts.values(),
  ])) {
    if (account.members > 0 || !account.isForgotten) yield viewOf(account);
  }
}

function viewOf(account: Account): ShareView {
  const { partition, kind, within, name, halfLifeMs, held } = account;
  const { types, clock } = partition.world;
  const queue = kind === 'queue' ? partition.queues.get(name) : undefined;
  const { share, type } = account.dominantAt(clock.now, queue);
  const mean = account.meanNow();
  const used = types.byName.flatMap((each) =>
    (mean[each] ?? 0) > 0 ? [[types.nameOf(each), (mean[each] ?? 0) / types.stepsIn(each)]] : [],
  );
  return {
    partition: partition.name,
    queue: within,
    kind,
    name,
    halfLifeMs,
    share,
    resource: type < 0 ? undefined : types.nameOf(type),
    of: type >= 0 && guaranteeOf(queue, type) > 0 ? 'guarantee' : 'cluster',
    used: Object.fromEntries(used) as ShareView['used'],
    allocated: held.toAmounts(types),
  };
}

/** At each level from the top where past usage puts others first, the one that has used least. */
export function yieldingsOf(application: Application): Yielding[] {
  if (!application.partition.stateOf(FairShare).isOn) return [];
  return [...application.leaf.lineage.toReversed().flatMap(yieldingOfQueue), ...yieldingOfUser(application)];
}

function yieldingOfQueue(queue: Queue): Yielding[] {
  const { parent, path, partition } = queue;
  const account = partition.stateOf(FairShare).accounts.get(path);
  if (parent === undefined || account === undefined) return [];
  const isOfSameTier = (other: Queue): boolean =>
    !parent.settings.sortByPriority || queue.pendingAsks === 0 || other.priority === queue.priority;
  const rival = workOf(parent).children.find((child) => isOfSameTier(child.queue));
  return rival === undefined
    ? []
    : yielding(account, partition.stateOf(FairShare).shareOf(queue) ?? 0, rival.queue.path, rival.share);
}

function yieldingOfUser({ leaf, account, priorities }: Application): Yielding[] {
  if (!(account instanceof Account)) return [];
  let least: Application | undefined;
  for (const rival of leaf.applications) {
    if (rival.pendingAsks === 0 || rival.account === least?.account) continue;
    if (leaf.settings.sortByPriority && rival.priorities.highest !== priorities.highest) continue;
    if (least === undefined || compareApplications(rival, least) < 0) least = rival;
  }
  return least?.account === undefined ? [] : yielding(account, account.share, least.account.name, least.account.share);
}

function yielding({ kind, name, halfLifeMs }: Account, share: number, rival: string, rivalShare: number): Yielding[] {
  return rivalShare < share ? [{ kind, name, share, rival, rivalShare, halfLifeMs }] : [];
}

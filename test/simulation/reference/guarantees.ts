// Who may lose an allocation to whom, by guarantees, fences and priorities.
import {
  fitsLimit,
  GPU,
  isEmpty,
  isModel,
  left,
  plus,
  sharedTypes,
  sizeOf,
  tightest,
  type Amounts,
} from './amounts.js';
import { modelType, suits } from './cards.js';
import { cardsOn } from './flavors.js';
import type { Job } from './jobs.js';
import {
  applicationsIn,
  asksOf,
  claimsOf,
  hasClaim,
  isAllocated,
  isLeaving,
  isPinned,
  isStaying,
  maxOf,
  pathOf,
  subtree,
} from './model.js';
import { totalIn, withGangs } from './model.js';
import type { Ask, Cluster, Queue } from './model.js';
import { newerFirst } from './orders.js';

export const isGuaranteed = (queue: Queue): boolean => !isEmpty(queue.traits.guaranteed);
export const hasGuarantee = (leaf: Queue): boolean => pathOf(leaf).some(isGuaranteed);

/** What counts towards a queue's guarantee once these victims have gone. Overdue tasks do not. */
function remainingUsage(queue: Queue, taken: readonly Ask[]): Amounts {
  const gone = withGangs(taken);
  return totalIn(queue, (each) => isAllocated(each) && !each.termination && !gone.includes(each));
}

/** What counts towards its max once the evictions under way, and these too, are over. */
export const eventualUsage = (queue: Queue, taken: readonly Ask[]): Amounts =>
  plus(
    claimedIn(queue),
    totalIn(queue, (each) => isAllocated(each) && !isLeaving(each) && !taken.includes(each)),
  );

const claimedIn = (queue: Queue): Amounts => claimsOf(asksOf(applicationsIn(queue), hasClaim));

/** The queues on a leaf's path whose guarantees count when this ask preempts. */
function guarantors(leaf: Queue, ask: Ask): Queue[] {
  const own = ask.application.queue;
  const ignored = isGuaranteed(own) ? pathOf(own).slice(1) : [];
  return pathOf(leaf).filter((queue) => isGuaranteed(queue) && !ignored.includes(queue));
}

export const askersRemainder = (ask: Ask, taken: readonly Ask[]): Amounts =>
  tightest(
    guarantors(ask.application.queue, ask).map((queue) =>
      left(queue.traits.guaranteed, plus(remainingUsage(queue, taken), claimedIn(queue))),
    ),
  );

/** A guarantee of certain models gives no claim to other GPUs. */
export const mayClaim = ({ leader, application, demand }: Job): boolean =>
  guarantors(application.queue, leader).every(({ traits: { guaranteed } }) => {
    const gpus = Object.keys(demand).filter((type) => type === GPU || isModel(type));
    return gpus.length === 0 || !Object.keys(guaranteed).some(isModel) || gpus.some((type) => type in guaranteed);
  });

/** What it asks for, and the models that would serve it. */
function wantedBy({ nodes }: Cluster, { demand, members }: Job): Amounts {
  const cards = cardsOn(nodes).filter((card) => members.some((ask) => GPU in ask.size && suits(card, ask)));
  return { ...Object.fromEntries(cards.map(({ model = '' }) => [modelType(model), 1n])), ...demand };
}

const remainder = (queue: Queue, taken: readonly Ask[]): Amounts =>
  left(queue.traits.guaranteed, remainingUsage(queue, taken));

/** Whether the job's leaf has a guarantee of its own, with room for all of it. */
export const fitsOwnGuarantee = ({ application, leader, demand }: Job): boolean =>
  isGuaranteed(application.queue) && fitsLimit(demand, askersRemainder(leader, []));

/** The victims that are `charged` count as the asker's usage, under each guarantee that the two share. */
export function canSpare(cluster: Cluster, job: Job, victim: Ask, taken: readonly Ask[], charged = taken): boolean {
  if (withGangs(taken).includes(victim)) return true;
  const [{ leader }, demand] = [job, wantedBy(cluster, job)];
  const leaf = victim.application.queue;
  const [queues, askers] = [guarantors(leaf, leader), pathOf(leader.application.queue)];
  const types = sharedTypes(sizeOf(withGangs([victim])), demand);
  const ownCounts = types.some((type) => type in leaf.traits.guaranteed);
  const isOver = (queue: Queue) => {
    const after = left(remainder(queue, [...taken, victim]), sizeOf(askers.includes(queue) ? charged : []));
    return types.some((type) => type in after && after[type]! <= 0n);
  };
  return queues.length === 0 || (ownCounts ? [leaf] : queues).some(isOver);
}

/** The victims taken so far are charged to the asking leaf. */
export const fitsAsker = (ask: Ask, victim: Ask, taken: readonly Ask[], charged = taken): boolean =>
  fitsLimit(victim.size, left(askersRemainder(ask, [...taken, victim]), sizeOf(charged)));

function scopeOf(cluster: Cluster, { leader: ask, demand }: Job): Queue {
  const isScope = (queue: Queue) => {
    const max = tightest(pathOf(queue).map((each) => maxOf(cluster, each)));
    return (
      queue.traits.settings.preemptionPolicy === 'fence' || !fitsLimit(demand, left(max, eventualUsage(queue, [])))
    );
  };
  return pathOf(ask.application.queue).find(isScope) ?? cluster.root;
}

/** The highest priority that the ask can evict from a leaf. */
function threshold(ask: Ask, leaf: Queue): number {
  const [up, down] = [pathOf(ask.application.queue), pathOf(leaf).reverse()];
  let value = ask.priority;
  for (const { traits } of up.filter((queue) => !down.includes(queue))) {
    value = traits.settings.priorityOffset + (traits.settings.priorityFence ? 0 : value);
  }
  let fenced = false;
  for (const { traits } of down.filter((queue) => !up.includes(queue))) {
    if (!traits.settings.priorityFence) value -= traits.settings.priorityOffset;
    else if (traits.settings.priorityOffset > value) return -Infinity;
    else fenced = true;
  }
  return fenced ? Infinity : value;
}

export const isEvictable = (victim: Ask, wanted: Amounts): boolean =>
  isStaying(victim) && !isPinned(victim) && sharedTypes(victim.size, wanted).length > 0;

export const optedOut = (ask: Ask): number => Number(ask.spec.preemptible === false);
export const originates = (ask: Ask): number => Number(ask.spec.originator === true);

export const harmOf = (victims: readonly Ask[]): number =>
  2 * Number(victims.some(optedOut)) + Number(victims.some(originates));

/** In victim order. A whole gang has the highest priority of its members. */
export function candidatesFor(cluster: Cluster, job: Job): Ask[] {
  const { leader: ask, demand } = job;
  const isExposed = (leaf: Queue) => {
    if (leaf === ask.application.queue || leaf.traits.settings.preemptionPolicy === 'disabled') return false;
    const queues = guarantors(leaf, ask);
    return (
      queues.length === 0 ||
      queues.some((queue) =>
        Object.entries(remainder(queue, [])).some(([type, amount]) => type in wantedBy(cluster, job) && amount < 0n),
      )
    );
  };
  return subtree(scopeOf(cluster, job))
    .filter((leaf) => leaf.applications.length > 0 && isExposed(leaf))
    .flatMap((leaf) =>
      asksOf(
        leaf.applications,
        (each) =>
          isEvictable(each, demand) && withGangs([each]).every(({ priority }) => priority <= threshold(ask, leaf)),
      ),
    )
    .sort((a, b) => optedOut(a) - optedOut(b) || originates(a) - originates(b) || newerFirst(a, b));
}

// Evicting for one ask: on behalf of its queue's guarantee, or on the node that it requires.
import { compare, fitsLimit, left, minus, plus, sharedTypes, sizeOf } from './amounts.js';
import type { Amounts } from './amounts.js';
import { chargeIn, fitsOn, heldIn } from './cards.js';
import { askersRemainder, canSpare, eventualUsage, fitsAsker, hasGuarantee } from './guarantees.js';
import { harmOf, isEvictable, mayClaim, optedOut } from './guarantees.js';
import { endsInTime, type Job } from './jobs.js';
import { preempt, reserve, unreserve } from './life-cycle.js';
import {
  asksOf,
  available,
  couldBeFreed,
  couldHold,
  graceOf,
  hasCardsFor,
  hasClaim,
  isLeaving,
  isPending,
  isPinned,
  maxOf,
  neverEnds,
  pathOf,
} from './model.js';
import { permits, RETRY_MS, withGangs, without, type Ask, type Cluster, type Node, type Queue } from './model.js';
import { newerFirst } from './orders.js';
import { canTake, type Site } from './placing.js';
import { makesRoom, targetCards } from './target-cards.js';

interface Plan {
  readonly node: Node;
  readonly victims: readonly Ask[];
}

export const firstAttemptAt = (ask: Ask): number =>
  ask.createdAt + ask.application.queue.traits.settings.preemptionDelayMs;

export const nextAttemptAt = (ask: Ask): number =>
  Math.max(firstAttemptAt(ask), (ask.lastAttemptAt ?? -Infinity) + RETRY_MS);

export const mayPreempt = (cluster: Cluster, ask: Ask): boolean =>
  cluster.config.preemption && ask.spec.mayPreempt !== false && !isPinned(ask) && !hasClaim(ask);

/** Before guarantees change: asks that had none to claim count as having tried all along. */
export function bookSkippedAttempts(cluster: Cluster, leaves: readonly Queue[]): void {
  for (const leaf of leaves.filter((each) => !hasGuarantee(each))) {
    for (const ask of asksOf(leaf.applications, (each) => isPending(each) && mayPreempt(cluster, each))) {
      const due = nextAttemptAt(ask);
      if (due <= cluster.now) ask.lastAttemptAt = cluster.now - ((cluster.now - due) % RETRY_MS);
    }
  }
}

/** The node once these victims have gone, and all that is being stopped already. */
export function eventualSite(node: Node, taken: readonly Ask[]): Site {
  const isGone = (each: Ask) => isLeaving(each) || taken.includes(each);
  const freed = [...node.asks.filter(isGone), ...node.foreign.filter(({ goneBy }) => goneBy !== undefined)];
  return { node, room: plus(available(node), sizeOf(freed)), occupants: node.asks.filter((each) => !isGone(each)) };
}

const nodeWillTake = (cluster: Cluster, ask: Ask, node: Node, taken: readonly Ask[]): boolean =>
  canTake(cluster, ask, eventualSite(node, taken));

/** The types in which one of the job's queues would still lack room. */
export const queueShortfall = (cluster: Cluster, { application, demand }: Job, taken: readonly Ask[]): string[] =>
  pathOf(application.queue).flatMap((queue) => {
    const room = left(maxOf(cluster, queue), eventualUsage(queue, taken));
    return sharedTypes(demand, room).filter((type) => demand[type]! > room[type]!);
  });

/** Last chosen first, lets off each victim, or whole gang, that the others make needless. Returns all that go. */
export function spareNeedless(victims: readonly Ask[], suffice: (victims: readonly Ask[]) => boolean): readonly Ask[] {
  const units = victims.filter((victim, index) => !withGangs(victims.slice(0, index)).includes(victim));
  const spare = (kept: Ask[], unit: Ask) => (suffice(withGangs(without(kept, unit))) ? without(kept, unit) : kept);
  return withGangs(units.reduceRight(spare, units));
}

function carryOut(cluster: Cluster, ask: Ask, size: Amounts, { node, victims }: Plan, act: string): true {
  cluster.note(victims.length > 0 ? act : 'claim without victims');
  for (const victim of victims) preempt(cluster, victim);
  reserve(cluster, ask, node);
  openClaim(cluster, ask, size, victims);
  return true;
}

export function openClaim(cluster: Cluster, ask: Ask, size: Amounts, victims: readonly Ask[]): void {
  ask.application.hasUserSlot = true;
  ask.claim = { size, victims: [...victims], endsAt: victims.length === 0 ? cluster.now + RETRY_MS : undefined };
}

/** Changes nothing, and returns what carries it out. */
export function preemptForQueue(cluster: Cluster, job: Job, candidates: Ask[]): (() => true) | undefined {
  const ask = job.leader;
  const { size } = ask;
  if (!mayClaim(job) || !fitsLimit(size, askersRemainder(ask, candidates))) return undefined;
  const plan = chooseNode(cluster, job, candidates);
  if (plan === undefined) return undefined;

  const victims = [...plan.victims];
  const queuesWillTake = (taken: readonly Ask[]) => queueShortfall(cluster, job, taken).length === 0;
  for (const victim of candidates) {
    if (queuesWillTake(victims)) break;
    const helps = queueShortfall(cluster, job, victims).some((type) => type in victim.size);
    const charged = victims.slice(plan.victims.length);
    if (victims.includes(victim) || !helps || !canSpare(cluster, job, victim, victims, charged)) continue;
    if (!fitsAsker(ask, victim, victims, charged)) break;
    victims.push(victim);
  }
  const suffice = (taken: readonly Ask[]) => nodeWillTake(cluster, ask, plan.node, taken) && queuesWillTake(taken);
  if (!suffice(victims)) return undefined;
  const needed = spareNeedless(victims, suffice);
  return () => {
    if (needed.length > 1 && needed.every((victim) => heldIn(victim.size).some(({ share }) => share < 1)))
      cluster.note('preemption for cards');
    for (const other of without(plan.node.reservations, ask)) unreserve(other);
    return carryOut(cluster, ask, size, { node: plan.node, victims: needed }, 'queue preemption');
  };
}

/** An ordinary reservation gives way to a higher priority, unless its ask has itself preempted. */
export const yieldsTo = ({ now }: Cluster, node: Node, ask: Ask): boolean =>
  endsInTime(ask, node, now + Math.max(0, ...node.asks.map(graceOf))) &&
  node.reservations.every(
    (other) => other === ask || (!isPinned(other) && !hasClaim(other) && other.priority < ask.priority),
  );

function chooseNode(cluster: Cluster, job: Job, candidates: Ask[]): Plan | undefined {
  const plans = cluster.nodes
    .filter((node) => !node.drained && yieldsTo(cluster, node, job.leader))
    .flatMap((node) => planOn(cluster, job, node, candidates) ?? []);
  const harm = ({ victims }: Plan) => (cluster.permit === undefined ? 0 : harmOf(withGangs(victims)));
  const count = ({ victims }: Plan) => withGangs(victims).length;
  return plans.sort((a, b) => harm(a) - harm(b) || count(a) - count(b) || compare(a.node.id, b.node.id))[0];
}

/** Those that free what the node lacks come first. The others go only if a constraint objects to them. */
function planOn(cluster: Cluster, job: Job, node: Node, candidates: Ask[]): Plan | undefined {
  const ask = job.leader;
  const victims: Ask[] = [];
  const takeWhere = (helps: (victim: Ask) => boolean) => {
    for (const victim of candidates.filter((each) => each.node === node)) {
      if (victims.includes(victim) || !helps(victim) || !canSpare(cluster, job, victim, victims)) continue;
      if (!fitsAsker(ask, victim, victims)) return;
      victims.push(victim);
    }
  };
  const room = () => eventualSite(node, victims).room;
  const spared = candidates.filter((each) => each.node === node && canSpare(cluster, job, each, []));
  const targets = targetCards(ask, node, room(), spared);
  takeWhere((victim) => makesRoom(victim, ask, node, room(), targets));
  if (fitsOn(ask, node, room())) takeWhere(() => !nodeWillTake(cluster, ask, node, victims));
  return nodeWillTake(cluster, ask, node, victims) ? { node, victims } : undefined;
}

/** Ordinary ones go first, then those that opted out, then originators. */
const protection = (ask: Ask): number => (ask.spec.originator ? 2 : optedOut(ask));

const evictableFor = (ask: Ask, node: Node): Ask[] =>
  node.asks.filter((each) => isEvictable(each, ask.size) && each.priority <= ask.priority);

/** Only room may be lacking, or what an ask for a required node can evict. */
export function isWorthHolding(cluster: Cluster, ask: Ask, node: Node): boolean {
  if (!isPinned(ask)) {
    // Foreign usage that is in the way may end, so the reservation gets its hour.
    return (
      hasCardsFor(ask, node) &&
      endsInTime(ask, node, cluster.now) &&
      permits(cluster, ask, node) &&
      (couldBeFreed(ask, node, neverEnds) || !couldHold(ask, node))
    );
  }
  return permits(cluster, ask, node, eventualSite(node, evictableFor(ask, node)).occupants);
}

export function preemptOnRequiredNode(cluster: Cluster, ask: Ask, node: Node): boolean {
  if (hasClaim(ask)) return false;
  const room = node.reservations
    .filter(hasClaim)
    .reduce((rest, rival) => minus(rest, chargeIn(rival, node, rest) ?? rival.size), eventualSite(node, []).room);
  const suffice = (taken: readonly Ask[]) =>
    fitsOn(ask, node, plus(room, sizeOf(taken.filter((victim) => victim.node === node)))) &&
    permits(cluster, ask, node, eventualSite(node, taken).occupants);
  const candidates = evictableFor(ask, node).sort(
    (a, b) => protection(a) - protection(b) || a.priority - b.priority || newerFirst(a, b),
  );
  const victims: Ask[] = [];
  for (const victim of candidates) if (!suffice(victims)) victims.push(victim);
  if (victims.length === 0 || !suffice(victims)) return false;
  return carryOut(
    cluster,
    ask,
    ask.size,
    { node, victims: spareNeedless(victims, suffice) },
    'required-node preemption',
  );
}

// Queue maxima and user and group limits: how much room each leaves, and whether one more application may run.
import type { LimitConfig } from '../../../src/config/index.js';
import { isEmpty, left, minus, positive, sizeOf, tightest, type Amounts } from './amounts.js';
import { applicationsIn, asksOf, claimsOf, hasClaim, isAllocated, isLeaving, maxOf, pathOf } from './model.js';
import type { Application, Cluster, Queue } from './model.js';

/** A limit, and the applications that share it. */
export interface Budget {
  readonly max: Amounts;
  readonly maxApplications: number;
  readonly members: readonly Application[];
}

export const groupLimit = (queue: Queue, group: string | undefined): LimitConfig | undefined =>
  queue.limits.find(({ groups }) => group !== undefined && groups.includes(group));

const userLimit = ({ limits }: Queue, user: string): LimitConfig | undefined =>
  limits.find(({ users }) => users.includes(user)) ?? limits.find(({ users }) => users.includes('*'));

export function chooseGroup({ queue, groups }: Application): string | undefined {
  return pathOf(queue)
    .flatMap(({ limits }) => limits.flatMap((limit) => limit.groups))
    .find((group) => group === '*' || groups.includes(group));
}

export const queueBudgets = (cluster: Cluster, queues: readonly Queue[]): Budget[] =>
  queues.map((queue) => ({
    max: maxOf(cluster, queue),
    maxApplications: queue.traits.maxApplications,
    members: applicationsIn(queue),
  }));

export function userBudgets({ queue: leaf, spec, group }: Application): Budget[] {
  const budgets: Budget[] = [];
  for (const queue of pathOf(leaf).filter(({ limits }) => limits.length > 0)) {
    const add = (limit: LimitConfig | undefined, shares: (other: Application) => boolean) => {
      if (limit === undefined) return;
      const members = applicationsIn(queue).filter(shares);
      budgets.push({ max: limit.maxResources, maxApplications: limit.maxApplications, members });
    };
    add(userLimit(queue, spec.user), (other) => other.spec.user === spec.user);
    add(groupLimit(queue, group), (other) => other.group === group);
  }
  return budgets;
}

/** Room that evictions have freed for an ask with a claim is hidden from all other asks. */
export function headroom(budgets: readonly Budget[], claimed: boolean): Amounts {
  const rooms: Amounts[] = [];
  for (const { max, members } of budgets) {
    if (isEmpty(max)) continue;
    const room = left(max, sizeOf(asksOf(members, isAllocated)));
    const claims = claimed ? [] : asksOf(members, hasClaim);
    const hidden = claims.length > 0 && positive(minus(claimsOf(claims), sizeOf(asksOf(members, isLeaving))));
    rooms.push(hidden ? left(room, hidden) : room);
  }
  return rooms.length === 1 ? rooms[0]! : tightest(rooms);
}

/** The limits on the number of applications, and a Starting neighbour, hold back only those that are Accepted. */
export function mayRun(cluster: Cluster, application: Application): boolean {
  if (application.state !== 'Accepted') return application.state !== 'Resuming' && application.state !== 'Failing';
  if (application.queue.applications.some(({ state }) => state === 'Starting')) return false;
  const admit = (budgets: Budget[], slot: 'hasQueueSlot' | 'hasUserSlot') =>
    application[slot] === true ||
    budgets.every(
      ({ maxApplications, members }) =>
        maxApplications === 0 || members.filter((member) => member[slot]).length < maxApplications,
    );
  return (
    admit(queueBudgets(cluster, pathOf(application.queue)), 'hasQueueSlot') &&
    admit(userBudgets(application), 'hasUserSlot')
  );
}

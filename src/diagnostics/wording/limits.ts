// The limits of queues, users and groups.
import type { LimitRef, LimitSource, Shortage, WaitObstacle } from '../../engine/index.js';
import { formatQuantity } from '../../resources/quantity.js';
import {
  amountsIn,
  askForLess,
  describeHolders,
  describeShortages,
  namesOf,
  type WordingContext,
  type Words,
} from './context.js';
import { count, listOf, numberOf } from './units.js';

type Limit = LimitRef & { readonly source: LimitSource };

export function titleOf({ holder, name, queue, source }: LimitRef & Partial<Limit>): string {
  if (holder === 'group' && source === 'named') return `group limit of ${name} on ${queue}`;
  return `${holder} limit on ${queue}`;
}

/** The jobs that the limit counts. */
function jobsUnder({ holder, name, queue, source }: Limit): string {
  if (holder === 'queue') return `jobs in ${queue}`;
  if (holder === 'user') return `${name}'s jobs in ${queue}`;
  return source === 'named' ? `group ${name}'s jobs in ${queue}` : `the jobs in ${queue} that share this limit`;
}

/** Where in `queues.yaml` the key is. */
function placeOf(key: string, { holder, name, queue, source }: Limit): string {
  if (holder !== 'queue') return `${key} of the limit for ${holder} ${source === 'named' ? name : '"*"'} on ${queue}`;
  return source === 'named' ? `${key} of ${queue}` : `${key} of the child template or tag that ${queue} is made from`;
}

/** `vcore to 5500m`: what the limit would have to be, exactly and as `queues.yaml` takes it. */
export function enoughFor(shortages: readonly Shortage[]): string {
  return listOf(
    shortages.map(({ resource, limit, missing }) => {
      // A limit on GPUs is a whole number.
      const more = typeof missing === 'number' ? BigInt(Math.ceil(missing)) : missing;
      return `${resource} to ${formatQuantity(resource, BigInt(limit) + more)}`;
    }),
  );
}

export function wordResourceLimit(obstacle: WaitObstacle & { kind: 'resource-limit' }, context: WordingContext): Words {
  const { shortages, holders, permanent, holder } = obstacle;
  const key = holder === 'queue' ? 'resources.max' : 'maxresources';
  const first = permanent
    ? askForLess(shortages)
    : `wait for ${jobsUnder(obstacle)} to free ${amountsIn(shortages, 'missing')}`;
  return {
    summary: `${titleOf(obstacle)} (${namesOf(shortages)})`,
    message: `${titleOf(obstacle)}: ${describeShortages(shortages)}`,
    details: permanent ? [] : describeHolders(holders, context),
    remedy: `${first}, or raise ${enoughFor(shortages)} in ${placeOf(key, obstacle)}`,
  };
}

export function wordApplicationLimit(
  obstacle: WaitObstacle & { kind: 'application-limit' },
  context: WordingContext,
): Words {
  const { running, max, holders } = obstacle;
  const wait = `wait for ${numberOf(running - max + 1)} of ${jobsUnder(obstacle).replace(/^jobs/, 'the jobs')} to end`;
  return {
    summary: `${titleOf(obstacle)} (${count(max, 'job')} at a time)`,
    message: `${titleOf(obstacle)}: ${count(max, 'job')} at a time, and ${numberOf(running)} running`,
    details: describeHolders(holders, context),
    remedy: `${wait}, or raise ${placeOf('maxapplications', obstacle)} to ${running + 1}`,
  };
}

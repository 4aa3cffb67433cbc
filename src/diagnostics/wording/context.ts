// What the wording needs beyond the engine's explanation, and the phrases that several obstacles share.
import type { Holder, Holders, Shortage } from '../../engine/index.js';
import { fromSteps, toSteps, type Amount } from '../../resources/gpus.js';
import { amountOf, amountsOf, count, figureOf, listOf, nameOf, onceEach, spanOf } from './units.js';

/** What the back end knows of another job, as far as the caller may see. */
export interface JobFacts {
  readonly name: string | null;
  readonly command: readonly string[] | null;
  /** When the tasks that it is running reach their time limit, if they have one. */
  readonly endsBy: number | null;
}

export interface WordingContext {
  readonly now: number;
  /** By id. A job that is not here is known by its id alone. */
  readonly jobs?: ReadonlyMap<string, JobFacts>;
  /** The command that lets a drained node take tasks again, if that is not Allot's own. */
  readonly undrainCommand?: string;
}

/** Each is a clause in lower case, with no full stop. */
export interface Words {
  /** Short enough for a column of a list. */
  readonly summary: string;
  /** The rule and its numbers. */
  readonly message: string;
  readonly details: readonly string[];
  /** What would remove the obstacle. */
  readonly remedy: string;
}

export const plainly = (summary: string, message: string, remedy: string): Words => ({
  summary,
  message,
  details: [],
  remedy,
});

/** In place of the id of a job that the reader may not see. */
export const UNNAMED_JOB = '';

const LONGEST_LABEL = 40;

/** `job 7 (train)`. */
export function jobNamed(id: string, { jobs }: Pick<WordingContext, 'jobs'>): string {
  if (id === UNNAMED_JOB) return 'another job';
  const facts = jobs?.get(id);
  const label = facts?.name ?? facts?.command?.slice(0, LONGEST_LABEL).join(' ');
  if (label === undefined) return `job ${id}`;
  const cut = label.slice(0, LONGEST_LABEL - 3).replace(/\p{Surrogate}$/u, '');
  return `job ${id} (${label.length > LONGEST_LABEL ? `${cut}...` : label})`;
}

export function timeUntil(at: number, { now }: WordingContext): string {
  return spanOf(at - now);
}

export function endingOf(id: string, context: WordingContext): string {
  const endsBy = context.jobs?.get(id)?.endsBy ?? null;
  return endsBy === null ? '' : `, for at most ${timeUntil(endsBy, context)} more`;
}

export function describeHolders({ count: all, largest }: Holders, context: WordingContext): string[] {
  const others = all - largest.length;
  const named = largest.map((holder) => describeHolder(holder, context));
  return others > 0 ? [...named, `${named.length > 0 ? 'and' : 'held by'} ${count(others, 'other job')}`] : named;
}

function describeHolder({ application, user, queue, resources }: Holder, context: WordingContext): string {
  const holding = Object.keys(resources).length > 0 ? `holds ${amountsOf(resources)}` : 'is running';
  return `${jobNamed(application, context)} of ${user} in ${queue} ${holding}${endingOf(application, context)}`;
}

export const isBeyond = ({ needed, limit }: Shortage): boolean => needed > limit;

const once = (shortages: readonly Shortage[]): Shortage[] => onceEach(shortages, ({ missing }) => missing);

/** `6 of 8 GPUs in use, this needs 4`. */
export function describeShortages(shortages: readonly Shortage[]): string {
  return once(shortages).map(describeShortage).join('; ');
}

function describeShortage(shortage: Shortage): string {
  const { resource, needed, limit, used, missing } = shortage;
  const figure = (amount: Amount): string => figureOf(resource, amount);
  const needs = `this needs ${figure(needed)}`;
  if (isBeyond(shortage)) return `${amountOf(resource, limit)}${limit > 0n ? ' in all' : ''}, ${needs}`;
  const steps = (amount: Amount): bigint => toSteps(resource, amount);
  const kept = fromSteps(resource, steps(missing) - (steps(needed) + steps(used) - steps(limit)));
  const promised = kept > 0n ? ` and ${figure(kept)} kept for jobs that have preempted` : '';
  return `${figure(used)} of ${figure(limit)} ${nameOf(resource)} in use${promised}, ${needs}`;
}

export function namesOf(shortages: readonly Shortage[]): string {
  return listOf(once(shortages).map(({ resource }) => nameOf(resource)));
}

export function amountsIn(shortages: readonly Shortage[], field: 'missing' | 'needed' | 'limit'): string {
  return listOf(once(shortages).map((shortage) => amountOf(shortage.resource, shortage[field])));
}

/** How to make the ask small enough for what it is beyond. */
export function askForLess(shortages: readonly Shortage[]): string {
  const bounds = once(shortages.filter(isBeyond)).map(
    ({ resource, limit }) => `${limit > 0n ? 'at most ' : ''}${amountOf(resource, limit)}`,
  );
  return `ask for ${listOf(bounds)}`;
}

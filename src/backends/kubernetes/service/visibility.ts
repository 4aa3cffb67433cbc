// Whoever may list the pods of a namespace may see its jobs.
import { Refusal, type Caller } from '../../../runtime/callers.js';
import type { Reviews } from './reviews.js';

export interface Visibility {
  readonly seesAll: boolean;
  has(namespace: string): boolean;
}

const ASKED_AT_ONCE = 8;
const SEES_ALL: Visibility = { seesAll: true, has: () => true };

/** It has none but `namespaces`, unless it has all. */
export async function visibilityOf(
  reviews: Reviews,
  caller: Caller,
  namespaces: Iterable<string>,
): Promise<Visibility> {
  if (await reviews.mayListPods(caller)) return SEES_ALL;
  const [unasked, seen] = [new Set(namespaces).values(), new Set<string>()];
  async function askSome(): Promise<void> {
    for (const namespace of unasked) if (await reviews.mayListPods(caller, namespace)) seen.add(namespace);
  }
  await Promise.all(Array.from({ length: ASKED_AT_ONCE }, askSome));
  return { seesAll: false, has: (namespace) => seen.has(namespace) };
}

export function forbiddenIn({ user }: Caller, namespace?: string): Refusal {
  const where = namespace === undefined ? 'all namespaces' : `namespace ${namespace}`;
  return new Refusal('forbidden', `This needs the right to list pods in ${where}, which ${user} lacks`);
}

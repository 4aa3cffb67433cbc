// What keeps a task from starting, other than the engine's checks.
import type { LimitRef } from '../../engine/index.js';
import { titleOf } from './limits.js';
import { plainly, type WordingContext, type Words } from './context.js';
import type { Table } from './table.js';
import { count } from './units.js';

export type Hold = { readonly permanent: boolean } & (
  | { readonly kind: 'on-hold'; readonly by: string }
  | { readonly kind: 'throttle'; readonly throttle: number }
  | { readonly kind: 'gated' }
  /** `unmet` is what no node, present or future, can give it. `uncountable` is a request that the engine refuses. */
  | { readonly kind: 'admitting' | 'unmet' | 'uncountable'; readonly message: string }
  | { readonly kind: 'gang' }
  /** `misdeclared` is a fault in its annotations. `regrouping` is a whole gang between two tries. */
  | { readonly kind: 'misdeclared' | 'no-pod-group' | 'invalid-quota' | 'regrouping'; readonly message: string }
  /** The limit has room for it now, but not once those ahead of it have nodes. */
  | (LimitRef & { readonly kind: 'limit-ahead' })
  | { readonly kind: 'binding'; readonly node: string }
  | { readonly kind: 'bind-failed'; readonly node: string; readonly message: string }
);

const clauseOf = (sentence: string): string =>
  sentence.replace(/^[A-Z](?![A-Z])(?!llot)/, (first) => first.toLowerCase()).replace(/\.$/, '');

export const HOLDS: Table<Hold, Words, WordingContext> = {
  'on-hold': ({ by }) => plainly(`held by ${by}`, `user ${by} has put it on hold`, '`allot release` lets it start'),
  throttle: ({ throttle }) =>
    plainly(
      `at most ${count(throttle, 'task')} at a time`,
      `its array lets at most ${count(throttle, 'task')} run at a time`,
      'wait for its earlier tasks to end',
    ),
  gated: () => plainly('scheduling gates', 'it has scheduling gates', 'empty its spec.schedulingGates'),
  admitting: ({ message }) => plainly('not admitted yet', clauseOf(message), 'wait; it is tried again by itself'),
  unmet: ({ message }) =>
    plainly(message, `no node can take it, and no new node could: ${message}`, 'put that right, or change the pod'),
  uncountable: ({ message }) => plainly('its request is refused', clauseOf(message), 'change its requests'),
  gang: () =>
    plainly(
      'its gang is not placed yet',
      'it starts once all the placeholders of its gang are bound',
      "wait for the gang's placeholders to be placed, or for the gang to time out",
    ),
  misdeclared: ({ message }) =>
    plainly('its annotations are refused', clauseOf(message), 'put that right; a pod that waits is read again'),
  'no-pod-group': ({ message }) =>
    plainly('no PodGroup', clauseOf(message), "create the PodGroup in the pod's namespace"),
  'invalid-quota': ({ message }) =>
    plainly(
      "its namespace's quota is malformed",
      clauseOf(message),
      'have an administrator correct or remove the annotation',
    ),
  regrouping: ({ message }) =>
    plainly('its gang starts afresh', clauseOf(message), 'wait; the whole gang is tried again by itself'),
  'limit-ahead': (limit) =>
    plainly(
      `${titleOf(limit)} (after those ahead)`,
      `${titleOf(limit)}: the tasks ahead of it will use up the limit, so more nodes would not start it`,
      'wait for its turn, or raise the limit',
    ),
  binding: ({ node }) =>
    plainly(
      'being bound',
      `it has room on node ${node}, and is being bound there with any volumes that it claims`,
      'wait; the events of its claims say how far they are',
    ),
  'bind-failed': ({ node, message }) =>
    plainly(
      'its bind failed',
      `binding it to node ${node} failed: ${clauseOf(message)}`,
      'remove that cause; the bind is tried again, at longer and longer intervals',
    ),
};

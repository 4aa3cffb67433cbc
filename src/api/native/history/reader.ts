// The history as one caller may see it.
import type { JobRef } from '../../../history/queries/jobs.js';
import type { History } from '../../../runtime/history/index.js';
import { Refusal, type Caller } from '../../../runtime/callers.js';
import { fullQueuePath } from '../../../runtime/queue-names.js';
import type { Services } from '../context.js';

export interface Reader {
  readonly read: History['read'];
  /** Pass it to every query. */
  readonly namespaces: JobRef['namespaces'];
}

export function requireHistory({ history }: Services): History {
  if (history === undefined) throw new Refusal('unsupported', 'A shadow keeps no history');
  return history;
}

export async function readerFor(services: Services, caller: Caller): Promise<Reader> {
  const { read } = requireHistory(services);
  const namespaces = await services.privacy?.namespacesSeenBy(caller, () => read('listNamespaces', undefined));
  return { read, namespaces };
}

export function ownerOf({ user, queue }: { user?: string; queue?: string }): { user?: string; queue?: string } {
  return { user, queue: queue && fullQueuePath(queue) };
}

export function requireOrder({ since = -Infinity, until = Infinity }: { since?: number; until?: number }): void {
  if (since >= until) throw new Refusal('invalid', 'since: must be before `until`');
}

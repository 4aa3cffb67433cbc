import { isDeepStrictEqual } from 'node:util';
import pRetry from 'p-retry';
import type { Client } from './client.js';
import { hasStatus } from './errors.js';

const MOST_RETRIES = 9;

/** Edits an object that other replicas may edit at the same time. After a conflict, it edits their version instead. */
export function revise<Stored>(
  client: Client,
  path: string,
  edit: (found: Stored) => Stored | Promise<Stored>,
): Promise<{ stored: Stored; wasWritten: boolean }> {
  return pRetry(
    async () => {
      const found = await client.request<Stored>({ path });
      const body = await edit(found);
      if (isDeepStrictEqual(body, found)) return { stored: found, wasWritten: false };
      const stored = await client.request<Stored>({ method: 'PUT', path, body, urgency: 'prompt', ungated: true });
      return { stored, wasWritten: true };
    },
    { retries: MOST_RETRIES, minTimeout: 0, shouldRetry: ({ error }) => hasStatus(error, 409) },
  );
}

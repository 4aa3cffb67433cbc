import { isDeepStrictEqual } from 'node:util';
import type { Client } from './client.js';
import { hasStatus } from './errors.js';

const MOST_TRIES = 10;

/** Edits an object for which replicas race. A write names the version that it read, so the loser reads the winner's. */
export async function revise<Stored>(
  client: Client,
  path: string,
  edit: (found: Stored) => Stored | Promise<Stored>,
): Promise<{ stored: Stored; wasWritten: boolean }> {
  for (let tries = 1; ; tries++) {
    const found = await client.request<Stored>({ path });
    const body = await edit(found);
    if (isDeepStrictEqual(body, found)) return { stored: found, wasWritten: false };
    try {
      const stored = await client.request<Stored>({ method: 'PUT', path, body, urgency: 'prompt', ungated: true });
      return { stored, wasWritten: true };
    } catch (error) {
      if (!hasStatus(error, 409) || tries === MOST_TRIES) throw error;
    }
  }
}

// A few days of made-up history, recent enough to be within the retention.
import { Connection } from '../../src/history/connection.js';
import type { RunUpdate } from '../../src/history/model.js';
import { allocation, DAY, GPU, HOUR, MINUTE, run, startWriting } from '../history/support/records.js';

/** Midnight UTC, ten days ago. */
export const D0 = (Math.floor(Date.now() / DAY) - 10) * DAY;
export const dateOf = (at: number) => new Date(at).toISOString().slice(0, 10);
export const FORMULA = '=1+1;@SUM(A1)';
/** Times its three hours, this has more digits than a double. */
export const MEMORY = 2 ** 40 + 1;

const TRAINING = { vcore: 4000, [GPU]: 2 };
const STARTED = D0 + 22 * HOUR;

export const PAST: RunUpdate[] = [
  // From 22:00 until it is preempted at 01:00, and then from 03:00 until 04:00.
  run('901', {
    name: 'Train',
    queue: 'root.research.vision',
    group: 'ml',
    submittedAt: STARTED - 41 * MINUTE,
    allocations: [
      allocation(STARTED, STARTED + 3 * HOUR, {
        key: '0',
        outcome: 'preempted',
        resources: TRAINING,
        askedAt: STARTED - 41 * MINUTE,
        waits: { node: 3 * MINUTE, 'user-limit': 38 * MINUTE },
        preemptedFor: { application: '902', key: '0' },
      }),
      allocation(STARTED + 5 * HOUR, STARTED + 6 * HOUR, { key: '0', attempt: 2, resources: TRAINING }),
    ],
    waitCount: { since: 0, until: STARTED + 6 * HOUR, waits: { node: 123 * MINUTE, 'user-limit': 38 * MINUTE } },
    end: {},
  }),
  run('902', {
    name: 'serve',
    user: 'bob',
    queue: 'root.prod',
    submittedAt: D0 + DAY,
    allocations: [allocation(D0 + DAY + HOUR, D0 + DAY + 4 * HOUR + 1, { key: '0', resources: { memory: MEMORY } })],
    end: { at: D0 + DAY + 5 * HOUR, outcome: 'failed', exitCode: 3 },
  }),
  run('903', {
    user: FORMULA,
    submittedAt: D0 + DAY,
    allocations: [allocation(D0 + DAY, D0 + DAY + HOUR, { resources: { vcore: 500 } })],
    end: {},
  }),
  // The same id again.
  run('902', {
    origin: 'second',
    user: 'carol',
    submittedAt: D0 + 3 * DAY,
    longestWithdrawn: { 'queue-limit': HOUR },
    end: { at: D0 + 3 * DAY + HOUR, outcome: 'cancelled' },
  }),
];

export async function seed(location: string, runs = PAST, lost?: number) {
  const connection = new Connection(location);
  const { perform } = connection;
  await (
    await startWriting(perform)
  )({ runs });
  const batch = { runs: [], nodes: [], configurations: [] };
  await perform('record', { writer: 'test', now: D0, batch, lost });
  await connection.close();
  return location;
}

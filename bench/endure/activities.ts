// What a busy server's users, dashboards and operator do. Each activity cleans up after itself.
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Site } from './site.js';

/** `turn` differs each time, so that names do not repeat. */
type Activity = (site: Site, turn: number) => Promise<unknown>;

const SMALL = { vcore: 100 };
const READS = [
  '/api/v1/jobs',
  '/api/v1/queues',
  '/api/v1/nodes',
  '/api/v1/events',
  '/api/v1/history/jobs',
  '/api/v1/usage?by=user',
  '/ws/v1/metrics',
  '/ws/v1/partition/default/queues',
  '/ws/v1/partition/default/applications/active',
  '/ws/v1/events/batch?count=100',
  '/ws/v1/applicationhistory/apps?limit=10',
];

export function writeQueues(site: Site, turn: number): string {
  const path = join(site.dir, 'queues.yaml');
  const queues = [
    '{name: default}',
    '{name: single, resources: {max: {vcore: 1}}}',
    '{name: teams, parent: true}',
    `{name: passing${turn}}`,
  ];
  const root = `{name: root, submitacl: '*', queues: [${queues.join(', ')}]}`;
  writeFileSync(
    path,
    `partitions: [{name: default, placementrules: [{name: provided, create: true}], queues: [${root}]}]\n`,
  );
  return path;
}

async function get(site: Site, path: string): Promise<void> {
  const { status, body } = await site.send(path);
  if (status !== 200) throw new Error(`GET ${path}: ${status} ${body}`);
}

async function runToEnd(site: Site, outcome: string, ...job: Parameters<Site['submit']>): Promise<string> {
  const { id, state } = await site.wait(await site.submit(job[0], { resources: SMALL, ...job[1] }));
  if (state !== outcome) throw new Error(`job ${id} ended as ${state}, not as ${outcome}`);
  return id;
}

/** As a client that goes away without a word. */
async function abandon(site: Site, path: string): Promise<void> {
  const signal = AbortSignal.timeout(300);
  await site.send(path, { signal }).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
}

/** Each with how often it is done, beside the others. */
export const ACTIVITIES: readonly (readonly [weight: number, Activity])[] = [
  [20, (site, turn) => runToEnd(site, 'succeeded', 'true', { name: `job-${turn}` })],
  [5, (site, turn) => runToEnd(site, 'succeeded', 'true', { queue: `root.teams.t${turn}` })],
  [2, (site) => runToEnd(site, 'succeeded', 'true', { array: 5 })],
  [2, (site) => runToEnd(site, 'failed', 'exit 3', { retries: 1 })],
  [1, (site) => runToEnd(site, 'failed', '', { output: 'no-file-%j/.' })],
  [1, (site) => runToEnd(site, 'timed-out', 'exec sleep 60', { timeLimitMs: 1000 })],
  [3, async (site) => runToEnd(site, 'succeeded', 'true', { after: [await site.submit('true')] })],
  [3, async (site) => get(site, `/api/v1/jobs/${await site.submit('seq 5000')}/log?follow=true`)],
  [
    4,
    async (site) => {
      const id = await site.submit('exec sleep 60', { queue: 'root.single', array: 20 });
      await Promise.all([
        abandon(site, `/api/v1/jobs/${id}/wait`),
        abandon(site, `/api/v1/jobs/${id}/log?follow=true`),
      ]);
      await get(site, `/api/v1/jobs/${id}/why`);
      await site.cancel(id);
      await site.wait(id);
    },
  ],
  [20, async (site, turn) => site.cancel(await site.submit('true', { resources: { vcore: 1 + (turn % 200) } }))],
  [6, (site, turn) => get(site, READS[turn % READS.length] ?? '')],
  [2, (site, turn) => abandon(site, turn % 2 ? '/api/v1/events/stream' : '/ws/v1/events/stream')],
  [
    2,
    (site, turn) =>
      site.send('/api/v1/jobs', { method: 'POST', body: `{"command":["true"],"cwd":"/","resources":{"r${turn}":1}}` }),
  ],
  [2, (site, turn) => site.send(`/api/v1/jobs/${turn}x`, { headers: { authorization: `Bearer wrong${turn}` } })],
  [
    1,
    async (site) => {
      const socket = connect(Number(new URL(site.url).port), '127.0.0.1').on('error', () => undefined);
      socket.write('POST /api/v1/jobs HTTP/1.1\r\nHost: local');
      await sleep(300);
      socket.destroy();
    },
  ],
  [0.2, (site, turn) => Promise.resolve(writeQueues(site, turn))],
];

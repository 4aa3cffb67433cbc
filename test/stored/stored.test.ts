// Opens the store that each release made, which `make.ts` saved. A field may be added to an answer, but none may change.
import { chmodSync, cpSync, readdirSync, readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { Client } from 'pg';
import { expect, test } from 'vitest';
import { TestServer } from '../cli/harness.js';
import { onBothDatabases, type Database } from '../history/support/databases.js';

const GPU = 'nvidia.com/gpu';
const DAY = ['--since', '2025-06-02', '--until', '2025-06-03'];
const RELEASES = readdirSync(import.meta.dirname).filter((name) => /^\d/.test(name));

async function open(sample: string, database: Database) {
  const server = TestServer.create();
  cpSync(join(sample, 'data'), server.dataDir, { recursive: true });
  chmodSync(server.dataDir, 0o700);
  const flags = ['--capacity', `vcore=8,memory=8Gi,${GPU}=4`, '--timeline-trust-user-name'];
  if (database.engine === 'postgres') {
    const location = await database.newLocation();
    const client = new Client(location);
    await client.connect();
    await client.query(readFileSync(join(sample, 'history.sql'), 'utf8')).finally(() => client.end());
    flags.push('--history', location);
  }
  return server.start({ flags });
}

onBothDatabases((database) => {
  test.for(RELEASES)('the store of %s gives the answers that it gave then, and takes new jobs', async (release) => {
    const sample = join(import.meta.dirname, release, database.engine);
    const server = await open(sample, database);
    const { url, token } = server.credentials;
    const ask = (path: string) => fetch(url + path, { headers: { authorization: `Bearer ${token}` } });
    const saved = readFileSync(join(sample, 'answers.json'), 'utf8');
    // What still waits, waits for this machine.
    const here = saved.replaceAll('node workstation is', `node ${hostname()} is`);
    // The stored jobs are another user's, and only a job's own user is shown its environment.
    const answers = JSON.parse(here, (key, value: unknown) => (key === 'env' ? null : value));
    for (const [path, answer] of Object.entries<object>(answers)) {
      if (/history\/jobs\/\d+$/.test(path)) {
        // That release gave the wait of the longest task as the job's. The job table has the job's own times.
        const { waitedMs, ranMs } = await server.get(`/jobs/${answer.id}`);
        Object.assign(answer, {
          longestWaitMs: answer.waitedMs,
          longestWaits: answer.waits,
          waitedMs,
          ranMs,
          waits: {},
        });
      }
      expect(await (await ask(path)).json(), path).toMatchObject(answer);
    }

    const domain = await fetch(`${url}/ws/v1/timeline/domain/team?user.name=alice`);
    expect(await domain.json()).toMatchObject({ owner: 'alice', readers: 'alice,bob dev', writers: '*' });

    const jobs = await server.json('history', ...DAY);
    expect(jobs.map(({ name, user, queue, state, allocations }) => [name, user, queue, state, allocations])).toEqual([
      ['later', 'alice', 'root.research', 'waiting', 0],
      ['größer', 'alice', 'root.default', 'cancelled', 1],
      ['serve', 'alice', 'root.urgent', 'succeeded', 1],
      ['tune', 'alice', 'root.research', 'succeeded', 2],
      ['train', 'alice', 'root.research', 'succeeded', 2],
      ['endless', 'bob', 'root.default', 'timed-out', 1],
      ['flaky', 'bob', 'root.default', 'failed', 2],
      ['prepare', 'bob', 'root.default', 'succeeded', 3],
    ]);
    expect(await server.get('/jobs/4')).toMatchObject({ gang: 2, timeLimitMs: 3_600_000 });
    expect(await server.ok('why', '5')).toContain('preempted for job 6 of alice, in root.urgent');
    expect(await server.ok('logs', '2', '--attempt', '1')).toBe('attempt 1');
    expect(await (await server.fetch('/jobs/4/log?task=1')).text()).toBe('on 2,3\n');

    // The daily totals against the allocations, which are stored apart.
    const held = (id: number) =>
      answers[`/api/v1/history/jobs/${id}/allocations`].items.map(
        ({ resources, startedAt, endedAt }) => resources[GPU] * (endedAt - startedAt),
      );
    const [[first, second], [lost, again], [served]] = [held(4), held(5), held(6)];
    expect((await server.json('usage', '--user', 'alice', ...DAY)).rows).toMatchObject([
      { used: { [GPU]: first + second + lost + again + served }, lostToPreemption: { [GPU]: lost }, preemptions: 1 },
    ]);
    const replayed = await server.json('replay', ...DAY);
    expect(replayed).toMatchObject({ jobs: 7, neverRan: 0 });

    expect((await server.get('/nodes')).items).toMatchObject([{ drained: true }]);
    await server.ok('cancel', '8');
    await server.ok('undrain');
    expect(await server.post({})).toBe('9');
    await server.reaches('9', 'succeeded');
  });
});

// The past that predictions of run times go by: in the store, and on a real server that restarts.
import { expect, test } from 'vitest';
import { RUNS_PER_USER } from '../../src/engine/index.js';
import type { AllocationUpdate } from '../../src/history/model.js';
import { queuesYaml, startServer } from '../cli/harness.js';
import { connectTo, newSqliteLocation, onBothDatabases } from './support/databases.js';
import { allocation, HOUR, MINUTE, run, startWriting, T0 } from './support/records.js';

const ended = (id: string, user: string, ...allocations: AllocationUpdate[]) => run(id, { user, allocations, end: {} });

onBothDatabases((database) => {
  test('a job counts once, by its tasks that ran whole, and only if it had ended by then', async () => {
    const perform = connectTo(await database.newLocation());
    const lasting = (minutes: number, more: Parameters<typeof allocation>[2] = {}) =>
      allocation(T0, T0 + minutes * MINUTE, { resources: { vcore: 1000 }, ...more });
    const member = { timeLimitMs: HOUR, request: { gang: { name: 'all', size: 2 } } };
    const runs = [
      ended('gang', 'ann', lasting(10, member), lasting(20, member)),
      ended('failed', 'bo', lasting(1, { outcome: 'failed' })),
      ended('resumed', 'cy', lasting(2, { outcome: 'preempted' }), lasting(3, { attempt: 2 })),
      ended('lost', 'cy', lasting(2, { outcome: 'lost' })),
      ended('placeholder', 'cy', lasting(2, { isPlaceholder: true })),
      ended('service', 'cy', lasting(2, { request: { endless: true } })),
      ended('future', 'cy', lasting(90)),
      run('withdrawn', { user: 'cy', end: { at: T0, outcome: 'cancelled' } }),
      run('running', { user: 'cy', allocations: [allocation(T0)] }),
      ...Array.from({ length: 50 }, (_, index) => ended(`busy${index}`, 'di', lasting(30 + index / 2))),
    ];
    const write = await startWriting(perform);
    await write({ runs });

    const [first, second, ...others] = await perform('findPastRuns', { until: T0 + HOUR });
    expect([first, second]).toEqual([
      { user: 'bo', timeLimitMs: 0, resources: { vcore: 1000 }, gangSize: 1, ranMs: MINUTE },
      { user: 'ann', timeLimitMs: HOUR, resources: { vcore: 1000 }, gangSize: 2, ranMs: 15 * MINUTE },
    ]);
    const latest = Array.from({ length: RUNS_PER_USER }, (_, index) => ['di', (39 + index / 2) * MINUTE]);
    expect(others.map(({ user, ranMs }) => [user, ranMs])).toEqual(latest);
  });
});

test('a server knows run times from its history, why shows them, and they outlast a restart', async () => {
  const location = newSqliteLocation();
  const config = queuesYaml('{ name: default, properties: { allot.backfill: smart } }');
  const server = await startServer({ config, flags: ['--history', location] });
  const all = { resources: { vcore: 4000 } };
  const [quick, slow] = [
    { ...all, timeLimitMs: 2 * HOUR },
    { ...all, timeLimitMs: HOUR },
  ];
  const done = await server.post(quick);
  await server.reaches(done, 'succeeded');
  const { user } = await server.get(`/jobs/${done}`);
  await server.kill('SIGTERM');
  const long = (index: number) =>
    allocation(Date.now() - 2 * HOUR - index, Date.now() - HOUR - index, { ...slow, outcome: 'timed-out' });
  const write = await startWriting(connectTo(location));
  await write({ runs: Array.from({ length: 20 }, (_, index) => ended(`old${index}`, user, long(index))) }, Date.now());
  await server.start();

  const blocker = await server.post({ ...all, command: ['sh', '-c', `${server.gate('go')}; exit 0`] });
  await server.reaches(blocker, 'running');
  const [first, second] = [await server.post(slow), await server.post(quick)];
  const why = (await server.ok('why', first)).replace(/\s+/g, ' ');
  expect(why).toMatch(/it is predicted to run for about \d\dm( \d+s)? on 100% of the cluster/i);
  expect(why).toMatch(/1 later job waits ahead of it; that job is predicted to run for about (\dm|\d+s)/);

  await server.kill('SIGKILL');
  server.open('go');
  await server.start();
  const [late, early] = [await server.get(`/jobs/${first}/wait`), await server.get(`/jobs/${second}/wait`)];
  expect(early.startedAt).toBeLessThan(late.startedAt);
});

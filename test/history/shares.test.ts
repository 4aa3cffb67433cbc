// The past that fair share goes by: in the store, and on real servers that restart.
import { writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import type { AllocationUpdate } from '../../src/history/model.js';
import { eventually, queuesYaml, startServer, type TestServer } from '../cli/harness.js';
import { Random } from '../simulation/generator/random.js';
import { connectTo, newSqliteLocation, onBothDatabases } from './support/databases.js';
import { allocation, DAY, GPU, HOUR, MINUTE, run, startWriting, T0 } from './support/records.js';

function decayed(allocations: readonly AllocationUpdate[], until: number, halfLifeMs: number) {
  const kept = (time: number) => 0.5 ** (Math.max(0, until - time) / halfLifeMs);
  return allocations.reduce((sum, { startedAt, end }) => sum + kept(end?.at ?? until) - kept(startedAt), 0);
}

onBothDatabases((database) => {
  test('decayed usage is exact for the last days, and near for the days before', async () => {
    const perform = connectTo(await database.newLocation());
    const random = new Random(7);
    const until = T0 + 40 * DAY + 5 * HOUR;
    const drawn = (earliest: number, longest: number) =>
      Array.from({ length: 60 }, () => {
        const startedAt = random.between(earliest, until + HOUR);
        return allocation(startedAt, random.chance(0.05) ? undefined : startedAt + random.between(0, longest));
      });
    const [recent, steady] = [drawn(until - 3 * DAY, 6 * HOUR), drawn(T0, 5 * DAY)];
    const write = await startWriting(perform);
    await write({
      runs: [run('1', { user: 'ann', allocations: recent }), run('2', { user: 'bo', allocations: steady })],
    });

    for (const halfLifeMs of [10 * MINUTE, DAY, 7 * DAY, 3650 * DAY]) {
      const found = await perform('findDecayedUsage', { until, halfLifeMs, isRecounted: true });
      const [ann, bo] = found.toSorted((a, b) => (a.user < b.user ? -1 : 1));
      expect(ann).toMatchObject({ user: 'ann', queue: 'root.default', halfLifeMs });
      expect(ann!.used[GPU]! / decayed(recent, until, halfLifeMs)).toBeCloseTo(1, 4);
      expect(bo!.used.vcore! / 1000 / decayed(steady, until, halfLifeMs)).toBeCloseTo(1, 2);
    }
  });

  test('until a recount, what is open counts only for as long as it was known to run', async () => {
    const perform = connectTo(await database.newLocation());
    await (
      await startWriting(perform)
    )({ runs: [run('1', { allocations: [allocation(T0)] })] }, T0 + DAY);
    const gpusOf = async (isRecounted: boolean) =>
      (await perform('findDecayedUsage', { until: T0 + 2 * DAY, halfLifeMs: DAY, isRecounted }))[0]?.used[GPU];
    expect([await gpusOf(false), await gpusOf(true)]).toEqual([expect.closeTo(0.25), expect.closeTo(0.75)]);
  });
});

const leaves = (halfLife: string) =>
  queuesYaml('{ name: busy }, { name: idle }').replace(
    'submitacl',
    `properties: { allot.fairshare.halflife: ${halfLife} }\n        submitacl`,
  );

/** A history in which ann has had these, by default all four cores, for the last week. */
async function historyOfAWeek(resources: Record<string, number> = { vcore: 4000 }) {
  const location = newSqliteLocation();
  const now = Date.now();
  const allocations = [allocation(now - 7 * DAY, now, { resources })];
  const write = await startWriting(connectTo(location));
  await write({ runs: [run('old', { user: 'ann', queue: 'root.busy', allocations, end: {} })] }, now);
  return location;
}

const sharesOf = async (server: TestServer, query = '') =>
  Object.fromEntries((await server.get(`/shares${query}`)).items.map(({ name, share }) => [name, share]));

test('the first decision after a restart knows the past, and usage and why show it', async () => {
  const server = await startServer({ config: leaves('7d'), flags: ['--history', await historyOfAWeek()] });
  const all = { resources: { vcore: 4000 } };
  const blocker = await server.post({ ...all, queue: 'idle', command: ['sh', '-c', `${server.gate('go')}; exit 0`] });
  await server.reaches(blocker, 'running');
  const [first, second] = [await server.post({ ...all, queue: 'busy' }), await server.post({ ...all, queue: 'idle' })];

  expect((await server.ok('why', first)).replace(/\s+/g, ' ')).toMatch(
    /by fair share, queue root.idle goes first, having used less of late: a share of 0\.\d+% against (50|49\.[89])% for root.busy, with a half-life of 7d/i,
  );
  const table = await server.ok('usage', '--shares');
  expect(table).toMatch(
    /^root +root.idle +0\.\d+% +all vcore +0 +vcore=4\S* +7d\nroot +root.busy +(50|49\.[89])% +all vcore +2 +- +7d$/m,
  );
  // The week's first day is read from its total, which costs up to 2.5 of the 2,000, by the time of day.
  expect(await server.json('usage', '--shares', '--user', 'ann')).toEqual([
    {
      ...{ partition: 'default', queue: 'root.busy', kind: 'user', name: 'ann', halfLifeMs: 7 * DAY, allocated: {} },
      ...{ share: expect.closeTo(0.5), resource: 'vcore', of: 'cluster', used: { vcore: expect.closeTo(2000, -1) } },
    },
  ]);
  expect(Object.keys(await sharesOf(server, '?queue=busy'))).toContain('ann');
  expect(Object.keys(await sharesOf(server, '?queue=idle'))).not.toContain('ann');
  expect(await server.allot(['usage', '--shares', '--csv'])).toMatchObject({ exitCode: 2 });

  await server.kill('SIGKILL');
  server.open('go');
  await server.start();
  const [late, early] = [await server.get(`/jobs/${first}/wait`), await server.get(`/jobs/${second}/wait`)];
  expect(early.startedAt).toBeLessThan(late.startedAt);
  expect((await sharesOf(server)).ann).toBeCloseTo(0.5);
});

test('a share of a GPU in the past counts as that part of the GPUs', async () => {
  const flags = ['--history', await historyOfAWeek({ [GPU]: 0.25 }), '--capacity', `vcore=4,${GPU}=2`];
  const server = await startServer({ config: leaves('7d'), flags });
  expect((await server.get('/shares?user=ann')).items).toMatchObject([
    { share: expect.closeTo(0.0625, 3), resource: GPU, used: { [GPU]: expect.closeTo(0.125, 3) } },
  ]);
});

test('a reload that turns fair share on brings in the past', async () => {
  const server = await startServer({ config: leaves('0'), flags: ['--history', await historyOfAWeek()] });
  expect(await server.ok('usage', '--shares')).toContain('allot.fairshare.halflife');
  writeFileSync(server.configFile, leaves('7d'));
  await eventually(async () => expect((await sharesOf(server)).ann).toBeCloseTo(0.5));
});

test('jobs run, and are counted, while the history cannot be opened', async () => {
  const rude = createServer((socket) => socket.destroy());
  await new Promise<void>((resolve) => rude.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void rude.close());
  const location = `postgres://allot@127.0.0.1:${(rude.address() as AddressInfo).port}/history`;
  const server = await startServer({ config: leaves('7d'), flags: ['--history', location] });
  await server.reaches(await server.post({ queue: 'busy' }), 'succeeded');
  expect((await sharesOf(server))['root.busy']).toBeGreaterThan(0);
});

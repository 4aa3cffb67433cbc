import { existsSync, readdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ask, startDemo } from '../../bench/web/servers.js';
import { allot, eventually, temporaryDirectory } from './harness.js';

const DAY_MS = 86_400_000;

test('the demo says that it is simulated, has a week of teams, gangs and preemption, and leaves nothing', async () => {
  const demo = await startDemo(['--nodes', '16', '--jobs', '600']);
  onTestFinished(() => demo.stop());
  expect(demo.banner).toMatch(/simulated, with 16 nodes/);
  expect([(await ask(demo, '/server')).backend, dirname(demo.dataDir)]).toEqual(['simulated', tmpdir()]);

  const since = Date.now() - 8 * DAY_MS;
  const { rows } = await ask(demo, `/usage?by=group&since=${since}`);
  expect(rows.map(({ name }) => name).sort()).toEqual(['analytics', 'language', 'platform', 'vision']);
  const [oldest] = (await ask(demo, '/search/jobs?order=asc&limit=1')).items;
  expect(Date.now() - oldest.submittedAt).toBeGreaterThan(6.5 * DAY_MS);
  const [gang] = (await ask(demo, '/search/jobs?text=pretrain&limit=1')).items;
  expect((await ask(demo, `/jobs/${gang.id}`)).gang).toBeGreaterThan(1);
  const { items } = await ask(demo, `/history/preemptions?since=${since}&limit=2`);
  expect(items).toMatchObject([{ preemptedFor: { cause: 'job' } }, {}]);
  expect(items[0].at).toBeGreaterThanOrEqual(items[1].at);
  expect((await ask(demo, '/overview')).health).toContainEqual(
    expect.objectContaining({ name: 'Accounting', status: 'ok' }),
  );

  const gpus = (await ask(demo, '/gpus?limit=1000')).items;
  expect([gpus.length, ...new Set(gpus.map(({ model }) => model))]).toEqual([128, 'h100', 'a100']);
  await allot(['drain', 'gpu-02', '--gpu', '3'], { env: { ALLOT_HOME: demo.dataDir } });
  expect((await ask(demo, '/gpus?health=drained')).items).toMatchObject([{ node: 'gpu-02', id: '3' }]);

  const witness = `${temporaryDirectory()}/ran`;
  const run = await allot(['run', '--queue', 'production.etl', '--', 'sh', '-c', `touch ${witness}; sleep 1`], {
    env: { ALLOT_HOME: demo.dataDir },
  });
  expect([run.exitCode, run.stdout, existsSync(witness)]).toEqual([
    0,
    expect.stringContaining('no command is run'),
    false,
  ]);

  await demo.stop();
  expect(existsSync(demo.dataDir)).toBe(false);
});

test.each(['SIGINT', 'SIGHUP'])('a demo that gets %s while it simulates leaves nothing either', async (signal) => {
  const TMPDIR = temporaryDirectory();
  const demo = allot(['demo'], { env: { TMPDIR } });
  onTestFinished(() => void demo.kill('SIGKILL'));
  await eventually(() => expect(readdirSync(TMPDIR, { recursive: true }).join()).toContain('history.db'));
  demo.kill(signal);
  expect((await demo).stdout).toBe('');
  expect(readdirSync(TMPDIR)).toEqual([]);
});

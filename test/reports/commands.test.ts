import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { allot, eventually, startServer, temporaryDirectory } from '../cli/harness.js';
import { connectTo, newSqliteLocation, usePostgres } from '../history/support/databases.js';
import { DAY, HOUR } from '../history/support/records.js';
import { D0, dateOf, MEMORY, PAST, seed } from './past.js';

const cellsOf = (text: string) => text.split('\n').map((line) => line.trim().split(/ {2,}/));

test('history, usage, show and why tell of jobs that the back end has forgotten', async () => {
  const server = await startServer({ flags: ['--history', await seed(newSqliteLocation(), PAST, 2)] });
  writeFileSync(join(server.dir, 'prices.yaml'), 'nvidia.com/gpu: 2.50\nvcore: 0.04\n');
  const [first, second, third] = [dateOf(D0), dateOf(D0 + DAY), dateOf(D0 + 2 * DAY)];
  const period = ['--since', first, '--until', third];

  const listed = await server.allot(['history', '--state', 'succeeded,failed', '--name', 'train', ...period]);
  expect(cellsOf(listed.stdout).slice(1)).toEqual([
    [
      ...['901', '1', 'Train', 'alice', 'root.research.vision', 'succeeded', `${first} 21:19:00`],
      ...['2h41m', '4h0m', 'vcore=16.00,nvidia.com/gpu=8.00'],
    ],
  ]);
  expect(listed.stderr).toContain('has dropped 2 records');
  expect(listed.stderr).not.toContain('keeps nothing');
  expect((await server.allot(['usage', '--since', '402d'])).stderr).toMatch(
    /keeps nothing from before \d{4}-\d\d-\d\d /,
  );

  expect((await server.ok('history', '--csv', ...period)).split('\n')).toEqual([
    'id,run,name,user,group,queue,state,exit code,submitted,started,ended,wait seconds,vcore hours,memory GiB-hours,nvidia.com/gpu hours,run seconds',
    expect.stringMatching(/^903,3,[^,]*,'=1\+1;'@SUM\(A1\),.*,0,0.5,0,0,3600$/),
    expect.stringMatching(/^902,2,serve,bob,.*,failed,3,.*,0,3072.000284,0,10800.001$/),
    `901,1,Train,alice,ml,root.research.vision,succeeded,0,${first} 21:19:00,${first} 22:00:00,${second} 04:00:00,9660,16,0,8,14400`,
  ]);

  const daily = await server.ok('usage', '--user', 'alice', '--step', 'day', '--prices', 'prices.yaml', ...period);
  expect(cellsOf(daily).slice(3)).toEqual([
    [first, 'alice', '8.00', '4.00', '10.32', '1', '42m', '42m', '42m', '0', 'vcore=8.00,nvidia.com/gpu=4.00'],
    [second, 'alice', '8.00', '4.00', '10.32', '1', '0ms', '0ms', '0ms', '1', 'vcore=4.00,nvidia.com/gpu=2.00'],
    ['(total)', '16.00', '8.00', '20.64', '2', '-', '-', '-', '1', 'vcore=12.00,nvidia.com/gpu=6.00'],
  ]);

  const csv = await server.allot(['usage', '--csv', '--prices', 'prices.yaml', ...period]);
  const times = `${first} 00:00:00,${third} 00:00:00`;
  expect(csv.stdout.split('\n')).toEqual([
    expect.stringMatching(/^since,until,user,vcore hours,memory GiB-hours,nvidia.com\/gpu hours,lost vcore .*,cost$/),
    `${times},'=1+1;'@SUM(A1),0.5,0,0,0,0,0,0,1,0,0,0,0,0.02`,
    `${times},alice,16,0,8,12,0,6,1,2,0,2500,2500,2500,20.64`,
    `${times},bob,0,3072.000284,0,0,0,0,0,1,0,0,0,0,0`,
  ]);
  expect(csv.stderr).toContain('The cost leaves out what has no price: memory');

  expect(await server.ok('why', '901')).toBe(
    [
      'Job 901 (Train) is not waiting; its state is succeeded.\n',
      'It waited 2h 41m: 2h 3m for a node, 38m for the user limit.',
      'Task 0 was preempted for job 902 of bob, in root.prod.',
    ].join('\n'),
  );
  expect(await server.ok('show', '901')).toMatch(/^Preempted +for job 902 of bob[^]*^0 +2 +succeeded /m);
  const exact = `"memory": ${BigInt(MEMORY) * BigInt(3 * HOUR + 1)}\n`;
  for (const command of [['usage'], ['history'], ['show', '902', '--run', '2']]) {
    expect(await server.ok(...command, '--json')).toContain(exact);
  }
});

test('a job that has run says what it waited for, and a backup taken meanwhile is whole and private', async () => {
  const server = await startServer();
  const holder = await server.post({ command: ['sh', '-c', server.gate('go')], resources: { vcore: 4000 } });
  const waiter = await server.post({});
  await server.reaches(holder, 'running');
  await eventually(async () =>
    expect((await server.get(`/jobs/${waiter}/why`)).message).toMatch(/, ([2-9]|\d\d)s after/),
  );
  expect((await server.get('/history/jobs?state=waiting&state=running')).items).toMatchObject([
    { state: 'waiting' },
    { state: 'running' },
  ]);

  const copy = join(server.dir, 'copy.db');
  await server.ok('history', 'backup', 'copy.db');
  expect(statSync(copy).mode & 0o777).toBe(0o600);
  const bytes = readFileSync(copy);
  expect(await server.allot(['history', 'backup', copy])).toMatchObject({
    exitCode: 1,
    stderr: `allot: ${copy} exists already; name a new file`,
  });
  expect(readFileSync(copy).equals(bytes)).toBe(true);
  expect(await connectTo(copy)('listRuns', { limit: 9 })).toMatchObject([
    { application: waiter },
    { application: holder },
  ]);

  server.open('go');
  await server.reaches(waiter, 'succeeded');
  expect((await server.get(`/jobs/${waiter}/why`)).notes).toEqual([
    expect.stringMatching(/^it waited .*\ds for a node/),
  ]);
  expect(await server.ok('show', waiter)).toMatch(/^Waited .*\ds for a node.*\nUsed +[\d.]+ vcore hours$/m);
});

test('a backup needs no server, and what cannot be copied leaves nothing behind', async () => {
  const [store, cwd] = [await seed(newSqliteLocation()), temporaryDirectory()];
  const backUp = (history: string, file: string) => allot(['history', 'backup', file, '--history', history], { cwd });
  writeFileSync(join(cwd, 'notes.txt'), 'This is no database, though it is long enough for a header.');
  for (const [history, message] of [
    ['postgres://allot:secret@localhost/allot', 'This history is in PostgreSQL; back it up with pg_dump'],
    ['missing.db', 'There is no history at'],
    ['notes.txt', 'not a database'],
  ] as const) {
    expect(await backUp(history, 'copy.db')).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(message) });
  }
  expect(readdirSync(cwd)).toEqual(['notes.txt']);
  await backUp(store, "it's.db");
  expect(await connectTo(join(cwd, "it's.db"))('listRuns', { limit: 9 })).toHaveLength(PAST.length);
});

describe('while PostgreSQL is down', () => {
  const usedPostgres = usePostgres();

  test('health and the reports say so, and show and why answer without it', async () => {
    const postgres = await usedPostgres();
    const server = await startServer({ flags: ['--history', await postgres.newDatabase()] });
    const open = async (path: string) => {
      const answer = await server.read(path);
      expect(answer.status).toBe(200);
      return answer.json();
    };
    const health = async () => {
      const { Healthy, HealthChecks } = await open('/ws/v1/scheduler/healthcheck');
      return [(await open('/healthz')).history, Healthy, HealthChecks.at(-1).Name, HealthChecks.at(-1).Succeeded];
    };
    await postgres.stop();
    const job = await server.post({});
    await server.reaches(job, 'succeeded');
    await eventually(async () => expect(await health()).toEqual(['failing', false, 'History', false]));
    expect(await open('/readyz')).toEqual({ status: 'ready' });
    expect(await open('/ws/v1/history/apps')).toEqual([]);

    expect(await server.allot(['usage'])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/cannot be written \(.+\), so it lacks \d records? for now\n.*is not available/),
    });
    // The driver's own words name the socket, and would name a host or a role. They are for the log alone.
    expect((await server.get('/history/status')).problem).toBe('it cannot be reached');
    expect((await server.get('/usage')).error.message).toBe('The history is not available: it cannot be reached');
    expect(server.stderr).toContain('.s.PGSQL');
    expect(await server.allot(['show', job])).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching(/^State +succeeded$/m),
      stderr: expect.stringContaining('The history is not available'),
    });
    expect((await server.get(`/jobs/${job}/why`)).notes).toEqual([expect.stringContaining('is not available')]);
    // It may be one that only the history knows.
    expect((await server.get('/jobs/77/why')).error.code).toBe('unavailable');

    await postgres.start();
    await eventually(async () =>
      expect(await server.get('/history/status')).toMatchObject({ problem: null, waiting: 0, lost: 0 }),
    );
    expect(await health()).toEqual(['ok', true, 'History', true]);
    expect(await server.get(`/history/jobs/${job}`)).toMatchObject({ state: 'succeeded' });
  });
});

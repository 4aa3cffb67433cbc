// Start estimates through the built command and a real server with four cores.
import { expect, test } from 'vitest';
import { eventually, startServer } from '../cli/harness.js';

const HOUR = 3_600_000;
const WHOLE = { vcore: 4000 };

test('jobs behind time limits get their starts, through arrays and dependencies, until one has no limit', async () => {
  const server = await startServer();
  const holder = await server.post({ command: ['sh', '-c', server.gate('a')], resources: WHOLE, timeLimitMs: HOUR });
  await server.reaches(holder, 'running');
  const array = await server.post({ resources: WHOLE, array: 3, timeLimitMs: HOUR });
  const follower = await server.post({ resources: WHOLE, after: [array], timeLimitMs: 2 * HOUR });
  const endless = await server.post({ resources: WHOLE });
  const last = await server.post({ resources: WHOLE, timeLimitMs: HOUR });

  const { startedAt } = await server.get(`/jobs/${holder}`);
  const hoursUntil = async () => {
    const jobs: { id: string; start: { at: number | null } | null }[] = await server.json('jobs', '--start');
    const hours = (at: number) => Math.round((100 * (at - startedAt)) / HOUR) / 100;
    return Object.fromEntries(jobs.map(({ id, start }) => [id, start?.at ? hours(start.at) : start]));
  };
  expect(await hoursUntil()).toEqual({
    [holder]: null,
    [array]: 1,
    [follower]: 4,
    [endless]: 6,
    [last]: expect.objectContaining({ kind: 'unknown', job: endless }),
  });
  expect(await server.ok('jobs', '--start')).toMatch(
    /START +REASON.*\n5 .* unknown: job 4 has no time limit .*\n4 .* \d{4}-\d\d-\d\d \d\d:\d\d:\d\d \(in (6h|5h 59m)\) /,
  );
  expect(await server.ok('why', follower)).toMatch(
    /\nExpected to start in (4h|3h 59m), if jobs run to their time limits and no others arrive\. That is \d{4}-/,
  );
  expect((await server.json('why', holder)).start).toBeNull();
  expect((await server.get('/jobs')).items[0]).not.toHaveProperty('start');

  // The engine has never heard of this job, so only the back end can tell that the forecast is out of date.
  await server.ok('cancel', follower);
  expect(await hoursUntil()).toMatchObject({ [follower]: null, [endless]: 4 });
  await server.ok('drain');
  await eventually(async () => expect((await server.get(`/jobs/${last}/why`)).start.kind).toBe('never'));
});

test('with no time limit anywhere, why names a job in the way, and gives a likely start once a job has finished', async () => {
  const server = await startServer();
  const holder = await server.post({ command: ['sh', '-c', server.gate('a')], resources: WHOLE });
  await server.reaches(holder, 'running');
  const waiter = await server.post({});
  expect(await server.ok('why', waiter)).toContain(
    `\nIts start is unknown: it waits behind job ${holder}, which has no time limit.\n`,
  );
  expect((await server.json('why', waiter)).start).toMatchObject({ likely: null, approximate: false });

  const [next, last] = [
    await server.post({ command: ['sh', '-c', server.gate('b')], resources: WHOLE }),
    await server.post({ resources: WHOLE }),
  ];
  server.open('a');
  await server.reaches(next, 'running');
  expect(await server.ok('why', last)).toMatch(
    /\nIts start is unknown: .*\nLikely to start (in \d+s, if jobs run as long as|at any moment)/,
  );
  expect(await server.ok('jobs', '--start')).toMatch(
    /LIKELY START +START .*\n4 .* \d\d:\d\d:\d\d \((in \d+s|now)\) +unknown: job 3 /,
  );
});

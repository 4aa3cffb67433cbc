// The native routes of the history, from a real server whose back end knows none of the jobs.
import { describe, expect, test } from 'vitest';
import { startServer } from '../cli/harness.js';
import { newSqliteLocation, onBothDatabases } from '../history/support/databases.js';
import { allocation, DAY, GPU, HOUR, MINUTE, run } from '../history/support/records.js';
import { D0, FORMULA, MEMORY, seed } from './past.js';

onBothDatabases((database) => {
  test('the history is listed, read, explained and added up', async () => {
    const server = await startServer({ flags: ['--history', await seed(await database.newLocation())] });
    const runsOf = async (query: string) => (await server.get(`/history/jobs?${query}`)).items.map((job) => job.run);
    for (const [query, runs] of Object.entries({
      '': [4, 3, 2, 1],
      'user=bob': [2],
      'queue=Research': [1],
      'state=failed&state=cancelled': [4, 2],
      'state=waiting&state=running': [],
      'name=RAI': [1],
      [`since=${D0 + 2 * DAY}`]: [4],
      [`until=${D0 + DAY}`]: [1],
    })) {
      expect(await runsOf(query), query).toEqual(runs);
    }
    // The page ends between two jobs of the same millisecond.
    const { next } = await server.get('/history/jobs?limit=2');
    expect(await server.get(`/history/jobs?limit=2&cursor=${next}`)).toMatchObject({
      items: [{ id: '902' }, { id: '901' }],
      next: null,
    });

    expect(await server.get('/history/jobs/902')).toMatchObject({ run: 4, user: 'carol', state: 'cancelled' });
    expect(await server.get('/history/jobs/902?run=2')).toMatchObject({ user: 'bob', state: 'failed', exitCode: 3 });
    expect((await server.fetch('/history/jobs/902?run=1')).status).toBe(404);
    const first = await server.get('/history/jobs/901/allocations?limit=1');
    const preemptedFor = { cause: 'job', job: '902', user: 'bob', queue: 'root.prod' };
    expect(first.items).toMatchObject([{ task: '0', attempt: 1, outcome: 'preempted', preemptedFor }]);
    const rest = await server.get(`/history/jobs/901/allocations?cursor=${first.next}`);
    expect(rest).toMatchObject({ items: [{ attempt: 2, preemptedFor: null }], next: null });

    expect(await server.get('/jobs/901/why')).toMatchObject({
      state: 'succeeded',
      history: { waitedMs: 161 * MINUTE, waits: { node: 123 * MINUTE, 'user-limit': 38 * MINUTE }, preemptions: 1 },
    });
    expect((await server.get('/jobs/77/why')).error).toEqual({ code: 'not-found', message: 'There is no job 77' });

    // An hour of the first attempt is before the period, and half of the second is after it.
    const period = `since=${D0 + 23 * HOUR}&until=${D0 + 27.5 * HOUR}`;
    const { rows } = await server.get(`/usage?by=group&queue=research&${period}&price=${GPU}=2.5&price=vcore=0.04`);
    expect(rows).toMatchObject([
      { name: 'ml', hours: { vcore: 10, [GPU]: 5 }, lostHours: { vcore: 8, [GPU]: 4 }, preemptions: 1, cost: 12.9 },
    ]);
    expect((await server.get('/usage')).rows.map(({ name, cost }) => [name, cost])).toEqual(
      [FORMULA, 'alice', 'bob'].map((name) => [name, null]),
    );
    const page = await server.get('/usage?limit=2');
    expect(page.rows.map(({ name }) => name)).toEqual([FORMULA, 'alice']);
    const { since, until } = page;
    expect(await server.get(`/usage?limit=2&cursor=${page.next}`)).toMatchObject({
      since,
      until,
      rows: [{ name: 'bob' }],
      next: null,
    });
    expect((await server.fetch(`/usage?cursor=${next}`)).status).toBe(400);
    const exact = `"used":{"memory":${BigInt(MEMORY) * BigInt(3 * HOUR + 1)}}`;
    for (const path of ['/usage', '/history/jobs', '/history/jobs/902?run=2']) {
      expect(await (await server.fetch(path)).text()).toContain(exact);
    }
  });
});

describe('whatever the database', () => {
  test('a long report comes whole, and a bad request is refused with its cause', async () => {
    const runs = Array.from({ length: 250 }, (_, index) =>
      run(`job-${index}`, { submittedAt: D0, allocations: [allocation(D0, D0 + HOUR)], end: {} }),
    );
    const server = await startServer({ flags: ['--history', await seed(newSqliteLocation(), runs)] });
    const { rows } = await server.get('/usage?by=application');
    expect(rows.map(({ name }) => name)).toEqual(runs.map(({ application }) => application).sort());
    expect((await server.get(`/usage?until=${D0}`)).rows).toEqual([]);

    for (const [path, message] of Object.entries({
      '/usage?by=team': 'by: must be one of user, group, queue, application',
      '/usage?since=5&until=5': 'since: must be before `until`',
      '/usage?since=2026-11-01': 'since: must be a whole number',
      '/usage?price=vcore=1,5': 'must be RESOURCE=PRICE',
      '/usage?price=vcore=1&price=vcore=2': 'must name each resource once',
      '/history/jobs?state=done': 'must be one of waiting',
      '/history/jobs?cursor=YQ': 'cursor: must be the `next` of an earlier page',
      '/history/jobs/job-1/allocations?cursor=YQ': 'cursor: must be the `next` of an earlier page',
      '/history/jobs?user=%00': 'user: must not contain a NUL',
    })) {
      expect((await server.get(path)).error, path).toEqual({
        code: 'invalid',
        message: expect.stringContaining(message),
      });
    }
  });
});

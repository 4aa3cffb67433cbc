import { expect, test } from 'vitest';
import { Refusal } from '../../src/runtime/callers.js';
import { openApi } from '../api/site.js';
import { newSqliteLocation } from '../history/support/databases.js';
import { GENERIC, openTimeline, sampleRuns, V1, V2 } from './site.js';

const JOBS = [
  `${GENERIC}/apps`,
  `${GENERIC}/apps/live`,
  `${V1}/YARN_CONTAINER`,
  `${V1}/YARN_APPLICATION/live`,
  `${V2}/flows`,
  `${V2}/apps/live`,
];
const batch = { entities: [{ entitytype: 'DAG', entity: 'a', starttime: 1 }] };
const putDomain = { method: 'PUT', body: '{"id":"mine"}' };

test('with --anonymous-read anyone reads, only a token publishes, and user.name counts for nothing', async () => {
  const { api, send, post, status, putDomain: put } = await openTimeline(newSqliteLocation(), { runs: sampleRuns() });
  for (const path of JOBS) expect(await status(path), path).toBe(200);
  expect((await post(undefined, batch)).status).toBe(403);
  const claimed = await send(`${V1}/domain?user.name=ann`, undefined, {
    ...putDomain,
    headers: { cookie: 'hadoop.auth="u=ann"' },
  });
  expect([claimed.status, claimed.body.message]).toEqual([403, expect.stringContaining('--timeline-trust-user-name')]);
  expect(await put('ann', { id: 'mine' })).toBe(200);
  expect(await status(`${V1}/domain/mine?user.name=ann`)).toBe(404);
  expect((await send(`${V1}/?user.name=ann`, undefined, { method: 'OPTIONS' })).headers.get('set-cookie')).toBeNull();
  expect((await send(V1, undefined, { headers: { authorization: 'Bearer wrong' } })).status).toBe(401);
  expect(await api.status(`${GENERIC}/apps`, { host: 'rebound.example' })).toBe(403);
  expect((await send(`${GENERIC}/apps`)).headers.get('access-control-allow-origin')).toBeNull();
});

test("when trusted, user.name counts in the query, and in the cookie that Hadoop's client is given for it", async () => {
  const { send, get, status } = await openTimeline(newSqliteLocation(), { trustsUserName: true });
  const greeting = await send(`${V1}/domain?user.name=${encodeURIComponent('an "n;é')}`, undefined, {
    method: 'OPTIONS',
  });
  const cookie = greeting.headers.get('set-cookie').split(';')[0];
  expect((await send(`${V1}/domain`, undefined, { ...putDomain, headers: { cookie } })).status).toBe(200);
  const mine = `${V1}/domain/mine?user.name=${encodeURIComponent('an "n;é')}`;
  expect((await get(mine)).owner).toBe('an "n;é');
  expect(await status(mine, 'ben')).toBe(404);
  expect((await send(`${V1}/domain`, undefined, putDomain)).status).toBe(403);
});

test.each(['127.0.0.1', '0.0.0.0'])(
  'on %s a reader needs a token, and must see every job to read any',
  async (host) => {
    const privacy = {
      async requireAccessToAll({ user }) {
        if (user !== 'admin') throw new Refusal('forbidden', 'not in every namespace');
      },
    };
    const options = { runs: sampleRuns(), host, anonymousRead: false, trustsUserName: host === '0.0.0.0', privacy };
    const { status, post, get } = await openTimeline(newSqliteLocation(), options);
    for (const path of JOBS) {
      const statuses = [
        await status(`${path}?user.name=admin`),
        await status(path, 'ann'),
        await status(path, 'admin'),
      ];
      expect(statuses, path).toEqual([401, 403, 200]);
    }
    expect([(await post(undefined, batch)).status, (await post('ann', batch)).status]).toEqual([403, 200]);
    expect((await get(`${V1}/DAG`, 'ann')).entities).toHaveLength(1);
  },
);

test('with CORS too, pages may read and still nobody unknown may publish', async () => {
  const { send, post } = await openTimeline(newSqliteLocation(), { host: '0.0.0.0', corsOrigins: ['*'] });
  const { status, headers } = await send(`${GENERIC}/apps`);
  expect([status, headers.get('access-control-allow-origin')]).toEqual([200, '*']);
  expect((await post(undefined, batch)).status).toBe(403);
});

test('a standby passes reads and puts to the leader, and a shadow has nothing to show', async () => {
  const leader = await openTimeline(newSqliteLocation());
  const replica = { isReady: true, isServing: false, leader: { url: `http://127.0.0.1:${leader.api.port}` } };
  const standby = await openTimeline(newSqliteLocation(), { replica });
  expect(await standby.put('ann', ...batch.entities)).toEqual({});
  expect(await standby.get(`${V1}/DAG/a`)).toEqual(await leader.get(`${V1}/DAG/a`));
  replica.leader = undefined;
  expect(await standby.send(`${V2}/flows`)).toMatchObject({
    status: 503,
    body: { exception: 'WebApplicationException' },
  });
  expect(await (await openApi({ anonymousRead: true })).status(`${GENERIC}/apps`)).toBe(501);
});

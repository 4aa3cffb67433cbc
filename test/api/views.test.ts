// The routes that the web UI reads, on one known scene: two jobs have ended, one runs, and two wait.
import { userInfo } from 'node:os';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { eventually, queuesYaml, TestServer } from '../cli/harness.js';

const user = userInfo().username;
const server = new TestServer();
const ids = {};
const search = async (query) => (await server.get(`/search/jobs?${query}`)).items.map(({ name }) => name);

beforeAll(async () => {
  const limits = "limits: [{limit: each, users: ['*'], maxresources: {vcore: 2}}]";
  await server.start({ config: queuesYaml(`{name: ml, ${limits}}, {name: etl}`) });
  const command = ['sleep', '600'];
  for (const [name, state, job] of [
    ['Build 100%', 'succeeded', { queue: 'etl' }],
    ['check', 'failed', { queue: 'etl', command: ['false'] }],
    ['train', 'running', { queue: 'ml', command, resources: { vcore: 2000 } }],
    ['after_train', 'waiting', { queue: 'ml', command, array: 2, resources: { vcore: 1000 } }],
    ['wide', 'waiting', { queue: 'etl', command, resources: { vcore: 3000 } }],
  ]) {
    await server.reaches((ids[name] = await server.post({ name, ...job })), state);
  }
  await eventually(async () => expect(await search('state=waiting')).toEqual(['wide', 'after_train']));
});
afterAll(() => server.remove());

test('/overview adds up use, and counts what waits by reason with a remedy', async () => {
  const now = await server.get('/overview');
  expect(now).toMatchObject({ nodes: 1, runningTasks: 1, waitingTasks: 3 });
  expect(now.resources).toContainEqual({ resource: 'vcore', capacity: 4000, allocated: 2000, pending: 5000 });
  expect(now.waiting.map(({ queues }) => queues)).toEqual([
    [{ queue: 'root.ml', tasks: 2 }],
    [{ queue: 'root.etl', tasks: 1 }],
  ]);
  expect(now.waiting[0].remedy).toContain('raise that limit');
  expect(now.health.map(({ status }) => status)).toEqual(['ok', 'ok', 'ok', 'ok', 'ok']);
  expect((await server.get('/overview?queue=etl')).waitingTasks).toBe(1);
});

test('/search/jobs matches words as text, filters, and pages through every order', async () => {
  expect(await search('text=TRAIN')).toEqual(['after_train', 'train']);
  expect([await search('text=%25'), await search('text=_'), await search('text=etl+c')]).toEqual([
    ['Build 100%'],
    ['after_train'],
    ['check'],
  ]);
  expect(await search('state=running&state=failed')).toEqual(['train', 'check']);
  expect(await search('sort=name&order=asc')).toEqual(['after_train', 'Build 100%', 'check', 'train', 'wide']);
  const { items } = await server.get('/search/jobs?queue=ml&state=waiting');
  expect(items).toMatchObject([{ tasks: 2, resources: { vcore: 1000 }, reason: expect.stringContaining('limit') }]);

  for (const sort of ['submitted', 'ended', 'waited', 'ran', 'name', 'user', 'queue', 'priority']) {
    const seen = [];
    for (let cursor = ''; cursor !== null;) {
      const { items, next } = await server.get(`/search/jobs?sort=${sort}&limit=2${cursor && `&cursor=${cursor}`}`);
      seen.push(...items.map(({ name }) => name));
      cursor = next;
    }
    expect(seen.sort(), sort).toEqual(Object.keys(ids).sort());
  }
});

test('/node-usage, /nodes/ID and /quotas say who holds what', async () => {
  const { resources, nodes } = await server.get('/node-usage');
  const cores = resources.indexOf('vcore');
  expect(nodes.map(({ capacity, allocated }) => [capacity[cores], allocated[cores]])).toEqual([[4000, 2000]]);
  const { tasks } = await server.get(`/nodes/${nodes[0].id}`);
  expect(tasks).toMatchObject([{ job: ids.train, user, queue: 'root.ml', resources: { vcore: 2000 } }]);
  expect((await server.get('/quotas?kind=user')).items).toMatchObject([
    { name: user, queue: 'root', allocated: { vcore: 2000 }, maxResources: {} },
    { name: user, queue: 'root.ml', allocated: { vcore: 2000 }, maxResources: { vcore: 2000 } },
  ]);
});

test('/history/load gives the mean of each step', async () => {
  const since = Date.now() + 1000;
  await eventually(() => expect(Date.now()).toBeGreaterThan(since + 100));
  const { stepMs, points } = await server.get(`/history/load?since=${since}&queue=ml`);
  expect(stepMs).toBe(1000);
  expect(points.at(-1)).toMatchObject({ allocated: { vcore: 2000 }, capacity: { vcore: 4000 }, waitingJobs: 1 });
});

test.each([
  ['/nodes/nowhere', 404, 'no node "nowhere"'],
  ['/search/jobs?sort=size', 400, 'must be one of'],
  ['/search/jobs?cursor=e30', 400, 'cursor'],
  ['/history/load?since=0', 400, 'may be 92 days'],
  ['/history/load?points=1001', 400, 'points'],
  ['/history/preemptions?since=0', 400, 'may be 92 days'],
])('%s is refused with the cause', async (path, status, words) => {
  const answer = await server.fetch(path);
  expect([answer.status, (await answer.json()).error.message]).toEqual([status, expect.stringContaining(words)]);
});

test('health leads with a drained node, and says how to bring it back', async () => {
  const [{ id }] = (await server.get('/node-usage')).nodes;
  await server.fetch(`/nodes/${id}/drain`, { method: 'POST' });
  const [first] = (await server.get('/overview')).health;
  expect(first).toMatchObject({ name: 'Nodes', status: 'failing', remedy: expect.stringContaining('allot undrain') });
});

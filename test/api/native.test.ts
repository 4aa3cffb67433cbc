import { once } from 'node:events';
import { request } from 'node:http';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { LIMITS } from '../../src/api/native/limits.js';
import { queuesYaml, TestServer } from '../cli/harness.js';

const HUGE = '9223372036854775807';
const server = new TestServer();
beforeAll(async () => {
  const children = `{name: default}, {name: a, queues: [{name: z}, {name: y}]}, {name: a-b, resources: {max: {disk: ${HUGE}}}}`;
  await server.start({ config: queuesYaml(children), flags: ['--capacity', `vcore=4,disk=${2 ** 53 - 1}`] });
});
afterAll(() => server.remove());

async function refusal(pending) {
  const response = await pending;
  const { error, ...rest } = await response.json();
  expect([Object.keys(error), rest]).toEqual([['code', 'message'], {}]);
  return `${response.status} ${error.code}: ${error.message}`;
}

async function pagesOf(path, key) {
  const pages = [];
  for (let cursor = ''; ;) {
    const { items, next } = await server.get(path + cursor);
    pages.push(items.map((item) => item[key]));
    if (next === null) return pages;
    cursor = `&cursor=${next}`;
  }
}

test('every route in the OpenAPI document needs a token', async () => {
  const { paths } = await server.get('/openapi.json');
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => [method, path]),
  );
  expect(routes).toEqual(
    expect.arrayContaining([
      ['post', '/api/v1/jobs'],
      ['post', '/api/v1/server/stop'],
    ]),
  );
  const { url, token } = server.credentials;
  // The one exception takes a sign-in code in its body.
  const guarded = routes.filter((route) => route.join(' ') !== 'post /api/v1/session');
  for (const [method, path] of [...guarded, ['get', '/api/v1/unknown'], ['get', '/api/%761/jobs']]) {
    for (const headers of [{}, { authorization: 'Bearer wrong' }, { authorization: `Basic ${token}` }]) {
      const answer = fetch(url + path.replaceAll(/{\w+}/g, '1'), { method: method.toUpperCase(), headers });
      expect(await refusal(answer), `${method} ${path}`).toMatch(/^401 unauthorized/);
    }
  }
});

test('the OpenAPI document describes bodies and their limits, and its references resolve', async () => {
  const document = await server.get('/openapi.json');
  const { properties } = document.paths['/api/v1/jobs'].post.requestBody.content['application/json'].schema;
  expect(properties).toMatchObject({ command: { maxItems: LIMITS.arguments }, gang: { maximum: LIMITS.gangTasks } });
  const named = [...JSON.stringify(document).matchAll(/#\/components\/schemas\/(\w+)/g)].map(([, name]) => name);
  expect(Object.keys(document.components.schemas)).toEqual(expect.arrayContaining(['Job', ...named]));
});

test('a missing token, or a body that is too large, is refused before the body is sent', async () => {
  const { url, token } = server.credentials;
  for (const [authorization, length, status] of [
    ['', 1000, 401],
    [`Bearer ${token}`, LIMITS.bodyBytes + 1, 413],
  ]) {
    const headers = { authorization, 'content-type': 'application/json', 'content-length': length };
    const outgoing = request(`${url}/api/v1/jobs`, { method: 'POST', headers });
    outgoing.flushHeaders();
    const [response] = await once(outgoing, 'response');
    outgoing.destroy();
    expect(response.statusCode).toBe(status);
  }
});

test.each([
  [{ command: [] }, 'command: must name a program'],
  [{ command: [''] }, 'command: must name a program'],
  [{ command: 'echo hi' }, 'command: .*expected array'],
  [{ command: ['echo', 'a\0b'] }, 'command.1: .*NUL'],
  [{ command: ['echo', '\ud800'] }, 'command.1: .*Unicode'],
  [{ command: ['echo', 'é'.repeat(70_000)] }, 'command.1: .*131071 bytes'],
  [{ command: Array(LIMITS.arguments + 1).fill(0) }, 'command: .*at most 100000 entries'],
  [{ env: { KEY: 'a\0b' } }, 'env.KEY: .*NUL'],
  [{ env: { 'A\0': '' } }, 'env.A.: .*NUL'],
  [{ env: { 'A=B': '' } }, 'env.A=B: .*"="'],
  [{ env: { KEY: 'x'.repeat(LIMITS.argumentBytes) } }, 'env.KEY: .*with its name'],
  [{ cwd: 'relative' }, 'cwd: .*absolute'],
  [{ resources: { memory: -1 } }, 'resources.memory: .*whole number'],
  [{ resources: { memory: 2 ** 53 } }, 'resources.memory: .*whole number'],
  [{ resources: { vcore: 0.5 } }, 'resources.vcore: .*whole number'],
  [{ resources: { vcore: 0 } }, ''],
  [{ resources: { constructor: 1 } }, '.*constructor'],
  [{ array: LIMITS.tasks + 1 }, 'array: .*1 to 100000'],
  [{ priority: 2 ** 31 }, 'priority: '],
  [{ name: 'x'.repeat(257) }, 'name: .*256'],
  [{ queue: 'no spaces' }, '.*no spaces'],
  [{ user: 'alice' }, 'body: .*"user"'],
])('bad submission %#: the answer is 400 and names the cause', async (fields, cause) => {
  const body = JSON.stringify({ command: ['true'], cwd: '/', ...fields });
  expect(await refusal(server.fetch('/jobs', { method: 'POST', body }))).toMatch(new RegExp(`^400 invalid: ${cause}`));
});

test.each([
  ['POST', '/jobs', '{', 400],
  ['POST', '/jobs', 'null', 400],
  ['POST', '/jobs', '['.repeat(100_000) + ']'.repeat(100_000), 400],
  ['POST', '/jobs', '{"__proto__": {}}', 400],
  ['POST', '/jobs', undefined, 400],
  ['GET', '/jobs?limit=1001', undefined, 400],
  ['GET', '/jobs?limit=', undefined, 400],
  ['GET', '/jobs?state=asleep', undefined, 400],
  ['GET', '/jobs?stat=running', undefined, 400],
  ['GET', '/jobs?cursor=!', undefined, 400],
  ['GET', '/jobs/1/tasks?cursor=YQ', undefined, 400],
  ['GET', '/jobs/%zz', undefined, 400],
  ['GET', '/jobs/%00', undefined, 400],
  ['GET', `/jobs/${'9'.repeat(300)}`, undefined, 400],
  ['GET', `/jobs/${'9'.repeat(30)}`, undefined, 404],
  ['GET', '/jobs/none/log', undefined, 404],
  ['GET', '/jobs/none/wait', undefined, 404],
  ['POST', '/nodes/none/drain', undefined, 404],
  ['GET', '/unknown', undefined, 404],
])('bad request %#: %s %s is refused in the one shape', async (method, path, body, status) => {
  expect(await refusal(server.fetch(path, { method, body }))).toMatch(new RegExp(`^${status} `));
});

test('a body that is not JSON is refused by its type', async () => {
  const init = { method: 'POST', body: '{}', headers: { 'content-type': 'text/plain' } };
  expect(await refusal(server.fetch('/jobs', init))).toMatch(/^415 .*application\/json/);
});

test('lists are filtered and paged, and a page holds its place when a job is added', async () => {
  const ids = [];
  for (let count = 0; count < 3; count++) ids.unshift(await server.post({ queue: 'root.a.y', array: 3 }));
  expect(await pagesOf('/jobs?queue=root.a&limit=2', 'id')).toEqual([ids.slice(0, 2), ids.slice(2)]);
  const { next } = await server.get('/jobs?queue=root.a&limit=2');
  await server.post({ queue: 'root.a.z' });
  expect((await server.get(`/jobs?queue=root.a&cursor=${next}`)).items).toMatchObject([{ id: ids[2] }]);
  expect((await server.get('/jobs?user=nobody-at-all')).items).toEqual([]);

  expect(await pagesOf(`/jobs/${ids[0]}/tasks?limit=1`, 'index')).toEqual([[0], [1], [2]]);
  expect(await pagesOf('/queues?limit=3', 'path')).toEqual([
    ['root', 'root.a', 'root.a.y'],
    ['root.a.z', 'root.a-b', 'root.default'],
  ]);
  expect(await pagesOf('/queues?queue=root.a', 'path')).toEqual([['root.a', 'root.a.y', 'root.a.z']]);
  expect(await pagesOf('/nodes?drained=true', 'id')).toEqual([[]]);
});

test('limits and totals above 2^53 are exact, in the API and in --json', async () => {
  const command = ['sh', '-c', server.gate('never')];
  await server.reaches(
    await server.post({ queue: 'a-b', command, array: 4, resources: { disk: 2 ** 53 - 1 } }),
    'running',
  );
  const pending = 3n * (2n ** 53n - 1n);
  for (const json of [await (await server.fetch('/queues')).text(), await server.ok('queues', '--json')]) {
    expect(json).toMatch(new RegExp(`"disk": ?${HUGE}\\b`));
    expect(json).toMatch(new RegExp(`"disk": ?${pending}\\b`));
  }
});

test('a log is sent byte for byte, from any offset, and never as a page', async () => {
  const id = await server.post({ command: ['printf', '<b>\\377\\000'] });
  const whole = await server.fetch(`/jobs/${id}/log?follow=true`);
  expect(Object.fromEntries(whole.headers)).toMatchObject({
    'content-type': 'text/plain; charset=utf-8',
    'x-content-type-options': 'nosniff',
  });
  expect([...new Uint8Array(await whole.arrayBuffer())]).toEqual([60, 98, 62, 255, 0]);
  expect([...new Uint8Array(await (await server.fetch(`/jobs/${id}/log?offset=3`)).arrayBuffer())]).toEqual([255, 0]);
});

test('clients that leave while they wait do the server no harm', async () => {
  const id = await server.post({ command: ['sh', '-c', server.gate('left')] });
  const leave = new AbortController();
  const waiting = server.fetch(`/jobs/${id}/wait`, { signal: leave.signal });
  await server.fetch(`/jobs/${id}/log?follow=true`, { signal: leave.signal });
  leave.abort();
  await expect(waiting).rejects.toThrow();
  server.open('left');
  expect((await server.get(`/jobs/${id}/wait`)).state).toBe('succeeded');
  expect(server.stderr).not.toContain('"level":"error"');
});

import { expect, onTestFinished, test, vi } from 'vitest';
import { Refusal } from '../../src/runtime/callers.js';
import { as, openApi } from './site.js';

const READS = ['/ws/v1/partitions', '/ws/v1/metrics', '/metrics', '/debug/fullstatedump', '/ws/v%31/partitions'];
const PREFLIGHT = { origin: 'https://example.com', 'access-control-request-method': 'GET' };

test.each(['127.0.0.1', '0.0.0.0'])('on %s only the probes and validate-conf need no token', async (host) => {
  const { runtime, send, status } = await openApi({ host });
  for (const path of READS) expect([await status(path), await status(path, as('alice'))], path).toEqual([401, 200]);
  for (const path of ['/ws/v1/unknown', '/ws/v1/events/stream', '/ws/v1/config?/ws/v1/validate-conf']) {
    expect(JSON.parse((await send(path, { authorization: 'Bearer wrong' })).body).status_code, path).toBe(401);
  }
  expect(await status('/ws/v1/partitions', { ...as('alice'), host: 'allot.example' })).toBe(
    host === '0.0.0.0' ? 200 : 403,
  );
  expect(await status('/ws/v1/validate-conf', {}, 'POST')).toBe(200);
  expect([await status('/healthz'), await status('/readyz')]).toEqual([200, 503]);
  runtime.start();
  expect([await status('/healthz', {}, 'HEAD'), await status('/readyz')]).toEqual([200, 200]);
});

test("--anonymous-read opens YuniKorn's routes, but to no web page, and leaves the native API shut", async () => {
  const { send, status } = await openApi({ anonymousRead: true });
  for (const path of READS) {
    for (const host of ['localhost:9080', 'LOCALHOST.', '127.0.0.1', '[::1]:1', 'allot.localhost']) {
      const answer = await send(path, { host, origin: PREFLIGHT.origin });
      expect([answer.status, answer.headers['access-control-allow-origin']], host + path).toEqual([200, undefined]);
    }
    for (const host of ['example.com', '127.0.0.1.example.com', 'localhost@example.com', 'notlocalhost:9080']) {
      expect(await status(path, { host }), host + path).toBe(403);
    }
    expect((await send(path, PREFLIGHT, 'OPTIONS')).headers['access-control-allow-origin']).toBeUndefined();
  }
  expect(await status('/api/v1/nodes')).toBe(401);
  expect(await status('/api/v1/nodes', { ...as('alice'), host: 'example.com' })).toBe(403);
});

test('a caller who may not see every job gets the metrics at most', async () => {
  const privacy = { requireAccessToAll: () => Promise.reject(new Refusal('forbidden', 'not all')) };
  const { status } = await openApi({ privacy });
  const statuses = await Promise.all(READS.map((path) => status(path, as('alice'))));
  expect(statuses).toEqual([403, 200, 200, 403, 403]);
});

test("with the origin *, the CORS headers are YuniKorn's", async () => {
  const { send } = await openApi({ host: '0.0.0.0', anonymousRead: true, corsOrigins: ['*'] });
  const cors = async (...args) => {
    const { status, headers } = await send(...args);
    return [status, headers['access-control-allow-origin'], headers['access-control-allow-methods']];
  };
  expect(await cors('/ws/v1/partitions', { host: 'allot.example' })).toEqual([200, '*', 'GET, OPTIONS']);
  expect(await cors('/ws/v1/partition/default/nodes')).toEqual([200, '*', 'GET, OPTIONS']);
  expect(await cors('/ws/v1/partitions', PREFLIGHT, 'OPTIONS')).toEqual([200, '*', 'GET, OPTIONS']);
  expect(await cors('/ws/v1/validate-conf', PREFLIGHT, 'OPTIONS')).toEqual([200, '*', 'OPTIONS, POST']);
  expect(await cors('/ws/v1/metrics')).toEqual([200, undefined, undefined]);
  expect(await cors('/api/v1/nodes')).toEqual([401, undefined, undefined]);
});

test('a listed origin may send a token, still needs one, and is the only one that is answered', async () => {
  const { origin } = PREFLIGHT;
  const { send } = await openApi({ corsOrigins: ['https://other.example', origin] });
  for (const path of ['/ws/v1/partitions', '/ws/v2/timeline']) {
    const preflight = await send(path, PREFLIGHT, 'OPTIONS');
    expect(preflight).toMatchObject({ status: 200, body: '', headers: { 'access-control-allow-origin': origin } });
    expect(preflight.headers['access-control-allow-headers']).toContain('Authorization');
    expect((await send(path, { origin })).status).toBe(401);
    const { headers } = await send(path, { ...as('alice'), origin: `${origin}.evil.example` });
    expect([headers['access-control-allow-origin'], headers.vary]).toEqual([
      undefined,
      expect.stringMatching(/origin/i),
    ]);
  }
  const read = await send('/ws/v1/partitions', { ...as('alice'), origin });
  expect([read.status, read.headers['access-control-allow-origin']]).toEqual([200, origin]);
});

test('a client that asks too often waits for the next second, and costs neither others nor the probes', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const { send, status } = await openApi({ anonymousRead: true, settings: { 'allot.api.requestsPerSecond': '2' } });
  for (const [path, headers] of [
    ['/ws/v1/partitions', {}],
    ['/api/v1/nodes', as('alice')],
  ]) {
    expect([await status(path, headers), await status(path, headers)]).toEqual([200, 200]);
    const refused = await send(path, headers);
    expect([refused.status, refused.headers['retry-after']]).toEqual([429, '1']);
    expect(refused.body).toContain('2 requests a second');
  }
  expect([await status('/api/v1/nodes', as('bob')), await status('/healthz')]).toEqual([200, 200]);
  vi.advanceTimersByTime(1001);
  expect(await status('/api/v1/nodes', as('alice'))).toBe(200);
});

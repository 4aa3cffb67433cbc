import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createAuthority } from '../../src/backends/kubernetes/admission/certificates.js';
import { as, openApi } from './site.js';

const NODES = '/ws/v1/partition/default/nodes';

async function openReplica(state = {}, options = {}) {
  const replica = { isReady: true, isServing: false, own: undefined, leader: undefined, ...state };
  const api = await openApi({ replica, anonymousRead: true, ...options });
  replica.own = { url: `http://127.0.0.1:${api.port}` };
  return { ...api, replica };
}

async function openPair(options = {}) {
  const leader = await openReplica({ isServing: true }, options);
  leader.runtime.use((engine) => engine.addNode({ id: 'known-to-the-leader', capacity: { vcore: 1000 } }));
  return { leader, standby: await openReplica({ leader: leader.replica.own }) };
}

test("a standby gives the leader's answers, and its own probes", async () => {
  const { leader, standby } = await openPair();
  for (const path of [NODES, '/api/v1/nodes', '/ws/v1/partition/absent/nodes']) {
    const [direct, forwarded] = [await leader.send(path, as('alice')), await standby.send(path, as('alice'))];
    expect([forwarded.status, forwarded.body]).toEqual([direct.status, direct.body]);
  }
  expect((await standby.send(NODES)).body).toContain('known-to-the-leader');
  expect(await standby.status('/api/v1/nodes')).toBe(401);
  expect(await standby.status(NODES, { host: 'evil.example' })).toBe(403);

  const headers = { ...as('alice'), 'content-type': 'application/json' };
  const posted = await fetch(`${standby.replica.own.url}/api/v1/jobs`, {
    method: 'POST',
    headers,
    body: '{"command":7}',
  });
  expect([posted.status, await posted.text()]).toEqual([400, expect.stringContaining('command')]);

  standby.replica.isReady = false;
  expect([await standby.status('/healthz'), await standby.status('/readyz')]).toEqual([200, 503]);
});

test('a stream comes through as it is written, and is broken off when its server no longer leads', async () => {
  const { leader, standby } = await openPair();
  leader.runtime.start();
  const stream = await standby.open('/api/v1/events/stream', as('alice'));
  let heard = '';
  stream.on('data', (chunk) => (heard += chunk));
  leader.runtime.use((engine) => engine.addNode({ id: 'newcomer', capacity: { vcore: 1000 } }));
  await vi.waitFor(() => expect(heard).toContain('newcomer'), 30_000);
  standby.replica.leader = undefined;
  await expect(text(stream)).rejects.toThrow('aborted');
});

test('with no leader, or two standbys that name each other, each API says 503 in its own shape', async () => {
  const [a, b] = [await openReplica(), await openReplica()];
  const message = expect.stringContaining('No replica is ready to lead');
  const native = await a.send('/api/v1/nodes', as('alice'));
  expect([native.status, native.headers['retry-after']]).toEqual([503, '1']);
  expect(JSON.parse(native.body)).toEqual({ error: { code: 'unavailable', message } });
  expect(await a.status('/ws/v1/validate-conf', {}, 'POST')).toBe(200);

  [a.replica.leader, b.replica.leader] = [b.replica.own, a.replica.own];
  expect(JSON.parse((await a.send(NODES)).body)).toMatchObject({ status_code: 503, message });
});

test('a frozen leader holds a request only while it has the lease, and a dead one not at all', async () => {
  const frozen = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void frozen.close());
  await once(frozen, 'listening');
  const leader = { url: `http://127.0.0.1:${frozen.address().port}` };
  const standby = await openReplica({ leader });
  const answer = standby.send(NODES);
  await once(frozen, 'connection');
  standby.replica.leader = undefined;
  expect(await answer).toMatchObject({ status: 503, body: expect.stringContaining('no longer leads') });

  frozen.close();
  standby.replica.leader = leader;
  expect(await standby.send(NODES)).toMatchObject({ status: 503, body: expect.stringContaining('ECONNREFUSED') });
});

test('scraping each replica counts once, and a scrape through a name reaches the leader', async () => {
  const { leader, standby } = await openPair();
  const samples = async (api, headers = {}) => /^yunikorn_/m.test((await api.send('/ws/v1/metrics', headers)).body);
  expect([await samples(leader), await samples(standby)]).toEqual([true, false]);
  expect(await standby.status('/ws/v1/metrics')).toBe(200);
  expect(await samples(standby, { host: 'localhost' })).toBe(true);
});

test('over TLS, only the certificate that the leader has named is trusted', async () => {
  const [tls, other] = await Promise.all([1, 2].map(() => createAuthority(Date.now(), 86_400_000)));
  const { leader, standby } = await openPair({ tls });
  const naming = ({ cert }) => {
    const fingerprint = new X509Certificate(cert).fingerprint256;
    standby.replica.leader = { url: `https://127.0.0.1:${leader.port}`, fingerprint };
    return standby.send(NODES);
  };
  expect((await naming(tls)).body).toContain('known-to-the-leader');
  expect(await naming(other)).toMatchObject({ status: 503, body: expect.stringContaining('certificate') });
});

test('a replica with TLS passes nothing to a leader without it', async () => {
  const { standby } = await openPair();
  standby.replica.own = { url: 'https://127.0.0.1:1' };
  expect(await standby.send(NODES, as('alice'))).toMatchObject({
    status: 503,
    body: expect.stringContaining('no TLS'),
  });
});

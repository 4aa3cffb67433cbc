import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { as, openApi } from '../api/site.js';
import { allot, eventually, temporaryDirectory, TestServer } from './harness.js';

beforeEach(({ skip }) => {
  if (spawnSync('openssl', ['version']).status === 0) return;
  const how = 'This test makes certificates: install openssl (apt-get install openssl).';
  if (process.env.CI === 'true') throw new Error(how);
  skip(how);
});

function certify(dir, name, names, issuer?) {
  const [cert, key] = [join(dir, `${name}.crt`), join(dir, `${name}.key`)];
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=${name}`.split(' ');
  const signer = issuer ? ['-CA', issuer.cert, '-CAkey', issuer.key] : [];
  const files = ['-keyout', key, '-out', cert];
  execFileSync('openssl', [...request, ...signer, ...files, '-addext', `subjectAltName=${names}`], { stdio: 'pipe' });
  return { cert, key, flags: ['--tls-cert', cert, '--tls-key', key] };
}

test("the owner's commands trust a server's certificate by themselves, and others once given it, across a renewal", async () => {
  const server = TestServer.create();
  const authority = certify(server.dir, 'authority', 'DNS:authority.example');
  const identity = certify(server.dir, 'server', 'DNS:localhost', authority);
  await server.start({ flags: identity.flags });
  try {
    const { url, token } = server.credentials;
    expect(url).toMatch(/^https:\/\/127/);
    expect(await server.ok('run', '--', 'echo', 'hello')).toBe('hello');
    expect(readFileSync(join(server.dataDir, 'certificate.pem'), 'utf8')).not.toContain('PRIVATE');

    const remote = (address, trusted) =>
      allot(['jobs', '--server', address], {
        env: { ALLOT_HOME: server.dir, ALLOT_TOKEN: token, ALLOT_CA_CERT: trusted },
      });
    expect((await remote(url, '')).stderr).toMatch(/is not trusted .*ALLOT_CA_CERT/);
    expect((await remote(url.replace('https', 'http'), '')).stderr).toContain('use https://');
    expect((await remote(url, identity.cert)).exitCode).toBe(0);
    expect((await remote(url.replace('127.0.0.1', 'localhost'), authority.cert)).exitCode).toBe(0);
    expect((await remote(url, authority.cert)).stderr).toMatch(/is not trusted .*127\.0\.0\.1/);

    writeFileSync(identity.key, 'half written');
    await eventually(() => expect(server.stderr).toContain('the last good one stays'));
    expect((await remote(url, identity.cert)).exitCode).toBe(0);
    const renewed = certify(server.dir, 'server', 'DNS:localhost');
    await eventually(() => expect(server.stderr).toContain('the TLS certificate is renewed'));
    expect((await remote(url, renewed.cert)).exitCode).toBe(0);
    expect(readFileSync(join(server.dataDir, 'certificate.pem'), 'utf8')).toBe(readFileSync(renewed.cert, 'utf8'));
  } finally {
    await server.ok('stop');
  }
});

test('a certificate without its own key is refused at the start', async () => {
  const dir = temporaryDirectory();
  const [one, other] = ['one', 'other'].map((name) => certify(dir, name, 'DNS:localhost'));
  const serve = (...flags) => allot(['serve', '--port', '0', '--data-dir', join(dir, 'data'), ...flags]);
  expect((await serve('--tls-cert', one.cert)).exitCode).toBe(2);
  expect((await serve('--tls-cert', one.cert, '--tls-key', other.key)).stderr).toMatch(/other\.key is not the key of/);
  expect((await serve('--tls-cert', one.key, '--tls-key', one.cert)).stderr).toMatch(/--tls-cert takes a certificate/);
});

test('without TLS, no token is taken from another machine unless that is allowed', async ({ skip }) => {
  // A connection to loopback from this machine's other address looks like another machine's.
  const localAddress = Object.values(networkInterfaces())
    .flat()
    .find(({ internal, family }) => !internal && family === 'IPv4')?.address;
  if (localAddress === undefined) skip('This machine has no address but loopback.');
  async function statuses(options) {
    const { port } = await openApi({ anonymousRead: true, ...options });
    const status = async (path, headers = {}) =>
      (await once(get({ host: '127.0.0.1', port, path, headers, localAddress, agent: false }), 'response'))[0].resume()
        .statusCode;
    const withToken = ['/api/v1/nodes', '/ws/v1/partitions'].map((path) => status(path, as('alice')));
    return Promise.all([...withToken, status('/'), status('/ws/v1/partitions'), status('/healthz')]);
  }
  expect(await statuses({})).toEqual([403, 403, 403, 200, 200]);
  expect(await statuses({ allowsHttp: true })).toEqual([200, 200, expect.not.toBeOneOf([403]), 200, 200]);
});

test('the command line sends no token over plain HTTP beyond loopback unless that is allowed', async () => {
  const server = await TestServer.create().start();
  const { url, token } = server.credentials;
  // This address leads to the same server, and is not loopback by its name.
  const jobs = (env) =>
    server.allot(['jobs', '--server', url.replace('127.0.0.1', '0.0.0.0')], { ALLOT_TOKEN: token, ...env });
  expect((await jobs({})).stderr).toContain('unencrypted');
  expect((await jobs({ ALLOT_ALLOW_HTTP: '1' })).stderr).toContain('The Host header must be localhost');
});

test.each([
  [['--cors-origin', 'https://example.com/page'], 'with no path'],
  [['--anonymous-read', '--anonymous-port', '9081'], 'needs --anonymous-read, and TLS'],
  [['--tls-issue', 'allot'], 'needs --kubernetes'],
])('serve %j is refused', async (flags, message) => {
  expect((await TestServer.create().allot(['serve', '--port', '0', ...flags])).stderr).toContain(message);
});

// Each way of connecting to a real PostgreSQL with a private CA, beside what psql does with the same URL.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, copyFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, afterEach, beforeEach, expect, test, vi } from 'vitest';
import { connectToPostgres } from '../../src/history/store/postgres.js';
import { freePort } from '../kubernetes/support/processes.js';
import { needsPrograms } from '../support/programs.js';
import { addPostgresToPath, Postgres } from './support/postgres.js';

const QUERY = "select case when ssl then 'tls' else 'plain' end as way from pg_stat_ssl where pid = pg_backend_pid()";
/** The first database takes either way of connecting, and each of the others only one. */
const HBA = `local all all trust
host postgres all 127.0.0.1/32 trust
hostssl history_1 all 127.0.0.1/32 trust
hostnossl history_2 all 127.0.0.1/32 trust
`;
const directory = mkdtempSync(join(tmpdir(), 'allot-sslmode-'));
const [ca, otherCa] = [join(directory, 'ca.crt'), join(directory, 'other.crt')];
let started: Promise<{ postgres: Postgres; port: number }> | undefined;

addPostgresToPath();
beforeEach(needsPrograms(['postgres', 'initdb', 'psql', 'openssl'], 'install PostgreSQL and OpenSSL'));
beforeEach(() => void vi.stubEnv('HOME', directory));
afterEach(() => void vi.unstubAllEnvs());
afterAll(async () => {
  await (await started)?.postgres.remove();
  rmSync(directory, { recursive: true });
});

async function start() {
  const certify = (name: string, more = '') => {
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name}`;
    return execa('openssl', `${request} -keyout ${name}.key -out ${name}.crt${more}`.split(' '), { cwd: directory });
  };
  await Promise.all([certify('ca'), certify('other')]);
  await certify('localhost', ' -CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:localhost');
  const read = (name: string) => readFileSync(join(directory, name), 'utf8');
  const files = { 'server.crt': read('localhost.crt'), 'server.key': read('localhost.key'), 'pg_hba.conf': HBA };
  const port = await freePort();
  const postgres = await Postgres.create(['fsync=off', 'ssl=on', 'listen_addresses=127.0.0.1', `port=${port}`], files);
  await postgres.newDatabase();
  await postgres.newDatabase();
  return { postgres, port };
}

async function expectWay(target: string, expected: string) {
  const { port } = await (started ??= start());
  const url = `postgres://allot@${target.replace('/', `:${port}/`)}`;
  const own = await connectToPostgres(url, {}).then(
    async (pool) => (await pool.query(QUERY).finally(() => pool.end())).rows[0].way,
    () => 'refused',
  );
  const { stdout } = await execa('psql', ['-XAtwc', QUERY, url], { reject: false });
  expect({ own, psql: stdout || 'refused' }).toEqual({ own: expected, psql: expected });
}

test.each([
  ['localhost/postgres', 'tls'],
  ['localhost/history_2', 'plain'],
  ['localhost/postgres?sslmode=disable', 'plain'],
  ['localhost/history_1?sslmode=disable', 'refused'],
  ['localhost/postgres?sslmode=allow', 'plain'],
  ['localhost/history_1?sslmode=allow', 'tls'],
  ['localhost/postgres?sslmode=prefer', 'tls'],
  ['localhost/postgres?sslmode=prefer&sslrootcert=OTHER', 'plain'],
  ['localhost/postgres?sslmode=require', 'tls'],
  ['localhost/history_2?sslmode=require', 'refused'],
  ['localhost/history_2?ssl=true', 'refused'],
  ['127.0.0.1/postgres?sslmode=require&sslrootcert=CA', 'tls'],
  ['localhost/postgres?sslmode=require&sslrootcert=OTHER', 'refused'],
  ['localhost/postgres?sslmode=verify-ca', 'refused'],
  ['127.0.0.1/postgres?sslmode=verify-ca&sslrootcert=CA', 'tls'],
  ['localhost/postgres?sslmode=verify-ca&sslrootcert=OTHER', 'refused'],
  ['localhost/postgres?sslmode=verify-full', 'refused'],
  ['localhost/postgres?sslmode=verify-full&sslrootcert=CA', 'tls'],
  ['127.0.0.1/postgres?sslmode=verify-full&sslrootcert=CA', 'refused'],
  ['localhost/postgres?sslmode=requir', 'refused'],
])('%s: %s', (target, expected) =>
  expectWay(target.replace('=CA', `=${ca}`).replace('=OTHER', `=${otherCa}`), expected),
);

test('the environment and ~/.postgresql give what the URL leaves out', async () => {
  vi.stubEnv('PGSSLMODE', 'verify-full');
  await expectWay('localhost/postgres', 'refused');
  await expectWay('localhost/postgres?sslmode=disable', 'plain');
  mkdirSync(join(directory, '.postgresql'));
  copyFileSync(ca, join(directory, '.postgresql/root.crt'));
  await expectWay('localhost/postgres', 'tls');
  vi.stubEnv('PGSSLROOTCERT', otherCa);
  await expectWay('localhost/postgres', 'refused');
});

test('a socket needs no TLS, whatever the mode', async () => {
  const { postgres } = await (started ??= start());
  const pool = await connectToPostgres(`${postgres.urlOf('postgres')}&sslmode=verify-full`, {});
  expect((await pool.query(QUERY).finally(() => pool.end())).rows).toEqual([{ way: 'plain' }]);
});

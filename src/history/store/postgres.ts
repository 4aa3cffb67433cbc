// Connects to PostgreSQL, choosing TLS as libpq does. The driver's own libpq mode cannot fall back from one way of
// connecting to the other, and applies to neither the environment nor ~/.postgresql.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import { Client, Pool, TypeOverrides, types, type PoolConfig } from 'pg';
import { HistoryError } from '../model.js';

/** The ways in which each `sslmode` tries to connect, in order. */
const ATTEMPTS = new Map<string, readonly ('plain' | 'tls')[]>([
  ['disable', ['plain']],
  ['allow', ['plain', 'tls']],
  ['prefer', ['tls', 'plain']],
  ['require', ['tls']],
  ['verify-ca', ['tls']],
  ['verify-full', ['tls']],
]);
const TLS_PARAMETERS = ['ssl', 'sslmode', 'sslrootcert', 'sslcert', 'sslkey', 'sslcrl', 'sslpassword'];

type Parameter = (name: string) => string | undefined;

/** Resolves to a pool that has connected once. Its later connections are made in the way that worked. */
export async function connectToPostgres(url: string, options: PoolConfig): Promise<Pool> {
  const [address = '', ...rest] = url.split('?');
  const query = new URLSearchParams(rest.join('?'));
  const parameter: Parameter = (name) =>
    [query.get(name), process.env[`PG${name.toUpperCase()}`]].find(Boolean) ?? undefined;
  const mode = modeOf(query, parameter);
  // The driver would let these override the `ssl` that it is given.
  const others = new URLSearchParams([...query].filter(([name]) => !TLS_PARAMETERS.includes(name)));
  const connectionString = `${address}?${others.toString()}`;
  const isSocket = new Client({ connectionString, ssl: true }).host.startsWith('/');

  const failures: NodeJS.ErrnoException[] = [];
  for (const attempt of isSocket ? ['plain'] : (ATTEMPTS.get(mode) ?? [])) {
    try {
      return await openPool({ ...options, connectionString, ssl: attempt === 'tls' && tlsOf(mode, parameter) });
    } catch (error) {
      failures.push(error as Error);
      // A server that does not answer would only make the second attempt wait as long.
      if ((error as Error).message.includes('timeout')) break;
    }
  }
  const message = [...new Set(failures.map((failure) => failure.message))].join('; then: ');
  throw Object.assign(new Error(message), { code: failures.find(({ code }) => code !== undefined)?.code });
}

function modeOf(query: URLSearchParams, parameter: Parameter): string {
  const trustsSystem = parameter('sslrootcert') === 'system';
  const asInJdbc = query.get('ssl') === 'true' && !query.has('sslmode') ? 'require' : undefined;
  const mode = asInJdbc ?? parameter('sslmode') ?? (trustsSystem ? 'verify-full' : 'prefer');
  if (!ATTEMPTS.has(mode)) {
    const modes = [...ATTEMPTS.keys()].join(', ');
    throw new HistoryError('invalid', `The history's sslmode is ${JSON.stringify(mode)}; use one of ${modes}`);
  }
  if (trustsSystem && mode !== 'verify-full') {
    throw new HistoryError('invalid', `With sslrootcert=system, the history's sslmode must be verify-full`);
  }
  return mode;
}

/** As in libpq, every mode checks the server's certificate once there is a root certificate to check it against. */
function tlsOf(mode: string, parameter: Parameter): ConnectionOptions {
  const read = (name: string, usualFile: string): Buffer | undefined => {
    const path = parameter(name) ?? join(homedir(), '.postgresql', usualFile);
    return path !== 'system' && existsSync(path) ? readFileSync(path) : undefined;
  };
  const [ca, root] = [read('sslrootcert', 'root.crt'), parameter('sslrootcert')];
  const mayTrustSystem = mode === 'verify-full' && (root ?? 'system') === 'system';
  if (ca === undefined && mode.startsWith('verify') && !mayTrustSystem) {
    const file = root ?? '~/.postgresql/root.crt';
    throw new Error(`sslmode=${mode} needs the root certificate ${file}, which does not exist; set sslrootcert`);
  }
  return {
    ca,
    crl: ca && read('sslcrl', 'root.crl'),
    cert: read('sslcert', 'postgresql.crt'),
    key: read('sslkey', 'postgresql.key'),
    passphrase: parameter('sslpassword'),
    rejectUnauthorized: ca !== undefined || mayTrustSystem,
    ...(mode !== 'verify-full' && { checkServerIdentity: () => undefined }),
  };
}

async function openPool(config: PoolConfig): Promise<Pool> {
  // Every number that is stored as one is a safe integer. Totals, which are not, are stored as text.
  const asNumbers = new TypeOverrides();
  for (const type of [types.builtins.INT8, types.builtins.NUMERIC]) asNumbers.setTypeParser(type, Number);
  const pool = new Pool({ ...config, types: asNumbers });
  // The next query reports a lost connection.
  const ignore = (): void => undefined;
  pool.on('error', ignore).on('connect', (client) => client.on('error', ignore));
  (await pool.connect()).release();
  return pool;
}

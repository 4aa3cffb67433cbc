import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { defaultDataDir, readCredentials } from '../../src/backends/local/credentials.js';
import { Store } from '../../src/jobs/store/store.js';
import { readServiceSettings } from '../../src/config/settings.js';
import { eventually, newSite } from './support/site.js';

const modeOf = (...path: string[]) => (statSync(join(...path)).mode & 0o777).toString(8);

function editDatabase(dataDir: string, statement: string) {
  const database = new Database(join(dataDir, 'allot.db'));
  database.exec(`${statement}; pragma wal_checkpoint(truncate)`);
  database.close();
}

test('a second server is refused until the first is dead', async () => {
  const site = newSite();
  const kill = await site.serveApart([]);
  await expect(site.serve()).rejects.toMatchObject({
    code: 'conflict',
    message: expect.stringContaining(site.dataDir),
  });
  await kill();
  const server = await site.serve();
  await server.publishAddress('http://127.0.0.1:1');
  await expect(site.serve()).rejects.toMatchObject({ code: 'conflict' });
  expect(readCredentials(site.dataDir).url).toBe('http://127.0.0.1:1');
});

test('the database, the token and the logs are private, and the token is stored only as a hash', async () => {
  const site = newSite();
  mkdirSync(site.dataDir, { mode: 0o755 });
  const server = await site.serve();
  const { token } = readCredentials(site.dataDir);
  await server.run({ env: { PATH: '/usr/bin:/bin', ALLOT_TOKEN: token! } });

  const entries = readdirSync(site.dataDir, { withFileTypes: true });
  expect(entries.map(({ name }) => name)).toEqual(expect.arrayContaining(['allot.db', 'allot.db-wal', 'token']));
  for (const entry of entries)
    expect([entry.name, modeOf(site.dataDir, entry.name)]).toEqual([entry.name, entry.isFile() ? '600' : '700']);
  expect(modeOf(site.dataDir, 'logs/1/0.1.log')).toBe('600');
  expect(server.users.authenticate(`${token}x`)).toBeUndefined();
  await server.close();
  expect(readFileSync(join(site.dataDir, 'allot.db')).includes(token!)).toBe(false);
});

test('the address is there while the server is, and a token that was lost is replaced', async () => {
  const site = newSite();
  const first = await site.serve();
  await first.publishAddress('http://127.0.0.1:1');
  const { token, url } = readCredentials(site.dataDir);
  await first.close();
  expect([url, readCredentials(site.dataDir)]).toEqual(['http://127.0.0.1:1', { token }]);

  writeFileSync(join(site.dataDir, 'token'), 'spoilt');
  const server = await site.serve();
  expect([server.owner.isOwner, server.users.authenticate(token!)]).toEqual([true, undefined]);
});

test('ALLOT_HOME names the directory', () => {
  vi.stubEnv('HOME', '/home/alice').stubEnv('ALLOT_HOME', '');
  expect(defaultDataDir()).toBe('/home/alice/.allot');
  vi.stubEnv('ALLOT_HOME', '/srv/allot');
  expect(defaultDataDir()).toBe('/srv/allot');
  vi.unstubAllEnvs();
});

test.runIf(process.platform === 'linux')('a directory may be deeper than the path of a socket can be', async () => {
  const site = newSite();
  const server = await site.serve({ dataDir: join(site.root, 'd'.repeat(200), 'with spaces') });
  expect((await server.run('echo deep')).log).toBe('deep\n');
});

test('a directory that anyone can write to is refused', async () => {
  const site = newSite();
  mkdirSync(site.dataDir);
  chmodSync(site.dataDir, 0o1777);
  await expect(site.serve()).rejects.toThrow(/other users can write/);
  expect(readdirSync(site.dataDir)).toEqual([]);
});

test('a database from a newer release is refused and left as it is', async () => {
  const site = newSite();
  await (await site.serve()).close();
  editDatabase(site.dataDir, "insert into kysely_migration values ('9999-future', '2099-01-01T00:00:00Z')");
  const before = readFileSync(join(site.dataDir, 'allot.db'));
  await expect(site.serve()).rejects.toMatchObject({
    code: 'conflict',
    message: expect.stringContaining('newer release'),
  });
  expect(readFileSync(join(site.dataDir, 'allot.db')).equals(before)).toBe(true);
});

test('a file that is no database is named, and left as it is', async () => {
  const site = newSite();
  mkdirSync(site.dataDir, { mode: 0o700 });
  writeFileSync(join(site.dataDir, 'allot.db'), 'my notes\n'.repeat(100));
  await expect(site.serve()).rejects.toThrow(/allot\.db.*not a database/);
  expect(readFileSync(join(site.dataDir, 'allot.db'), 'utf8')).toBe('my notes\n'.repeat(100));
});

test('a retention that cannot be read removes nothing', () => {
  const { jobRetentionMs, history } = readServiceSettings({
    'allot.jobs.retentionDays': '365d',
    'allot.history.retentionDays': '',
  });
  expect([jobRetentionMs, history.retentionMs]).toEqual([36_500 * 86_400_000, 36_500 * 86_400_000]);
});

test.for([
  { days: 30, settings: undefined },
  { days: 90, settings: { 'allot.jobs.retentionDays': '90' } },
])(
  'jobs and logs are removed $days days after they ended, and their ids are not used again',
  async ({ days, settings }) => {
    const site = newSite();
    const first = await site.serve();
    for (const word of ['young', 'old']) await first.run(`echo ${word}`);
    await first.close();
    editDatabase(site.dataDir, `update jobs set ended_at = ended_at - (${days - 3} + 2 * id) * 86400000`);

    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'Date'] });
    onTestFinished(() => void vi.useRealTimers());
    const server = await site.serve({ settings });
    // Neither a start nor a clock that jumps ahead hastens it.
    expect(await server.log('2')).toBe('old\n');
    vi.setSystemTime(Date.now() + 1000 * 86_400_000);
    vi.advanceTimersByTime(3_600_000);
    await eventually(() => expect(server.get('2')).rejects.toMatchObject({ code: 'not-found' }));
    expect([existsSync(join(site.dataDir, 'logs/2')), await server.log('1')]).toEqual([false, 'young\n']);
    expect(await server.submit('true')).toBe('3');
  },
);

test('while the database cannot be written, requests are refused and facts wait their turn', async () => {
  const { work } = newSite();
  const store = await Store.open(work, pino({ level: 'silent' }));
  const intruder = new Database(join(work, 'allot.db'));
  intruder.exec('begin immediate');
  const addUser = (name: string) => (db: Parameters<Parameters<Store['commit']>[0]>[0]) =>
    db.insertInto('users').values({ name, uid: 1, token_hash: name, added_at: 0 }).execute();
  const stored = new Promise<void>((onStored) => store.record(addUser('fact'), { onStored }));
  await expect(store.commit(addUser('request'))).rejects.toMatchObject({ code: 'unavailable' });
  intruder.close();
  await stored;
  expect(await store.read((db) => db.selectFrom('users').select('name').execute())).toEqual([{ name: 'fact' }]);
  await store.close();
});

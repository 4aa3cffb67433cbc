// A real PostgreSQL in a temporary directory, which listens only on a socket there unless its settings say otherwise.
import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Client } from 'pg';

const DEBIAN = '/usr/lib/postgresql';
/** PostgreSQL refuses to run as root, so then it runs as `nobody`. */
const USER = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : undefined;

/** Debian keeps the server's programs off the path. */
export function addPostgresToPath(): void {
  const newest = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];
  process.env.PATH = [...newest.map((version) => join(DEBIAN, version, 'bin')), process.env.PATH].join(':');
}

export class Postgres {
  readonly #directory = mkdtempSync(join(tmpdir(), 'allot-postgres-'));
  readonly #settings: readonly string[];
  #server: ChildProcess | undefined;
  #databases = 0;

  /** Tests have no use for syncs to disk. A benchmark gives no settings. */
  private constructor(settings: readonly string[]) {
    this.#settings = settings;
  }

  /** The files go in its data directory. */
  static async create(
    settings: readonly string[] = ['fsync=off'],
    files: Record<string, string> = {},
  ): Promise<Postgres> {
    addPostgresToPath();
    const postgres = new Postgres(settings);
    const cwd = postgres.#directory;
    if (USER) chownSync(cwd, USER.uid, USER.gid);
    const flags = ['--no-sync', '--auth=trust', '--username=allot', '--encoding=UTF8', '--locale=C.UTF-8'];
    await promisify(execFile)('initdb', [...flags, 'data'], { ...USER, cwd });
    for (const [name, text] of Object.entries(files)) {
      writeFileSync(join(cwd, 'data', name), text, { mode: 0o600 });
      if (USER) chownSync(join(cwd, 'data', name), USER.uid, USER.gid);
    }
    await postgres.start();
    return postgres;
  }

  urlOf(database: string): string {
    const port = this.#settings.find((setting) => setting.startsWith('port='))?.replace('port=', ':') ?? '';
    return `postgres://allot@localhost${port}/${database}?host=${encodeURIComponent(this.#directory)}`;
  }

  /** The URL of a new, empty database. */
  async newDatabase(): Promise<string> {
    const name = `history_${++this.#databases}`;
    await this.#run(`create database ${name}`);
    return this.urlOf(name);
  }

  async start(): Promise<void> {
    const cwd = this.#directory;
    const settings = ['listen_addresses=', ...this.#settings].flatMap((setting) => ['-c', setting]);
    const server = spawn('postgres', ['-D', 'data', '-k', cwd, ...settings], { ...USER, cwd, stdio: 'ignore' });
    this.#server = server;
    const answers = (): Promise<boolean> =>
      this.#run('select 1').then(
        () => true,
        () => false,
      );
    while (!(await answers())) {
      if (server.exitCode !== null) throw new Error(`postgres ended with ${server.exitCode}`);
      await sleep(50);
    }
  }

  /** As in a crash: connections break, and the next start recovers from the log. */
  async stop(): Promise<void> {
    const server = this.#server;
    this.#server = undefined;
    if (server?.kill('SIGQUIT')) await once(server, 'exit');
  }

  async remove(): Promise<void> {
    await this.stop();
    rmSync(this.#directory, { recursive: true, force: true });
  }

  async #run(statement: string): Promise<void> {
    const client = new Client(this.urlOf('postgres'));
    await client.connect();
    await client.query(statement).finally(() => client.end());
  }
}

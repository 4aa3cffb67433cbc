// A real server on a data directory of its own, which can be killed and started again.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { Agent, request, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import type { JobSpec, JobSummary } from '../../src/api/native/types.js';
import { readCredentials } from '../../src/backends/local/credentials.js';

export const MAIN = join(import.meta.dirname, '../../dist/cli/main.js');
const PROBE = join(import.meta.dirname, 'probe.js');
const PATIENCE_MS = 30_000;
const UNFINISHED = 'state=waiting&state=running&state=stopping';

export interface Route {
  readonly method: string;
  readonly url: string;
}

export interface Inside {
  /** After a full collection, with buffers. */
  readonly heapBytes: number;
  readonly routes: readonly Route[];
}

export interface Call {
  readonly method?: string;
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: string | Buffer;
  readonly signal?: AbortSignal;
}

export interface Answer {
  readonly status: number;
  readonly body: string;
}

export interface Launch {
  readonly flags?: readonly string[];
  readonly env?: NodeJS.ProcessEnv;
  readonly nodeFlags?: readonly string[];
}

export class Site {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), 'allot-endure-')));
  readonly dataDir = join(this.dir, 'data');
  /** The standard error of every start so far. */
  log = '';
  readonly #agent = new Agent({ keepAlive: true, timeout: 30_000 });
  #server: ChildProcess | undefined;
  #credentials = { url: '', token: '' };

  get pid(): number {
    return this.#server?.pid ?? NaN;
  }

  get isRunning(): boolean {
    return this.#server?.exitCode === null && this.#server.signalCode === null;
  }

  get url(): string {
    return this.#credentials.url;
  }

  /** Resolves once it is ready, and rejects with what it said if it ends before that. */
  async start({ flags = [], env = {}, nodeFlags = [] }: Launch = {}): Promise<void> {
    const serve = ['serve', '--data-dir', this.dataDir, '--port', '0', '--capacity', 'vcore=8,memory=8Gi', ...flags];
    const server = spawn(process.execPath, [...nodeFlags, '--expose-gc', '--import', PROBE, MAIN, ...serve], {
      env: { ...process.env, ALLOT_HISTORY: undefined, ...env },
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    });
    this.#server = server;
    const from = this.log.length;
    server.stderr?.setEncoding('utf8').on('data', (more: string) => (this.log += more));
    await new Promise((resolve, reject) => {
      server.stdout?.once('data', resolve).resume();
      server.once('close', () => reject(new Error(this.log.slice(from).trim())));
    });
    this.#credentials = { url: '', token: '', ...readCredentials(this.dataDir) };
  }

  async kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    if (this.isRunning && this.#server?.kill(signal)) await once(this.#server, 'exit');
  }

  async inside(): Promise<Inside> {
    if (!this.#server?.send('')) throw new Error('the server is not running');
    return ((await once(this.#server, 'message')) as [Inside])[0];
  }

  /** Closes the connections that are kept alive, and gives the server a moment to see it. */
  async hangUp(): Promise<void> {
    this.#agent.destroy();
    await sleep(500);
  }

  /** The path is sent as it is, with the owner's token. */
  async open(path: string, { body, headers, signal, method = 'GET' }: Call = {}): Promise<IncomingMessage> {
    const { url, token } = this.#credentials;
    const usual = {
      authorization: `Bearer ${token}`,
      ...(body !== undefined && { 'content-type': 'application/json' }),
    };
    const outgoing = request(url, { path, method, signal, agent: this.#agent, headers: { ...usual, ...headers } });
    const answered = once(outgoing, 'response') as Promise<[IncomingMessage]>;
    // A server that refuses a body may hang up while it is still being sent.
    outgoing.on('error', () => undefined).end(body);
    return (await answered)[0];
  }

  async send(path: string, call: Call = {}): Promise<Answer> {
    const response = await this.open(path, { signal: AbortSignal.timeout(PATIENCE_MS), ...call });
    return { status: response.statusCode ?? 0, body: await text(response) };
  }

  /** A call of the native API that must succeed. */
  async api<Result>(path: string, method = 'GET', body?: object): Promise<Result> {
    const answer = await this.send(`/api/v1${path}`, { method, body: body && JSON.stringify(body) });
    if (answer.status >= 300) throw new Error(`${method} ${path}: ${answer.status} ${answer.body}`);
    return JSON.parse(answer.body) as Result;
  }

  async list<Item>(path: string, filter = ''): Promise<Item[]> {
    const all: Item[] = [];
    let cursor = '';
    do {
      const page = await this.api<{ items: Item[]; next: string | null }>(
        `${path}?limit=1000${filter && `&${filter}`}${cursor}`,
      );
      all.push(...page.items);
      cursor = page.next === null ? '' : `&cursor=${encodeURIComponent(page.next)}`;
    } while (cursor !== '');
    return all;
  }

  async submit(script: string, more: Partial<JobSpec> = {}): Promise<string> {
    const job = { command: ['/bin/sh', '-c', script], cwd: this.dir, env: { PATH: '/usr/bin:/bin' }, ...more };
    return (await this.api<JobSummary>('/jobs', 'POST', job)).id;
  }

  wait(id: string): Promise<JobSummary> {
    return this.api(`/jobs/${id}/wait`);
  }

  cancel(id: string): Promise<JobSummary> {
    return this.api(`/jobs/${id}/cancel`, 'POST');
  }

  unfinished(): Promise<JobSummary[]> {
    return this.list('/jobs', UNFINISHED);
  }

  async setDrained(drained: boolean): Promise<void> {
    const [node] = await this.list<{ id: string }>('/nodes');
    await this.api(`/nodes/${node?.id ?? ''}/${drained ? 'drain' : 'undrain'}`, 'POST');
  }

  async allot(...args: string[]): Promise<{ exitCode?: number; stdout: string; stderr: string }> {
    const env = { ALLOT_HOME: this.dataDir, ALLOT_SERVER: '', ALLOT_TOKEN: '' };
    return execa(process.execPath, [MAIN, ...args], { env, cwd: this.dir, reject: false });
  }

  /** Ends its jobs too, which would outlive it. */
  async close(): Promise<void> {
    try {
      const jobs = this.isRunning ? await this.unfinished() : [];
      for (const { id } of jobs) await this.cancel(id);
      for (const { id } of jobs) await this.wait(id);
    } finally {
      await this.kill();
      this.#agent.destroy();
    }
  }

  remove(): void {
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  }
}

export async function withSite<Result>(use: (site: Site) => Promise<Result>): Promise<Result> {
  const site = new Site();
  try {
    return await use(site);
  } finally {
    await site.close().finally(() => site.remove());
  }
}

export async function until(what: string, isSo: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = performance.now() + PATIENCE_MS;
  while (!(await isSo())) {
    if (performance.now() > deadline) throw new Error(`gave up waiting until ${what}`);
    await sleep(50);
  }
}

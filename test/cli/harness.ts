// Runs the built command, and real servers in temporary directories.
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, vi } from 'vitest';
import { readCredentials } from '../../src/backends/local/credentials.js';

export const ROOT = join(import.meta.dirname, '../..');
export const MAIN = join(ROOT, 'dist/cli/main.js');

export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 30_000, interval: 25 });

export function temporaryDirectory() {
  const path = realpathSync(mkdtempSync(join(tmpdir(), 'allot-test-')));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

export function allot(args: string[], { env = {}, cwd = ROOT }: { env?: Record<string, string>; cwd?: string } = {}) {
  return execa(process.execPath, [MAIN, ...args], {
    env: { ALLOT_SERVER: '', ALLOT_TOKEN: '', ...env },
    cwd,
    reject: false,
  });
}

/** A queues.yaml whose root is open to all and has these children, written in YAML's flow style. */
export const queuesYaml = (children: string) =>
  `partitions:\n  - name: default\n    queues:\n      - name: root\n        submitacl: '*'\n        queues: [${children}]\n`;

export class TestServer {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), 'allot-test-')));
  readonly dataDir = join(this.dir, 'data');
  readonly configFile = join(this.dir, 'queues.yaml');
  stdout = '';
  stderr = '';
  process?: ReturnType<typeof allot>;
  #flags: string[] = [];

  /** Stopped, with its jobs, when the test ends. */
  static create() {
    const server = new TestServer();
    onTestFinished(() => server.remove());
    return server;
  }

  async start({ config, flags, env }: { config?: string; flags?: string[]; env?: Record<string, string> } = {}) {
    if (config !== undefined) writeFileSync(this.configFile, config);
    if (config !== undefined) this.#flags.push('--config', this.configFile);
    this.#flags.push(...(flags ?? []));
    const capacity = this.#flags.includes('--capacity') ? [] : ['--capacity', 'vcore=4,memory=8Gi'];
    const child = this.allot(['serve', '--port', '0', ...capacity, ...this.#flags], env);
    this.process = child;
    this.stdout = this.stderr = '';
    child.stderr.on('data', (text) => (this.stderr += text));
    await new Promise((resolve, reject) => {
      child.stdout.on('data', (text) => resolve((this.stdout += text)));
      void child.then(() => reject(new Error(`the server ended:\n${this.stderr}`)));
    });
    return this;
  }

  async kill(signal: NodeJS.Signals = 'SIGKILL') {
    this.process?.kill(signal);
    return this.process;
  }

  get credentials() {
    return readCredentials(this.dataDir) as { url: string; token: string };
  }

  allot(args: string[], env: Record<string, string> = {}) {
    return allot(args, { env: { ALLOT_HOME: this.dataDir, ...env }, cwd: this.dir });
  }

  /** The output of a command that must succeed. */
  async ok(...args: string[]) {
    const result = await this.allot(args);
    expect(result.exitCode, result.stderr).toBe(0);
    return result.stdout;
  }

  async json(...args: string[]) {
    return JSON.parse(await this.ok(...args, '--json'));
  }

  fetch(path: string, init: RequestInit = {}) {
    const { url, token } = this.credentials;
    const headers = { authorization: `Bearer ${token}`, ...(init.body && { 'content-type': 'application/json' }) };
    return fetch(`${url}/api/v1${path}`, { ...init, headers: { ...headers, ...init.headers } });
  }

  /** A route outside the native API, as the owner. */
  read(path: string) {
    const { url, token } = this.credentials;
    return fetch(url + path, { headers: { authorization: `Bearer ${token}` } });
  }

  async get(path: string) {
    return (await this.fetch(path)).json();
  }

  /** Submits through the API, which is quicker than starting the command. */
  async post(job: object) {
    const body = JSON.stringify({ command: ['true'], cwd: '/', env: { PATH: process.env.PATH }, ...job });
    const response = await this.fetch('/jobs', { method: 'POST', body });
    const answer = await response.json();
    expect(response.status, JSON.stringify(answer)).toBe(201);
    return answer.id as string;
  }

  async reaches(id: string, state: string) {
    await eventually(async () => expect((await this.get(`/jobs/${id}`)).state).toBe(state));
  }

  /** A line of shell that waits for `open(name)`, or for the end of the test. */
  gate(name: string) {
    return `while [ -d ${this.dir} ] && [ ! -e ${this.dir}/${name} ]; do sleep 0.05; done`;
  }

  open(name: string) {
    writeFileSync(join(this.dir, name), '');
  }

  async remove() {
    try {
      if (this.credentials.url !== undefined) await this.#endJobsAndStop();
    } finally {
      await this.kill();
      rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
    }
  }

  async #endJobsAndStop() {
    const { items } = await this.get('/jobs?state=waiting&state=running&state=stopping&limit=1000');
    for (const { id } of items) await this.fetch(`/jobs/${id}/cancel`, { method: 'POST' });
    for (const { id } of items) await this.get(`/jobs/${id}/wait`);
    await (await this.fetch('/server/stop', { method: 'POST' })).text();
  }
}

export const startServer = (options?: Parameters<TestServer['start']>[0]) => TestServer.create().start(options);

/** What a running command has written so far. */
export function watchOutput(child: ReturnType<typeof allot>) {
  const seen = { stdout: '', stderr: '' };
  child.stdout.on('data', (text) => (seen.stdout += text));
  child.stderr.on('data', (text) => (seen.stderr += text));
  return seen;
}

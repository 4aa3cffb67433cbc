// A data directory and a working directory, with the servers that a test runs on them. All of it ends with the test.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pino } from 'pino';
import { expect, onTestFinished, vi } from 'vitest';
import { readCredentials } from '../../../src/backends/local/credentials.js';
import { openLocalBackend, type LocalBackendOptions } from '../../../src/backends/local/index.js';
import { parseConfiguration } from '../../../src/config/index.js';
import { readServiceSettings } from '../../../src/config/settings.js';
import type { JobSpec } from '../../../src/jobs/model/spec.js';
import type { LogRequest } from '../../../src/jobs/service.js';
import type { Caller } from '../../../src/runtime/callers.js';
import { Runtime } from '../../../src/runtime/runtime.js';

export const GPU = 'nvidia.com/gpu';
export const DIST = join(import.meta.dirname, '../../../dist');
export const SERVER_MAIN = join(import.meta.dirname, 'server-main.js');
export const never = new AbortController().signal;

/** A queues.yaml whose root, open to all, has these children. */
export function queuesOf(...children: object[]) {
  return JSON.stringify({
    partitions: [{ name: 'default', queues: [{ name: 'root', submitacl: '*', queues: children }] }],
  });
}

export function configurationOf(queues: string) {
  const result = parseConfiguration(queues);
  if (!result.ok) throw new Error(JSON.stringify(result.findings));
  return result.configuration;
}

export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 30_000, interval: 20 });

export function isAlive(pid: number) {
  try {
    return !execFileSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' })
      .trim()
      .startsWith('Z');
  } catch {
    return false;
  }
}

/** Shell text that waits until the test calls `site.open(gate)`, or is over. */
export const until = (gate: string) => `while [ -d "$PWD" ] && [ ! -e ${gate} ]; do sleep 0.02; done`;

type Settings = Partial<
  Pick<LocalBackendOptions, 'dataDir' | 'capacity' | 'graceMs' | 'logLimitBytes' | 'clientTimeoutMs'>
> & {
  queues?: string;
  settings?: Record<string, string>;
  /** False leaves the runtime unstarted, so that nothing is scheduled. */
  scheduling?: boolean;
};
type Script = Partial<JobSpec> & { script?: string };

export type Server = Awaited<ReturnType<ReturnType<typeof newSite>['serve']>>;

export function newSite(defaults: Settings = {}) {
  const root = realpathSync(mkdtempSync('/tmp/allot-local-'));
  const [dataDir, work] = [join(root, 'data'), join(root, 'work')];
  mkdirSync(work);
  chmodSync(root, 0o755);
  chmodSync(work, 0o1777);
  const cleanups: (() => unknown)[] = [() => rmSync(root, { recursive: true, force: true, maxRetries: 5 })];
  onTestFinished(async () => {
    for (const cleanup of cleanups.reverse()) await cleanup();
  });

  const settingsOf = (own: Settings) => ({
    dataDir,
    queues: queuesOf({ name: 'default' }),
    graceMs: 20_000,
    ...defaults,
    ...own,
    capacity: { vcore: 4000, [GPU]: 0, ...defaults.capacity, ...own.capacity },
  });
  const request = ({ script = 'true', ...fields }: Script): JobSpec => ({
    command: ['sh', '-c', script],
    cwd: work,
    env: { PATH: '/usr/bin:/bin' },
    resources: { vcore: 1000 },
    ...fields,
  });
  const read = (name: string) => (existsSync(join(work, name)) ? readFileSync(join(work, name), 'utf8') : '');

  async function serve(own: Settings = {}) {
    const { queues, settings, scheduling = true, ...options } = settingsOf(own);
    const runtime = new Runtime(configurationOf(queues), { settings: readServiceSettings(settings) });
    const backend = await openLocalBackend({ ...options, runtime, logger: pino({ level: 'silent' }) });
    const { jobs } = backend;
    const owner = backend.users.authenticate(readCredentials(options.dataDir).token!)!;
    if (scheduling) runtime.start();
    let isOpen = true;
    const close = async () => {
      isOpen = false;
      runtime.stop();
      await backend.close();
    };
    cleanups.push(async () => {
      if (!isOpen) return;
      const live = await jobs.list(owner, { states: ['waiting', 'running', 'stopping'], limit: 1000 });
      for (const { id } of live) await jobs.cancel(owner, id);
      for (const { id } of live) await jobs.wait(owner, id, never);
      const left = runtime.use((engine) => [engine.audit(), engine.nodes()[0]?.allocated, engine.queues()[0]?.pending]);
      await close();
      expect(left, 'no room stays booked or asked for').toEqual([[], {}, {}]);
    });
    const submit = async (job: Script | string, caller: Caller = owner) =>
      (await jobs.submit(caller, request(typeof job === 'string' ? { script: job } : job))).id;
    const wait = (id: string) => jobs.wait(owner, id, never);
    const log = async (id: string, wanted: LogRequest = {}) => text(await jobs.log(owner, id, wanted, never));
    return {
      ...backend,
      runtime,
      owner,
      close,
      submit,
      wait,
      log,
      get: (id: string) => jobs.get(owner, id),
      cancel: (id: string) => jobs.cancel(owner, id),
      tasks: (id: string) => jobs.tasks(owner, id, { offset: 0, limit: 1000 }),
      logShows: (id: string, words: string) => eventually(async () => expect(await log(id)).toContain(words)),
      run: async (job: Script | string, caller?: Caller) => {
        const ended = await wait(await submit(job, caller));
        return { ...ended, log: await log(ended.id) };
      },
    };
  }

  /** Resolves once the jobs are submitted, to a function that does `kill -9`. */
  async function serveApart(
    jobs: (Script & { as?: string })[],
    own: Settings & { dist?: string; users?: string[]; descriptor200?: string } = {},
  ) {
    const script = `exec "$@" ${own.descriptor200 ? `200>>${own.descriptor200}` : ''}`;
    const child = spawn('bash', ['-c', script, 'bash', process.execPath, SERVER_MAIN], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    const exited = once(child, 'exit');
    const kill = async () => {
      child.kill('SIGKILL');
      await exited;
    };
    cleanups.push(kill);
    child.stdin.end(JSON.stringify({ dist: DIST, users: [], ...settingsOf(own), jobs: jobs.map(request) }));
    await Promise.race([once(child.stdout, 'data'), exited.then(() => Promise.reject(new Error('The server died')))]);
    return kill;
  }

  return {
    root,
    dataDir,
    work,
    request,
    serve,
    serveApart,
    read,
    lines: (name: string) => read(name).split('\n').slice(0, -1),
    open: (gate: string) => writeFileSync(join(work, gate), ''),
    /** Waits for a task to write a number, such as a pid, and a newline to this file. */
    numberIn: (name: string) => eventually(() => (expect(read(name)).toMatch(/\n$/), Number(read(name)))),
    /** Runs after the servers that are started later have stopped. */
    atEnd: (cleanup: () => unknown) => void cleanups.push(cleanup),
  };
}

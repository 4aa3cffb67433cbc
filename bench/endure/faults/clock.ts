// libfaketime moves the clock of the server and its supervisor alone, by an offset that it reads from a file.
import assert from 'node:assert/strict';
import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { JobSummary, RecordedJob } from '../../../src/api/native/types.js';
import { RUN_DIRECTORY, SOCKET_NAME } from '../../../src/backends/local/supervisor/protocol.js';
import { programPath } from '../../../src/backends/local/programs.js';
import { until, type Launch, type Site } from '../site.js';
import { assertKept, runJob, startHeldJob } from './steps.js';

const MINUTE_MS = 60_000;

/** Returns the environment of a process that is to see it. */
export function setClock(site: Site, offset: string): NodeJS.ProcessEnv {
  const file = join(site.dir, 'clock');
  writeFileSync(`${file}.new`, offset);
  renameSync(`${file}.new`, file);
  const LD_PRELOAD = execFileSync('faketime', ['-m', '-f', '+0', 'printenv', 'LD_PRELOAD'], {
    encoding: 'utf8',
  }).trim();
  return { LD_PRELOAD, FAKETIME_TIMESTAMP_FILE: file, FAKETIME_NO_CACHE: '1', FAKETIME_DONT_FAKE_MONOTONIC: '1' };
}

/** The server would start its supervisor with a clean environment, and so with the true clock. Returns the supervisor. */
export async function startWithSupervisor(site: Site, { env, ...launch }: Launch): Promise<ChildProcess> {
  mkdirSync(join(site.dataDir, RUN_DIRECTORY), { recursive: true, mode: 0o700 });
  const supervisor = spawn(process.execPath, [programPath('supervisor/main'), join(RUN_DIRECTORY, SOCKET_NAME)], {
    cwd: site.dataDir,
    env: { ...env, PATH: process.env.PATH },
  });
  await once(supervisor.stdout, 'data');
  await site.start({ env, ...launch }).finally(() => supervisor.stdin.end());
  return supervisor;
}

/** The clock is set while a job runs, and is later put right. */
export async function clockJumps(site: Site, offset: string): Promise<void> {
  await startWithSupervisor(site, { env: setClock(site, '+0') });
  const ids = [await runJob(site)];
  const held = await startHeldJob(site);
  const limited = await site.submit('sleep 1', { timeLimitMs: MINUTE_MS });
  setClock(site, offset);
  held.finish();
  ids.push(held.id, limited, await runJob(site));
  await assertKept(site, ids);
  await until('the log tells of it', () => /clock has jumped/.test(site.log));
  const { used } = await site.api<RecordedJob>(`/history/jobs/${held.id}`);
  const heldMs = Number(used.vcore ?? 0) / 1000;
  assert.ok(heldMs > 0 && heldMs < MINUTE_MS, `the job is charged for ${heldMs} ms`);

  setClock(site, '+0');
  const last = await site.api<JobSummary>(`/jobs/${await runJob(site)}`);
  assert.ok(last.submittedAt <= Date.now(), 'new jobs keep the wrong time');
  await site.kill();
  await site.start();
  await assertKept(site, [...ids, last.id]);
}

/** So far ahead that all which is stored seems past its retention. */
export async function clockWrongAtStart(site: Site): Promise<void> {
  await site.start();
  const ids = [await runJob(site)];
  await site.kill('SIGTERM');
  await site.start({ env: setClock(site, '+1000d') });
  ids.push(await runJob(site));
  await assertKept(site, ids);
  await site.kill();
  await site.start();
  await assertKept(site, ids);
}

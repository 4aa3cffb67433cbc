import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { AttemptDetail, TaskDetail } from '../../../src/jobs/service.js';
import { until, type Site } from '../site.js';
import { assertKept, assertRefusesToStart, startHeldJob } from './steps.js';

const DISK_BYTES = 16 * 2 ** 20;
const INODES = 500;

type Shortage = 'room' | 'inodes';

/** The data directory is a small tmpfs, which takes root to mount. */
async function onSmallDisk(
  site: Site,
  shortOf: Shortage,
  story: (disk: Record<'fill' | 'free', () => void>) => Promise<void>,
): Promise<void> {
  mkdirSync(site.dataDir);
  const options = `size=${DISK_BYTES},nr_inodes=${INODES},mode=700`;
  execFileSync('mount', ['-t', 'tmpfs', '-o', options, 'tmpfs', site.dataDir], { stdio: 'pipe' });
  const ballast = join(site.dataDir, 'ballast');
  const fill = (): void => {
    mkdirSync(ballast);
    const size = shortOf === 'room' ? DISK_BYTES : 0;
    assert.throws(() => {
      for (let file = 0; file < INODES; file++) writeFileSync(join(ballast, String(file)), Buffer.alloc(size));
    }, /ENOSPC/);
  };
  const free = (): void => rmSync(ballast, { recursive: true, force: true });
  try {
    await story({ fill, free });
  } finally {
    free();
    await site.close().finally(() => execFileSync('umount', ['--lazy', site.dataDir]));
  }
}

export function fullDisk(site: Site, shortOf: Shortage): Promise<void> {
  return onSmallDisk(site, shortOf, async ({ fill, free }) => {
    await site.start();
    const held = await startHeldJob(site);
    const ids = [held.id, await site.submit('true', { after: [held.id] })];
    fill();
    if (shortOf === 'room') {
      const refused = await site.allot('submit', '--', 'true');
      assert.equal(refused.exitCode, 1);
      assert.match(refused.stderr, /cannot write to its data directory: the disk is full/);
    } else ids.push(await site.submit('true'));
    held.finish();
    await until('the log says why', () => site.log.includes('disk is full'));
    await sleep(1500);
    assert.equal((await site.allot('jobs')).exitCode, 0);

    await site.kill();
    if (shortOf === 'room') await assertRefusesToStart(site, /disk is full/);
    free();
    await site.start();
    await assertKept(site, ids);

    // With no restart, it goes on by itself.
    await site.setDrained(true);
    const late = await site.submit('true');
    fill();
    await site.setDrained(false).catch(() => undefined);
    await sleep(1500);
    free();
    await site.setDrained(false);
    await assertKept(site, [late]);
  });
}

/** Longer than a task of these stories is allowed to be charged for. */
const OUTAGE_MS = 3000;

async function attemptsOf(site: Site, id: string): Promise<AttemptDetail[]> {
  return (await site.list<TaskDetail>(`/jobs/${id}/tasks`)).flatMap(({ attempts }) => attempts);
}

/** Each task ran once, succeeded, and is not charged for the outage. */
async function assertUnharmed(site: Site, id: string): Promise<void> {
  const job = await site.wait(id);
  const attempts = await attemptsOf(site, id);
  assert.deepEqual([job.state, attempts.length], ['succeeded', job.tasks.succeeded]);
  const longest = Math.max(...attempts.map(({ startedAt, endedAt }) => Number(endedAt) - startedAt));
  assert.ok(longest < OUTAGE_MS, `a task of job ${id} is charged for ${longest} ms`);
}

async function assertSaysWhy(site: Site, id: string, cause: RegExp): Promise<void> {
  await until('health says why', async () => cause.test((await site.send('/healthz')).body));
  assert.match(site.log, cause);
  assert.match((await site.allot('why', id)).stdout, cause);
  assert.match((await site.allot('jobs')).stderr, cause);
}

/** What the server says, and what it charges, when the disk fills under running and waiting jobs. */
export function fullDiskUnderJobs(site: Site): Promise<void> {
  return onSmallDisk(site, 'room', async ({ fill, free }) => {
    await site.start();
    const held = await startHeldJob(site, { resources: { vcore: 7000 } });
    const victim = await site.submit('sleep 60');
    const next = await site.submit('true', { resources: { vcore: 7000 }, retries: 1 });
    const last = await site.submit('true', { after: [next] });
    await until('the second job runs', async () => (await attemptsOf(site, victim)).length > 0);
    fill();
    held.finish();
    const finishedAt = Date.now();
    await assertSaysWhy(site, next, /the disk is full/);

    assert.equal((await site.allot('cancel', victim)).exitCode, 0);
    const refused = await site.allot('cancel', last);
    assert.deepEqual([refused.exitCode, /not cancelled.*disk is full/.test(refused.stderr)], [1, true], refused.stderr);
    await assert.rejects(site.setDrained(true), /disk is full/);
    await sleep(OUTAGE_MS);
    const freedAt = Date.now();
    free();

    for (const id of [next, last]) await assertUnharmed(site, id);
    assert.ok(Number((await site.wait(next)).startedAt) >= freedAt, 'a job is said to have started in the outage');
    assert.ok(Number((await site.wait(held.id)).endedAt) < finishedAt + OUTAGE_MS, 'a job is said to have ended late');
    assert.equal((await site.wait(victim)).state, 'cancelled');
    // The notice is written by a retry of its own, which the jobs above can outrun.
    await until('the log says what it lost', async () =>
      /5 bytes could not be written/.test((await site.allot('logs', held.id)).stdout),
    );
  });
}

/** A file system cannot be remounted while files are open for writing, so read-only mounts cover its directories. */
export async function readOnlyDirectory(site: Site): Promise<void> {
  await site.start();
  const id = await site.submit('sleep 0.2', { array: 60, retries: 1 });
  await until('the first tasks have started', async () => (await attemptsOf(site, id)).length > 0);
  const paths = ['run', 'logs'].map((name) => join(site.dataDir, name));
  try {
    for (const path of paths) execFileSync('mount', ['--bind', '-o', 'ro', path, path], { stdio: 'pipe' });
    await until('health says why', async () => /read-only/.test((await site.send('/healthz')).body));
    await assertSaysWhy(site, await site.submit('true'), /read-only/);
    await sleep(OUTAGE_MS);
  } finally {
    for (const path of paths) spawnSync('umount', ['--lazy', path]);
  }
  await assertUnharmed(site, id);
  assert.equal((await site.send('/readyz')).status, 200);
}

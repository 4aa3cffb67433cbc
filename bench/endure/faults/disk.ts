import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { until, type Site } from '../site.js';
import { assertKept, assertRefusesToStart, startHeldJob } from './steps.js';

const DISK_BYTES = 16 * 2 ** 20;
const INODES = 500;

/** The data directory is a small tmpfs, which takes root to mount. */
export async function fullDisk(site: Site, shortOf: 'room' | 'inodes'): Promise<void> {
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
    // With no inode left, it is the keeper that cannot go on.
    const logs = (): string => site.log + readFileSync(join(site.dataDir, 'keeper.log'), 'utf8');
    await until('a log says why', () => logs().includes('disk is full'));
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
  } finally {
    free();
    await site.close().finally(() => execFileSync('umount', ['--lazy', site.dataDir]));
  }
}

import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import type { Site } from '../site.js';
import { assertKept, assertRefusesToStart, runJob, startHeldJob } from './steps.js';

const PAGE_BYTES = 4096;

/** Folds its log in first, so that the file is the whole database. */
function readWhole(path: string, table: string): { whole: Buffer; withoutTable: Buffer } {
  const database = new Database(path);
  database.exec('pragma wal_checkpoint(truncate)');
  const { rootpage } = database.prepare('select rootpage from sqlite_master where name = ?').get(table) as {
    rootpage: number;
  };
  database.close();
  const whole = readFileSync(path);
  return { whole, withoutTable: Buffer.from(whole).fill('damage', (rootpage - 1) * PAGE_BYTES, rootpage * PAGE_BYTES) };
}

function replace(path: string, content: Buffer | undefined): void {
  for (const suffix of ['', '-wal', '-shm']) rmSync(path + suffix, { force: true });
  if (content) writeFileSync(path, content, { mode: 0o600 });
}

export async function damagedJobTable(site: Site): Promise<void> {
  await site.start();
  const ended = await runJob(site);
  const held = await startHeldJob(site);
  await site.kill('SIGTERM');
  held.finish();
  const path = join(site.dataDir, 'allot.db');
  const { whole, withoutTable } = readWhole(path, 'jobs');
  const halved = whole.subarray(0, whole.length / 2);
  for (const damaged of [Buffer.from(whole).fill(0, 0, 100), withoutTable, halved, Buffer.alloc(0), undefined]) {
    replace(path, damaged);
    await assertRefusesToStart(site, /allot\.db.* (damaged|empty|missing).*backup/);
    assert.deepEqual(existsSync(path) ? readFileSync(path) : undefined, damaged, 'the file was changed');
  }

  // Damage that only a later request meets.
  replace(path, whole);
  await site.start();
  await assertKept(site, [ended, held.id]);
  await site.kill('SIGTERM');
  replace(path, readWhole(path, 'commands').withoutTable);
  await site.start();
  for (const command of [
    ['show', ended],
    ['submit', '--', 'true'],
  ]) {
    assert.match((await site.allot(...command)).stderr, /database.* is damaged/);
  }
  await site.kill();
}

/** Scheduling goes on, and a new history is filled from the job table. */
export async function damagedHistory(site: Site): Promise<void> {
  await site.start();
  const ids = [await runJob(site)];
  await assertKept(site, ids);
  await site.kill('SIGTERM');
  const path = join(site.dataDir, 'history.db');
  const { whole, withoutTable } = readWhole(path, 'runs');
  for (const damaged of [whole.fill(0, 0, 100), withoutTable]) {
    replace(path, damaged);
    await site.start();
    ids.push(await runJob(site));
    const { exitCode, stderr } = await site.allot('history');
    assert.deepEqual([exitCode, /it is damaged/.test(stderr)], [1, true], stderr);
    await site.kill();
  }
  replace(path, undefined);
  await site.start();
  await assertKept(site, ids);
}

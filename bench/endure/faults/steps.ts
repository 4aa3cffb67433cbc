// What the stories of faults have in common.
import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { JobSpec, JobSummary, RecordedJob } from '../../../src/api/native/types.js';
import { messageOf } from '../../../src/runtime/errors.js';
import { until, type Launch, type Site } from '../site.js';

export async function runJob(site: Site): Promise<string> {
  return (await site.wait(await site.submit('echo done'))).id;
}

/** A job that is running when this returns, and goes on until it is told to finish. */
export async function startHeldJob(site: Site, more?: Partial<JobSpec>): Promise<{ id: string; finish: () => void }> {
  const id = await site.submit('touch held; while [ -e held ] && [ ! -e go ]; do sleep 0.05; done; echo done', more);
  await until('the job runs', () => existsSync(join(site.dir, 'held')));
  return { id, finish: () => writeFileSync(join(site.dir, 'go'), '') };
}

/** Each has succeeded, at its first attempt, and is in the history too. */
export async function assertKept(site: Site, ids: readonly string[]): Promise<void> {
  for (const id of ids) {
    const { state, message }: JobSummary = await site.wait(id);
    assert.equal(state, 'succeeded', `job ${id} ended as ${state}: ${message}`);
    await until(`job ${id} is in the history`, async () => {
      const recorded = await site.api<RecordedJob>(`/history/jobs/${id}`).catch(() => undefined);
      return recorded?.state === 'succeeded' && recorded.allocations === 1;
    });
  }
}

/** The server must end with this message, and no trace of a stack. */
export async function assertRefusesToStart(site: Site, message: RegExp, launch?: Launch): Promise<void> {
  const said = await site.start(launch).then(() => 'The server started', messageOf);
  assert.match(said, message);
  assert.doesNotMatch(said, /^\s+at /m);
}

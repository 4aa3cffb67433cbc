// The jobs that a sample store holds: two users' work on a machine with four GPUs.
import type { ChildProcess } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setClock, startWithSupervisor } from '../../bench/endure/faults/clock.js';
import { DOMAIN, ENTITIES } from '../../bench/endure/fuzz/samples.js';
import { until, type Site } from '../../bench/endure/site.js';
import type { JobSpec, JobSummary } from '../../src/api/native/types.js';

/** Past on any machine that opens the sample, as no report reaches beyond the present. */
export const DAY_STARTS_AT = Date.parse('2025-06-02T00:00Z');
const GPU = 'nvidia.com/gpu';

const QUEUES = `partitions:
  - name: default
    queues:
      - name: root
        submitacl: '*'
        properties: { allot.fairshare.halflife: 7d }
        queues:
          - name: default
          - name: research
            properties: { allot.time.default: 1h }
          - name: urgent
            resources: { guaranteed: { nvidia.com/gpu: 4 } }
            properties: { preemption.delay: 200ms }
`;

const RENAME_HOST = `data:text/javascript,import os from 'node:os'; import { syncBuiltinESMExports } from 'node:module';
  os.hostname = () => 'workstation'; syncBuiltinESMExports();`;

/** The server learns its owner's name from `id`, so it is given one that tells another. */
async function startAs(site: Site, user: string, clock: NodeJS.ProcessEnv, history?: string): Promise<ChildProcess> {
  const bin = join(site.dir, 'bin');
  const [uid, gid] = [process.getuid?.(), process.getgid?.()];
  mkdirSync(bin, { recursive: true });
  const id = `#!/bin/sh\n[ $# = 0 ] && echo "uid=${uid}(${user}) gid=${gid}(lab)"\n`;
  writeFileSync(join(bin, 'id'), id, { mode: 0o755 });
  const env = { ...clock, PATH: `${bin}:${process.env.PATH}`, CUDA_VISIBLE_DEVICES: undefined, ALLOT_HISTORY: history };
  return startWithSupervisor(site, { env, nodeFlags: ['--import', RENAME_HOST], flags: ['--capacity', `${GPU}=4`] });
}

/** Leaves the server running, with its node drained and the last job waiting. */
export async function playStory(site: Site, history?: string): Promise<void> {
  const submit = (name: string, script: string, more: Partial<JobSpec> = {}): Promise<string> =>
    site.submit(script, { name, cwd: '/', ...more });
  const run = async (...job: Parameters<typeof submit>): Promise<string> => (await site.wait(await submit(...job))).id;
  const start = async (...job: Parameters<typeof submit>): Promise<string> => {
    const id = await submit(...job);
    await until(`job ${id} has written`, async () =>
      (await site.send(`/api/v1/jobs/${id}/log`)).body.includes('began'),
    );
    return id;
  };
  const gpus = (count: number): Partial<JobSpec> => ({
    queue: 'research',
    resources: { vcore: 1000, [GPU]: count },
  });

  mkdirSync(site.dataDir, { mode: 0o700 });
  writeFileSync(join(site.dataDir, 'queues.yaml'), QUEUES);
  const clock = setClock(site, String(Math.round((DAY_STARTS_AT - Date.now()) / 1000) + 12 * 3600));
  const supervisor = await startAs(site, 'bob', clock, history);
  const prepared = await run('prepare', 'echo "shard $ALLOT_TASK_INDEX"', { array: 3, resources: { memory: 2 ** 30 } });
  await run('flaky', 'echo "attempt $ALLOT_ATTEMPT"; exit 3', { retries: 1, after: [prepared], priority: 5 });
  await run('endless', 'exec sleep 60', { timeLimitMs: 1000 });
  await site.kill('SIGTERM');
  await until('the idle supervisor has left', () => supervisor.exitCode !== null);

  await startAs(site, 'alice', clock, history);
  await run('train', 'echo "on $CUDA_VISIBLE_DEVICES"; sleep 1', { ...gpus(2), gang: 2 });
  const victim = await start('tune', 'echo began; [ "$ALLOT_ATTEMPT" = 2 ] || exec sleep 60', gpus(4));
  await run('serve', 'sleep 1', { ...gpus(4), queue: 'urgent' });
  await site.wait(victim);
  await site.wait((await site.cancel(await start('größer', 'echo began; exec sleep 60'))).id);
  await site.send('/ws/v1/timeline/domain', { method: 'PUT', body: DOMAIN });
  await site.send('/ws/v1/timeline', { method: 'POST', body: ENTITIES });
  await site.setDrained(true);
  await submit('later', 'true', gpus(1));

  const states = async (path: string): Promise<string> =>
    (await site.list<JobSummary>(path)).map(({ state }) => state).join();
  await until('the history is whole', async () => (await states('/history/jobs')) === (await states('/jobs')));
}

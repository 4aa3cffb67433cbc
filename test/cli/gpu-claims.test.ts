// Several servers on one machine.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { gpusOfOtherServers } from '../../src/backends/local/gpus/claims.js';
import { eventually, startServer, type TestServer } from './harness.js';
import { newAccount, twoGpus } from './shared-machine.js';

const GPU = 'nvidia.com/gpu';
const gpusOf = async (server: TestServer) => (await server.get('/nodes')).items[0].capacity[GPU] ?? 0;

test('a second server leaves out the GPUs of the first, also while only its task runs, unless told to share', async () => {
  const { env, uuids } = twoGpus();
  const first = await startServer({ env, flags: ['--capacity', `vcore=4,${GPU}=1`] });
  const job = await first.post({
    command: ['sh', '-c', `touch ${first.dir}/up; ${first.gate('go')}`],
    resources: { [GPU]: 1 },
  });
  await first.reaches(job, 'running');
  await eventually(() => expect(existsSync(join(first.dir, 'up'))).toBe(true));
  await first.kill('SIGTERM');

  const [second, sharing] = await Promise.all([
    startServer({ env, flags: ['--capacity', `vcore=4,${GPU}=2`] }),
    startServer({ env, flags: ['--share-gpus'] }),
  ]);
  expect(second.stdout).toContain(`Left out GPU 0, held by the server of ${first.dataDir}`);
  expect(second.stdout).toContain('--share-gpus');
  expect([await gpusOf(second), await gpusOf(sharing)]).toEqual([1, 2]);
  expect(await second.ok('run', '--gpus', '1', '--', 'printenv', 'CUDA_VISIBLE_DEVICES')).toBe('1');

  first.open('go');
  await eventually(() => expect(uuids.map((uuid) => gpusOfOtherServers('').has(uuid))).toEqual([false, true]));
});

test("root's server waits for the task that a user's server has on a GPU, also across a restart", async (context) => {
  const { env } = twoGpus();
  const user = newAccount(context, env);
  await user.serve();
  await user.allot('submit', '--gpus', '1', '--', 'sh', '-c', 'until [ -e go ]; do sleep 0.1; done');
  await eventually(async () => expect((await user.allot('jobs')).stdout).toContain('running'));

  const shared = await startServer({ env });
  await shared.ok('user', 'add', user.name);
  expect(shared.stderr).toContain(`held by a server of uid ${user.uid}`);
  await shared.kill('SIGTERM');
  await shared.start({ env });
  expect(await shared.ok('run', '--gpus', '1', '--', 'printenv', 'CUDA_VISIBLE_DEVICES')).toBe('1');
  const both = await shared.post({ command: ['true'], resources: { [GPU]: 2 } });
  expect(await shared.get(`/jobs/${both}`)).toMatchObject({ state: 'waiting', reason: expect.stringContaining('GPU') });

  await user.sh('touch go');
  await shared.reaches(both, 'succeeded');
});

test("a user's server gives way to root's, which keeps its GPUs while it is down", async (context) => {
  const { env } = twoGpus();
  const [early, late] = [newAccount(context, env), newAccount(context, env)];
  const gpusOfUser = async (user) => JSON.parse((await user.allot('nodes', '--json')).stdout)[0].capacity[GPU] ?? 0;
  const output = await early.serve();
  expect(await gpusOfUser(early)).toBe(2);

  const shared = await startServer({ env });
  expect(await gpusOf(shared)).toBe(2);
  await eventually(() => expect(output.stderr).toContain('Left out GPUs 0, 1'));
  expect(await gpusOfUser(early)).toBe(0);

  await shared.ok('user', 'add', late.name);
  await shared.kill('SIGTERM');
  expect((await late.serve()).stdout).toContain("Left out GPUs 0, 1, held by this machine's shared server");
  expect(await gpusOfUser(late)).toBe(0);
});

import { expect, test } from 'vitest';
import { startServer, TestServer } from '../cli/harness.js';
import { onBothDatabases } from '../history/support/databases.js';
import { GENERIC, V1, V2 } from './site.js';

onBothDatabases((database) => {
  test('after kill -9, all three APIs have a GPU job under the same ids, with its GPU-seconds', async () => {
    const flags = ['--capacity', 'vcore=2,nvidia.com/gpu=1000', '--history', await database.newLocation()];
    const server = await startServer({ flags });
    const get = async (path: string) => (await server.read(path)).json();
    // With a thousand GPUs, a GPU-second is a millisecond of the job.
    const id = await server.post({ command: ['sh', '-c', server.gate('end')], resources: { 'nvidia.com/gpu': 1000 } });
    await server.reaches(id, 'running');
    const before = await get(`${GENERIC}/apps/${id}`);
    expect(before).toMatchObject({ appState: 'RUNNING', allocatedGpus: 1000 });

    await server.kill('SIGKILL');
    server.open('end');
    await server.start();
    await server.reaches(id, 'succeeded');
    const [{ startedAt, endedAt }] = (await server.get(`/jobs/${id}/tasks/0`)).attempts;
    const seconds = new Date(endedAt).getTime() - new Date(startedAt).getTime();
    const { app } = await get(`${GENERIC}/apps`);
    expect(app).toMatchObject([{ appId: before.appId, finalAppStatus: 'SUCCEEDED' }]);
    expect(app[0].aggregateResourceAllocation).toContain(`, ${seconds} yarn.io/gpu-seconds`);
    const { otherinfo } = await get(`${V1}/YARN_APPLICATION/${before.appId}`);
    expect(otherinfo.ALLOT_RESOURCE_SECONDS['yarn.io/gpu']).toBe(seconds);
    const { metrics } = await get(`${V2}/apps/${before.appId}?metricstoretrieve=yarn.io/gpu`);
    expect(metrics.map(({ values }) => Object.values(values))).toEqual([[seconds]]);
    expect((await get(`${V1}/YARN_CONTAINER`)).entities).toHaveLength(1);
  });
});

test('user names are trusted only on loopback', async () => {
  const { exitCode, stderr } = await TestServer.create().allot([
    'serve',
    '--host',
    '0.0.0.0',
    '--timeline-trust-user-name',
  ]);
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining('--host must be loopback, not 0.0.0.0')]);
});

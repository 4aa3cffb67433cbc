import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { h100, standInForNvidiaSmi, t4 } from '../support/nvidia-smi.js';
import { eventually, startServer } from './harness.js';

const GPU = 'nvidia.com/gpu';

test('a share of a model is shown by `gpus`, `show` and the history, beside cards that are busy, drained and lost', async () => {
  const busy = h100({ usedMib: 79_112, processes: [{ pid: 4170, usedMib: 79_000 }] });
  const cards = [t4(), busy, h100(), h100({ isLost: true })];
  const server = await startServer({ env: { PATH: standInForNvidiaSmi({ cards }).PATH } });
  expect(await server.ok('drain', '2')).toBe(`GPU 2 (${cards[2]!.uuid}) is drained. Tasks that run on it go on.`);
  const id = await server.ok(
    'submit',
    '--gpu-memory',
    '3840Mi',
    '--gpu-model',
    'T4,h100',
    'sh',
    '-c',
    server.gate('go'),
  );
  await server.reaches(id, 'running');

  const lines = (await server.ok('gpus')).split('\n').map((line) => line.replace(/ {2,}/g, ' | '));
  const { user } = await server.get('/server');
  expect(lines).toEqual([
    'GPU | MODEL | MEMORY | HEALTH | FREE | HOLDERS | OUTSIDE USE | UUID',
    `0 | tesla-t4 | 15Gi | healthy | 0.75 | 1.0 (${user}, 0.25) | - | ${cards[0]!.uuid}`,
    `1 | nvidia-h100-80gb-hbm3 | 79.6Gi | busy | - | - | 77.3Gi (pid 4170) | ${busy.uuid}`,
    `2 | nvidia-h100-80gb-hbm3 | 79.6Gi | drained | - | - | - | ${cards[2]!.uuid}`,
    '3 | - | - | failed | - | - | - | -',
    '',
    'GPU 3 has failed: Unable to determine the device handle for gpu 0000:1b:00.0: Unknown Error',
  ]);
  const first = await server.get('/gpus?limit=1');
  expect(first.items[0].holders).toEqual([{ job: id, task: '0', user, share: 0.25 }]);
  expect((await server.get(`/gpus?health=drained&cursor=${first.next}`)).items).toMatchObject([{ number: '2' }]);
  expect(await (await server.read('/ws/v1/scheduler/healthcheck')).text()).toContain('GPU 3 has failed');
  expect(await server.ok('show', id)).toMatch(/GPU memory +3840Mi[^]* 0\.25 of GPU GPU-\S+ \(tesla-t4\)/);

  server.open('go');
  await server.reaches(id, 'succeeded');
  await eventually(async () =>
    expect((await server.get(`/history/jobs/${id}/allocations`)).items).toMatchObject([
      { resources: { [GPU]: 0.25, 'gpu.allot/tesla-t4': 0.25 }, outcome: 'succeeded' },
    ]),
  );

  writeFileSync(join(server.dir, 'list'), 'true\n');
  const refusals: [string[], string][] = [
    [['submit', '--gpus', '1.5', 'true'], 'share'],
    [['submit', '--gpu-model', 't4', 'true'], 'needs --gpus or --gpu-memory'],
    [['submit', '--from', 'list', '--gpus', '1', '--gpu-model', 'v100'], 'tesla-t4'],
    [['submit', '--dry-run', '--gpus', '1', '--gpu-model', 'v100', 'true'], 'tesla-t4'],
    [['undrain', '--gpu', '7'], 'has no GPU "7"'],
    [['drain', '--gpu', '3'], 'does not tell its UUID'],
  ];
  for (const [args, words] of refusals) expect((await server.allot(args)).stderr).toContain(words);
  for (const resources of [{ [GPU]: 1.5 }, { [GPU]: 0.0001 }, { [GPU]: -0.5 }, { vcore: 0.5 }, { 'gpu.allot/t4': 1 }]) {
    const body = JSON.stringify({ command: ['true'], cwd: '/', resources });
    expect((await server.fetch('/jobs', { method: 'POST', body })).status).toBe(400);
  }
});

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readJobsCsv } from '../../src/cli/replay/jobs-csv.js';
import { readNodes } from '../../src/cli/replay/nodes.js';
import { DEFAULT_QUEUES } from '../../src/cli/server/configuration.js';
import { GPU } from '../../src/resources/gpus.js';
import { allot, temporaryDirectory } from '../cli/harness.js';
import { replayUnder, startsOf } from './support.js';

const NODES = 'name,cpus,gpus,gpu_model,gpu_memory\nbig,8,2,H100,80Gi\nsmall,8,1,Tesla T4,16Gi\nplain,8,0,,\n';

async function nodesIn(text: string) {
  const path = join(temporaryDirectory(), 'nodes.csv');
  writeFileSync(path, text);
  return (await readNodes([path])).nodes;
}

const replay = async (jobs: string) =>
  replayUnder(DEFAULT_QUEUES, { ...readJobsCsv('jobs.csv', jobs), nodes: await nodesIn(NODES) });

test('the report gives each model as a part of the GPUs, and --starts names the devices', async () => {
  const cwd = temporaryDirectory();
  const jobs = ['a,0,1h,2,h100', 'b,0,1h,0.25,a100|tesla-t4', 'c,0,1h,0,h100', 'd,0,1h,1,a100'];
  writeFileSync(join(cwd, 'jobs.csv'), ['job,submitted,runtime,gpus,gpu_model', ...jobs].join('\n'));
  writeFileSync(join(cwd, 'nodes.csv'), NODES);
  const { stdout } = await allot('replay jobs.csv --nodes nodes.csv --starts starts.csv'.split(' '), { cwd });
  expect(stdout).toMatch(/of GPUs +75.0%\n.* of the h100 GPUs +100.0%\n.* of the tesla-t4 GPUs +25.0%\n/);
  expect(stdout).toContain('the models here are h100, tesla-t4');
  const rows = readFileSync(join(cwd, 'starts.csv'), 'utf8').trim().split(/\r?\n/);
  expect(rows.map((row) => row.split(',').at(-1))).toEqual(['devices', 'big:0 big:1', 'small:0=0.25', '', '']);
});

test('shares add up exactly, and two half-free cards are no free GPU', async () => {
  const jobs =
    'job,submitted,runtime,gpus,gpu_model,array\nshares,0,1h,0.6,h100,2\nwaits,0,1h,0.7,h100,\ntenths,0,1h,0.1,tesla-t4,3';
  const outcome = await replay(jobs);
  expect(startsOf(outcome)).toEqual({ shares: 0, tenths: 0, waits: 3600 });
  expect(outcome.report.hours).toMatchObject({ [GPU]: 2.2, 'gpu.allot/h100': 1.9, 'gpu.allot/tesla-t4': 0.3 });
  expect(outcome.report.timeline.at(-1).utilization['gpu.allot/tesla-t4']).toBe(0);
});

test('an amount of GPU memory is charged as its share of the card', async () => {
  const { report } = await replay('submitted,runtime,gpu_memory\n0,1h,20Gi');
  expect(report.hours).toMatchObject({ [GPU]: 0.25, 'gpu.allot/h100': 0.25 });
});

test('a share may have the noise of floating point, and one and a half GPUs are skipped', () => {
  const { jobs, skipped } = readJobsCsv('jobs.csv', `submitted,runtime,gpus\n0,1,1.5\n0,1,${470 * 0.001}`);
  expect(jobs[0].tasks[0].request.resources[GPU]).toBe(0.47);
  expect(skipped).toMatchObject([{ reason: expect.stringContaining('A share is a part of one GPU') }]);
});

test.each([
  ['gpus\n0.5', 'line 2: a node has whole GPUs'],
  ['gpus,gpu_model\n8,a100|h100', 'line 2 ("a100|h100"): gpu_model: A node has one model.'],
  ['gpus,gpu_model\n500,a100', 'at most 128 GPUs'],
  ['gpus,resource:gpu.allot/t4\n2,4', 'the models add up to 4 GPUs, and the node has 2'],
])('the nodes %j are refused', async (text, words) => {
  await expect(nodesIn(text)).rejects.toThrow(words);
});

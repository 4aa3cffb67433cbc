import { execFileSync } from 'node:child_process';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { parseFutureTime } from '../../src/cli/drain.js';
import { quoteWords, usageBar } from '../../src/cli/terminal/format.js';
import { table } from '../../src/cli/terminal/table.js';
import { duration, parseAmount, parseResources } from '../../src/cli/values.js';
import { allot, MAIN, temporaryDirectory } from './harness.js';

test.each([
  ['vcore', '2', 2000],
  ['vcore', '0.5', 500],
  ['vcore', '.25', 250],
  ['vcore', '1.001', 1001],
  ['vcore', '500m', 500],
  ['memory', '4G', 4e9],
  ['memory', '1.5Gi', 1.5 * 2 ** 30],
  ['memory', '0.1Ki', 103],
  ['nvidia.com/gpu', '0.25', 0.25],
  ['nvidia.com/gpu', '.001', 0.001],
  ['nvidia.com/gpu', '0.2900', 0.29],
  ['nvidia.com/gpu', '2.0', 2],
])('%s of %s is %d', (type, text, amount) => {
  expect(parseAmount(type, text)).toBe(amount);
});

test.each([
  ['memory', '4GB', /Write 4Gi .* or 4G /],
  ['memory', '512mb', /Write 512Mi .* or 512M /],
  ['memory', '512m', /Write 512Mi/],
  ['memory', '1.5GiB', /Write 1\.5Gi/],
  ['memory', '8K', /Write 8Ki .* or 8k /],
  ['memory', '-1Gi', /such as 512Mi/],
  ['memory', '8Pi', /too large/],
  ['memory', '99Ei', /too large/],
  ['vcore', '0.0001', /steps of 0\.001/],
  ['vcore', '2 cores', /"cores" is not a unit/],
  ['licence', '0.5', /whole number/],
  ['nvidia.com/gpu', '1.5', /whole GPUs, .* or less than one/],
  ['nvidia.com/gpu', '0.0001', /steps of 0\.001/],
  ['nvidia.com/gpu', '500m', /such as 1, 8 or 0\.25/],
  ['nvidia.com/gpu', '1/2', /such as 1, 8 or 0\.25/],
])('%s of %s is refused with advice', (type, text, advice) => {
  expect(() => parseAmount(type, text)).toThrow(advice);
});

test('times take days, and need a unit', () => {
  expect(['90s', '2h', '3d', '1d12h', '0.5d'].map(duration(1))).toEqual([90e3, 7200e3, 259_200e3, 129_600e3, 43_200e3]);
  for (const text of ['90', '', 'd', '-1h', '1d-1h', '1:', '1-', '1:2:3:4'])
    expect(() => duration(1)(text)).toThrow(/with a unit/);
  for (const text of ['0', '0s', '9999d']) expect(() => duration(1)(text)).toThrow(/from 1ms/);
});

test.each([
  ['90:00', '90m'],
  ['2:30', '2m30s'],
  ['48:00:01', '2d1s'],
  ['1-12', '36h'],
  ['1-02:30', '26h30m'],
  ['2-00:00:05', '2d5s'],
])('the time %s is %s, as in Slurm', (clock, withUnits) => {
  expect(duration(1)(clock)).toBe(duration(1)(withUnits));
});

test('a time to drain at is local unless it names a zone, and a time of day is the next one', () => {
  const now = new Date(2027, 0, 5, 12).getTime();
  const read = (text) => parseFutureTime(text, now);
  expect(['+2h', '2h', '+2:00:00', '14:00', '2027-01-05 14:00'].map(read)).toEqual(Array(5).fill(now + 7_200_000));
  expect(read('9:30')).toBe(new Date(2027, 0, 6, 9, 30).getTime());
  expect(read('2027-02-01')).toBe(new Date(2027, 1, 1).getTime());
  expect(read('2027-02-01T08:00+02:00')).toBe(Date.UTC(2027, 1, 1, 6));
  expect(() => read('2027-01-05T11:00')).toThrow('has passed');
  for (const text of ['25:00', '2027-02-30', '1/2/2027', '8']) expect(() => read(text)).toThrow();
});

test('a list of resources adds to earlier ones, and names each type once', () => {
  expect(parseResources('vcore=8, nvidia.com/gpu=2', { fpga: 1 })).toEqual({
    fpga: 1,
    vcore: 8000,
    'nvidia.com/gpu': 2,
  });
  expect(() => parseResources('fpga=2', { fpga: 1 })).toThrow(/twice/);
  expect(() => parseResources('fpga')).toThrow(/NAME=AMOUNT/);
});

test.each([
  ['memory=32', 'Did you mean 32Gi or 32Mi?'],
  ['memory=1.5', 'Did you mean 1.5Gi'],
  ['memory=4096', 'Did you mean 4096Mi?'],
  ['cpu=8,gpu=2', 'Write vcore for cpu, and nvidia.com/gpu for gpu.'],
  ['Memory=4Gi', 'Write memory for Memory.'],
  ['vcore=0', 'at least 0.001 cores'],
  ['vcore=500M', 'That is 500000000 cores'],
])('%s is refused with what was probably meant', (text, advice) => {
  expect(() => parseResources(text)).toThrow(advice);
});

test('a real count of bytes, no GPUs and the GPUs of other makers are no mistakes', () => {
  const wanted = { memory: 2 ** 30, 'nvidia.com/gpu': 0, 'amd.com/gpu': 1 };
  expect(parseResources('memory=1073741824,nvidia.com/gpu=0,amd.com/gpu=1')).toEqual(wanted);
});

test.each([
  ['--memory', '4', '4Gi'],
  ['--env', 'CUDA_VISIBLE_DEVICES=0', '--gpus'],
])('%s %s is refused, and points to %s', async (flag, value, advice) => {
  const result = await allot(['submit', '--data-dir', temporaryDirectory(), flag, value, 'true']);
  expect(result).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(advice) });
});

test('a working directory that has been deleted is named as the cause', async () => {
  const script = 'mkdir gone; cd gone; rmdir ../gone; exec "$0" "$1" submit true';
  const cwd = temporaryDirectory();
  const result = await execa('sh', ['-c', script, process.execPath, MAIN], {
    cwd,
    env: { ALLOT_HOME: cwd },
    reject: false,
  });
  expect(result).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('current directory has been deleted') });
});

test('a bad value is wrong usage, and the message names its flag', async () => {
  expect(await allot(['submit', '--memory', '4GB', 'true'])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/--memory.*4GB.*4Gi/),
  });
  expect((await allot(['submit', '--cpus', '1', '--resource', 'vcore=2', 'true'])).exitCode).toBe(2);
});

test('a command as shown can be pasted into Bash', () => {
  const words = ['plain', '', 'a b', "it's", '$HOME', '*', '~', 'back\\n', "\x1b1\n'\\", 'é'];
  const output = execFileSync('bash', ['-c', `printf '%s\\0' ${quoteWords(words)}`], { encoding: 'utf8' });
  expect(output.split('\0').slice(0, -1)).toEqual(words);
});

test('a bar is empty only at nothing, and full only at the limit', () => {
  const filled = (used, total) => usageBar(used, total).replaceAll('░', '').length;
  expect([0n, 1n, 500n, 999n, 1000n, 2000n].map((used) => filled(used, 1000n))).toEqual([0, 1, 10, 19, 20, 20]);
});

test('columns stay aligned after wide characters', () => {
  expect(
    table([
      ['訓練', 'a'],
      ['abc', 'b'],
    ]),
  ).toEqual(['訓練  a', 'abc   b']);
});

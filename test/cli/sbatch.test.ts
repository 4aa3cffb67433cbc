import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { JobFlags } from '../../src/cli/job-flags.js';
import { applyDirectives } from '../../src/cli/sbatch/index.js';
import { parseScript, readBatchScript } from '../../src/cli/sbatch/script.js';
import { startServer, temporaryDirectory } from './harness.js';

const [MiB, GiB, MINUTE] = [2 ** 20, 2 ** 30, 60_000];
const GPU = 'nvidia.com/gpu';

/** Each part between semicolons is a line of directives. */
function read(directives: string, typed: JobFlags = {}) {
  const lines = directives.split('; ').map((line) => `#SBATCH ${line}\n`);
  return applyDirectives(parseScript('jobs/a.sh', `#!/bin/sh\n${lines.join('')}true\n`), typed);
}

test.each<[string, JobFlags]>([
  ['', { name: 'a.sh', output: 'slurm-%j.out', resources: { vcore: 1000 } }],
  ['-J "my job" -pgpu --time 90 # --hold', { name: 'my job', queue: 'gpu', timeLimitMs: 90 * MINUTE }],
  ["--job='a # b'; --part=x; -o a\\ b#c", { name: 'a # b', queue: 'x', output: 'a b' }],
  ['-t 5; -t 1-00:30', { timeLimitMs: 1470 * MINUTE }],
  ['-t 5; --time=UNLIMITED', { timeLimitMs: undefined }],
  ['--mem=500', { resources: { vcore: 1000, memory: 500 * MiB } }],
  ['--mem 32gb', { resources: { vcore: 1000, memory: 32 * GiB } }],
  ['-N 1 -n 2 -c 3 --mem-per-cpu=1G', { resources: { vcore: 6000, memory: 6 * GiB } }],
  [
    '--gres=gpu:2,fpga --cpus-per-gpu=4 --mem-per-gpu=2G',
    { resources: { vcore: 8000, memory: 4 * GiB, [GPU]: 2, fpga: 1 } },
  ],
  ['--gres=gpu:H100:2', { resources: { vcore: 1000, [GPU]: 2 }, gpuModels: ['h100'] }],
  ['--gpus=rtx_3090', { resources: { vcore: 1000, [GPU]: 1 }, gpuModels: ['rtx_3090'] }],
  ['-n 2 --gpus-per-task=a100:2', { resources: { vcore: 2000, [GPU]: 4 }, gpuModels: ['a100'] }],
  ['--gres=gpu', { resources: { vcore: 1000, [GPU]: 1 } }],
  ['--ntasks-per-node=2 --gpus-per-task=2', { resources: { vcore: 2000, [GPU]: 4 } }],
  ['-n 2 --ntasks-per-node=4', { resources: { vcore: 2000 } }],
  ['-a 1-3 -o %4j.%2t', { output: '%4A_%a.0' }],
  ['--array=5', { array: '5', output: 'slurm-%A_%a.out' }],
  ['-a 0-9%2 -o %x-%j.out -e %j-%a.err', { output: '%x-%A_%a.out', errorOutput: '%j-%a.err' }],
  ['--dependency=afterok:1:2,afterany:3,afternotok:4', { after: ['1', '2'], afterAny: ['3'], afterFailure: ['4'] }],
  ['--nice --no-requeue -H -D work', { priority: -100, requeue: false, hold: true, cwd: 'work' }],
  ['--signal=B:USR1@90', { signal: { name: 'USR1', beforeMs: 90_000 } }],
  ['--signal=15', { signal: { name: 'TERM', beforeMs: MINUTE } }],
])('#SBATCH %s', (directives, wanted) => {
  const { flags, notes } = read(directives);
  expect(Object.fromEntries(Object.keys(wanted).map((field) => [field, flags[field]]))).toEqual(wanted);
  expect(notes).toEqual([]);
});

test.each([
  ['-J a; --exclusive', 'a.sh, line 3: --exclusive is refused'],
  ['--tmp=1G', 'line 2: --tmp=1G is refused. Allot has no equivalent'],
  ['--constructor', 'Allot has no equivalent'],
  ['-C a100', '-C is refused'],
  ['--gres=gpu:a100:1,gpu:t4:1', 'one type of GPU'],
  ['--wait', 'allot wait'],
  ['-N 2', 'one node'],
  ['--mem=0', 'all the memory'],
  ['--mem=1.5G', 'whole number'],
  ['--mem=1G; --mem-per-cpu=1G', 'only one of'],
  ['--time = 5', 'no space around'],
  ['--cpus=2', 'It could be --cpus-per-task or --cpus-per-gpu.'],
  ['--dependency=singleton', 'afterok'],
  ['--dependency=afterok:1?afterok:2', 'afterok'],
  ['-J two words', 'words is refused. It is not an option'],
  ['-J; --mem=1G', 'line 2: -J needs a value'],
  ['-J "open', 'a quote is not closed'],
  ['--export=CUDA_VISIBLE_DEVICES=0', '--gpus'],
])('#SBATCH %s is refused', (directives, message) => {
  expect(() => read(directives)).toThrow(message);
});

test('flags outrank directives, even those that would be refused', () => {
  const typed = { queue: 'q', cpus: 4000, gang: 2, output: 'o', resources: { [GPU]: 1 } };
  const { flags } = read('-p a,b -c 2 --mem-per-cpu=1G --gres=gpu:4 -a 1-3 -o x -J kept', typed);
  expect(flags).toMatchObject({ ...typed, name: 'kept' });
  expect(flags.resources).toEqual({ memory: 4 * GiB, [GPU]: 1 });
  expect(flags.array).toBeUndefined();
});

test('what has no effect is noted with its line', () => {
  const text =
    '#!/bin/sh\n#SBATCH --mail-type END\n##SBATCH -N 9\n\n#SBATCH -G a100:2\n #SBATCH -H\nsrun x\n#SBATCH -H\n';
  const { flags, notes } = applyDirectives(parseScript('a', text), {});
  expect(notes.join('\n')).toMatch(/^a, line 2: --mail-type .*no mail\na, line 6.*\na, line 8.*\na, line 7.*srun.*$/);
  expect(flags.hold).toBeUndefined();
  const calls = `#!/bin/sh\n# a; srun b\necho no sbatch here\ntrap 'scontrol requeue 1' USR1\ncd x && srun y\n`;
  expect(applyDirectives(parseScript('a', calls), {}).notes.join()).toMatch(/^a, line 5.*srun.*line 4.*--retries$/);
});

test('--export chooses the environment', () => {
  const { PATH, VITEST } = process.env;
  expect(read('--export=ALL,A=b=c,PATH=x').environment).toMatchObject({ A: 'b=c', PATH, VITEST });
  expect(read('--export=VITEST,A=1').environment).toMatchObject({
    A: '1',
    PATH: '/usr/local/bin:/usr/bin:/bin',
    VITEST,
  });
  expect(read('--export=NONE').environment).not.toHaveProperty('VITEST');
  expect(read('--export=NIL').environment).toEqual({});
});

test('a script that Windows has saved is read like a clean one, and other programs are left alone', () => {
  const directory = temporaryDirectory();
  const saved = (text: string) => {
    writeFileSync(join(directory, 'a'), text);
    return readBatchScript('a', [directory]);
  };
  const clean = '#!/bin/sh\n#SBATCH -J é\necho\n';
  expect(saved(`\uFEFF${clean.replaceAll('\n', '\r\n')}`)).toEqual(parseScript('a', clean));
  expect(saved('#!/bin/sh\necho "#SBATCH"\n')).toBeUndefined();
  expect(() => saved('#SBATCH -H\necho\n')).toThrow('must begin like #!/bin/bash');
});

test('submit applies the directives of a script that is not executable', async () => {
  const server = await startServer();
  const echo = 'echo $1 $SLURM_NTASKS $SLURM_TASKS_PER_NODE $SLURM_CPUS_PER_TASK $SLURM_SUBMIT_DIR $PWD';
  mkdirSync(join(server.dir, 'sub'));
  writeFileSync(join(server.dir, 'job.sh'), `#!/bin/sh\n#SBATCH -n 2 -D sub -t 10 --mail-user=a@b\n${echo}\n`);
  const { stdout: id, stderr } = await server.allot(['submit', '--time', '1m', 'job.sh', 'word']);
  expect(stderr).toBe('allot: job.sh, line 2: --mail-user=a@b is ignored: Allot sends no mail');
  expect(await server.get(`/jobs/${id}`)).toMatchObject({
    name: 'job.sh',
    resources: { vcore: 2000 },
    timeLimitMs: MINUTE,
  });
  expect(await server.ok('logs', '-f', id)).toBe(`word 2 2 1 ${server.dir} ${server.dir}/sub`);
  expect((await server.allot(['submit', 'sh', 'job.sh'])).stderr).toContain('lines of job.sh are not read');
});

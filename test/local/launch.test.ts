// What a job's spec says about how its tasks start: output files, umask, batch scripts, and what is refused beforehand.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { hostname, userInfo } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { eventually, GPU, isAlive, never, newSite, until } from './support/site.js';

test('output goes uncapped to the files that the patterns name, under the umask of the job', async () => {
  const site = newSite({ logLimitBytes: 1000 });
  const server = await site.serve();
  const paths = { output: '%x/%A-%4a-%u-%N-%%.out', errorOutput: 'e%j_%a' };
  const id = await server.submit({
    ...paths,
    script: 'seq 1000; umask >&2',
    array: '7',
    name: 'a/b',
    umask: 0o027,
    hold: true,
  });
  await server.jobs.update(server.owner, id, { name: 'renamed' });
  await server.jobs.release(server.owner, id);
  await server.wait(id);
  const out = `a_b/1-0007-${userInfo().username}-${hostname()}-%.out`;
  expect([site.lines(out).length, site.read('e1_7')]).toEqual([1000, '0027\n']);
  expect(statSync(join(site.work, out)).mode & 0o777).toBe(0o640);
  expect([await server.log(id), await server.log(id, { stream: 'error' })]).toEqual([site.read(out), '0027\n']);

  expect((await server.run({ script: 'umask; echo e >&2', errorOutput: '/dev/null' })).log).toBe('0022\n');
  rmSync(join(site.work, out));
  await expect(server.log(id)).rejects.toThrow('no such file');
  execFileSync('mkfifo', [join(site.work, out)]);
  await expect(server.log(id)).rejects.toThrow('not a regular file');
  execFileSync('mkfifo', [join(site.work, 'fifo')]);
  expect(await server.run({ output: 'fifo' })).toMatchObject({ exitCode: 126, log: expect.stringContaining('fifo') });
});

test('a new job empties its file, its attempts, retries and other tasks add to it, and the log of each attempt is its own part', async () => {
  const site = newSite();
  const server = await site.serve();
  const id = await server.submit({
    script: 'echo $ALLOT_JOB_ID.$ALLOT_ATTEMPT; exit 1',
    retries: 1,
    output: 'out',
    hold: true,
  });
  const followed = text(await server.jobs.log(server.owner, id, { follow: true }, never));
  await server.jobs.release(server.owner, id);
  expect(await followed).toBe('1.1\n1.2\n');
  await server.wait((await server.jobs.retry(server.owner, id, false)).id);
  expect(site.lines('out')).toEqual(['1.1', '1.2', '2.1', '2.2']);
  expect([await server.log(id, { attempt: 1 }), await server.log(id)]).toEqual(['1.1\n', '1.2\n']);
  expect(await server.log(id, { attempt: 1, follow: true, offset: 2 })).toBe('1\n');

  await server.run({ script: 'for i in $(seq 200); do echo $ALLOT_TASK_INDEX; done', array: '1-4', output: 'out' });
  expect(site.lines('out').sort().join('')).toBe([1, 2, 3, 4].map((task) => String(task).repeat(200)).join(''));

  for (const openMode of [undefined, undefined, 'append'] as const)
    await server.run({ script: 'echo own', array: 2, output: 'own-%a', openMode });
  const batch = {
    cwd: site.work,
    commands: [
      ['/bin/echo', 'line'],
      ['/bin/echo', 'line'],
    ],
    output: 'own-1',
  };
  for (const { id } of await server.jobs.submitBatch(server.owner, batch)) await server.wait(id);
  expect(site.lines('own-1')).toEqual(['own', 'own', 'line', 'line']);
});

test('a tail begins that many lines before the end, also of a huge log and of one that is followed', async () => {
  const site = newSite();
  const server = await site.serve();
  const { id } = await server.run('seq 200000; printf "\\nlast"');
  const tails = await Promise.all([0, 1, 3].map((tail) => server.log(id, { tail })));
  expect(tails).toEqual(['', 'last', '200000\n\nlast']);
  expect((await server.log(id, { tail: 100_002 })).slice(0, 7)).toBe('100001\n');
  expect((await server.log(id, { tail: 1e9 })).slice(0, 2)).toBe('1\n');

  const huge = await server.submit({
    script: `echo $$ > pid; ${until('go')}; seq 3; ${until('end')}; echo 4`,
    output: 'out',
  });
  await site.numberIn('pid');
  // A hole takes no room, and reading through this one would take hours.
  truncateSync(join(site.work, 'out'), 2 ** 40);
  site.open('go');
  await eventually(() => expect(statSync(join(site.work, 'out')).size).toBe(2 ** 40 + 6));
  const followed = await eventually(async () => {
    const log = await server.jobs.log(server.owner, huge, { tail: 2, follow: true }, never);
    expect(log.offset).toBe(2 ** 40 + 2);
    return log;
  });
  site.open('end');
  expect(await text(followed)).toBe('2\n3\n4\n');
});

test("a batch script runs from a copy, with its #! line and Slurm's variables for this job alone", async () => {
  const site = newSite({ capacity: { [GPU]: 1, memory: 2 ** 32 } });
  const server = await site.serve();
  const batchScript =
    '#!/bin/sh -e\necho "$0"; echo "$1"; env | grep -E "^(SLURM|ALLOT_TASK_C)"; test $SLURM_ARRAY_TASK_ID != 7\ntrue';
  const env = { PATH: '/usr/bin:/bin', SLURM_JOB_ID: '99', SLURM_STEP_ID: '0', SLURM_CONF: '/etc/slurm.conf' };
  const resources = { vcore: 1500, memory: 2 ** 30, [GPU]: 1 };
  const first = await server.run({ batchScript, command: ['gone/job.sh', 'a b'], array: '3,7,10', env, resources });
  expect(first.tasks).toEqual({ succeeded: 2, failed: 1 });

  const { id } = await server.wait((await server.jobs.retry(server.owner, first.id, true)).id);
  const [path = '', argument, ...lines] = (await server.log(id)).trimEnd().split('\n');
  expect([path.endsWith('/job.sh'), existsSync(path), argument]).toEqual([true, false, 'a b']);
  const variables = Object.fromEntries(lines.map((line) => line.replace('SLURM_', '').split('=')));
  expect(variables).toMatchObject({
    ...{ JOB_ID: id, JOB_NAME: 'job.sh', JOB_PARTITION: 'default', SUBMIT_DIR: site.work, JOB_NODELIST: hostname() },
    ...{ ARRAY_JOB_ID: id, ARRAY_TASK_ID: '7', ARRAY_TASK_COUNT: '3', ARRAY_TASK_MIN: '3', ARRAY_TASK_MAX: '10' },
    ...{ ALLOT_TASK_COUNT: '3', CPUS_PER_TASK: '2', MEM_PER_NODE: '1024', JOB_GPUS: '0', CONF: '/etc/slurm.conf' },
  });
  expect(variables).not.toHaveProperty('STEP_ID');
  expect((await server.run({ script: 'env | grep SLURM', env })).log).toBe('SLURM_CONF=/etc/slurm.conf\n');
});

test('what is sure to fail is refused at submission, unless a job that runs first may build the program', async () => {
  const site = newSite();
  const server = await site.serve();
  writeFileSync(join(site.work, 'data.txt'), '');
  const cases = [
    [{ command: ['no-such-program'] }, /"no-such-program" cannot be run: it was not found in the job's PATH/],
    [{ command: ['sh'], env: { PATH: site.work } }, /"sh" cannot be run/],
    [{ command: ['./data.txt'] }, /"\.\/data\.txt" cannot be run: permission denied/],
    [{ batchScript: '#!/bin/sh\r\ntrue' }, /"\/bin\/sh\\r" cannot be run/],
    [{ cwd: '/no/such/place' }, /directory "\/no\/such\/place" cannot be entered: no such file/],
    [{ cwd: join(site.work, 'data.txt') }, /not a directory/],
    [{ output: 'logs/%j.out' }, /output directory ".*\/logs" cannot be written: no such file/],
    [{ errorOutput: 'logs/err' }, /its directory does not exist/],
    [{ output: '.' }, /it names a directory/],
    [{ output: 'run-%j/' }, /is not a file/],
    [{ errorOutput: '/dev/stderr' }, /is not a file/],
    [{ command: ['data.txt'] }, /write \.\/data\.txt/],
    [{ output: '%q.out' }, /"%q" means nothing/],
  ] as const;
  for (const [job, why] of cases) await expect(server.submit(job)).rejects.toThrow(why);
  const batch = { cwd: site.work, commands: [['true'], ['no-such-program']] };
  await expect(server.jobs.submitBatch(server.owner, batch)).rejects.toThrow('no-such-program');

  const build = await server.submit({ script: 'cp /bin/true built', hold: true });
  expect(build).toBe('1');
  mkdirSync(join(site.work, 'doomed'));
  const late = [
    [{ command: ['./built'] }, 0, /^$/],
    [{ command: ['no-such-program'], output: 'why' }, 127, /"no-such-program".*not found/],
    [{ command: ['./data.txt'] }, 126, /"\.\/data\.txt": permission denied/],
    [{ cwd: join(site.work, 'doomed') }, 126, /directory ".*doomed": no such file/],
    [{ command: ['true', 'x'.repeat(3_000_000)] }, 126, /argument list too long/],
  ] as const;
  const ids = await Promise.all(late.map(([job]) => server.submit({ ...job, after: [build] })));
  rmSync(join(site.work, 'doomed'), { recursive: true });
  await server.jobs.release(server.owner, build);
  for (const [index, [, exitCode, why]] of late.entries()) {
    const id = ids[index]!;
    expect([(await server.wait(id)).exitCode, await server.log(id)]).toEqual([exitCode, expect.stringMatching(why)]);
  }
  expect(site.read('why')).toContain('not found');
  await expect(server.submit({ command: ['no-such-program'], after: [build] })).rejects.toThrow('not found');
});

test('a task whose client has gone loses its terminal, or sees the end of its input', async () => {
  const site = newSite({ clientTimeoutMs: 300, graceMs: 600_000 });
  const server = await site.serve();
  const [shell, reader] = await Promise.all([
    server.run({ command: ['bash', '--norc'], input: 'terminal', retries: 1 }),
    server.run({ command: ['cat'], input: 'pipe' }),
  ]);
  expect(shell).toMatchObject({ state: 'cancelled', log: expect.stringContaining('no client is attached') });
  expect(reader).toMatchObject({ state: 'succeeded', log: '' });
});

test('the supervisor leaves an idle server, and comes back for the next task', async () => {
  const server = await newSite().serve();
  const first = Number((await server.run('echo $PPID')).log);
  await eventually(() => expect(isAlive(first)).toBe(false));
  expect((await server.run('true')).state).toBe('succeeded');
});

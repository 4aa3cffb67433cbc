import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { eventually, MAIN, queuesYaml, startServer, watchOutput } from './harness.js';

test('submit prints an id, which show, wait and logs take', async () => {
  const server = await startServer();
  const flags = '--name train --cpus 0.5 --memory 1.5Gi --priority -3 --time 3d --no-requeue'.split(' ');
  const id = await server.ok('submit', ...flags, '--', 'sh', '-c', 'echo out; echo err >&2; exit 7');
  expect(id).toMatch(/^\S+$/);
  expect((await server.allot(['wait', id])).exitCode).toBe(7);
  expect(await server.ok('logs', id)).toBe('out\nerr');
  expect(await server.json('logs', id)).toEqual({ job: id, task: 0, attempt: 1, text: 'out\nerr\n' });
  expect(await server.json('show', id)).toMatchObject({
    name: 'train',
    state: 'failed',
    exitCode: 7,
    resources: { vcore: 500, memory: 1.5 * 2 ** 30 },
    priority: -3,
    timeLimitMs: 3 * 86_400_000,
    requeue: false,
    taskDetails: [{ index: 0, state: 'failed', attempts: [{ number: 1, exitCode: 7 }] }],
  });
  expect(await server.ok('show', id)).toMatch(/Command +sh -c 'echo out; echo err >&2; exit 7'/);
  expect(await server.ok('jobs')).toMatch(/train .* failed \(7\) +0\/1 +vcore=0\.5,memory=1\.5Gi/);
});

test("a job gets its arguments untouched, and the submitter's directory and environment but not their token", async () => {
  const server = await startServer();
  const words = ['a b', '', '$HOME', '*', '--help', '--', '--cpus', "it's", 'é\n'];
  const script = 'console.log(JSON.stringify({ args: process.argv.slice(2), cwd: process.cwd(), env: process.env }))';
  const report = async (...flags) => {
    const env = { INHERITED: 'yes', CHANGED: 'old', ALLOT_TOKEN: server.credentials.token };
    return JSON.parse(
      (await server.allot(['run', ...flags, process.execPath, '-e', script, 'x', ...words], env)).stdout,
    );
  };
  const plain = await report('--');
  expect(plain).toMatchObject({ args: words, cwd: server.dir, env: { INHERITED: 'yes' } });
  expect(plain.env).not.toHaveProperty('ALLOT_TOKEN');

  const cwd = join(server.dir, 'work');
  mkdirSync(cwd);
  const changed = await report('--cwd', 'work', '--env', 'CHANGED=a=b');
  expect(changed).toMatchObject({ args: words, cwd, env: { INHERITED: 'yes', CHANGED: 'a=b', PWD: cwd } });
});

test('with four cores and a user limit of two, six one-core jobs run two at a time', async () => {
  const limit = `{limit: each, users: ['*'], maxresources: {vcore: 2}}`;
  const config = queuesYaml(`{name: default, limits: [${limit}]}`);
  const server = await startServer({ config, flags: ['--capacity', 'vcore=4'] });
  await server.ok('drain');
  const ids = [];
  for (let count = 0; count < 6; count++) {
    ids.push(
      await server.ok(
        'submit',
        '--',
        'sh',
        '-c',
        'echo $(date +%s%N) 1 >>times; sleep 1; echo $(date +%s%N) -1 >>times',
      ),
    );
  }
  await server.ok('undrain');
  await server.ok('wait', ...ids);

  const changes = readFileSync(join(server.dir, 'times'), 'utf8').trim().split('\n').sort();
  let running = 0;
  const levels = changes.map((line) => (running += Number(line.split(' ')[1])));
  expect(levels).toHaveLength(12);
  expect(Math.max(...levels)).toBe(2);
});

test('run shows output while the job runs, and Ctrl-C cancels it', async () => {
  const server = await startServer();
  const run = server.allot(['run', '--', 'sh', '-c', `trap 'echo bye; exit' TERM; echo hi; ${server.gate('never')}`]);
  const seen = watchOutput(run);
  await eventually(() => expect(seen.stdout).toBe('hi\n'));
  run.kill('SIGINT');
  expect(await run).toMatchObject({ exitCode: 130, stdout: expect.stringMatching(/bye$/) });
  expect(await server.json('jobs')).toMatchObject([{ state: 'cancelled' }]);
});

test('run shows every attempt and every task, once', async () => {
  const server = await startServer();
  const retried = await server.allot([
    'run',
    '--retries',
    '2',
    '--',
    'sh',
    '-c',
    'echo x >>tries; wc -l <tries; exit 3',
  ]);
  expect(retried).toMatchObject({ exitCode: 3, stdout: '1\n2\n3' });
  const [{ id }] = await server.json('jobs');
  expect(await server.ok('logs', id)).toBe('3');
  expect(await server.ok('logs', id, '--attempt', '2')).toBe('2');
  expect(await server.ok('run', '--array', '3', '--', 'echo', 'task')).toBe('task\ntask\ntask');
});

test('no way of ending but success gives exit code 0, and the odd ones are named', async () => {
  const server = await startServer();
  expect((await server.allot(['run', '--', 'sh', '-c', 'kill -USR1 $$'])).exitCode).toBe(138);
  const polite = ['sh', '-c', `trap 'exit 0' TERM; ${server.gate('never')}`];
  const late = await server.allot(['run', '--time', '500ms', '--', ...polite]);
  expect(late.exitCode).not.toBe(0);
  expect(late.stderr).toContain('timed out');

  const first = await server.ok('submit', '--', 'sh', '-c', server.gate('never'));
  const second = await server.ok('submit', '--after', first, '--', 'true');
  const follower = server.allot(['logs', '-f', second]);
  expect(await server.allot(['cancel', '999999', second])).toMatchObject({
    exitCode: 1,
    stdout: `Job ${second} is cancelled.`,
  });
  expect(await server.allot(['wait', second])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('cancelled'),
  });
  expect(await follower).toMatchObject({ exitCode: 0, stdout: '' });
  expect(await server.allot(['wait', first, '999999'])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('999999'),
  });
});

test('a failed array, a job that was to follow it and an attempt that never comes are each explained', async () => {
  const server = await startServer();
  const id = await server.post({ array: 3, command: ['sh', '-c', `${server.gate('go')}; exit $ALLOT_TASK_INDEX`] });
  const follower = server.allot(['logs', '-f', '--attempt', '5', id]);
  const seen = watchOutput(follower);
  await eventually(() => expect(seen.stderr).toContain('waiting for it'));
  server.open('go');
  expect(await follower).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('no attempt 5; it has had 1') });
  expect(await server.allot(['wait', id])).toMatchObject({
    exitCode: 1,
    stderr: 'allot: Job 1 failed: 2 of 3 tasks failed; first: task 1 (exit code 1)',
  });
  expect(await server.allot(['submit', '--after', id, 'true'])).toMatchObject({
    exitCode: 0,
    stdout: '2',
    stderr: 'allot: Job 2 was cancelled: it was to run after job 1, which ended as failed',
  });
});

test('a request that can never be met is refused with the numbers, and a queue that was not given is pointed out', async () => {
  const server = await startServer({
    config: queuesYaml('{name: default}, {name: small, resources: {max: {vcore: 2}}}'),
  });
  const refused = (pattern) => ({ exitCode: 1, stdout: '', stderr: expect.stringMatching(pattern) });
  expect(await server.allot(['submit', '--cpus', '64', 'true'])).toMatchObject(refused(/64.*4|4.*64/));
  expect(await server.allot(['submit', '--cpus', '3', '--queue', 'small', 'true'])).toMatchObject(
    refused(/root\.small/),
  );
  expect(await server.json('jobs')).toEqual([]);
  expect((await server.allot(['submit', '--queue', 'smal', 'true'])).stderr).toContain('in root.default, not in smal');
  expect((await server.allot(['submit', '--queue', 'Small', 'true'])).stderr).toBe('');
});

test('queues and nodes show what is used, and a drained node starts nothing', async () => {
  const config = queuesYaml('{name: ml, resources: {max: {vcore: 2}}, queues: [{name: train}]}, {name: ml-ops}');
  const server = await startServer({ config, flags: ['--capacity', 'vcore=4,memory=8Gi,nvidia.com/gpu=2'] });
  const id = await server.ok('submit', '--queue', 'root.ml.train', '--gpus', '1', 'sh', '-c', server.gate('never'));
  await server.reaches(id, 'running');
  const tree = await server.ok('queues');
  expect(tree).toMatch(/^root .* vcore +█{5}░{15} +1 +4 /m);
  expect(tree).toMatch(/^├─ ml [^]*^│ {2}└─ train .* vcore +█{10}░{10} +1 +2 [^]*^└─ ml-ops/m);

  const [node] = await server.json('nodes');
  expect(node).toMatchObject({ drained: false, allocated: { vcore: 1000, 'nvidia.com/gpu': 1 } });
  await server.ok('drain', node.id);
  const held = await server.ok('submit', '--queue', 'ml-ops', 'true');
  expect(await server.ok('nodes')).toMatch(/drained[^]*nvidia\.com\/gpu +█{10}░{10} +1 +2/);
  expect(await server.json('jobs', '--state', 'waiting')).toMatchObject([{ id: held }]);
  await server.ok('undrain');
  await server.ok('wait', held);
});

test('a job that has not ended stays listed, however many come after it', async () => {
  const server = await startServer();
  const old = await server.post({ command: ['sh', '-c', server.gate('never')] });
  const ids = await Promise.all(Array.from({ length: 105 }, () => server.post({})));
  for (const id of ids) await server.get(`/jobs/${id}/wait`);
  const listed = await server.allot(['jobs', '--json']);
  expect(JSON.parse(listed.stdout)).toHaveLength(101);
  expect(JSON.parse(listed.stdout).at(-1).id).toBe(old);
  expect(listed.stderr).toContain('--all');
  expect(await server.json('jobs', '--all')).toHaveLength(106);
  expect(await server.json('jobs', '--limit', '3')).toHaveLength(3);
});

test('listing and submitting jobs load one file, and neither cryptography, TLS nor the loader of ES modules', async () => {
  const server = await startServer();
  const probe = join(server.dir, 'probe.cjs');
  const loaded = '[Object.keys(require.cache), process.moduleLoadList.join()]';
  writeFileSync(probe, `process.on('exit', () => console.error(JSON.stringify(${loaded})));`);
  for (const words of [['submit', '--hold', 'true'], ['jobs']]) {
    const [files, builtIns] = JSON.parse((await server.allot(words, { NODE_OPTIONS: `--require ${probe}` })).stderr);
    expect(files).toEqual([probe, MAIN]);
    expect(builtIns).not.toMatch(/NativeModule (crypto|tls|https|internal\/modules\/esm\/loader)\b/);
  }
});

test('names and commands cannot steer the terminal', async () => {
  const server = await startServer();
  const hostile = 'a\x1b[2J\r\nb\x9b\u202e';
  const id = await server.post({ name: hostile, command: ['echo', hostile] });
  for (const args of [['jobs'], ['show', id], ['jobs', '--json'], ['show', hostile], [hostile]]) {
    const { stdout, stderr } = await server.allot(args);
    expect((stdout + stderr).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  }
  expect(await server.ok('jobs')).toContain('a\\x1b[2J\\r\\nb\\u009b\\u202e');
  expect(await server.json('jobs')).toMatchObject([{ name: hostile }]);
});

test('a reader that has seen enough ends the command quietly', async () => {
  const server = await startServer();
  const pipe = (command) =>
    execa('sh', ['-c', `"$0" "$1" ${command}`, process.execPath, MAIN], { env: { ALLOT_HOME: server.dataDir } });
  const id = await server.post({ command: ['sh', '-c', `seq 300000; ${server.gate('never')}`] });
  expect(await pipe(`logs -f ${id} | head -1`)).toMatchObject({ stdout: '1', stderr: '' });
  expect(await pipe('jobs | true')).toMatchObject({ stderr: '' });
  expect(await pipe('run -- yes | head -1')).toMatchObject({ stdout: 'y', stderr: '' });
  expect(await server.json('jobs')).toMatchObject([{ state: 'cancelled' }, { state: 'running' }]);
});

import { describe, expect, test } from 'vitest';
import { configurationOf, eventually, GPU, isAlive, newSite, queuesOf, until } from './support/site.js';

describe('a task', () => {
  test('gets its arguments untouched, its directory, and no environment but its own', async () => {
    const site = newSite();
    const server = await site.serve();
    const args = ['a b', '$HOME', '"; rm x', '', '*', 'é\n'];
    const script = 'console.log(JSON.stringify([process.argv.slice(1), process.cwd(), process.env]))';
    const env = { COLOUR: 'red', CUDA_VISIBLE_DEVICES: '3', ALLOT_TOKEN: 'secret' };
    const job = await server.run({ command: [process.execPath, '-e', script, ...args], env });

    const added = {
      ALLOT_JOB_ID: '1',
      ALLOT_TASK_INDEX: '0',
      ALLOT_TASK_COUNT: '1',
      ALLOT_ATTEMPT: '1',
      PWD: site.work,
    };
    expect(JSON.parse(job.log)).toEqual([args, site.work, { ...added, COLOUR: 'red', CUDA_VISIBLE_DEVICES: '' }]);
    expect(job).toMatchObject({
      id: '1',
      state: 'succeeded',
      exitCode: 0,
      queue: 'root.default',
      tasks: { succeeded: 1 },
    });
    expect((await server.get('1')).env).not.toHaveProperty('ALLOT_TOKEN');
  });

  test.each([
    ['exit 7', 7, null],
    ['kill -SEGV $$', 139, 'SIGSEGV'],
    ['kill -ABRT $$', 134, 'SIGABRT'],
    ['kill -34 $$', 162, 'SIG34'],
    ['exec >/dev/null 2>&1; sleep 0.1; kill -40 $$', 168, 'SIG40'],
    ['sleep 0.3 & echo last words; kill -64 $$', 192, 'SIG64'],
    ['exit 139', 139, null],
    ['exit 34', 34, null],
  ])('that ends with `%s` fails with code %i', async (script, exitCode, signal) => {
    const server = await newSite().serve();
    expect(await server.run(`ulimit -c 0; ${script}`)).toMatchObject({ state: 'failed', exitCode, message: null });
    expect((await server.tasks('1'))[0]!.attempts).toMatchObject([{ number: 1, outcome: 'failed', exitCode, signal }]);
  });

  test('that leaves processes in its group holds its room until they are stopped', async () => {
    const site = newSite({ capacity: { vcore: 1000 }, graceMs: 200 });
    const server = await site.serve();
    const first = await server.submit(`trap '' TERM; (${until('never')}) & echo $! > straggler`);
    const second = await server.run('ps -o stat= -p $(cat straggler) | grep -v Z || echo gone');
    expect(second.log).toBe('gone\n');
    expect((await server.get(first)).state).toBe('succeeded');
  });

  test('ends although it left a daemon that holds its output', async () => {
    const site = newSite();
    const server = await site.serve();
    const daemon = `require('child_process').spawn('sh', ['-c', process.argv[1]], { detached: true, stdio: 'inherit' }).unref()`;
    const job = await server.run({
      command: [process.execPath, '-e', `${daemon}; console.log('bye')`, until('never')],
    });
    expect(job).toMatchObject({ state: 'succeeded', log: 'bye\n' });
  });
});

describe('stopping', () => {
  test('is TERM to the whole group, and the task may take its time', async () => {
    const site = newSite();
    const server = await site.serve();
    const child = `(trap 'echo child stops; exit' TERM; echo ready; ${until('never')}) &`;
    const id = await server.submit(`trap '${until('saved')}; echo saved; exit 0' TERM; ${child} wait`);
    await server.logShows(id, 'ready');
    expect((await server.cancel(id)).state).toBe('stopping');
    await server.logShows(id, 'child stops');
    site.open('saved');
    expect(await server.wait(id)).toMatchObject({ state: 'cancelled', exitCode: null });
    expect(await server.log(id)).toMatch(/saved\n$/);
  });

  test('is KILL after the grace period', async () => {
    const site = newSite({ graceMs: 100 });
    const server = await site.serve();
    const id = await server.submit(`trap '' TERM; (${until('never')}) & echo $! > child; wait`);
    const child = await site.numberIn('child');
    await server.cancel(id);
    expect(await server.wait(id)).toMatchObject({ state: 'cancelled', exitCode: 137 });
    expect(isAlive(child)).toBe(false);
  });

  test('at the time limit is an outcome of its own, and a limit of years does not fire at once', async () => {
    const server = await newSite().serve();
    const timedOut = await server.run({ script: until('never'), timeLimitMs: 100 });
    expect(timedOut).toMatchObject({
      state: 'timed-out',
      exitCode: 143,
      message: 'it reached its time limit of 100ms',
    });
    expect((await server.run({ script: 'sleep 0.1', timeLimitMs: 3650 * 86_400_000 })).state).toBe('succeeded');
  });

  test('an array cancels its waiting tasks and leaves the finished ones', async () => {
    const site = newSite({ capacity: { vcore: 1000 } });
    const server = await site.serve();
    const slowToStop = `trap '${until('answered')}; exit' TERM`;
    const script = `[ $ALLOT_TASK_INDEX = 0 ] || { ${slowToStop}; echo $ALLOT_TASK_INDEX >> started; ${until('never')}; }`;
    const id = await server.submit({ script, array: 5, retries: 3 });
    await site.numberIn('started');
    expect((await server.cancel(id)).tasks).toEqual({ succeeded: 1, stopping: 1, cancelled: 3 });
    site.open('answered');
    expect(await server.wait(id)).toMatchObject({ state: 'cancelled', tasks: { succeeded: 1, cancelled: 4 } });
    expect((await server.tasks(id)).map(({ state, attempts }) => `${state} ${attempts.length}`)).toEqual([
      'succeeded 1',
      'cancelled 1',
      ...Array(3).fill('cancelled 0'),
    ]);
  });

  test('a job that has ended changes nothing', async () => {
    const server = await newSite().serve();
    const { id } = await server.run('true');
    expect((await server.cancel(id)).state).toBe('succeeded');
  });
});

describe('scheduling', () => {
  test('six 1-core jobs run two at a time under a user limit of two cores', async () => {
    const limits = [{ limit: 'each', users: ['*'], maxresources: { vcore: 2 } }];
    const site = newSite({ queues: queuesOf({ name: 'default', limits }) });
    const server = await site.serve();
    const id = (n: number) =>
      server.submit({ name: `job ${n}`, script: `echo 1 >> steps; ${until('go')}; echo -1 >> steps` });
    const ids = await Promise.all([1, 2, 3, 4, 5, 6].map(id));
    await eventually(() => expect(site.lines('steps')).toHaveLength(2));
    site.open('go');
    await Promise.all(ids.map(server.wait));

    let running = 0;
    const levels = site.lines('steps').map((step) => (running += Number(step)));
    expect([levels.length, Math.max(...levels)]).toEqual([12, 2]);
  });

  test('goes by priority, then by arrival, and waits while the node is drained', async () => {
    const site = newSite({ capacity: { vcore: 1000 } });
    const server = await site.serve();
    const node = server.runtime.use((engine) => engine.nodes()[0]!.id);
    await server.jobs.setDrained(server.owner, node, true);
    for (const priority of [0, 0, 5, -1]) await server.submit({ script: 'echo $ALLOT_JOB_ID >> order', priority });
    await server.jobs.setDrained(server.owner, node, false);
    await server.wait('4');
    expect(site.lines('order')).toEqual(['3', '1', '2', '4']);
    await expect(server.jobs.setDrained(server.owner, 'elsewhere', true)).rejects.toMatchObject({ code: 'not-found' });
  });

  test('gives each task GPUs of its own, and hands them on when it ends', async () => {
    const site = newSite({ capacity: { [GPU]: 3 } });
    const server = await site.serve();
    const hold = (gpus: number, gate: string) =>
      server.submit({
        script: `echo "[$CUDA_VISIBLE_DEVICES]"; ${until(gate)}`,
        resources: { vcore: 1000, [GPU]: gpus },
      });
    const [one, two, next] = [await hold(1, 'a'), await hold(2, 'b'), await hold(2, 'c')];
    await server.logShows(one, '[0]');
    await server.logShows(two, '[1,2]');
    expect((await server.get(next)).state).toBe('waiting');
    site.open('b');
    await server.logShows(next, '[1,2]');
    expect((await server.tasks(next))[0]!.attempts[0]!.gpus).toEqual(['1', '2']);
  });

  test('refuses at once, and stores nothing of, what can never run', async () => {
    const queues = queuesOf({ name: 'default' }, { name: 'small', resources: { max: { vcore: 2 } } });
    const server = await newSite({ queues }).serve();
    const cases = [
      [{ resources: { vcore: 5000 } }, 'invalid', /5.*4/],
      [{ resources: { vcore: 3000 }, queue: 'small' }, 'invalid', /root\.small/],
      [{ resources: { [GPU]: 1 } }, 'invalid', /nvidia\.com\/gpu/],
      [{ resources: { vcore: 0 } }, 'invalid', /more than zero/],
      [{ after: ['9'] }, 'not-found', /no job 9/],
    ] as const;
    for (const [request, code, message] of cases) {
      await expect(server.submit(request)).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
    }
    expect(await server.jobs.list(server.owner, { limit: 10 })).toEqual([]);
  });

  test('goes on when a reload renames the partition', async () => {
    const site = newSite({ capacity: { vcore: 1000 } });
    const server = await site.serve();
    const [first, second] = [
      await server.submit(`echo up; ${until('go')}; echo 1 >> order`),
      await server.submit('echo 2 >> order'),
    ];
    await server.logShows(first, 'up');
    const renamed = configurationOf(queuesOf({ name: 'default' }).replace('"default"', '"other"'));
    expect(server.runtime.use((engine) => engine.reload(renamed))).toEqual({ ok: true });
    await eventually(() => expect(server.runtime.use((engine) => engine.nodes())).toMatchObject([{ allocations: 1 }]));
    site.open('go');
    expect((await server.wait(second)).state).toBe('succeeded');
    expect(site.lines('order')).toEqual(['1', '2']);
  });
});

describe('arrays, retries and dependencies', () => {
  test('an array ends as its first unsuccessful task did', async () => {
    const server = await newSite().serve();
    const job = await server.run({
      script: 'case $ALLOT_TASK_INDEX in 2) sleep 0.1; exit 5;; 40) exit 9;; esac',
      array: 70,
    });
    expect(job).toMatchObject({ state: 'failed', exitCode: 5, tasks: { succeeded: 68, failed: 2 } });
    const page = await server.jobs.tasks(server.owner, job.id, { offset: 39, limit: 2 });
    expect(page).toMatchObject([
      { index: 39, state: 'succeeded' },
      { index: 40, state: 'failed' },
    ]);
    expect(await server.jobs.tasks(server.owner, job.id, { offset: 90, limit: 2 })).toEqual([]);
  });

  test('a task is retried as often as asked, and each attempt keeps its log', async () => {
    const server = await newSite().serve();
    const script = 'echo try $ALLOT_ATTEMPT; [ $ALLOT_ATTEMPT = 3 ]';
    expect(await server.run({ script, retries: 1 })).toMatchObject({ state: 'failed', exitCode: 1, log: 'try 2\n' });
    expect(await server.run({ script, retries: 5 })).toMatchObject({ state: 'succeeded', exitCode: 0, log: 'try 3\n' });
    expect(await server.log('2', { attempt: 1 })).toBe('try 1\n');
    await expect(server.log('2', { attempt: 4 })).rejects.toMatchObject({ code: 'not-found' });
  });

  test('a job starts after all that it names have succeeded', async () => {
    const site = newSite();
    const server = await site.serve();
    const [quick, slow] = [await server.submit(until('a')), await server.submit(`${until('b')}; echo slow >> order`)];
    const last = await server.submit({ script: 'echo last >> order', after: [quick, slow, quick] });
    site.open('a');
    await server.wait(quick);
    expect(await server.get(last)).toMatchObject({ state: 'waiting', after: [quick, slow] });
    site.open('b');
    await server.wait(last);
    expect(site.lines('order')).toEqual(['slow', 'last']);
    expect((await server.run({ after: [last] })).state).toBe('succeeded');
  });

  test('a failure cancels the whole chain behind it, and any job that names it later', async () => {
    const site = newSite();
    const server = await site.serve();
    let last = await server.submit(`${until('go')}; exit 1`);
    for (let link = 0; link < 3; link++) last = await server.submit({ script: 'echo ran > ran', after: [last] });
    site.open('go');
    expect(await server.wait(last)).toMatchObject({ state: 'cancelled', exitCode: null, startedAt: null });
    expect((await server.get('2')).message).toBe('it was to run after job 1, which ended as failed');
    expect((await server.run({ script: 'echo ran > ran', after: ['1'] })).state).toBe('cancelled');
    expect(site.read('ran')).toBe('');
  });
});

test('jobs are listed newest first, by state and by queue, a page at a time', async () => {
  const queues = queuesOf({ name: 'ml', queues: [{ name: 'a' }, { name: 'b' }] }, { name: 'ml-ops' });
  const server = await newSite({ queues }).serve();
  for (const queue of ['root.ml.a', 'root.ml-ops', 'root.ml.b']) await server.run({ queue });
  await server.run({ queue: 'root.ml.a', script: 'false' });
  const ids = async (filter: object) =>
    (await server.jobs.list(server.owner, { limit: 10, ...filter })).map(({ id }) => id).join();
  expect(await ids({})).toBe('4,3,2,1');
  expect(await ids({ before: '4', limit: 2 })).toBe('3,2');
  expect(await ids({ states: ['failed', 'running'] })).toBe('4');
  expect(await ids({ queue: 'root.ML' })).toBe('4,3,1');
  expect(await ids({ queue: 'ml.a' })).toBe('4,1');
  expect(await ids({ queue: 'root' })).toBe('4,3,2,1');
  expect(await ids({ user: 'someone-else' })).toBe('');
  for (const id of ['01', '1.0', 'x']) await expect(server.get(id)).rejects.toMatchObject({ code: 'not-found' });
});

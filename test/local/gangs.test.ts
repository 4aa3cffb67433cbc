import { describe, expect, test } from 'vitest';
import { eventually, GPU, isAlive, newSite, queuesOf, until, type Server } from './support/site.js';

/** The outcomes of each task's attempts. */
const outcomesOf = async (server: Server, id: string) =>
  (await server.tasks(id)).map(({ attempts }) => attempts.map(({ outcome }) => outcome));

/** Shell text that waits until every member of this attempt runs, as a distributed job does. */
const meet = `echo >> met$ALLOT_ATTEMPT
  while [ -d "$PWD" ] && [ $(wc -l < met$ALLOT_ATTEMPT) -lt $ALLOT_GANG_SIZE ]; do sleep 0.02; done`;

test('a gang takes no room until all of it fits, and then each member knows its rank and has its own GPU', async () => {
  const site = newSite({ capacity: { [GPU]: 3 } });
  const server = await site.serve();
  const resources = { vcore: 1000, [GPU]: 1 };
  await server.submit({ script: `echo 1 > started; ${until('go')}`, resources });
  const script = `${meet}; echo $ALLOT_GANG_RANK/$ALLOT_GANG_SIZE $ALLOT_TASK_INDEX/$ALLOT_TASK_COUNT $CUDA_VISIBLE_DEVICES`;
  const gang = await server.submit({ script, resources, gang: 3 });

  await site.numberIn('started');
  expect(await server.get(gang)).toMatchObject({ gang: 3, tasks: { waiting: 3 }, startedAt: null });
  expect(server.runtime.read((engine) => engine.nodes()[0]?.allocations)).toBe(1);
  site.open('go');
  expect((await server.wait(gang)).tasks).toEqual({ succeeded: 3 });
  const logs = await Promise.all([0, 1, 2].map((task) => server.log(gang, { task })));
  expect(logs).toEqual(['0/3 0/3 0\n', '1/3 1/3 1\n', '2/3 2/3 2\n']);
});

test('a job that is no gang does not inherit a rank', async () => {
  const server = await newSite().serve();
  const env = { ALLOT_GANG_RANK: '2', ALLOT_GANG_SIZE: '3' };
  const job = await server.run({ command: ['/bin/sh', '-c', 'echo "[$ALLOT_GANG_RANK$ALLOT_GANG_SIZE]"'], env });
  expect([job.log, (await server.get(job.id)).gang]).toEqual(['[]\n', null]);
});

test('a gang that could never fit is refused, and a dry run starts all of one or none', async () => {
  const site = newSite({ queues: queuesOf({ name: 'default' }, { name: 'small', resources: { max: { vcore: 2 } } }) });
  const server = await site.serve();
  const dryRun = (job: object) => server.jobs.dryRun(server.owner, site.request(job));
  for (const ask of [server.submit, dryRun]) {
    await expect(ask({ gang: 5 })).rejects.toThrow(/can never run/);
    await expect(ask({ gang: 3, queue: 'small' })).rejects.toThrow(/can never run.*root\.small/);
  }
  await server.submit(`echo 1 > started; ${until('never')}`);
  await site.numberIn('started');
  expect(await dryRun({ gang: 3 })).toMatchObject({ startsNow: true, tasksStartingNow: 3 });
  expect(await dryRun({ array: 4 })).toMatchObject({ startsNow: true, tasksStartingNow: 3 });
  expect(await dryRun({ gang: 4 })).toMatchObject({
    startsNow: false,
    tasksStartingNow: 0,
    waiting: [{ obstacles: expect.arrayContaining([expect.objectContaining({ kind: 'gang-no-room' })]) }],
  });
});

describe('when a member ends', () => {
  test('with success, the others go on and its room is free', async () => {
    const site = newSite({ capacity: { vcore: 2000 } });
    const server = await site.serve();
    const gang = await server.submit({ script: `[ $ALLOT_GANG_RANK = 0 ] || { ${until('go')}; }`, gang: 2 });
    await server.run('true');
    expect((await server.get(gang)).tasks).toEqual({ running: 1, succeeded: 1 });
    site.open('go');
    expect((await server.wait(gang)).state).toBe('succeeded');
  });

  test('with a failure, the others are stopped, and the job tells which it was', async () => {
    const server = await newSite().serve();
    const gang = await server.submit({ script: `[ $ALLOT_GANG_RANK = 2 ] && exit 7; ${until('never')}`, gang: 3 });
    const next = await server.submit({ after: [gang] });
    expect(await server.wait(gang)).toMatchObject({
      state: 'failed',
      exitCode: 7,
      message: 'task 2 ended the gang (exit code 7)',
      tasks: { failed: 1, cancelled: 2 },
    });
    expect((await server.wait(next)).state).toBe('cancelled');
  });

  test('with a failure and a retry left, all run again, even one that had succeeded', async () => {
    const site = newSite();
    const server = await site.serve();
    const script = `${meet}; [ $ALLOT_ATTEMPT = 2 ] || case $ALLOT_GANG_RANK in
      1) ${until('fail')}; exit 1;;
      2) ${until('never')};;
    esac`;
    const gang = await server.submit({ script, gang: 3, retries: 1 });
    await eventually(async () => expect((await server.get(gang)).tasks).toEqual({ running: 2, succeeded: 1 }));
    site.open('fail');
    expect(await server.wait(gang)).toMatchObject({ state: 'succeeded', exitCode: 0, message: null });
    expect(await outcomesOf(server, gang)).toEqual([
      ['succeeded', 'succeeded'],
      ['failed', 'succeeded'],
      ['cancelled', 'succeeded'],
    ]);
  });

  test.for([
    [
      'whichever fails',
      { script: `[ $ALLOT_GANG_RANK = $((ALLOT_ATTEMPT % 2)) ] && exit 1; ${until('never')}` },
      'failed',
    ],
    ['if none can be started', { output: 'no-file-%j/.' }, 'failed'],
    ['if it times out', { script: until('never'), timeLimitMs: 50 }, 'timed-out'],
  ] as const)('the retries are those of the whole gang, %s', async ([, job, state]) => {
    const server = await newSite().serve();
    const gang = await server.submit({ ...job, gang: 2, retries: 2 });
    expect((await server.wait(gang)).state).toBe(state);
    expect((await outcomesOf(server, gang)).map(({ length }) => length)).toEqual([3, 3]);
  });
});

test('a gang that is cancelled does not run again', async () => {
  const site = newSite();
  const server = await site.serve();
  const script = `trap '${until('go')}' TERM; ${meet}; [ $ALLOT_GANG_RANK = 0 ] && exit 1; sleep 60`;
  const gang = await server.submit({ script, gang: 2, retries: 5 });
  await eventually(async () => expect((await server.get(gang)).tasks).toEqual({ stopping: 1, failed: 1 }));
  await server.cancel(gang);
  site.open('go');
  expect((await server.wait(gang)).state).toBe('cancelled');
  expect(await outcomesOf(server, gang)).toEqual([['failed'], ['cancelled']]);
});

test.for([
  { requeue: true, state: 'succeeded', outcomes: ['preempted', 'succeeded'] },
  { requeue: false, state: 'preempted', outcomes: ['preempted'] },
])(
  'a gang is preempted whole, though one core was needed (requeue: $requeue)',
  async ({ requeue, state, outcomes }) => {
    const urgent = {
      name: 'urgent',
      resources: { guaranteed: { vcore: 1 } },
      properties: { 'preemption.delay': '50ms' },
    };
    const site = newSite({ queues: queuesOf({ name: 'default' }, urgent), capacity: { vcore: 3000 } });
    const server = await site.serve();
    const script = `${meet}; [ $ALLOT_ATTEMPT = 2 ] || { ${until('never')}; }`;
    const gang = await server.submit({ script, gang: 3, requeue });
    await eventually(() => expect(site.lines('met1')).toHaveLength(3));
    expect((await server.run({ queue: 'urgent' })).state).toBe('succeeded');
    expect((await server.wait(gang)).state).toBe(state);
    expect(await outcomesOf(server, gang)).toEqual([outcomes, outcomes, outcomes]);
  },
);

describe('across kill -9 of the server', () => {
  test('a member that failed meanwhile has the others stopped, and the gang runs again', async () => {
    const site = newSite();
    const script = `${meet}; [ $ALLOT_ATTEMPT = 2 ] && exit 0
      echo $$ > pid$ALLOT_GANG_RANK; ${until('fail$ALLOT_GANG_RANK')}; exit 1`;
    const kill = await site.serveApart([{ script, gang: 2, retries: 1 }]);
    const [survivor, failing] = [await site.numberIn('pid0'), await site.numberIn('pid1')];
    await kill();
    site.open('fail1');
    await eventually(() => expect([isAlive(survivor), isAlive(failing)]).toEqual([true, false]));

    const server = await site.serve();
    expect((await server.wait('1')).state).toBe('succeeded');
    expect(await outcomesOf(server, '1')).toEqual([
      ['cancelled', 'succeeded'],
      ['failed', 'succeeded'],
    ]);
  });

  test('at any point, every round has each member once, and the retries are counted exactly', async () => {
    const site = newSite();
    const script = `echo $ALLOT_ATTEMPT.$ALLOT_GANG_RANK >> ran; ${meet}
      [ $ALLOT_GANG_RANK = $((ALLOT_ATTEMPT % 3)) ] && exit 9; ${until('never')}`;
    let kill = await site.serveApart([{ script, gang: 3, retries: 19 }]);
    for (const progress of [0, 10, 25, 41]) {
      await eventually(() => expect(site.lines('ran').length).toBeGreaterThanOrEqual(progress));
      await kill();
      if (progress < 41) kill = await site.serveApart([]);
    }
    const server = await site.serve();
    expect(await server.wait('1')).toMatchObject({ state: 'failed', message: 'task 2 ended the gang (exit code 9)' });
    const all = Array.from({ length: 60 }, (_, index) => `${Math.floor(index / 3) + 1}.${index % 3}`);
    expect(site.lines('ran').sort()).toEqual(all.sort());
  });
});

test('a gang that is lost with the supervisor uses one retry', async () => {
  const site = newSite({ graceMs: 100 });
  const server = await site.serve();
  const script = `${meet}; [ $ALLOT_ATTEMPT = 2 ] && exit 0; echo $PPID > supervisor$ALLOT_GANG_RANK; ${until('never')}`;
  const gang = await server.submit({ script, gang: 2, retries: 1 });
  await site.numberIn('supervisor0');
  process.kill(await site.numberIn('supervisor1'), 'SIGKILL');
  expect((await server.wait(gang)).state).toBe('succeeded');
  expect(await outcomesOf(server, gang)).toEqual([
    ['lost', 'succeeded'],
    ['lost', 'succeeded'],
  ]);
});

// Holding, updating, retrying and cancelling, on the local back end.
import { describe, expect, test } from 'vitest';
import type { JobSpec } from '../../src/jobs/model/spec.js';
import { startServer } from '../cli/harness.js';
import { eventually, newSite, queuesOf, until, type Server } from '../local/support/site.js';
import { needsRoot, temporaryUser } from '../support/users.js';

const HOUR = 3_600_000;
const WHOLE_MACHINE = { vcore: 4000 };
const planned = { 'allot.backfill': 'in-order' };

const hasTasks = (server: Server, id: string, tasks: object) =>
  eventually(async () => expect((await server.get(id)).tasks).toEqual(tasks));
const why = (server: Server, id: string) => server.jobs.why(server.owner, id);

describe('a hold', () => {
  test('takes a job out of the plan, and its release gives it its old place in line', async () => {
    const site = newSite({ queues: queuesOf({ name: 'default', properties: planned }) });
    const server = await site.serve();
    const { jobs, owner } = server;
    await hasTasks(server, await server.submit({ script: until('go'), timeLimitMs: HOUR }), { running: 1 });
    const large = await server.submit({ script: 'echo large >> order', resources: WHOLE_MACHINE });
    const unlimited = await server.submit('true');
    await eventually(async () =>
      expect((await why(server, unlimited)).waiting[0]?.obstacles[0]?.kind).toBe('held-for'),
    );

    await jobs.hold(owner, large);
    await server.wait(unlimited);
    expect((await server.get(large)).reason).toBe(`held by ${owner.user}`);
    expect((await why(server, large)).notes).toContainEqual(expect.stringMatching(/ago, user \S+ held it/));
    const follower = await server.submit({ after: [large] });
    expect(await jobs.starts!(owner, [{ id: large }, { id: follower }])).toEqual(new Map());

    const twice = await server.submit({ hold: true, afterAny: [large], afterFailure: [follower] });
    expect((await why(server, twice)).waiting[0]?.obstacles[1]).toMatchObject({
      message: `it runs only after job ${large} has ended and job ${follower} has failed`,
      remedy: `wait for jobs ${large} and ${follower}; this job is cancelled if job ${follower} succeeds`,
    });
    await Promise.all([jobs.release(owner, twice), jobs.release(owner, twice)]);
    expect((await server.get(twice)).changes).toHaveLength(1);

    const later = await server.submit({ script: 'echo later >> order', resources: WHOLE_MACHINE });
    await jobs.release(owner, large);
    site.open('go');
    await server.wait(later);
    expect(site.lines('order')).toEqual(['large', 'later']);
    await expect(jobs.hold(owner, large)).rejects.toThrow(`Job ${large} has ended (succeeded), so it cannot be held`);
  });

  test.each([{}, { gang: 2 }])('keeps the retry of a running job %j from starting', async (shape) => {
    const site = newSite();
    const server = await site.serve();
    const id = await server.submit({ script: `${until('go')}; [ $ALLOT_ATTEMPT = 2 ]`, retries: 1, ...shape });
    await eventually(async () => expect((await server.get(id)).state).toBe('running'));
    await server.jobs.hold(server.owner, id);
    site.open('go');
    await hasTasks(server, id, { waiting: shape.gang ?? 1 });
    await server.run('true');
    expect((await server.tasks(id))[0]?.attempts).toHaveLength(1);
    await server.jobs.release(server.owner, id);
    expect((await server.wait(id)).state).toBe('succeeded');
  });
});

describe('an update', () => {
  test('reorders, renames and moves a waiting job', async () => {
    const site = newSite({
      queues: queuesOf({ name: 'default' }, { name: 'short', properties: { 'allot.time.max': '1h' } }),
    });
    const server = await site.serve();
    const { jobs, owner } = server;
    const running = await server.submit({ script: until('go'), resources: WHOLE_MACHINE });
    await hasTasks(server, running, { running: 1 });
    const submit = (name: string) => server.submit({ script: `echo ${name} >> order`, resources: WHOLE_MACHINE });
    const [first, second] = [await submit('first'), await submit('second')];
    const moved = await server.submit({ timeLimitMs: 2 * HOUR });

    expect(await jobs.update(owner, second, { priority: 5, name: 'urgent' })).toMatchObject({
      priority: 5,
      name: 'urgent',
    });
    await expect(jobs.update(owner, moved, { queue: 'missing' })).rejects.toThrow(/stays in root.default/);
    await expect(jobs.update(owner, moved, { queue: 'short' })).rejects.toThrow(/2h is above 1h, the allot.time.max/);
    await expect(jobs.update(owner, running, { queue: 'short' })).rejects.toThrow(/has started/);
    await expect(jobs.update(owner, running, { timeLimitMs: 1 })).rejects.toThrow(/would end job 1 at once/);
    expect((await jobs.update(owner, moved, { queue: 'default' })).changes).toEqual([]);
    await jobs.update(owner, moved, { queue: 'short', timeLimitMs: HOUR });
    expect(server.runtime.read((engine) => engine.queue('root.short')?.pending)).toEqual({ vcore: 1000n });

    site.open('go');
    await server.wait(first);
    expect(site.lines('order')).toEqual(['second', 'first']);
    expect(await server.wait(moved)).toMatchObject({ state: 'succeeded', queue: 'root.short' });
  });
});

test("a user may change only their own jobs, within the queue's limits and the plan", async (context) => {
  needsRoot(context);
  const users = [temporaryUser(), temporaryUser(), temporaryUser()];
  const properties = { ...planned, 'allot.time.max': '3h' };
  const site = newSite({
    queues: queuesOf({ name: 'default', adminacl: users[2]!.name, properties }, { name: 'other' }),
  });
  site.atEnd(() => users.forEach((user) => user.remove()));
  const server = await site.serve();
  const { jobs, owner } = server;
  for (const { name } of users) await server.users.add(owner, name);
  const [alice, bob, admin] = users.map(({ name }) => ({ user: name, isOwner: false }));
  const running = await server.submit({ script: until('go'), timeLimitMs: HOUR }, alice);
  await hasTasks(server, running, { running: 1 });

  for (const attempt of [
    () => jobs.hold(bob, running),
    () => jobs.release(bob, running),
    () => jobs.update(bob, running, { name: 'mine' }),
    () => jobs.cancel(bob, running),
    () => jobs.cancel(bob, running, '0'),
    () => jobs.cancelAll(bob, { user: alice.user }),
    () => jobs.retry(bob, running, false),
    () => jobs.retry(admin, running, false),
    () => jobs.setDrained(bob, 'any', true, Date.now() + HOUR),
    () => jobs.update(alice, running, { priority: 1 }),
    () => jobs.update(alice, running, { timeLimitMs: 4 * HOUR }),
  ])
    await expect(attempt(), String(attempt)).rejects.toMatchObject({ code: 'forbidden' });
  expect((await server.get(running)).changes).toEqual([]);

  expect((await jobs.update(alice, running, { timeLimitMs: 2 * HOUR })).timeLimitMs).toBe(2 * HOUR);
  const large = await server.submit({ resources: WHOLE_MACHINE }, bob);
  await eventually(async () => expect((await why(server, large)).notes.join()).toMatch(/plan|kept/));
  await expect(jobs.update(alice, running, { timeLimitMs: 3 * HOUR })).rejects.toThrow(
    /is not extended: .*only an admin/,
  );
  expect((await jobs.update(admin, running, { timeLimitMs: 9 * HOUR })).timeLimitMs).toBe(9 * HOUR);

  await jobs.hold(bob, large);
  await jobs.hold(admin, large);
  await expect(jobs.release(bob, large)).rejects.toThrow(`was held by ${admin.user}`);
  await jobs.update(admin, large, { priority: 100, name: '.profile' });
  await expect(jobs.update(bob, large, { queue: 'other' })).rejects.toThrow(/Priority 100 is above 0/);
  await expect(jobs.update(admin, large, { queue: 'other', priority: 100 })).rejects.toThrow(/Priority 100 is above 0/);
  expect(await jobs.cancelAll(bob, { queue: 'default' })).toEqual({ cancelled: [large], notAllowed: 1 });
  expect(await jobs.retry(bob, large, false)).toMatchObject({ priority: 0, name: null });
});

test('an array runs its own indexes a few at a time, and a retry runs those that failed', async () => {
  const site = newSite();
  const server = await site.serve();
  const { jobs, owner } = server;
  const script = `${until('go')}; echo $ALLOT_TASK_INDEX/$ALLOT_TASK_COUNT >> ran; [ -e mended -o $ALLOT_TASK_INDEX != 7 ]`;
  const id = await server.submit({ script, array: '3,7,10-12%2', name: 'sweep' });
  await hasTasks(server, id, { running: 2, waiting: 3 });
  expect((await server.get(id)).reason).toBe('at most 2 tasks at a time');
  await expect(jobs.cancel(owner, id, '4')).rejects.toThrow('Job 1 has no task 4; it has tasks 3,7,10-12');
  await expect(jobs.retry(owner, id, true)).rejects.toThrow('is still running');
  await jobs.cancel(owner, id, '11');
  site.open('go');
  expect(await server.wait(id)).toMatchObject({ state: 'failed', tasks: { succeeded: 3, failed: 1, cancelled: 1 } });
  expect(site.lines('ran').sort()).toEqual(['10/5', '12/5', '3/5', '7/5']);
  await expect(jobs.cancel(owner, id, '4')).rejects.toThrow('Job 1 has no task 4');

  site.open('mended');
  const again = await jobs.retry(owner, id, true);
  expect(await server.wait(again.id)).toMatchObject({ state: 'succeeded', name: 'sweep' });
  expect(await server.get(again.id)).toMatchObject({ indexes: '7,11', retryOf: id });
  expect(site.lines('ran').slice(4).sort()).toEqual(['11/5', '7/5']);
  await expect(jobs.retry(owner, again.id, true)).rejects.toThrow('no task failed');
  expect((await jobs.retry(owner, id, false)).tasks).toEqual({ waiting: 5 });
});

test.each(['while they run', 'after they have ended'])('each kind of dependency holds, if named %s', async (when) => {
  const site = newSite();
  const server = await site.serve();
  const [good, bad] = [await server.submit(until('go')), await server.submit(`${until('go')}; false`)];
  const finish = () => (site.open('go'), Promise.all([good, bad].map(server.wait)));
  if (when !== 'while they run') await finish();
  const wishes = [{ afterAny: [good, bad] }, { afterFailure: [bad] }, { afterFailure: [good] }, { after: [bad] }];
  const ids = await Promise.all(wishes.map((wish) => server.submit(wish)));
  await finish();
  expect(await Promise.all(ids.map(server.wait))).toMatchObject([
    { state: 'succeeded' },
    { state: 'succeeded' },
    { state: 'cancelled', message: 'it was to run only if job 1 failed, and that succeeded' },
    { state: 'cancelled', message: 'it was to run after job 2, which ended as failed' },
  ]);
});

test('cancelling many jobs starts none of them in the room that the others leave', async () => {
  const site = newSite();
  const server = await site.serve();
  const { jobs, owner } = server;
  const { command, ...shared } = site.request({ script: `echo >> started; ${until('never')}` });
  const batch = await jobs.submitBatch(owner, { ...shared, commands: Array.from({ length: 700 }, () => command) });
  await eventually(() => expect(site.lines('started')).toHaveLength(4));
  expect((await jobs.cancelAll(owner, { user: owner.user })).cancelled).toEqual(batch.map(({ id }) => id));
  await Promise.all(['1', '2', '3', '4'].map(server.wait));
  expect(await jobs.list(owner, { states: ['cancelled'], limit: 1000 })).toHaveLength(700);
  expect(site.lines('started')).toHaveLength(4);
});

test('a request that is sent again with its key makes no second job, even at once or after a restart', async () => {
  const site = newSite({ scheduling: false });
  const first = await site.serve();
  const submit = (server: Server, spec: JobSpec = site.request({})) => server.jobs.submit(server.owner, spec, 'key');
  expect(await Promise.all([submit(first), submit(first)])).toMatchObject([{ id: '1' }, { id: '1' }]);
  await first.close();
  const server = await site.serve();
  expect((await submit(server)).id).toBe('1');
  await expect(submit(server, site.request({ name: 'other' }))).rejects.toThrow(
    'used for another request, which made job 1',
  );
  expect(await server.submit('true')).toBe('2');
});

test('every control survives kill -9 straight after its answer', async () => {
  const server = await startServer();
  const send = (path: string, method = 'POST', body?: object) =>
    server.fetch(path, { method, body: JSON.stringify(body) });
  const command = ['sh', '-c', server.gate('go')];
  const ended = await server.post({ command: ['false'] });
  await server.reaches(ended, 'failed');
  const running = await server.post({ command, timeLimitMs: HOUR });
  const array = await server.post({ command, array: 9, priority: 1 });
  const behind = { afterAny: [running] };
  const [toHold, toCancel] = [await server.post(behind), await server.post(behind)];
  const toRelease = await server.post({ hold: true, ...behind });
  await eventually(async () => expect((await server.get(`/jobs/${array}`)).tasks).toEqual({ running: 3, waiting: 6 }));
  const [{ id: node }] = (await server.get('/nodes')).items;
  const drainsAt = Date.now() + 5 * HOUR;

  const answers = await Promise.all([
    send(`/jobs/${toHold}/hold`),
    send(`/jobs/${toRelease}/release`),
    send(`/jobs/${running}`, 'PATCH', { timeLimitMs: 2 * HOUR, name: 'longer', priority: 3 }),
    send(`/jobs/${array}/cancel`, 'POST', { tasks: '0,8' }),
    send(`/jobs/${toCancel}/cancel`),
    send(`/jobs/${ended}/retry`),
    send(`/nodes/${node}/drain?at=${drainsAt}`),
  ]);
  await server.kill();
  expect(answers.filter(({ ok }) => !ok)).toEqual([]);

  await server.start();
  const job = (id: string | number) => server.get(`/jobs/${id}`);
  expect(await job(toHold)).toMatchObject({ state: 'waiting', heldBy: expect.any(String) });
  expect(await job(toRelease)).toMatchObject({ state: 'waiting', heldBy: null });
  expect(await job(running)).toMatchObject({ state: 'running', timeLimitMs: 2 * HOUR, name: 'longer', priority: 3 });
  await eventually(async () => expect((await job(array)).tasks.cancelled).toBe(2));
  expect((await job(toCancel)).state).toBe('cancelled');
  const retried = await job(Number(toRelease) + 1);
  expect(retried).toMatchObject({ retryOf: ended, state: 'waiting', reason: expect.stringMatching(/drain/) });
});

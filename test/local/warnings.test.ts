// The signal that warns a task of its time limit or of a preemption.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { eventually, newSite, queuesOf, until } from './support/site.js';

const HOUR = 3_600_000;
const signal = { name: 'USR2', beforeMs: HOUR } as const;
const queues = queuesOf(
  { name: 'default', properties: { 'allot.grace.max': '1h' } },
  { name: 'urgent', resources: { guaranteed: { vcore: 1 } }, properties: { 'preemption.delay': '50ms' } },
);

/** A program with a handler. Like a Python script, it dies of TERM. */
function trainer(work: string) {
  const source = `
    const exists = (name) => require('fs').existsSync(name);
    let isWarned = false;
    process.on('SIGUSR2', () => console.log('warned', (isWarned = true)));
    console.log('ready');
    setInterval(() => {
      if (isWarned && exists('saved')) console.log('saved');
      if ((isWarned && exists('saved')) || exists('done') || !exists(${JSON.stringify(work)})) process.exit();
    }, 20);`;
  writeFileSync(join(work, 'train.cjs'), source);
  return `${process.execPath} train.cjs`;
}

test('it reaches each process that handles it, once for each time limit, and kills no other', async () => {
  const site = newSite();
  const first = await site.serve();
  const scripts = [
    `${trainer(site.work)}; echo after`,
    `trap 'echo cleanup' EXIT; ${trainer(site.work)}; echo after`,
    `trap 'echo warned true' USR2; echo ready; (${until('done')}; echo after) & until wait; do :; done; wait`,
  ];
  const ids: string[] = [];
  for (const script of scripts)
    ids.push(await first.submit({ command: ['bash', '-c', script], timeLimitMs: 9 * HOUR, signal }));
  for (const id of ids) await first.logShows(id, 'ready');
  const setLimit = (server: typeof first, timeLimitMs: number) =>
    Promise.all(ids.map((id) => server.jobs.update(server.owner, id, { timeLimitMs })));
  await setLimit(first, HOUR);
  for (const id of ids) await first.logShows(id, 'warned');
  await first.close();

  const server = await site.serve();
  await setLimit(server, 9 * HOUR);
  await setLimit(server, HOUR / 2);
  for (const id of ids) await server.logShows(id, 'warned true\nwarned');
  site.open('done');
  for (const id of ids) {
    expect((await server.wait(id)).state).toBe('succeeded');
    expect(await server.log(id)).toMatch(/^ready\nwarned true\nwarned true\nafter\n/);
  }
});

test('one that is due before the program has its handler waits for that', async () => {
  const site = newSite();
  const server = await site.serve();
  site.open('saved');
  const job = await server.run({ script: trainer(site.work), timeLimitMs: HOUR / 2, signal });
  expect([job.state, job.log]).toEqual(['succeeded', 'ready\nwarned true\nsaved\n']);
});

async function preempt(job: (work: string) => object) {
  const site = newSite({ queues, capacity: { vcore: 1000 }, graceMs: 10 * HOUR });
  const server = await site.serve();
  const victim = await server.submit({ signal, requeue: false, graceMs: HOUR, ...job(site.work) });
  await server.logShows(victim, 'ready');
  await server.submit({ queue: 'urgent' });
  return { site, server, victim };
}

test('at a preemption, TERM waits while the task saves its work, also across a restart', async () => {
  const { site, server, victim } = await preempt((work) => ({ script: `${trainer(work)}; echo copied` }));
  await server.logShows(victim, 'warned');
  await server.close();
  const next = await site.serve();
  site.open('saved');
  expect((await next.wait(victim)).state).toBe('preempted');
  expect(await next.log(victim)).toBe('ready\nwarned true\nsaved\ncopied\n');
});

test('a task that does not handle it gets TERM at once', async () => {
  const { server, victim } = await preempt(() => ({ script: `echo ready; ${until('never')}` }));
  await server.wait(victim);
  expect((await server.tasks(victim))[0]!.attempts).toMatchObject([{ outcome: 'preempted', signal: 'SIGTERM' }]);
});

test("one that heeds neither is killed at the end of the job's own grace period", async () => {
  const script = `trap : USR2; trap '' TERM; echo ready; ${until('never')}`;
  const { server, victim } = await preempt(() => ({ script, graceMs: 300 }));
  await server.wait(victim);
  expect((await server.tasks(victim))[0]!.attempts).toMatchObject([{ outcome: 'preempted', signal: 'SIGKILL' }]);
});

test('a task that its time limit is already stopping cannot be extended', async () => {
  const site = newSite({ graceMs: HOUR });
  const server = await site.serve();
  const id = await server.submit({ script: `trap 'echo TERM' TERM; echo ready; ${until('go')}`, timeLimitMs: HOUR });
  await server.logShows(id, 'ready');
  const update = (timeLimitMs: number) => server.jobs.update(server.owner, id, { timeLimitMs });
  await eventually(async () => update((await server.get(id)).ranMs + 500));
  await server.logShows(id, 'TERM');
  await expect(update(HOUR)).rejects.toThrow('has reached its time limit already');
  site.open('go');
  expect((await server.wait(id)).state).toBe('timed-out');
});

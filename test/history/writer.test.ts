// What happens between the buffer, the spool and a real database that fails.
import { randomBytes } from 'node:crypto';
import { appendFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { sql } from 'kysely';
import { pino } from 'pino';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { backUp } from '../../src/history/backup.js';
import { OPERATIONS, type Perform } from '../../src/history/operations.js';
import { openStore } from '../../src/history/store/open.js';
import { RunEntry } from '../../src/runtime/history/run-entry.js';
import { HistoryWriter, type Recount } from '../../src/runtime/history/writer.js';
import { eventually } from '../cli/harness.js';
import { connectTo, newSpool, newSqliteLocation, usePostgres } from './support/databases.js';
import { allocation, run, startWriting, T0 } from './support/records.js';
import { findRun, listAllocations } from './support/reading.js';

function startWriter(perform: Perform, capacity: number, recount: Recount = async () => undefined, spool = newSpool()) {
  const writer = new HistoryWriter(perform, spool, capacity, pino({ level: 'silent' }));
  onTestFinished(() => writer.close(1000));
  writer.start(recount);
  const settled = async () => {
    await writer.flushed(30_000);
    await eventually(() => expect(writer.status).toMatchObject({ problem: null, waiting: 0 }));
    await writer.flushed(30_000);
  };
  const failing = (cause: RegExp) => eventually(() => expect(writer.status.problem).toMatch(cause));
  return { writer, settled, failing, open: (application: string) => new RunEntry(writer.buffer, run(application)) };
}

describe('on PostgreSQL', () => {
  const usedPostgres = usePostgres();

  test('records wait while it is down, and all arrive once', async () => {
    const postgres = await usedPostgres();
    const location = await postgres.newDatabase();
    const { writer, settled, failing, open } = startWriter(connectTo(location), 10_000);
    const [job, running] = [open('x'), allocation(T0)];
    job.allocation(running);
    await settled();

    await postgres.stop();
    job.allocation({ ...running, end: { at: T0 + 1000, outcome: 'succeeded', exitCode: 0 } });
    for (let count = 0; count < 4999; count++) job.allocation(allocation(T0, T0 + 1000));
    job.finish({});
    await failing(/^it cannot be reached$|^the server's log says why$/);
    expect(writer.status.waiting).toBeGreaterThanOrEqual(5000);
    await postgres.start();
    await settled();
    const stored = await findRun(connectTo(location), { application: 'x' });
    expect(stored).toMatchObject({ outcome: 'succeeded', allocations: 5000, used: { vcore: 5_000_000_000n } });
    expect(writer.status.lost).toBe(0);
  });

  test('an outage outlasts the buffer and the server, and the next server stores all that was spooled', async () => {
    const postgres = await usedPostgres();
    const [location, spool] = [await postgres.newDatabase(), newSpool()];
    const first = startWriter(connectTo(location), 100, undefined, spool);
    await first.settled();

    await postgres.stop();
    const job = first.open('x');
    for (let round = 0; round < 10; round++) {
      for (let count = 0; count < 90; count++) job.allocation(allocation(T0, T0 + 1000));
      await eventually(() => expect(first.writer.buffer.size).toBe(0));
    }
    const seenAt = Date.now();
    job.allocation(allocation(T0));
    await first.writer.close(1000);
    expect(first.writer.status).toMatchObject({ lost: 0, isSpooling: true });
    appendFileSync(join(spool, readdirSync(spool).at(-1) ?? ''), '\n{"records":1,"at":17');

    const second = startWriter(connectTo(location), 100, undefined, spool);
    await second.failing(/./);
    await eventually(() => expect(second.writer.status.waiting).toBeGreaterThan(900));
    await postgres.start();
    await second.settled();
    const stored = await listAllocations(connectTo(location), { run: 1, limit: 1000 });
    expect(stored.map(({ outcome }) => outcome)).toEqual([...Array(900).fill('succeeded'), 'lost']);
    // It counts until the server last knew it to run, and not only until the database went down.
    expect(stored.at(-1)?.endedAt).toBeGreaterThanOrEqual(seenAt);
    await eventually(() => expect(readdirSync(spool)).toEqual([]));
  });

  test('what a full buffer drops is counted, and a recount then finds what the back end still knows', async () => {
    const postgres = await usedPostgres();
    const location = await postgres.newDatabase();
    const known: ReturnType<typeof allocation>[] = [];
    const { writer, settled, failing, open } = startWriter(connectTo(location), 100, async (_since, pace) => {
      for (const each of known) await pace().then(() => job.allocation(each));
      job.touch();
    });
    const [job, forgotten] = [open('x'), allocation(T0)];
    job.allocation(forgotten);
    await settled();

    await postgres.stop();
    for (let count = 0; count < 150; count++) known.push(allocation(T0, T0 + 1000));
    for (const each of [...known, { ...forgotten, end: known[0]?.end }]) job.allocation(each);
    await failing(/./);
    expect(writer.status.lost).toBe(52);
    await postgres.start();
    await settled();

    const perform = connectTo(location);
    const outcomes = (await listAllocations(perform, { run: 1, limit: 1000 })).map(({ outcome }) => outcome);
    expect(outcomes).toEqual(['lost', ...known.map(() => 'succeeded')]);
    expect((await perform('readState', undefined)).lost).toBe(52);
  });

  test('a record that it can never take is dropped alone', async () => {
    const location = await (await usedPostgres()).newDatabase();
    const { writer, settled, open } = startWriter(connectTo(location), 100);
    const pastAnIndex = randomBytes(5000).toString('hex');
    for (const application of ['a', 'b', pastAnIndex, 'c']) open(application).allocation(allocation(T0, T0 + 1));
    await settled();
    const runs = await connectTo(location)('listRuns', { limit: 10 });
    expect([runs.map(({ application }) => application), writer.status.lost]).toEqual([['c', 'b', 'a'], 1]);
  });
});

test('records reach the store although the spool cannot be written, and the status says so', async () => {
  const [perform, spool] = [connectTo(newSqliteLocation()), newSpool()];
  writeFileSync(spool, 'a file in its way');
  const { writer, settled, open } = startWriter(perform, 10_000, undefined, spool);
  const job = open('x');
  for (let count = 0; count < 5000; count++) job.allocation(allocation(T0, T0 + 1));
  await settled();
  expect(await findRun(perform, { id: 1 })).toMatchObject({ allocations: 5000 });
  expect(writer.status).toMatchObject({ isSpooling: false, lost: 0 });
});

test('a spool that waited while another replica led adds what had ended, and opens nothing', async () => {
  const [perform, spool] = [connectTo(newSqliteLocation()), newSpool()];
  const cutOff = startWriter(() => Promise.reject(new Error('no route')), 100, undefined, spool);
  cutOff.open('ended').allocation(allocation(T0, T0 + 1));
  cutOff.open('ran on').allocation(allocation(T0));
  await cutOff.writer.close(1000);
  expect(
    readdirSync(spool)
      .map((name) => readFileSync(join(spool, name), 'utf8'))
      .join(),
  ).toContain('ran on');
  await startWriter(perform, 100).settled();

  await startWriter(perform, 100, undefined, spool).settled();
  const runs = await perform('listRuns', { limit: 3 });
  expect(runs).toMatchObject([{ application: 'ended', outcome: 'succeeded', endedAt: T0 + 1 }]);
});

test('records wait while the disk is full', async () => {
  const store = await openStore(newSqliteLocation());
  onTestFinished(() => store.db.destroy());
  const perform = ((name, input) => OPERATIONS[name](store, input as never)) as Perform;
  const { settled, failing, open } = startWriter(perform, 10_000);
  await settled();
  await sql`pragma max_page_count = 1`.execute(store.db);
  const job = open('x');
  for (let count = 0; count < 1000; count++) job.allocation(allocation(T0, T0 + 1));
  await failing(/disk is full/);
  await sql`pragma max_page_count = 100000`.execute(store.db);
  await settled();
  expect(await findRun(perform, { id: 1 })).toMatchObject({ allocations: 1000 });
});

test('a server whose store has been taken over says so, and writes no more', async () => {
  const location = newSqliteLocation();
  const first = startWriter(connectTo(location), 100);
  await first.settled();
  await startWriter(connectTo(location), 100).settled();
  first.open('late');
  await first.failing(/another server has taken it over/);
  expect(await connectTo(location)('listRuns', { limit: 1 })).toEqual([]);
});

test('what runs is not closed as lost when newer records pass those of the recount', async () => {
  const store = connectTo(newSqliteLocation());
  const running = allocation(T0);
  await (
    await startWriting(store)
  )({ runs: [run('live', { allocations: [running] })] });
  let [busy, endRecount]: [RunEntry?, (() => void)?] = [];
  const addToBusy = (count: number) => Array.from({ length: count }, () => busy?.allocation(allocation(T0, T0 + 1)));
  const duringEachWrite = [
    () => open('other'),
    () => {
      busy = open('busy');
      addToBusy(2100);
      open('live').allocation(running);
      endRecount?.();
    },
    () => addToBusy(2000),
  ];
  const perform: Perform = async (name, input) => {
    if (name === 'recordSpooled') await nextTurn().then(duringEachWrite.shift()).then(nextTurn);
    return store(name, input);
  };
  const { settled, open } = startWriter(perform, 10_000, () => new Promise((resolve) => (endRecount = resolve)));
  await settled();
  expect(await listAllocations(store, { run: 1, limit: 2 })).toMatchObject([{ outcome: null }]);
});

test('a store that goes back to an earlier state is recounted from there, so nothing stays open', async () => {
  const [primary, standby] = [newSqliteLocation(), newSqliteLocation()];
  let store = connectTo(primary);
  let known = allocation(T0);
  const recount: Recount = async (since) => {
    if ((known.end?.at ?? since) >= since) job.allocation(known);
  };
  const { settled, open } = startWriter((name, input) => store(name, input), 100, recount);
  const job = open('x');
  await settled();
  await backUp(primary, standby);
  known = { ...known, end: { at: Date.now(), outcome: 'succeeded', exitCode: 0 } };
  job.allocation(known);
  await settled();

  store = connectTo(standby);
  open('next');
  await settled();
  expect(await listAllocations(store, { run: 1, limit: 2 })).toMatchObject([{ outcome: 'succeeded' }]);
});

test('the remains of a recorded run make no second run, even when they fill more than a batch', async () => {
  const perform = connectTo(newSqliteLocation());
  const allocations = Array.from({ length: 2001 }, () => allocation(T0, T0 + 1));
  await (
    await startWriting(perform)
  )({ runs: [run('x', { origin: 'a deleted pod', allocations, end: {} })] });
  const { settled, open } = startWriter(perform, 10_000);
  const remains = open('x');
  for (const each of allocations) remains.allocation(each);
  remains.finish({});
  await settled();
  expect(await perform('listRuns', { limit: 2 })).toMatchObject([{ allocations: 2001, outcome: 'succeeded' }]);
});

test("an idle server's heartbeats reach only the spool, from which its successor learns how long it lived", async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const [store, spool] = [connectTo(newSqliteLocation()), newSpool()];
  const perform = vi.fn(store);
  const idle = new HistoryWriter(perform as Perform, spool, 100, pino({ level: 'silent' }));
  onTestFinished(() => idle.close(1000));
  idle.start(async () => undefined, { isIdle: () => true });
  await idle.flushed(30_000);
  await expect.poll(() => idle.isRecounted && readdirSync(spool), { timeout: 30_000 }).toEqual([]);
  perform.mockClear();

  // Polling moves the fake clock too, so the time of the heartbeat is read from the spool.
  const before = Date.now();
  vi.advanceTimersByTime(30_000);
  const spooled = () =>
    readdirSync(spool)
      .map((name) => readFileSync(join(spool, name), 'utf8'))
      .join();
  await expect.poll(spooled, { timeout: 30_000 }).toMatch(/"at":\d+,/);
  const beatAt = Number(/"at":(\d+)/.exec(spooled())[1]);
  expect(beatAt).toBeGreaterThan(before);
  const recount = vi.fn<Recount>(async () => undefined);
  await startWriter(store, 100, recount, spool).settled();
  expect(recount.mock.calls[0][0]).toBeGreaterThanOrEqual(beatAt - 60_000);
  expect(perform).not.toHaveBeenCalled();
});

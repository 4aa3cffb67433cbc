import { readFileSync, statSync } from 'node:fs';
import { Kysely, sql } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import { describeLocation } from '../../src/history/location.js';
import type { Perform } from '../../src/history/operations.js';
import type { RunFilter } from '../../src/history/queries/runs.js';
import { inTransaction, openStore } from '../../src/history/store/open.js';
import { migrate, statements } from '../../src/sql/migrations.js';
import { sqliteDialect } from '../../src/sql/sqlite.js';
import { connectTo, newSqliteLocation, onBothDatabases } from './support/databases.js';
import { allocation, DAY, GPU, HOUR, MINUTE, run, startWriting, T0 } from './support/records.js';
import { findAllocation, findRun, listAllocations } from './support/reading.js';

const gpuHours = (hours: number) => ({ [GPU]: BigInt(hours * HOUR), vcore: BigInt(1000 * hours * HOUR) });

async function closeAbandoned(perform: Perform, writer: string) {
  while (!(await perform('closeAbandoned', { writer })));
}

onBothDatabases((database) => {
  async function open() {
    const location = await database.newLocation();
    const perform = connectTo(location);
    const write = await startWriting(perform);
    const { db } = await openStore(location);
    onTestFinished(() => db.destroy());
    const names = async (filter: Partial<RunFilter> = {}) =>
      (await perform('listRuns', { limit: 100, ...filter })).map(({ application }) => application);
    return { location, perform, write, db, names };
  }

  test('a run and its allocations come back as they were told', async () => {
    const { perform, write } = await open();
    const resources = { vcore: 100, memory: 2 ** 53 - 1, 'example.com/fpga': 3 };
    const first = allocation(T0 + 41 * MINUTE, T0 + 101 * MINUTE, {
      resources,
      askedAt: T0,
      outcome: 'preempted',
      timeLimitMs: DAY,
      name: 'ml/train-0',
      waits: { node: 3 * MINUTE, 'user-limit': 37 * MINUTE },
      preemptedFor: { application: 'urgent', key: 'driver' },
    });
    const states = [{ state: 'Accepted', at: T0 }];
    const facts = { name: 'train', groups: ['ml', 'staff'], group: 'staff', tags: { namespace: 'ml' }, states };
    await write({ runs: [run('x', { ...facts, allocations: [first], end: {} })] });

    const waits = { 'user-limit': 37 * MINUTE, node: 3 * MINUTE, other: MINUTE };
    const used = Object.fromEntries(Object.entries(resources).map(([type, n]) => [type, BigInt(n) * BigInt(HOUR)]));
    expect(await findRun(perform, { application: 'x' })).toMatchObject({
      ...facts,
      ...{ startedAt: first.startedAt, endedAt: first.end?.at, outcome: 'preempted', allocations: 1 },
      ...{ waitedMs: 41 * MINUTE, waits, used, lostToPreemption: used },
    });
    const { end } = first;
    const expected = {
      ...first,
      identity: undefined,
      end: undefined,
      run: 1,
      number: 1,
      endedAt: end?.at,
      outcome: 'preempted',
      exitCode: null,
      waits,
    };
    expect(await listAllocations(perform, { run: 1, limit: 10 })).toEqual([expected]);
    expect(await findAllocation(perform, { name: 'ml/train-0' })).toEqual(expected);
  });

  test('a batch that is sent twice, or late, changes nothing', async () => {
    const { perform, write, db } = await open();
    const started = allocation(T0);
    const ended = { ...started, end: { at: T0 + 2 * DAY, outcome: 'succeeded', exitCode: 0 } } as const;
    const state = (vcore: number) => ({ partition: 'default', capacity: { vcore }, drained: false });
    const early = { runs: [run('x', { allocations: [started] })] };
    const late = {
      runs: [run('x', { allocations: [ended], end: {} })],
      nodes: [state(1), state(2), undefined, state(2)].map((each, at) => ({ node: 'n', at: T0 + at, state: each })),
      configurations: ['a', 'a', 'b'].map((text, at) => ({ at: T0 + at, checksum: text, text })),
    };
    const tables = ['runs', 'allocations', 'usage_days', 'configurations'] as const;
    const nodes = db.selectFrom('nodes').select(['started_at', 'ended_at', 'capacity']).orderBy('started_at');
    const dump = () =>
      Promise.all([nodes, ...tables.map((table) => db.selectFrom(table).selectAll())].map((query) => query.execute()));
    await write(early);
    await write(late);
    const before = await dump();
    for (const batch of [late, early, late]) await write(batch);
    expect(await dump()).toEqual(before);
    expect((await findRun(perform, { id: 1 }))?.used).toEqual(gpuHours(48));
    expect(before[0]).toEqual([
      { started_at: T0, ended_at: T0 + 1, capacity: '{"vcore":1}' },
      { started_at: T0 + 1, ended_at: T0 + 2, capacity: '{"vcore":2}' },
      { started_at: T0 + 3, ended_at: null, capacity: '{"vcore":2}' },
    ]);
    expect(before[4]).toMatchObject([
      { started_at: T0, content: 'a' },
      { started_at: T0 + 2, content: 'b' },
    ]);
  });

  test('a successor adopts what still runs, closes the rest when it was last seen, and shuts the old writer out', async () => {
    const { perform, write, db, names } = await open();
    const [stays, vanishes, done] = [allocation(T0), allocation(T0), allocation(T0, T0 + MINUTE)];
    const state = { partition: 'default', capacity: {}, drained: false };
    const runs = [run('x', { allocations: [stays, vanishes] }), run('gone'), run('over', { allocations: [done] })];
    await write({ runs, nodes: ['kept', 'removed'].map((node) => ({ node, at: T0, state })) }, T0 + HOUR);

    const next = await startWriting(perform, 'successor');
    await expect(write({ runs: [run('late')] })).rejects.toMatchObject({ code: 'superseded' });
    const adopted = run('x', { origin: 'second', continues: true, allocations: [stays] });
    await next({ runs: [adopted], nodes: [{ node: 'kept', at: T0 + DAY, state }] });
    await closeAbandoned(perform, 'successor');
    await next({ runs: [run('over', { origin: 'its pod', continues: true, allocations: [done], end: {} })] });

    expect(await names()).toEqual(['over', 'gone', 'x']);
    expect(await perform('listRuns', { limit: 3 })).toMatchObject([
      { outcome: 'succeeded', endedAt: T0 + MINUTE },
      { outcome: 'lost', endedAt: T0 + HOUR },
      { outcome: null, allocations: 2 },
    ]);
    const allocations = await listAllocations(perform, { run: 1, limit: 10 });
    expect(allocations).toMatchObject([{ endedAt: null }, { endedAt: T0 + HOUR, outcome: 'lost' }]);
    expect(await db.selectFrom('nodes').select(['name', 'ended_at']).orderBy('name').execute()).toEqual([
      { name: 'kept', ended_at: null },
      { name: 'removed', ended_at: T0 + HOUR },
    ]);
  });

  test('a run ends as its last task that ended by itself, and its id can be used again', async () => {
    const { perform, write } = await open();
    const ends = ['failed', 'succeeded', 'cancelled'] as const;
    const allocations = ends.map((outcome, index) => allocation(T0, T0 + index + 1, { outcome }));
    await write({ runs: [run('spark', { allocations, end: {} }), run('spark', { origin: 'again' })] });
    expect(await findRun(perform, { id: 1 })).toMatchObject({ outcome: 'succeeded', exitCode: 0, endedAt: T0 + 3 });
    expect(await findRun(perform, { application: 'spark' })).toMatchObject({ id: 2, outcome: null });
  });

  test('lists are filtered and paged', async () => {
    const { write, names } = await open();
    const at = (hours: number) => T0 + hours * HOUR;
    const runs = [
      run('a', { queue: 'root.ml', name: 'Train 100%', end: { at: at(2), outcome: 'failed' } }),
      run('b', { queue: 'root.ml.dev', name: 'train_b', user: 'bob', submittedAt: at(1) }),
      run('c', { queue: 'root.mlops', submittedAt: at(1), end: { at: at(5), outcome: 'succeeded' } }),
      run('d', { queue: 'root.m_', submittedAt: at(6), end: { at: at(7), outcome: 'rejected' } }),
    ];
    await write({ runs });
    const cases: [Partial<RunFilter>, string][] = [
      [{}, 'dcba'],
      [{ user: 'bob' }, 'b'],
      [{ queue: 'root.ML' }, 'ba'],
      [{ queue: 'root.m_' }, 'd'],
      [{ name: 'TRAIN' }, 'ba'],
      [{ name: '%' }, 'a'],
      [{ name: "' or 1=1 --" }, ''],
      [{ states: ['failed', 'waiting'] }, 'ba'],
      [{ states: ['running', 'rejected'] }, 'd'],
      [{ since: at(3), until: at(6) }, 'cb'],
      [{ limit: 2 }, 'dc'],
      [{ after: { submittedAt: at(1), id: 3 } }, 'ba'],
    ];
    for (const [filter, expected] of cases)
      expect((await names(filter)).join(''), JSON.stringify(filter)).toBe(expected);
  });

  test('text that PostgreSQL cannot hold is replaced, and all other text is kept', async () => {
    const { perform, write } = await open();
    const name = 'a\\u0000 "b" \'; -- 🙂 \n';
    const odd = run('nul\0 half\ud800', { user: 'x\0', name, tags: { '\0': '\ud800' } });
    for (const hour of [0, 1]) await write({ runs: [{ ...odd, allocations: [allocation(T0, T0 + hour * HOUR)] }] });
    const found = await perform('listRuns', { user: 'x\0', limit: 5 });
    expect(found).toMatchObject([{ application: 'nul\ufffd half\ufffd', name, tags: odd.tags, allocations: 2 }]);
  });

  test('pruning takes small steps, and keeps what is live or recent', async () => {
    const { perform, write, db, names } = await open();
    const many = Array.from({ length: 2500 }, () => allocation(T0, T0 + HOUR));
    const runs = [
      run('old', { allocations: many, end: {} }),
      run('recent', { allocations: [allocation(T0, T0 + 10 * DAY + HOUR)], end: {} }),
      run('live', { allocations: [allocation(T0, T0 + HOUR), allocation(T0)] }),
    ];
    const configurations = [0, 1, 11].map((day) => ({ at: T0 + day * DAY, checksum: `${day}`, text: '' }));
    await write({ runs, configurations });
    let steps = 1;
    while (!(await perform('prune', { before: T0 + 10 * DAY + 2 * HOUR }))) steps++;
    expect(steps).toBe(6);
    expect(await names()).toEqual(['live', 'recent']);
    expect(await listAllocations(perform, { run: 3, limit: 5 })).toMatchObject([{ number: 2 }]);
    expect(await db.selectFrom('usage_days').select('day').execute()).toEqual([{ day: T0 / DAY + 10 }]);
    const kept = await db.selectFrom('configurations').select('checksum').orderBy('started_at').execute();
    expect(kept).toEqual([{ checksum: '1' }, { checksum: '11' }]);
  });

  test.runIf(database.engine === 'postgres')('it connects with no setting that a pooler would refuse', async () => {
    const { db } = await open();
    const sent = await sql`select name from pg_settings where source = 'client' and name <> 'client_encoding'`.execute(
      db,
    );
    expect(sent.rows).toEqual([{ name: 'application_name' }]);
    const show = sql`select current_setting('idle_in_transaction_session_timeout') as patience`;
    const { rows } = await inTransaction({ db, engine: 'postgres' }, (within) => show.execute(within.db));
    expect(rows).toEqual([{ patience: '2min' }]);
  });

  test('a store from a newer release is refused', async () => {
    const { location, db } = await open();
    await sql`insert into kysely_migration values ('999-future', '2030-01-01')`.execute(db);
    await expect(openStore(location)).rejects.toThrow('was written by a newer release of Allot');
  });
});

test('a SQLite file is private, and one from a newer release keeps every byte', async () => {
  const location = newSqliteLocation();
  const { db } = await openStore(location);
  await sql`insert into kysely_migration values ('999-future', '2030-01-01')`.execute(db);
  await sql`pragma journal_mode = delete`.execute(db);
  await db.destroy();
  const before = readFileSync(location);
  await expect(openStore(location)).rejects.toMatchObject({ code: 'newer' });
  expect(readFileSync(location).equals(before)).toBe(true);
  expect(statSync(location).mode & 0o777).toBe(0o600);
});

test('a migration that fills the disk says so, and leaves nothing behind', async () => {
  const db = new Kysely<unknown>({ dialect: sqliteDialect(':memory:') });
  onTestFinished(() => db.destroy());
  await sql`pragma max_page_count = 20`.execute(db);
  const grow = statements('create table big (data blob)', 'insert into big values (zeroblob(1000000))');
  await expect(migrate(db, 'sqlite', { grow })).rejects.toMatchObject({ code: 'SQLITE_FULL' });
  expect((await sql`select name from sqlite_master`.execute(db)).rows).toEqual([]);
});

test('a location is shown without its password', () => {
  expect(describeLocation('postgresql://me:secret@db:5433/allot?password=secret')).toBe('postgres://db:5433/allot');
});

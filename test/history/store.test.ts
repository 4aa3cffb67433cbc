import { readFileSync, statSync } from 'node:fs';
import fc from 'fast-check';
import { Kysely, sql } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import { Connection } from '../../src/history/connection.js';
import { describeLocation } from '../../src/history/location.js';
import type { Run } from '../../src/history/model.js';
import type { Perform } from '../../src/history/operations.js';
import type { RunFilter } from '../../src/history/queries/runs.js';
import { MIGRATIONS } from '../../src/history/store/migrations.js';
import { inTransaction, openStore } from '../../src/history/store/open.js';
import { runningTimeOf, timesOf } from '../../src/jobs/model/times.js';
import { migrate, statements } from '../../src/sql/migrations.js';
import { sqliteDialect } from '../../src/sql/sqlite.js';
import { connectTo, newSqliteLocation, onBothDatabases } from './support/databases.js';
import { allocation, DAY, GPU, HOUR, MINUTE, run, startWriting, T0 } from './support/records.js';
import { findAllocation, findRun, listAllocations, reportUsage } from './support/reading.js';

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
      firstStartedAt: first.startedAt,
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

  test("a run with no outcome of its own ends by its tasks' last attempts, and its id can be used again", async () => {
    const { perform, write } = await open();
    const ends = ['cancelled', 'failed', 'succeeded'] as const;
    const allocations = ends.map((outcome, index) => allocation(T0, T0 + index + 1, { outcome }));
    const retried = [allocation(T0, T0 + 1, { key: '0', outcome: 'failed' }), allocation(T0 + 1, T0 + 2, { key: '0' })];
    await write({ runs: [run('x', { allocations }), run('retried', { allocations: retried, end: {} })] });
    await write({ runs: [run('x', { end: {} }), run('x', { origin: 'again' })] });
    expect(await findRun(perform, { id: 1 })).toMatchObject({ outcome: 'failed', endedAt: T0 + 3 });
    expect(await findRun(perform, { id: 2 })).toMatchObject({ outcome: 'succeeded', exitCode: 0 });
    expect(await findRun(perform, { application: 'x' })).toMatchObject({ id: 3, outcome: null });
  });

  test('running times are found by id and time of submission, up to the start of what still runs', async () => {
    const { perform, write } = await open();
    const tags = { namespace: 'ml' };
    const gone = () => allocation(T0 + MINUTE, T0 + 3 * MINUTE, { outcome: 'preempted' });
    const runs = [
      run('waits', { tags, allocations: [gone()] }),
      run('runs', { tags, allocations: [gone(), allocation(T0 + HOUR, undefined)] }),
      run('unstarted', { tags }),
      run('namesake', { tags, submittedAt: T0 - DAY, allocations: [gone()] }),
    ];
    await write({ runs });
    const keys = runs.map(({ application }) => ({ application, namespace: 'ml', submittedAt: T0 }));
    const before = { startedAt: T0 + MINUTE, ranMs: 2 * MINUTE };
    expect(Object.fromEntries(await perform('findRunningTimes', keys))).toEqual({
      'ml/waits': { ...before, until: T0 + 3 * MINUTE },
      'ml/runs': { ...before, until: T0 + HOUR },
    });
  });

  test('a run whose only task is withdrawn has waited until then, however late it is closed', async () => {
    const { perform, write } = await open();
    const waitCount = { since: T0, until: T0 + 35_000, waits: { node: 5000 } };
    await write({ runs: [run('x', { waitCount, withdrawnAt: T0 + 5000, end: {}, toldAt: T0 + 35_000 })] });
    const found = await findRun(perform, { id: 1 });
    expect([found?.state, found?.waitedMs, found?.waits]).toEqual(['cancelled', 5000, { node: 5000 }]);
  });

  test('an allocation that is resized is billed at each size for its time, and starts once', async () => {
    const { perform, write } = await open();
    const pod = allocation(T0 + HOUR, undefined, { name: 'ml/web', askedAt: T0, resources: { vcore: 1 } });
    const end = { at: T0 + 10 * HOUR, outcome: 'succeeded', exitCode: 0 } as const;
    const updates = [
      run('x', { allocations: [pod], toldAt: T0 + HOUR }),
      run('x', { allocations: [{ ...pod, resources: { vcore: 10 }, resizedAt: T0 + 2 * HOUR }] }),
      // A later server knows only the size that it finds.
      run('x', { allocations: [{ ...pod, resources: { vcore: 100 } }], toldAt: T0 + 4 * HOUR }),
    ];
    for (const update of [...updates, ...updates]) await write({ runs: [update] });
    await write({ runs: [run('x', { allocations: [{ ...pod, resources: { vcore: 100 }, end }], end: {} })] });

    const used = { vcore: BigInt((1 + 2 * 10 + 6 * 100) * HOUR) };
    expect(await perform('findJob', { id: 'ml/web', namespaces: undefined })).toMatchObject({
      run: { state: 'succeeded', used, waitedMs: HOUR, ranMs: 9 * HOUR },
      pod: { firstStartedAt: T0 + HOUR },
      usedByPod: used,
    });
    for (const until of [T0 + DAY, T0 + 11 * HOUR]) {
      const { rows } = await reportUsage(perform, { by: 'user', since: T0, until });
      expect(rows).toMatchObject([{ used, starts: 1 }]);
    }
  });

  test("a run's times are those of the one account, in whatever order its allocations are told", async () => {
    const { perform, write, location } = await open();
    const task = fc.record({
      ...{
        start: fc.nat(5000),
        length: fc.oneof({ arbitrary: fc.nat(40), weight: 30 }, { arbitrary: fc.nat(3000), weight: 1 }),
      },
      ...{ toldIn: fc.nat(5), endToldIn: fc.nat(200) },
    });
    const lives = fc.sample(fc.array(task, { maxLength: 80, size: 'max' }), { seed: 15, numRuns: 40 });
    const timesNow = async () => {
      const connection = new Connection(location);
      const runs: Run[] = await connection.performAt(T0 + DAY, 'listRuns', { limit: 100 });
      await connection.close();
      return runs.reverse().map(({ waitedMs, ranMs }) => ({ waitedMs, ranMs }));
    };
    let expected;
    for (let batch = 0; batch < 8; batch++) {
      const told = lives.map((tasks, life) =>
        tasks.flatMap(({ start, length, toldIn, endToldIn }, index) => {
          // Half of the runs are told roughly in order of time, which is the usual way.
          const first = life % 2 ? toldIn : Math.floor(start / 1000);
          const last = endToldIn === 0 ? Infinity : first + (endToldIn % 3);
          const endedAt = batch >= last ? T0 + start + length : undefined;
          const each = allocation(T0 + start, endedAt, { identity: `${life}/${index}` });
          return batch >= first ? [{ each, isNews: batch === first || batch === last }] : [];
        }),
      );
      const news = told.map((tasks) => tasks.filter(({ isNews }) => isNews).map(({ each }) => each));
      await write({ runs: news.map((allocations, life) => run(`${life}`, { allocations })) });
      expected = told.map((tasks) => {
        const time = runningTimeOf(tasks.map(({ each }) => ({ ...each, endedAt: each.end?.at ?? null })));
        return timesOf({ ...time, submittedAt: T0, endedAt: null }, T0 + DAY);
      });
      expect(await timesNow()).toEqual(expected);
    }

    // The migration comes to the same figures from the allocations alone.
    const { db } = await openStore(location);
    onTestFinished(() => db.destroy());
    for (const column of ['changes', 'ran_ms', 'running_since', 'spans', 'wait_account']) {
      await db.schema.alterTable('runs').dropColumn(column).execute();
    }
    await db.schema.alterTable('allocations').dropColumn('first_started_at').execute();
    await MIGRATIONS['005-job-times']?.up(db as never);
    expect(await timesNow()).toEqual(expected);
    expect(await perform('listRuns', { limit: 100, states: ['running'] })).not.toEqual([]);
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
    const show = sql`select current_setting('idle_in_transaction_session_timeout') as timeout`;
    const { rows } = await inTransaction({ db, engine: 'postgres' }, (within) => show.execute(within.db));
    expect(rows).toEqual([{ timeout: '2min' }]);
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

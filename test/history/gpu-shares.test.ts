// Shares of a GPU in the store, where floating point would lose a little with each sum.
import { expect, test } from 'vitest';
import { connectTo, onBothDatabases } from './support/databases.js';
import { findRun, listAllocations, reportUsage } from './support/reading.js';
import { allocation, DAY, GPU, HOUR, run, startWriting, T0 } from './support/records.js';

const H100 = 'gpu.allot/h100';
const share = (amount: number) => ({ resources: { [GPU]: amount, [H100]: amount } });

onBothDatabases((database) => {
  test('shares too small to count one by one add up exactly, across batches and beside whole GPUs', async () => {
    const perform = connectTo(await database.newLocation());
    const write = await startWriting(perform);
    // Each is 0.007 ms of one GPU, so any rounding before the report would lose them all.
    const brief = () => Array.from({ length: 100 }, () => allocation(T0, T0 + 7, share(0.001)));
    await write({ runs: [run('1', { allocations: [allocation(T0, T0 + HOUR, { resources: { [GPU]: 2 } })] })] });
    for (let batch = 0; batch < 10; batch++) await write({ runs: [run('1', { allocations: brief() })] });

    const used = { [GPU]: BigInt(2 * HOUR + 7), [H100]: 7n };
    expect((await findRun(perform, { application: '1' }))?.used).toEqual(used);
    for (const until of [T0 + DAY, T0 + 2 * HOUR]) {
      expect((await reportUsage(perform, { by: 'user', since: T0, until })).rows).toMatchObject([{ used }]);
    }
  });

  test('what is held, the load and the past of fair share count a share as that part of a GPU', async () => {
    const perform = connectTo(await database.newLocation());
    const write = await startWriting(perform);
    const allocations = [allocation(T0, undefined, share(0.1)), allocation(T0, undefined, share(0.2))];
    const past = run('2', { user: 'bob', allocations: [allocation(T0, T0 + DAY, share(0.333))], end: {} });
    await write({ runs: [run('1', { allocations }), past] });

    expect((await listAllocations(perform, { run: 1, limit: 1 }))[0]?.resources).toEqual(share(0.1).resources);
    expect((await perform('listHoldings', {}))[0]?.allocated).toEqual(share(0.3).resources);
    const load = await perform('findLoad', { since: T0, until: T0 + 2 * DAY, stepMs: DAY });
    expect(load.map(({ allocated }) => allocated)).toEqual([share(0.633).resources, share(0.3).resources]);

    const pastRuns = await perform('findPastRuns', { until: T0 + 2 * DAY });
    expect(pastRuns.map(({ resources }) => resources)).toEqual([{ [GPU]: 0.333 }]);

    // Ten days on, bob's day is read from the daily totals.
    const query = { until: T0 + 10 * DAY, halfLifeMs: DAY, isRecounted: true };
    const decayed = Object.fromEntries(
      (await perform('findDecayedUsage', query)).map(({ user, used }) => [user, used]),
    );
    expect(decayed.alice![H100]).toBeCloseTo(0.3 * (1 - 2 ** -10), 9);
    expect(decayed.bob![GPU]).toBeCloseTo(0.333 * (2 ** -9 - 2 ** -10), 9);
  });
});

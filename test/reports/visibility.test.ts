// What the store tells a reader who may see only some namespaces.
import { expect, test } from 'vitest';
import { connectTo, onBothDatabases } from '../history/support/databases.js';
import { allocation, DAY, GPU, HOUR, run, startWriting, T0 } from '../history/support/records.js';
import { reportUsage } from '../history/support/reading.js';

onBothDatabases((database) => {
  test('a reader sees only their namespaces, in the daily totals and as the cause of a preemption', async () => {
    const perform = connectTo(await database.newLocation());
    const victim = (name: string, application: string | null) =>
      allocation(T0, T0 + HOUR, { name, outcome: 'preempted', preemptedFor: { application, key: null } });
    const runs = [
      run('etl', { tags: { namespace: 'red' }, allocations: [victim('red/a', 'web'), victim('red/b', null)], end: {} }),
      run('web', { tags: { namespace: 'blue' }, allocations: [allocation(T0, T0 + 5 * HOUR)], end: {} }),
    ];
    await (
      await startWriting(perform)
    )({ runs });
    expect(await perform('listNamespaces', undefined)).toEqual(['blue', 'red']);

    async function seenWith(names: string[] | undefined) {
      const namespaces = names?.map((name) => ({ name, createdAt: T0 - DAY }));
      const { rows } = await reportUsage(perform, { by: 'user', since: T0, until: T0 + DAY, namespaces });
      const found = await perform('findJob', { id: 'etl', namespaces });
      const causes = found?.latestPreempted.map(({ preemptor }) => `${preemptor?.cause} ${preemptor?.job}`);
      return [rows.map(({ used }) => Number(used[GPU]) / HOUR), causes];
    }
    expect(await seenWith(undefined)).toEqual([[7], ['job blue/web', 'quota null']]);
    expect(await seenWith(['red'])).toEqual([[2], ['job null', 'quota null']]);
    expect(await seenWith(['blue'])).toEqual([[5], undefined]);
    expect(await seenWith([])).toEqual([[], undefined]);
  });

  test("a namespace's reader sees nothing from before it was made, even on that day", async () => {
    const perform = connectTo(await database.newLocation());
    const ranFor = (hours: number, at: number) => {
      const allocations = [allocation(at, at + hours * HOUR)];
      return run('etl', { origin: `${at}`, tags: { namespace: 'red' }, submittedAt: at, allocations, end: {} });
    };
    const write = await startWriting(perform);
    await write({ runs: [ranFor(1, T0), ranFor(2, T0 + DAY), ranFor(4, T0 + DAY + 22 * HOUR)] });

    async function seenSince(createdAt: number) {
      const namespaces = [{ name: 'red', createdAt }];
      const { rows } = await reportUsage(perform, { by: 'user', since: T0, until: T0 + 5 * DAY, namespaces });
      const runs = await perform('listRuns', { namespaces, limit: 10 });
      const found = await perform('findJob', { id: 'red/etl', namespaces });
      return [rows.map(({ used, starts }) => [Number(used[GPU]) / HOUR, starts]), runs.length, found !== undefined];
    }
    expect(await seenSince(T0)).toEqual([[[7, 3]], 3, true]);
    expect(await seenSince(T0 + DAY)).toEqual([[[6, 2]], 2, true]);
    expect(await seenSince(T0 + DAY + 3 * HOUR)).toEqual([[[4, 1]], 1, true]);
    expect(await seenSince(T0 + 3 * DAY)).toEqual([[], 0, false]);
  });

  test('a preemption names the application of the right namespace', async () => {
    const perform = connectTo(await database.newLocation());
    const preemptedFor = { application: 'web', namespace: 'red', key: null };
    const victim = allocation(T0, T0 + HOUR, { outcome: 'preempted', preemptedFor });
    const namesakes = ['red', 'blue'].map((namespace) => run('web', { origin: namespace, tags: { namespace } }));
    const write = await startWriting(perform);
    await write({ runs: [run('etl', { tags: { namespace: 'red' }, allocations: [victim] }), ...namesakes] });
    const found = await perform('findJob', { id: 'etl', namespaces: undefined });
    expect(found?.latestPreempted[0]?.preemptor?.job).toBe('red/web');
  });
});

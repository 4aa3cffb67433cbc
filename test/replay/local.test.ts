// Real processes under a real server, and then the replay of what it recorded.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { startServer } from '../cli/harness.js';
import { askWhatIf, queues } from './support.js';

const CONFIG = queues('{ name: a }, { name: b, resources: { max: { vcore: 3 } } }', 'allot.backfill: in-order');

test('a recorded run of 50 contending jobs replays in the same order, and a what-if says who would lose', async () => {
  const server = await startServer({ config: CONFIG });
  const ids = [];
  for (let index = 0; index < 50; index++) {
    const size = 1 + ((index * 7) % 3);
    ids.push(
      await server.post({
        command: ['sleep', String(0.1 + (index % 5) * 0.03)],
        queue: index % 4 < 2 ? 'a' : 'b',
        priority: index % 6 === 5 ? 1 : 0,
        timeLimitMs: 60_000 * (1 + (index % 4)),
        ...(index % 10 === 4 ? { gang: size } : { resources: { vcore: size * 1000 } }),
        ...(index % 25 === 20 && { after: [ids[index - 3]] }),
      }),
    );
  }
  for (const id of ids) await server.get(`/jobs/${id}/wait`);
  const { items } = await server.get('/events?limit=1000');
  const allocated = items.reverse().filter(({ kind }) => kind === 'allocated');
  const realOrder = [...new Set(allocated.map(({ job }) => job))];
  expect(realOrder.toSorted((a, b) => a - b)).toEqual(ids);
  expect(realOrder).not.toEqual(ids);

  const report = await server.json('replay', '--starts', 'starts.csv');
  const starts = parse(readFileSync(join(server.dir, 'starts.csv')), { columns: true });
  expect(starts.map(({ job }) => job)).toEqual(realOrder);
  expect(report).toMatchObject({ config: 'recorded', jobs: 50, skipped: 0 });

  const send = server.fetch.bind(server);
  expect(await server.get('/configuration')).toMatchObject({ text: CONFIG });
  const { result, progress } = await askWhatIf(send, { configuration: CONFIG.replace('vcore: 3', 'vcore: 1') });
  expect(progress).toBe(1);
  expect(result.present.meanWaitSeconds).toBe(report.meanWaitSeconds);
  expect(result.queues[0]).toMatchObject({ name: 'root.b', verdict: 'loses', jobsNoLongerRun: 16 });

  await server.ok('stop');
  await server.process;
  expect(await server.json('replay')).toEqual(report);
});

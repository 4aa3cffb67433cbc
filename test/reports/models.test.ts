import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { notesOnPrices } from '../../src/cli/reports/price-notes.js';
import { costOf } from '../../src/resources/prices.js';
import { startServer } from '../cli/harness.js';
import { newSqliteLocation } from '../history/support/databases.js';
import { allocation, GPU, HOUR, run } from '../history/support/records.js';
import { D0, seed } from './past.js';

const [H100, T4] = ['gpu.allot/h100', 'gpu.allot/tesla-t4'];
const cellsOf = (text: string) => text.split('\n').map((line) => line.trim().split(/ {2,}/));
const pricesOf = (prices: object) => new Map(Object.entries(prices));
const notesOn = (used: object, prices: object) => notesOnPrices({ rows: [{ used }] }, pricesOf(prices));

/** Two hours of an H100, three of a T4, and five of a GPU that has no model. */
const USED = { [GPU]: 10 * HOUR, [H100]: 2 * HOUR, [T4]: 3 * HOUR };

test.each([
  [{ [GPU]: 1 }, 10, []],
  [{ [GPU]: 1, [H100]: 100 }, 208, []],
  [{ [GPU]: 1, [H100]: 0 }, 8, []],
  [{ [H100]: 100 }, 200, [`The cost leaves out what has no price: ${GPU}, ${T4}`]],
  [{ [GPU]: 1, 'gpu.allot/a100': 50 }, 10, []],
  [{ [GPU]: 1, 'gpu.allot/t4': 0 }, 10, [`The price for gpu.allot/t4 applies to nothing here. Did you mean ${T4}?`]],
])('at the prices %j, each GPU-hour is paid for once', (prices, cost, notes) => {
  expect(costOf(USED, pricesOf(prices))).toBe(cost);
  expect(notesOn(USED, prices)).toEqual(notes);
});

test('prices for all the models leave nothing out, even where the sums were rounded apart', () => {
  expect(notesOn({ [GPU]: 2 * HOUR + 1, [H100]: HOUR, [T4]: HOUR }, { [H100]: 4, [T4]: 1 })).toEqual([]);
});

test('usage, history and show tell of shares, and of each model as a part of the GPUs', async () => {
  const held = (hours: number, model: string, amount: number) =>
    allocation(D0, D0 + hours * HOUR, { resources: { [GPU]: amount, [model]: amount, licence: 1 } });
  const past = [
    run('901', { submittedAt: D0, allocations: [held(2, H100, 0.25), held(1, T4, 2)], end: {} }),
    run('902', { submittedAt: D0, user: 'bob', allocations: [held(10, H100, 0.1)], end: {} }),
  ];
  const server = await startServer({ flags: ['--history', await seed(newSqliteLocation(), past)] });
  writeFileSync(join(server.dir, 'prices.yaml'), `${GPU}: 1\n${H100}: 4\nlicence: 0\n`);
  writeFileSync(join(server.dir, 'upper.yaml'), 'gpu.allot/H100: 4\n');
  const [usage, csv, history, show, refused] = await Promise.all([
    server.allot(['usage', '--prices', 'prices.yaml']),
    server.ok('usage', '--csv', '--user', 'alice'),
    server.ok('history'),
    server.ok('show', '902'),
    server.allot(['usage', '--prices', 'upper.yaml']),
  ]);

  expect(
    cellsOf(usage.stdout)
      .slice(2)
      .map((cells) => cells.slice(0, 6)),
  ).toEqual([
    ['USER', 'licence hours', `${GPU} hours`, 'of which h100', 'of which tesla-t4', 'COST'],
    ['alice', '3.00', '2.50', '0.50', '2.00', '4.00'],
    ['bob', '10.00', '1.00', '1.00', '0.00', '4.00'],
    ['(total)', '13.00', '3.50', '1.50', '2.00', '8.00'],
  ]);
  expect(usage.stderr).toBe('');
  expect(csv).toContain(`,${GPU} hours,${H100} hours,${T4} hours,`);
  expect(csv).toContain(',alice,3,2.5,0.5,2,');
  expect(history).toContain(`licence=3.00,${GPU}=2.50 (0.50 h100, 2.00 tesla-t4)`);
  expect(show).toContain(`10.00 licence hours, 1.00 ${GPU} hours (h100)`);
  expect(show).toContain(`licence=1,${GPU}=0.1 (h100)`);
  expect(refused.stderr).toContain(`upper.yaml:1:1: error: write ${H100} for "gpu.allot/H100"`);
});

import { expect, test } from 'vitest';
import { describeWait } from '../../src/diagnostics/wording/past.js';
import { sumOf } from '../../src/history/waits.js';

test.each([
  [{ other: 900 }, '1s'],
  [{ 'on-hold': 37_300, other: 900 }, '38s on hold'],
  [{ 'on-hold': 30_000, node: 900 }, '31s: 30s on hold, 1s for a node'],
  [{ 'on-hold': 30_000, other: 8000 }, '38s: 30s on hold, 8s for no recorded cause'],
])('a wait of %j is worded as %s', (waits, words) => {
  expect(describeWait({ waitedMs: sumOf(waits), waits })).toBe(words);
});

// Those stories of `npm run endure -- faults` that have found a fault.
import { spawnSync } from 'node:child_process';
import { beforeEach, describe, expect, test } from 'vitest';
import { FAULTS } from '../../bench/endure/faults/index.js';
import { withSite } from '../../bench/endure/site.js';
import { judgeLevel } from '../../bench/endure/trend.js';
import { needsPrograms } from '../support/programs.js';

const endures = (...names: string[]) => test.concurrent.for(names)('%s is endured', (name) => withSite(FAULTS[name]!));

endures('a damaged job table');

describe('with a clock of its own', () => {
  beforeEach(needsPrograms(['faketime'], 'install it, as with "apt-get install faketime"'));
  endures('a clock that jumps ahead');
});

test.for(['a disk with no inodes', 'a disk that fills under jobs', 'a read-only directory'])(
  '%s is endured',
  async (name, { skip }) => {
    const mayMount = spawnSync('unshare', ['--mount', 'true']).status === 0;
    if (!mayMount) skip('This test mounts a file system: run it as root');
    await withSite(FAULTS[name]!);
  },
);

test('a slow leak fails the verdict, while a warm-up and a spike do not', () => {
  const isLevel = (at: (sample: number) => number) =>
    judgeLevel(
      'heap',
      Array.from({ length: 60 }, (_, n) => at(n)),
      2,
    )[3];
  expect(isLevel((n) => 100 + n / 10)).toBe(false);
  expect(isLevel((n) => (n === 58 ? 500 : 100 + 5 * Math.min(n, 15)))).toBe(true);
  expect(isLevel(() => NaN)).toBe(false);
});

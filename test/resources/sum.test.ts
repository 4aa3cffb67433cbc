import fc from 'fast-check';
import { expect, test } from 'vitest';
import { GPU } from '../../src/resources/gpus.js';
import { ResourceSum, sumOfTotals } from '../../src/resources/sum.js';

test('shares add up exactly, and a total is a bigint whenever it is whole', () => {
  expect(sumOfTotals({ [GPU]: 0.1, vcore: 2n ** 60n }, { [GPU]: 0.2, vcore: 1 })).toEqual({
    [GPU]: 0.3,
    vcore: 2n ** 60n + 1n,
  });
  expect(new ResourceSum().add({ [GPU]: 0.1 }, 10).toTotals()).toEqual({ [GPU]: 1n });
});

test('a sum is stored in whole GPUs, with decimals only where it has them', () => {
  const stored = `{"${GPU}":"7200000","vcore":"5"}`;
  expect(ResourceSum.parse(stored).toStored()).toBe(stored);
  expect(
    ResourceSum.parse(stored)
      .add({ [GPU]: 0.01 }, 5)
      .toStored(),
  ).toContain('"7200000.050"');
});

test('storing a sum after each addition loses nothing, at any size', () => {
  const held = fc.array(fc.tuple(fc.integer({ min: 1, max: 8000 }), fc.maxSafeNat()), { minLength: 1 });
  const property = fc.property(held, (all) => {
    const stored = all.reduce(
      (text, [steps, ms]) =>
        ResourceSum.parse(text)
          .add({ [GPU]: steps / 1000 }, ms)
          .toStored(),
      '{}',
    );
    const exact = all.reduce((sum, [steps, ms]) => sum + BigInt(steps) * BigInt(ms), 0n);
    expect(ResourceSum.parse(stored).toWhole()[GPU] ?? 0n).toBe((exact + 500n) / 1000n);
  });
  fc.assert(property, { seed: 16 });
});

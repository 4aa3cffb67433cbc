import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ResourceTypes } from '../../src/resources/resource-types.js';
import { SizeCatalogue } from '../../src/resources/size.js';

const NAMES = ['vcore', 'memory', 'licence', 'constructor', '__proto__'];
const amount = fc.oneof(fc.constantFrom(0, 1, 2 ** 32, 2 ** 32 + 1, Number.MAX_SAFE_INTEGER), fc.maxSafeNat());
const entries = fc.uniqueArray(fc.tuple(fc.constantFrom(...NAMES), amount), { selector: ([name]) => name });
const exactly = (list: [string, number][], name: string) => BigInt(new Map(list).get(name) ?? 0);

test('sizes compare as their amounts do in bigint, with a missing type as zero', () => {
  const sizes = new SizeCatalogue(new ResourceTypes());
  const property = fc.property(entries, entries, (a, b) => {
    const first = sizes.intern(Object.fromEntries(a));
    const second = sizes.intern(Object.fromEntries(b));
    expect(first.fitsIn(second.amounts)).toBe(NAMES.every((name) => exactly(a, name) <= exactly(b, name)));
    expect(first.equals(second)).toBe(NAMES.every((name) => exactly(a, name) === exactly(b, name)));
    expect(first.sharesTypeWith(second)).toBe(NAMES.some((name) => exactly(a, name) * exactly(b, name) > 0n));
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('the catalogue gives back what it was asked for, and one size whatever the order of keys or added zeros', () => {
  const types = new ResourceTypes();
  const sizes = new SizeCatalogue(types);
  const property = fc.property(entries, (list) => {
    const size = sizes.intern(Object.fromEntries(list));
    for (const name of NAMES) expect(BigInt(size.of(types.intern(name)))).toBe(exactly(list, name));
    expect(sizes.intern({ ...Object.fromEntries(list.toReversed()), unused: 0 })).toBe(size);
  });
  fc.assert(property, { seed: 2, numRuns: 1000 });
});

test.each([1.5, -1, NaN, 2 ** 53])('an amount of %d is not mistaken for a known size', (vcore) => {
  const sizes = new SizeCatalogue(new ResourceTypes());
  for (const known of [0, 1, Number.MAX_SAFE_INTEGER]) sizes.intern({ vcore: known });
  expect(sizes.find({ vcore })).toBeUndefined();
});

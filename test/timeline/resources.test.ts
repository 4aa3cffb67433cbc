import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeResources } from '../../src/api/timeline/resources/decode.js';
import { encodeCustom, yarnAmounts, yarnSeconds } from '../../src/api/timeline/resources/native.js';
import { convert } from '../../src/api/timeline/resources/units.js';
import { faultOfSetting, readServiceSettings } from '../../src/config/settings.js';
import { isYarnUnit } from '../../src/config/timeline-settings.js';
import { toJson } from '../../src/history/timeline/json.js';

const CUSTOM = 'YARN_CONTAINER_ALLOCATED_RESOURCES';
const BASICS = { YARN_CONTAINER_ALLOCATED_MEMORY: '1024', YARN_CONTAINER_ALLOCATED_VCORE: '2' };
const ONLY_BASICS = { 'memory-mb': 1024n, vcores: 2n };
const { timeline } = readServiceSettings({
  'allot.timeline.resourceAliases': 'nvidia.com/gpu=yarn.io/gpu, amd.com/gpu = yarn.io/gpu',
  'allot.timeline.resourceUnits': 'disk=M',
});

function decode(info: Record<string, string>, known = ['yarn.io/gpu', 'disk']) {
  const skipped: string[] = [];
  const decoder = { ...timeline, known: new Set(known), onSkip: (type: string) => skipped.push(type) };
  return { amounts: Object.fromEntries(decodeResources(new Map(Object.entries(info)), decoder)), skipped };
}

describe('units', () => {
  test.each([
    [1500n, 'm', '', 1n],
    [-1500n, 'm', '', -1n],
    [1n, 'Gi', 'M', 1073n],
    [1n, 'M', 'Mi', 0n],
    [1n, 'u', 'p', 1_000_000n],
    [1n, 'P', 'k', 10n ** 12n],
    [1n, 'T', 'Ki', 976_562_500n],
    [1n, 'Pi', 'n', undefined],
    [9_000_000n, 'Ti', 'G', 9_895_604_649n],
    [9n * 10n ** 12n, 'Mi', 'Gi', 8_789_062_500n],
    [2n ** 63n - 1n, '', '', 2n ** 63n - 1n],
    [2n ** 53n, 'Ki', '', undefined],
  ] as const)('%s "%s" in "%s" is %s', (value, from, to, result) => expect(convert(value, from, to)).toBe(result));

  test.each(['K', 'mi', 'Ei', 'toString', 1])('%s is none', (unit) => expect(isYarnUnit(unit)).toBe(false));
});

describe('native resources', () => {
  test('round up, add up under an alias, and leave out pods and zeros', () => {
    const native = { memory: 2 ** 20 + 1, vcore: 100, 'nvidia.com/gpu': 1, 'amd.com/gpu': 2, pods: 1, fpga: 0, x: 7 };
    const amounts = yarnAmounts(native, timeline.aliases);
    expect(Object.fromEntries(amounts)).toEqual({ 'memory-mb': 2n, vcores: 1n, 'yarn.io/gpu': 3n, x: 7n });
    expect(toJson(encodeCustom(amounts))).toBe('{"yarn.io/gpu":{"value":3,"units":""},"x":{"value":7,"units":""}}');
    expect(encodeCustom(yarnAmounts({ vcore: 1, pods: 1, fpga: 0, vcores: 9 }, timeline.aliases))).toBeUndefined();
  });

  test('are rounded once as seconds, after they have been added', () => {
    const seconds = yarnSeconds(
      { vcore: 10n * 100n * 60_000n, 'nvidia.com/gpu': 300n, 'amd.com/gpu': 300n },
      timeline.aliases,
    );
    expect(Object.fromEntries(seconds)).toEqual({ 'memory-mb': 0n, vcores: 60n, 'yarn.io/gpu': 1n });
  });

  test('keep a share of a GPU when they are read back', () => {
    const info = { ALLOT_ALLOCATED_RESOURCES: '{"nvidia.com/gpu":0.25,"gpu.allot/t4":0.25,"disk":0.5}' };
    expect(decode(info).amounts).toEqual({ 'memory-mb': 0n, vcores: 0n, 'yarn.io/gpu': 1n });
  });

  test('read the same from their encoding as from the native map', () => {
    const names = fc.constantFrom('nvidia.com/gpu', 'amd.com/gpu', 'disk', '__proto__', 'constructor', 'pods');
    const property = fc.property(fc.array(fc.tuple(names, fc.maxSafeNat())), (entries) => {
      const native = Object.fromEntries(entries);
      const encoded = { [CUSTOM]: toJson(encodeCustom(yarnAmounts(native, timeline.aliases))) };
      expect(Object.entries(decode(encoded, ['yarn.io/gpu', 'disk', '__proto__', 'constructor']).amounts)).toEqual(
        Object.entries(decode({ ALLOT_ALLOCATED_RESOURCES: toJson(native) }).amounts),
      );
    });
    fc.assert(property, { seed: 6 });
  });
});

describe('decoding', () => {
  test('reads what is absent as zero', () => {
    expect(decode({}).amounts).toEqual({ 'memory-mb': 0n, vcores: 0n });
    for (const other of ['[]', '7', '"gpu"', 'null']) {
      expect(decode({ ...BASICS, [CUSTOM]: other }).amounts).toEqual(ONLY_BASICS);
    }
  });

  test.each([
    '7',
    'null',
    '[{"value":1}]',
    '{"units":"M"}',
    '{"value":null,"units":"M"}',
    '{"value":"3","units":"M"}',
    '{"value":3,"units":"K"}',
    '{"value":3,"units":5}',
    '{"value":9223372036854775807,"units":"G"}',
    '{"value":2.75,"units":"M"}',
    '{"value":1e3,"units":"M"}',
    '{"value":9223372036854775808,"units":"M"}',
    '{"value":9007199254740993.0,"units":"M"}',
    '{"value":-1,"units":"M"}',
  ])('skips the entry %s alone', (entry) => {
    expect(decode({ ...BASICS, [CUSTOM]: `{"disk":${entry},"yarn.io/gpu":{"value":2,"units":""}}` })).toEqual({
      amounts: { ...ONLY_BASICS, 'yarn.io/gpu': 2n },
      skipped: ['disk'],
    });
  });

  test("converts to a type's unit, exactly", () => {
    const custom = '{"disk":{"value":2147483648,"units":"G"},"yarn.io/gpu":{"value":9007199254740993}}';
    expect(decode({ [CUSTOM]: custom }).amounts).toMatchObject({
      disk: 2147483648000n,
      'yarn.io/gpu': 9007199254740993n,
    });
  });

  test('ignores entries for memory and vcores, and skips an unknown type', () => {
    const custom = '{"memory-mb":{"value":1,"units":"Gi"},"vcores":{"value":9},"tpu":{"value":1,"units":""}}';
    expect(decode({ ...BASICS, [CUSTOM]: custom })).toEqual({ amounts: ONLY_BASICS, skipped: ['tpu'] });
  });

  test('prefers the native map', () => {
    const info = {
      ...BASICS,
      [CUSTOM]: '{"disk":{"value":1,"units":"M"}}',
      ALLOT_ALLOCATED_RESOURCES: '{"vcore":2500,"x":-1}',
    };
    expect(decode(info).amounts).toEqual({ 'memory-mb': 0n, vcores: 3n });
  });
});

test.each([
  ['resourceAliases', 'gpu'],
  ['resourceAliases', 'gpu=vcores'],
  ['resourceAliases', 'memory=ram'],
  ['resourceAliases', 'a=b,a=c'],
  ['resourceUnits', 'disk=K'],
])('the setting %s cannot be %s', (key, text) => {
  expect(faultOfSetting(`allot.timeline.${key}`, text)?.message).toMatch(/is ignored: .* must be up to 256 pairs/);
});

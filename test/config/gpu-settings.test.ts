import { expect, test } from 'vitest';
import { modelOf } from '../../src/config/gpu-settings.js';
import { faultOfSetting, readServiceSettings } from '../../src/config/settings.js';

test("a card's name and its node label give the same model, which a short name replaces", () => {
  const { gpu } = readServiceSettings({
    'allot.gpu.modelNames': 'NVIDIA H100 80GB HBM3 = H100,\nnvidia-h100-pcie=h100',
  });
  const names = ['NVIDIA H100 80GB HBM3', 'NVIDIA-H100-80GB-HBM3', 'NVIDIA H100 PCIe', 'H100', 'Tesla T4', '[ ]'];
  expect(names.map((name) => modelOf(name, gpu))).toEqual(['h100', 'h100', 'h100', 'h100', 'tesla-t4', undefined]);
});

test('a mistyped pair leaves the other short names in force, and so the limits on them', () => {
  const { gpu } = readServiceSettings({ 'allot.gpu.modelNames': 'tesla-t4:t4,nvidia-h100-pcie=h100' });
  expect([...gpu.modelNames]).toEqual([['nvidia-h100-pcie', 'h100']]);
});

test('the labels that name a model keep their order', () => {
  expect(readServiceSettings().gpu.modelLabels).toEqual(['nvidia.com/gpu.product']);
  expect(readServiceSettings({ 'allot.gpu.modelLabels': 'b.io/x, a' }).gpu.modelLabels).toEqual(['b.io/x', 'a']);
});

test.each([
  ['allot.gpu.modelNames', 'h100'],
  ['allot.gpu.modelNames', 'Tesla T4=t4,tesla-t4=small'],
  ['allot.gpu.modelNames', 'tesla-t4=t/4'],
  ['allot.gpu.modelLabels', 'gpu product'],
])('%s: %s is reported', (key, text) => {
  expect(faultOfSetting(key, text)?.message).toContain(`"${key}" must be up to 256`);
});

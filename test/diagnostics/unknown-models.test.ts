import { expect, test } from 'vitest';
import { healthChecks } from '../../src/diagnostics/health.js';
import { openSite } from './site.js';

test('a limit or a guarantee on a model that no GPU has is warned of once, until the cards get that name', async () => {
  const { runtime, monitor, takeLines, pass } = openSite([
    { name: 'a', resources: { max: { 'gpu.allot/h100': 1, 'gpu.allot/t4': 1 } } },
    { name: 'b', resources: { guaranteed: { 'gpu.allot/h100': 1 } } },
    { name: 'c', limits: [{ limit: 'each', users: ['*'], maxresources: { 'gpu.allot/h100': 1 } }] },
    { name: 'd', parent: true, childtemplate: { resources: { max: { 'gpu.allot/h100': 1 } } } },
  ]);
  const health = async () => {
    const facts = monitor.health(undefined);
    pass(10);
    const checks = healthChecks(await facts, { storesJobs: false, showsDiscrepancies: false });
    return checks.find(({ name }) => name === 'Configuration');
  };
  const warnings = () => takeLines().filter(({ level }) => level === 'warn');
  const cards = (model: string) => [model, 't4'].map((each) => ({ id: each, model: each }));
  expect(await health()).toMatchObject({ status: 'ok' });

  for (const id of ['n', 'm']) {
    runtime.use((engine) => engine.addNode({ id, capacity: {}, devices: cards('nvidia-h100-pcie') }));
    pass(10);
  }
  const message =
    'No working GPU counts against the limits or guarantees on [h100 in root.a; h100 in root.b; h100 in root.c; ' +
    'h100 in root.d]. The models here are [nvidia-h100-pcie; t4]';
  expect(await health()).toMatchObject({ status: 'warning', message });
  expect(warnings()).toMatchObject([{ msg: expect.stringContaining(message) }]);

  for (const id of ['n', 'm']) runtime.use((engine) => engine.setDevices(id, cards('h100')));
  expect(await health()).toMatchObject({ status: 'ok' });
  expect(warnings()).toEqual([]);
});

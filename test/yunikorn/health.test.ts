import { expect, test, vi } from 'vitest';
import { readServiceSettings } from '../../src/diagnostics/settings.js';
import { Engine } from '../../src/engine/index.js';
import { auditInSteps } from '../../src/engine/inspection/audit.js';
import { ask } from '../../src/engine/commands/asks.js';
import { addNode } from '../../src/engine/commands/nodes.js';
import { load } from '../../src/engine/commands/configuration.js';
import { submit } from '../../src/engine/commands/submit.js';
import { World } from '../../src/engine/model/world.js';
import { configurationOf, openSite, type Site } from './site.js';

async function failures(site: Site) {
  const { Healthy, HealthChecks } = await site.get('/scheduler/healthcheck');
  const failed = HealthChecks.filter(({ Succeeded }) => !Succeeded).map(({ DiagnosisMessage }) => DiagnosisMessage);
  expect(Healthy).toBe(failed.length === 0);
  return failed;
}

test('a rejected ask fails the check for five minutes, and a rejected node for good', async () => {
  const site = await openSite({ ownClock: true });
  site.runtime.use((engine) => engine.ask({ application: 'ghost', key: 'task', resources: { vcore: 1 } }));
  site.runtime.use((engine) => engine.addNode({ id: 'node', capacity: {}, partition: 'nowhere' }));
  await site.settle();
  expect(await failures(site)).toEqual([]);
  await site.pass(30_000);
  expect(await failures(site)).toEqual(['Rejected asks: 1', 'Rejected nodes: 1']);
  await site.pass(5 * 60_000);
  expect(await failures(site)).toEqual(['Rejected nodes: 1']);
});

test('a node that holds more than it has is named until that ends', async () => {
  const site = await openSite({ ownClock: true, settings: { 'health.checkInterval': '0s' } });
  await site.addNode('small', { vcore: 1 });
  await site.submit('job');
  await site.ask('job', 'task', { vcore: 2 }, { node: 'small' });
  await site.pass(60_000);
  expect(await failures(site)).toEqual([]);
  const { HealthChecks } = await site.get('/scheduler/healthcheck');
  expect(HealthChecks.map(({ DiagnosisMessage }) => DiagnosisMessage.split(',')[0])).toEqual(
    Array(9).fill('Not checked'),
  );
  site.runtime.applySettings(readServiceSettings({ 'health.checkInterval': '1s' }));
  await site.pass(1000);
  expect(await failures(site)).toEqual(['Nodes with negative resources: [small]']);
  await site.must((engine) => engine.release('job', 'task'));
  await site.pass(1000);
  expect(await failures(site)).toEqual([]);
});

test('the audit runs only after a change, however often health is asked for', async () => {
  const site = await openSite({ ownClock: true });
  await site.pass(30_000);
  const audits = vi.spyOn(
    site.runtime.read((engine) => engine),
    'auditInSteps',
  );
  await site.pass(120_000);
  await failures(site);
  expect(audits).toHaveBeenCalledTimes(0);
  await site.addNode('node', { vcore: 1 });
  await site.pass(120_000);
  await failures(site);
  expect(audits).toHaveBeenCalledTimes(1);
});

test('history keeps a day of samples, oldest first', async () => {
  const site = await openSite({ ownClock: true });
  await site.addNode('node', { vcore: 2 });
  await site.submit('job');
  await site.ask('job', 'first', { vcore: 1 });
  await site.pass(2.5 * 60_000);
  await site.ask('job', 'second', { vcore: 1 });
  await site.pass(1439 * 60_000);
  const totals = (await site.get('/history/containers')).map(({ totalContainers }) => totalContainers);
  expect(totals).toEqual(['1', ...Array(1439).fill('2')]);
});

test.each([1, 2, 3, 5, 8, 13])('an audit raises no false alarm when the engine moves on every %i steps', (period) => {
  const limits = '[{limit: each, users: ["*"], maxresources: {vcore: 900}}]';
  const engine = new Engine(configurationOf(`partitions: [{queues: [{name: a, submitacl: "*", limits: ${limits}}]}]`));
  let made = 0;
  const add = (asks: number) => {
    const id = `job-${made++}`;
    engine.submit({ id, user: `user-${made % 3}`, queue: 'root.a' });
    for (let at = 0; at < asks; at++) engine.ask({ application: id, key: `${at}`, resources: { vcore: 1 } });
  };
  const changes = [
    () => add(0),
    () => engine.release('job-0', `${made++}`),
    () => engine.addNode({ id: `node-${made++}`, capacity: { vcore: 100 } }),
    () => engine.schedule(50),
    () => add(20),
    () => engine.removeNode(engine.nodes()[0]?.id ?? ''),
    () => engine.advanceTo(engine.now + 31_000),
    () => engine.removeApplication(`job-${made % 7}`),
  ];
  for (const asks of [1600, 30, 30, 30]) add(asks);
  for (let node = 0; node < 10; node++) engine.addNode({ id: `first-${node}`, capacity: { vcore: 100 } });
  engine.schedule(600);
  let steps = 0;
  for (let audit = 0; audit < 5; audit++) {
    for (const found of engine.auditInSteps()) {
      expect(found).toEqual([]);
      if (++steps % period === 0) changes[(steps / period) % changes.length]?.();
    }
  }
  expect(steps).toBeGreaterThan(5 * period);
});

// No command can spoil the totals, so these reach into the engine.
test.each([
  ['stray-on-node', ({ application }) => application.world.applications.clear()],
  ['stray-in-application', ({ node }) => node.allocations.pop()],
  ['node-total', ({ node, size }) => node.allocated.add(size, 1)],
  ['other', ({ application, size }) => application.leaf.budget.used.add(size, 1)],
])('the audit finds a fault of the kind %s', (kind, spoil) => {
  const world = new World({});
  load(world, configurationOf(''));
  addNode(world, { id: 'node', capacity: { vcore: 2 } });
  submit(world, { id: 'job', user: 'alice', tags: { namespace: 'team' } });
  ask(world, { application: 'job', key: 'task', resources: { vcore: 1 }, node: 'node' });
  const kindsFound = () => [...auditInSteps(world)].flat().map((found) => found.kind);
  expect(kindsFound()).toEqual([]);
  spoil(world.applications.get('job')?.asks.get('task'));
  expect(kindsFound()).toContain(kind);
});

// When forecasts are made, and who shares them. The large ones run in a thread, from the built files.
import { expect, onTestFinished, test } from 'vitest';
import { Forecaster, type ForecasterOptions } from '../../src/runtime/forecast/index.js';
import { Runtime } from '../../src/runtime/runtime.js';
import { eventually } from '../cli/harness.js';
import { cpu, queues } from '../engine/cluster.js';

const HOUR = 3_600_000;
const PATIENCE_MS = 50_000;

/** One core, and a line of jobs of which job 0 runs. */
function lineOf(jobs: number, timeLimitMs: number | undefined, options: ForecasterOptions = {}) {
  const runtime = new Runtime(queues([{ name: 'a' }]));
  const add = (id: string) =>
    runtime.use((engine) => {
      engine.submit({ id, user: 'ann', queue: 'root.a' });
      engine.ask({ application: id, key: 'task', resources: cpu(1), timeLimitMs });
      engine.schedule();
    });
  runtime.use((engine) => engine.addNode({ id: 'n', capacity: cpu(1) }));
  for (let job = 0; job < jobs; job++) add(`${job}`);
  runtime.start();
  onTestFinished(() => runtime.stop());
  const made = { forecasts: 0 };
  const held = { version: () => 0, has: () => false, each: () => (made.forecasts++, []) };
  const forecaster = new Forecaster(runtime, { held, timeoutMs: PATIENCE_MS, ...options });
  const startOf = async (id: string) => (await forecaster.startsOf([{ id }])).get(id);
  return { runtime, add, made, startOf, began: runtime.read((engine) => engine.askOf('0', 'task')!.allocatedAt!) };
}

/** Its reservation, two seconds on, is the last change that comes by itself. */
const atRest = (runtime: Runtime) =>
  runtime.read((engine) => {
    engine.advanceTo(engine.now + 2000);
    engine.schedule();
  });

test('callers share one forecast, which stands until something changes', async () => {
  const { runtime, made, startOf, began } = lineOf(4, HOUR);
  atRest(runtime);
  expect(made.forecasts).toBe(0);
  const starts = await Promise.all(['0', '1', '3'].map((id) => startOf(id)));
  expect(starts.map((start) => start?.at)).toEqual([undefined, began + HOUR, began + 3 * HOUR]);
  expect((await startOf('2'))?.at).toBe(began + 2 * HOUR);
  expect(made.forecasts).toBe(1);

  runtime.use((engine) => engine.removeApplication('2'));
  expect((await startOf('3'))?.at).toBe(began + 2 * HOUR);
  expect(made.forecasts).toBe(2);
});

test('a large forecast is exact for a patient caller, and so is the next for a job that came too late for it', async () => {
  const { add, startOf, began } = lineOf(600, HOUR);
  expect(await startOf('599')).toMatchObject({ at: began + 599 * HOUR, approximate: false });
  add('late');
  expect(await startOf('late')).toMatchObject({ at: began + 600 * HOUR, approximate: false });
});

test('where the exact forecast would take too long, the approximate one answers until it is ready', async () => {
  const { add, startOf, began } = lineOf(600, HOUR, { timeoutMs: 0 });
  const [at, message] = [began + 599 * HOUR, /^Expected to start in roughly 24d 2[23]h, if/];
  expect(await startOf('599')).toMatchObject({ at, approximate: true, message: expect.stringMatching(message) });
  add('late');
  expect((await startOf('late'))?.at).toBe(began + 600 * HOUR);
  await eventually(async () => expect(await startOf('599')).toMatchObject({ at, approximate: false }));
});

test('the approximate answer names a job without a time limit, and knows what no node could take', async () => {
  const { runtime, startOf } = lineOf(3, undefined, { timeoutMs: 0 });
  runtime.use((engine) => {
    engine.addNode({ id: 'tiny', capacity: { vcore: 500 } });
    engine.submit({ id: 'huge', user: 'ann', queue: 'root.a' });
    engine.ask({ application: 'huge', key: 'task', resources: { vcore: 1500 } });
  });
  const [first, huge] = await Promise.all([startOf('1'), startOf('huge')]);
  expect(first).toMatchObject({ kind: 'unknown', at: null, job: '0', likely: null, approximate: true });
  expect(huge).toMatchObject({ kind: 'never', approximate: false });
});

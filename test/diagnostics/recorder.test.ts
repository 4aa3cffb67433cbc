import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Recorder } from '../../src/diagnostics/recorder.js';
import { describeRecord } from '../../src/diagnostics/records/describe.js';
import { readServiceSettings } from '../../src/diagnostics/settings.js';

const settingsOf = (changes = {}) => ({ ...readServiceSettings().diagnostics, ...changes });
const job = (id, queue = 'root.ml', user = 'alice') => ({ id, partition: 'default', user, queue, group: undefined });
const NO_ROOM = { kind: 'no-node', refusal: undefined };
const FULL = { kind: 'cluster-full', resource: 'vcore' };
const ask = (kind, at, id, key, more = {}) => ({ kind, at, application: job(id), key, resources: {}, ...more });
const blocked = (at, id, key, reason = NO_ROOM) => ask('blocked', at, id, key, { reason });
const allocated = (at, id, key, more = {}) => ask('allocated', at, id, key, { node: 'a', waitedMs: 0, ...more });
const brief = (records) => records.map(({ event, count, lastAt }) => [event.kind, count, event.at, lastAt]);

test('a request keeps a record for each thing that happened to it, and a repeat only counts up', () => {
  const recorder = new Recorder({ settings: settingsOf({ intervalMs: 1000 }) });
  recorder.record([blocked(0, 'j', '0'), blocked(10, 'j', '0', FULL), blocked(20, 'j', '1'), blocked(30, 'k', '0')]);
  recorder.record([blocked(999, 'j', '0'), blocked(1000, 'j', '0'), allocated(1500, 'j', '0')]);
  expect(brief(recorder.recordsOf('j', '0'))).toEqual([
    ['blocked', 2, 0, 999],
    ['blocked', 1, 10, 10],
    ['blocked', 1, 1000, 1000],
    ['allocated', 1, 1500, 1500],
  ]);
  expect(recorder.recordsOf('j')).toHaveLength(5);
  expect(describeRecord(recorder.recordsOf('j', '0')[0])).toEqual({
    ...{ id: 1, level: 'info', kind: 'blocked', job: 'j', task: '0', queue: 'root.ml', node: null },
    ...{ user: 'alice', message: 'Waits: no node has room', count: 2, firstAt: 0, lastAt: 999 },
  });
});

test('a record expires some time after its last repeat', () => {
  let now = 0;
  const recorder = new Recorder({ settings: settingsOf({ expiryMs: 100 }), now: () => now });
  recorder.record([blocked(0, 'j', '0'), blocked(1, 'j', '1'), allocated(2, 'j', '2'), blocked(50, 'j', '0')]);
  now = 120;
  expect(brief(recorder.recordsOf('j'))).toEqual([['blocked', 2, 0, 50]]);
  expect(brief(recorder.find({ limit: 10 }))).toEqual([['blocked', 2, 0, 50]]);
  now = 150;
  expect([recorder.size, recorder.recordsOf('j')]).toEqual([0, []]);
});

test('a burst of allocations does not push out why another job waits', () => {
  const recorder = new Recorder({ settings: settingsOf({ capacity: 10 }) });
  recorder.record([blocked(0, 'waiting', '0')]);
  recorder.record(Array.from({ length: 1000 }, (_, task) => allocated(1, 'burst', String(task))));
  expect(recorder.recordsOf('waiting')).toHaveLength(1);
  expect(recorder.recordsOf('burst').map(({ event }) => event.key)).toEqual(['995', '996', '997', '998', '999']);
});

test('the level and the capacity can change while records are held', () => {
  const recorder = new Recorder();
  recorder.record([ask('ask-added', 0, 'j', '0'), blocked(1, 'j', '0'), blocked(2, 'j', '1'), blocked(3, 'j', '1')]);
  expect(recorder.size).toBe(2);
  recorder.configure(settingsOf({ level: 'debug', capacity: 2 }));
  recorder.record([ask('ask-added', 4, 'j', '2')]);
  expect(brief(recorder.recordsOf('j'))).toEqual([
    ['blocked', 2, 2, 3],
    ['ask-added', 1, 4, 4],
  ]);
});

test('a queue filter takes the queues below it, and not those whose name only begins alike', () => {
  const recorder = new Recorder();
  const queues = ['root.ml', 'root.ml.team', 'root.mlops'];
  recorder.record(queues.map((queue) => allocated(0, queue, '0', { application: job(queue, queue) })));
  const found = recorder.find({ queue: 'root.ml', limit: 10 });
  expect(found.map(({ event }) => event.application.id)).toEqual(['root.ml', 'root.ml.team']);
});

test('whatever comes, it holds what a plain list of the newest records would', () => {
  const step = fc.record({
    make: fc.constantFrom(blocked, (...args) => blocked(...args, FULL), allocated),
    id: fc.constantFrom('j', 'k', 'l'),
    key: fc.constantFrom('0', '1'),
    waitMs: fc.nat(4),
    read: fc.boolean(),
  });
  const holds = (steps, half) => {
    const recorder = new Recorder({ settings: settingsOf({ capacity: 2 * half, intervalMs: 10 }) });
    const kept = { blocked: [], allocated: [] };
    let [at, serial] = [0, 0];
    for (const { make, id, key, waitMs, read } of steps) {
      const event = make((at += waitMs), id, key);
      recorder.record([event]);
      const isOfAsk = ({ event: other }) => other.application.id === id && other.key === key;
      const same = kept.blocked
        .filter(isOfAsk)
        .find((old) => old.event.reason === event.reason && old.event.at > at - 10);
      if (same) Object.assign(same, { count: same.count + 1, lastAt: at });
      else kept[event.kind] = [...kept[event.kind], { id: ++serial, event, count: 1, lastAt: at }].slice(-half);
      if (!read) continue;
      const all = [...kept.blocked, ...kept.allocated].sort((a, b) => a.id - b.id);
      expect(recorder.recordsOf(id, key)).toEqual(all.filter(isOfAsk));
      expect(recorder.find({ after: serial - 3, limit: 2 })).toEqual(
        all.filter((each) => each.id > serial - 3).slice(0, 2),
      );
      expect(recorder.find({ before: serial, newestFirst: true, limit: 99 })).toEqual(all.slice(0, -1).reverse());
    }
  };
  const steps = fc.array(step, { maxLength: 80, size: 'max' });
  fc.assert(fc.property(steps, fc.integer({ min: 1, max: 8 }), holds), { seed: 4, numRuns: 150 });
});

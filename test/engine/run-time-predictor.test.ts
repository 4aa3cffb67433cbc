import { expect, test } from 'vitest';
import { MOST_USERS, RunTimePredictor } from '../../src/engine/policies/run-times/predictor.js';
import { RUNS_PER_USER, type TaskKind } from '../../src/engine/public/run-times.js';

const [MINUTE, HOUR] = [60_000, 3_600_000];
const kind = (traits: Partial<TaskKind> = {}): TaskKind => ({
  user: 'ann',
  timeLimitMs: 4 * HOUR,
  resources: { vcore: 1000 },
  gangSize: 1,
  ...traits,
});

let jobs = 0;
function taught(rounds: number, ...runs: [TaskKind, number][]): RunTimePredictor {
  const predictor = new RunTimePredictor();
  for (let round = 0; round < rounds; round++) for (const [each, ms] of runs) predictor.learn(each, jobs++, ms);
  return predictor;
}

const minutes = (ms: number): number => ms / MINUTE;
const near = (value: number, expected: number): boolean => Math.abs(Math.log(value / expected)) < Math.log(1.5);

test('with nothing learnt a task is expected to use its limit, and one without a limit has no prediction', () => {
  const predictor = new RunTimePredictor();
  expect(predictor.predict(kind())).toBe(4 * HOUR);
  expect(predictor.predict(kind({ timeLimitMs: 0 }))).toBe(Infinity);
});

test('a new user is taken to be like the others', () => {
  const predictor = taught(3, [kind(), HOUR]);
  expect(minutes(predictor.predict(kind({ user: 'bo', timeLimitMs: 8 * HOUR })))).toBeCloseTo(120, 0);
  expect(predictor.predict(kind({ user: 'bo', timeLimitMs: 0 }))).toBe(HOUR);
});

test.each<[string, Partial<TaskKind>]>([
  ['user', { user: 'bo' }],
  ['limit', { timeLimitMs: 5 * HOUR }],
  ['lack of a limit', { timeLimitMs: 0 }],
  ['resources', { resources: { vcore: 1000, gpu: 1 } }],
  ['gang size', { gangSize: 8 }],
])('tasks are told apart by %s', (_, traits) => {
  const predictor = taught(12, [kind(), 5 * MINUTE], [kind(traits), HOUR]);
  expect(predictor.predict(kind())).toSatisfy((ms: number) => near(ms, 5 * MINUTE));
  expect(predictor.predict(kind(traits))).toSatisfy((ms: number) => near(ms, HOUR));
});

test('it follows a change of habit within a few jobs', () => {
  const predictor = taught(100, [kind(), MINUTE]);
  for (let job = 0; job < 4; job++) predictor.learn(kind(), jobs++, HOUR);
  expect(predictor.predict(kind())).toSatisfy((ms: number) => near(ms, HOUR));
});

test('the tasks of one job count as one run, of their mean length', () => {
  const [many, one] = [taught(3, [kind(), HOUR]), taught(3, [kind(), HOUR])];
  const firsts = [2, 1, 3, 2, 2].map((length) => many.learn(kind(), -1, length * MINUTE).tasks === 1);
  one.learn(kind(), -1, 2 * MINUTE);
  expect(firsts).toEqual([true, false, false, false, false]);
  expect(many.predict(kind())).toBe(one.predict(kind()));
});

test('a running task is predicted from the runs that it has not outlasted, and never past its limit', () => {
  const predictor = taught(8, [kind(), HOUR], [kind(), MINUTE]);
  expect(predictor.predict(kind())).toBeLessThan(10 * MINUTE);
  expect(predictor.predict(kind(), 10 * MINUTE)).toSatisfy((ms: number) => near(ms, HOUR));
  expect(predictor.predict(kind(), 1.5 * HOUR)).toBe(3 * HOUR);
  expect(predictor.predict(kind(), 3 * HOUR)).toBe(4 * HOUR);
  expect(predictor.predict(kind({ timeLimitMs: 0 }), 30 * HOUR)).toBe(60 * HOUR);
});

test('restored runs come before those that were seen, and restoring twice counts nothing twice', () => {
  const predictor = taught(2, [kind(), MINUTE]);
  const past = [HOUR, 2 * HOUR].map((ranMs) => ({ ...kind(), ranMs }));
  predictor.restore(past);
  predictor.restore(past);
  const inOrder = taught(1, [kind(), HOUR], [kind(), 2 * HOUR], [kind(), MINUTE], [kind(), MINUTE]);
  expect(predictor.predict(kind())).toBe(inOrder.predict(kind()));
});

test('a copy predicts alike', () => {
  const original = taught(3, [kind(), MINUTE], [kind({ user: 'bo' }), HOUR]);
  const copy = new RunTimePredictor();
  copy.load(structuredClone(original.save()));
  for (const each of [kind(), kind({ user: 'new' })]) expect(copy.predict(each)).toBe(original.predict(each));
});

test('it keeps only the latest runs of the latest users', () => {
  const predictor = taught(2 * RUNS_PER_USER, [kind(), MINUTE]);
  const users = Array.from({ length: 2 * MOST_USERS }, (_, index) => `user${index}`);
  expect(predictor.save().runs).toHaveLength(RUNS_PER_USER);
  for (const user of users) predictor.learn(kind({ user }), jobs++, MINUTE);
  const { runs } = predictor.save();
  expect(runs.length).toBeLessThanOrEqual(MOST_USERS);
  expect([runs.some(({ user }) => user === 'ann'), runs.at(-1)?.user]).toEqual([false, users.at(-1)]);
});

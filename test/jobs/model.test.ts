import fc from 'fast-check';
import { expect, test } from 'vitest';
import { IndexSet, parseArray, parseIndexes } from '../../src/jobs/model/indexes.js';
import { Lifecycle, type Attempt } from '../../src/jobs/model/lifecycle.js';
import { culpritOf, endOfJob, fateOfOthers, type TaskEnd } from '../../src/jobs/model/outcome.js';
import { taskCountOf, type JobOutcome } from '../../src/jobs/model/states.js';
import { RunningSpans, runningTimeOf } from '../../src/jobs/model/times.js';

const seeded = { seed: 15, numRuns: 500 };
const sorted = (values: Iterable<number>) => [...values].sort((a, b) => a - b);

test.each([
  [3, '0-2', undefined],
  ['5', '5', undefined],
  ['10, 3,7,4-6', '3-7,10', undefined],
  ['0-15:4', '0,4,8,12', undefined],
  ['0-99%4', '0-99', 4],
  ['0-9,2-3', '0-9', undefined],
])('the array %j is tasks %s', (array, list, throttle) => {
  const parsed = parseArray(array);
  expect([String(parsed.indexes), parsed.throttle]).toEqual([list, throttle]);
  expect(parsed.indexes.size).toBe([...parsed.indexes.from()].length);
});

test.each([
  ['', /is not like/],
  ['1,,2', /is not like/],
  ['-1', /is not like/],
  ['5-3', /must go upwards/],
  ['0-9:0', /must go upwards/],
  ['0-9%0', /throttle/],
  ['0-9%2%3', /throttle/],
  ['0-100000', /at most 100000 tasks/],
  ['4000001', /at most 4000000/],
])('the array %j is refused', (array, cause) => {
  expect(() => parseArray(array)).toThrow(cause);
});

test('a set of indexes behaves as a plain set', () => {
  const step = fc.tuple(fc.constantFrom('add', 'add', 'delete', 'take'), fc.nat(20));
  fc.assert(
    fc.property(fc.array(step, { maxLength: 60, size: 'max' }), (steps) => {
      const [set, plain] = [new IndexSet(), new Set<number>()];
      for (const [action, index] of steps) {
        if (action === 'add') [set, plain].forEach((each) => each.add(index));
        else if (action === 'delete') expect(set.delete(index)).toBe(plain.delete(index));
        else {
          const lowest = sorted(plain).slice(0, index % 5);
          expect([...new IndexSet(set.takeFirst(index % 5)).from()]).toEqual(lowest);
          for (const each of lowest) plain.delete(each);
        }
        expect([set.size, [...set.from(5)]]).toEqual([plain.size, sorted(plain).filter((each) => each >= 5)]);
      }
      if (set.size > 0) expect(parseIndexes(String(set)).ranges).toEqual(set.ranges);
    }),
    seeded,
  );
});

test('running time counts each moment once, in whatever order the attempts are told', () => {
  const spans = fc.array(fc.tuple(fc.nat(50), fc.nat(12)));
  fc.assert(
    fc.property(spans, fc.option(fc.nat(70)), (attempts, runningSince) => {
      const [account, moments] = [new RunningSpans(), new Set<number>()];
      for (const [from, length] of attempts) {
        account.add(from, from + length);
        for (let at = from; at < Math.min(from + length, runningSince ?? Infinity); at++) moments.add(at);
      }
      expect(account.with(runningSince)).toEqual({ ranMs: moments.size, runningSince });
    }),
    seeded,
  );
});

test('a task that went wrong speaks for the job, whichever ended last and whatever was cancelled', () => {
  const end = (task: number, outcome: JobOutcome, exitCode: number): TaskEnd => {
    return { task, outcome, exitCode, endedAt: task, message: null };
  };
  const culprit = culpritOf([end(0, 'cancelled', 143), end(1, 'failed', 3), end(2, 'succeeded', 0)], false);
  expect(endOfJob({ cancelled: 1, failed: 1, succeeded: 1 }, culprit, false)).toEqual({
    outcome: 'failed',
    exitCode: 3,
    message: '2 of 3 tasks did not succeed; first: task 1 (exit code 3)',
  });
  expect(endOfJob({ preempted: 1 }, end(0, 'preempted', 0), false)).toMatchObject({
    outcome: 'preempted',
    exitCode: null,
  });
});

test('a job that is rebuilt from its attempts, at any point of any life, stands as it did', () => {
  const rules = fc.record({ isGang: fc.boolean(), retries: fc.nat(2), requeue: fc.boolean() });
  const outcome = fc.constantFrom<JobOutcome>('succeeded', 'succeeded', 'failed', 'preempted', 'timed-out', 'lost');
  const steps = fc.array(fc.tuple(fc.nat(3), outcome), { maxLength: 40, size: 'max' });
  fc.assert(
    fc.property(rules, steps, (rules, steps) => {
      const tasks = parseIndexes('0,2-4');
      const job = new Lifecycle(tasks, rules);
      const attempts: Attempt[] = [];
      let now = 0;
      for (const [pick, outcome] of steps) {
        const task = [...tasks.from()][pick]!;
        const running = job.running.get(task);
        now += 10;
        if (running) {
          job.end(running, {
            outcome: running.stopCause ?? outcome,
            endedAt: now,
            exitCode: 1,
            signal: null,
            message: null,
          });
          const cause = rules.isGang ? fateOfOthers(running.outcome!) : undefined;
          if (cause) for (const other of job.running.values()) job.stop(other, cause);
          job.returnGang(now);
        } else if (job.waiting.has(task)) {
          for (const each of rules.isGang ? tasks.from() : [task]) attempts.push(job.start(each, now, null, {}));
        }
        const stored = structuredClone(attempts).sort((a, b) => a.task - b.task || a.number - b.number);
        const progress = job.progress(now);
        expect(new Lifecycle(tasks, rules, stored).progress(now)).toEqual(progress);
        expect(progress).toMatchObject(runningTimeOf(attempts));
        expect([taskCountOf(progress.tasks), progress.state]).toEqual([4, job.state]);
      }
    }),
    seeded,
  );
});

import { expect, onTestFinished, test } from 'vitest';
import { TaskThread } from '../../src/runtime/task-thread.js';

function open(file = '../test/runtime/tasks.js', options = {}) {
  const thread = new TaskThread<Record<string, (input?: unknown) => unknown>>(file, options);
  onTestFinished(() => thread.close());
  return thread;
}

test('tasks run in order, and those behind one that ends its thread get a new thread', async () => {
  const thread = open(undefined, { heapMb: 32 });
  const names = ['count', 'count', 'exit', 'count', 'fillHeap', 'count', 'count'];
  const results = names.map((name) => thread.run(name, undefined).catch((error) => error.code ?? 'failed'));
  expect(await Promise.all(results)).toEqual([1, 2, 'failed', 1, 'ERR_WORKER_OUT_OF_MEMORY', 1, 2]);
});

test('a thread that cannot start fails each of its tasks', async () => {
  const thread = open('no-such-file.js');
  const results = await Promise.allSettled([thread.run('count', undefined), thread.run('count', undefined)]);
  expect(results.map(({ status }) => status)).toEqual(['rejected', 'rejected']);
});

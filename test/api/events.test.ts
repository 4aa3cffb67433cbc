import { createParser } from 'eventsource-parser';
import { expect, onTestFinished, test, vi } from 'vitest';
import { eventually } from '../cli/harness.js';
import { as, openApi } from './site.js';

async function openEvents(settings = {}) {
  const site = await openApi({ settings });
  site.runtime.start();
  const say = (...messages) => messages.forEach((message) => site.runtime.notice({ level: 'warn', message }));
  async function follow(query = '', headers = {}) {
    const response = await site.open(`/api/v1/events/stream?level=warn${query}`, { ...as('alice'), ...headers });
    const [messages, ids] = [[], []];
    const parser = createParser({
      onEvent({ id, event, data }) {
        messages.push(event ?? JSON.parse(data).message);
        if (id !== undefined) ids.push(id);
      },
      onComment: (id) => ids.push(id),
    });
    response.setEncoding('utf8').on('data', parser.feed);
    return {
      response,
      sees: (...expected) => eventually(() => expect(messages).toEqual(expected)),
      lastId: () => ids.at(-1),
    };
  }
  return { ...site, say, follow };
}

test('a stream resumes after the last id that its reader saw', async () => {
  const { say, follow } = await openEvents();
  say('before');
  const first = await follow();
  say('one', 'two\nlines');
  await first.sees('one', 'two\nlines');
  first.response.destroy();
  say('three');
  const second = await follow('&after=0', { 'last-event-id': first.lastId() });
  say('four');
  await second.sees('three', 'four');
  await (await follow('&recent=3')).sees('two\nlines', 'three', 'four');
});

test('a reader that resumes too late is told of the gap', async () => {
  const { runtime, say, follow } = await openEvents({ 'allot.diagnostics.capacity': '4' });
  say('one');
  const seen = runtime.recorder.lastId;
  say('two', 'three', 'four');
  await (await follow(`&after=${seen}`)).sees('gap', 'three', 'four');
  await (await follow('&recent=5')).sees('three', 'four');
});

test('pages hold their place while events come, in either order', async () => {
  const { send, say } = await openEvents();
  const page = async (query) => JSON.parse((await send(`/api/v1/events?level=warn&limit=2${query}`, as('bob'))).body);
  const messages = (...pages) => pages.map(({ items }) => items.map(({ message }) => message).join(''));
  say('a', 'b', 'c');
  const [newest, oldest] = [await page(''), await page('&order=oldest')];
  say('d');
  const rest = [await page(`&cursor=${newest.next}`), await page(`&order=oldest&cursor=${oldest.next}`)];
  expect(messages(newest, oldest, ...rest)).toEqual(['cb', 'ab', 'a', 'cd']);
  expect(rest.map(({ next }) => next)).toEqual([null, null]);
  expect((await page('&cursor=eA')).error.message).toMatch(/^cursor/);
});

test('streams are limited, and a reader that stops reading is dropped and frees its place', async () => {
  const { open, status, say, follow } = await openEvents({ 'event.maxStreamsPerHost': '1', 'event.maxStreams': '2' });
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  await open('/api/v1/events/stream', as('alice'));
  expect(await status('/api/v1/events/stream', as('alice'))).toBe(429);
  const bob = await follow('&job=none', as('bob'));
  expect(await status('/api/v1/events/stream', as('carol'))).toBe(429);

  // More than the kernel's buffers hold.
  for (let count = 0; count < 30_000; count++) say(`${count} ${'x'.repeat(1000)}`);
  await eventually(async () => {
    vi.advanceTimersByTime(5000);
    expect((await open('/api/v1/events/stream', as('alice'))).statusCode).toBe(200);
  });
  expect(bob.response.destroyed).toBe(false);
});

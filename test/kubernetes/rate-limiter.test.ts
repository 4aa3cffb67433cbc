import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { RateLimiter, type Urgency } from '../../src/backends/kubernetes/client/rate-limiter.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function queue() {
  const [limiter, started] = [new RateLimiter(), [] as Urgency[]];
  const ask = (urgency: Urgency, count = 1, isGated = false) => {
    for (let i = 0; i < count; i++) void limiter.take(urgency, isGated, undefined).then(() => started.push(urgency));
  };
  const after = async (ms: number) => (await vi.advanceTimersByTimeAsync(ms), started.splice(0));
  return { limiter, ask, after };
}

test('under the rate limit the urgent go first, and the lease does not wait', async () => {
  const { limiter, ask, after } = queue();
  limiter.setRate(10, 2);
  ask('event', 3);
  for (const urgency of ['condition', 'bind', 'prompt', 'lease'] as const) ask(urgency);
  expect(await after(0)).toEqual(['event', 'event', 'lease']);
  expect(await after(250)).toEqual(['prompt', 'bind']);
  expect(await after(200)).toEqual(['condition', 'event']);
});

test('a burst of binds leaves events one stream, until it is over', async () => {
  const { limiter, ask, after } = queue();
  ask('bind', 65);
  ask('event', 100);
  expect(await after(0)).toEqual([...Array(64).fill('bind'), 'event']);
  for (let i = 0; i < 2; i++) limiter.release('bind');
  expect(await after(0)).toEqual(['bind']);
  for (let i = 0; i < 63; i++) limiter.release('bind');
  expect(await after(0)).toEqual(Array(15).fill('event'));
});

test('the gate shuts by the clock alone, also on writes that were already waiting', async () => {
  const { limiter, ask, after } = queue();
  limiter.openGateUntil(performance.now() + 1000);
  ask('bind', 65, true);
  expect(await after(1000)).toHaveLength(64);
  limiter.release('bind');
  expect(await after(0)).toEqual([]);
  limiter.openGateUntil(performance.now() + 1000);
  expect(await after(0)).toEqual(['bind']);
});

// What every back end promises of a job. Each runs these same cases through a driver of its own.
import { expect, test, vi } from 'vitest';
import type { JobDetail, TaskDetail } from '../../src/jobs/service.js';

export interface Wish {
  /** Each task exits with this as soon as it has started. Without it, tasks run until they are stopped. */
  exitCode?: number;
  array?: number;
  throttle?: number;
  hold?: boolean;
  retries?: number;
  timeLimitMs?: number;
}

/** There is room for all that the cases submit. The changes return once they are acknowledged. */
export interface Driver {
  submit(wish: Wish): Promise<string>;
  hold(id: string): Promise<unknown>;
  release(id: string): Promise<unknown>;
  setTimeLimit(id: string, timeLimitMs: number): Promise<unknown>;
  cancel(id: string, task?: number): Promise<unknown>;
  /** A route of the native API, as the jobs' user. */
  read<Answer>(path: string): Promise<Answer>;
}

const MINUTE = 60_000;
const eventually = <T>(check: () => Promise<T>) => vi.waitFor(check, { timeout: 45_000, interval: 100 });

export function contractOf(open: () => Driver) {
  const pathOf = (id: string) => `/jobs/${encodeURIComponent(id)}`;
  const get = (id: string) => open().read<JobDetail>(pathOf(id));
  const why = (id: string) =>
    open().read<{ state: string; waiting: { obstacles: { kind: string }[] }[] }>(`${pathOf(id)}/why`);
  const tasksOf = async (id: string) => (await open().read<{ items: TaskDetail[] }>(`${pathOf(id)}/tasks`)).items;
  const obstaclesOf = async (id: string) =>
    (await why(id)).waiting.flatMap((each) => each.obstacles.map(({ kind }) => kind));
  const reaches = (id: string, wanted: Partial<JobDetail>) =>
    eventually(async () => {
      const job = await get(id);
      expect(job).toMatchObject(wanted);
      if (wanted.tasks) expect(job.tasks).toEqual(wanted.tasks);
      return job;
    });

  /** Every view of the job tells the same end, and its times add up. */
  async function endsAs(id: string, wanted: Partial<JobDetail>) {
    const { state, exitCode, submittedAt, endedAt, waitedMs, ranMs } = await reaches(id, wanted);
    expect(waitedMs + ranMs).toBe(endedAt! - submittedAt);
    expect(await open().read(`${pathOf(id)}/wait`)).toMatchObject({ state, exitCode });
    expect((await why(id)).state).toBe(state);
    await eventually(async () => expect(await open().read(`/history${pathOf(id)}`)).toMatchObject({ state, exitCode }));
  }

  test.concurrent('a job succeeds when all its tasks do', async () => {
    const id = await open().submit({ exitCode: 0, array: 2 });
    await endsAs(id, { state: 'succeeded', exitCode: 0, tasks: { succeeded: 2 } });
  });

  test.concurrent('a task that fails uses its retries, and then fails the job with its code', async () => {
    const id = await open().submit({ exitCode: 3, retries: 1 });
    await endsAs(id, { state: 'failed', exitCode: 3, tasks: { failed: 1 } });
    expect((await tasksOf(id))[0]?.attempts).toMatchObject([{ outcome: 'failed' }, { outcome: 'failed' }]);
  });

  test.concurrent('a held job says so, and starts only when it is released', async () => {
    const id = await open().submit({ exitCode: 0, hold: true });
    await eventually(async () => expect(await obstaclesOf(id)).toContain('on-hold'));
    await reaches(await open().submit({ exitCode: 0 }), { state: 'succeeded' });
    expect(await get(id)).toMatchObject({ state: 'waiting', startedAt: null, ranMs: 0, heldBy: expect.any(String) });
    await open().release(id);
    await endsAs(id, { state: 'succeeded', heldBy: null });
  });

  test.concurrent('a hold lets running tasks go on, and starts no more', async () => {
    const id = await open().submit({ array: 3, throttle: 2 });
    await reaches(id, { tasks: { running: 2, waiting: 1 } });
    await open().hold(id);
    await reaches(id, { heldBy: expect.any(String) });
    await open().cancel(id, 0);
    await reaches(id, { state: 'running', tasks: { cancelled: 1, running: 1, waiting: 1 } });
    await open().release(id);
    await reaches(id, { tasks: { cancelled: 1, running: 2 } });
    await open().cancel(id);
    await endsAs(id, { state: 'cancelled' });
  });

  test.concurrent('a cancelled array keeps all its tasks, also those that never started', async () => {
    const id = await open().submit({ array: 10, throttle: 2 });
    await reaches(id, { tasks: { running: 2, waiting: 8 } });
    await open().cancel(id);
    await endsAs(id, { state: 'cancelled', tasks: { cancelled: 10 } });
  });

  test.concurrent('a job that is cancelled before it starts has only waited', async () => {
    const id = await open().submit({ hold: true });
    await reaches(id, { state: 'waiting' });
    await open().cancel(id);
    await endsAs(id, { state: 'cancelled', startedAt: null, ranMs: 0 });
  });

  test.concurrent('a running job can be extended, and is stopped at the limit that it was last given', async () => {
    const id = await open().submit({ timeLimitMs: 5 * MINUTE });
    await reaches(id, { state: 'running' });
    await open().setTimeLimit(id, 10 * MINUTE);
    const { ranMs } = await reaches(id, { timeLimitMs: 10 * MINUTE });
    const shortMs = Math.ceil(ranMs / 1000) * 1000 + 6000;
    await open().setTimeLimit(id, shortMs);
    await endsAs(id, { state: 'timed-out' });
    expect((await get(id)).ranMs).toBeGreaterThanOrEqual(shortMs - 1000);
  });
}

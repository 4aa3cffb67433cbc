import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { History } from '../../src/runtime/history/index.js';
import { Refusal } from '../../src/runtime/callers.js';
import { Runtime } from '../../src/runtime/runtime.js';
import { as, openApi } from '../api/site.js';
import { newSpool, newSqliteLocation } from '../history/support/databases.js';
import { askWhatIf, configurationOf, queues } from './support.js';

const configuration = queues('{ name: default }');

async function open() {
  const history = new History(
    { location: newSqliteLocation(), spool: newSpool() },
    new Runtime(configurationOf(configuration)),
    pino({ level: 'silent' }),
  );
  onTestFinished(() => history.close());
  // A what-if runs for as long as its first read is held up.
  const gate = { opened: Promise.resolve() };
  const read = (...args) => gate.opened.then(() => history.read(...args));
  const requireAccessToAll = async ({ user }) => {
    if (user === 'guest') throw new Refusal('forbidden', 'no');
  };
  const { port } = await openApi({
    history: Object.create(history, { read: { value: read } }),
    privacy: { requireAccessToAll },
  });
  const sender =
    (user: string) =>
    (path: string, init: RequestInit = {}) =>
      fetch(`http://127.0.0.1:${port}/api/v1${path}`, {
        ...init,
        headers: { ...as(user), ...(init.body && { 'content-type': 'application/json' }) },
      });
  return { gate, ann: sender('ann'), ben: sender('ben'), guest: sender('guest') };
}

const post = (body: object) => ({ method: 'POST', body: JSON.stringify(body) });

test('errors are found at their lines, and what cannot be replayed says why', async () => {
  const { ann, guest } = await open();
  const wrong = post({ configuration: configuration.replace('submitacl', 'submitalc') });
  expect(await (await ann('/configuration/check', wrong)).json()).toMatchObject({
    ok: false,
    findings: [{ severity: 'error', line: 5, column: 9, message: expect.stringContaining('submitacl') }],
  });
  expect((await (await ann('/what-ifs', wrong)).json()).error.message).toMatch(/^configuration: line 5: /);
  expect((await ann('/what-ifs', post({ configuration, since: 2, until: 1 }))).status).toBe(400);
  expect(await askWhatIf(ann, { configuration })).toMatchObject({
    state: 'failed',
    message: 'No job that was submitted in this period has started',
  });
  for (const [path, init] of [
    ['/configuration'],
    ['/configuration/check', wrong],
    ['/what-ifs', post({ configuration })],
    ['/history/period?since=0&until=1'],
    ['/history/period/past?until=1&halfLifeMs=1'],
  ]) {
    expect((await guest(path, init)).status, path).toBe(403);
  }
});

test("one runs at a time, is its user's alone, and can be cancelled", async () => {
  const { gate, ann, ben } = await open();
  gate.opened = new Promise(() => undefined);
  const start = async (user) => `/what-ifs/${(await (await user('/what-ifs', post({ configuration }))).json()).id}`;
  const [first, second] = [await start(ann), await start(ann)];
  expect(await (await ann(first)).json()).toMatchObject({ state: 'failed', message: 'You have started another' });
  expect(await (await ann(second)).json()).toMatchObject({ state: 'running', result: null });
  expect((await ben('/what-ifs', post({ configuration }))).status).toBe(409);
  expect([(await ben(second)).status, (await ben(second, { method: 'DELETE' })).status]).toEqual([404, 404]);
  expect([(await ann(second, { method: 'DELETE' })).status, (await ann(second)).status]).toEqual([204, 404]);
  expect((await ben('/what-ifs', post({ configuration }))).status).toBe(202);
});

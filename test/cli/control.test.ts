import { writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { queuesYaml, TestServer } from './harness.js';

const server = new TestServer();
beforeAll(async () => {
  await server.start({
    config: queuesYaml('{name: default}, {name: other, properties: {allot.time.max: 2h}}, {name: doomed}'),
  });
});
afterAll(() => server.remove());

const words = (line: string) => line.split(' ');
const fails = (exitCode: number, message: string) => ({ exitCode, stderr: expect.stringContaining(message) });

test('each flag reaches its field, and show gives it back', async () => {
  const first = await server.post({ hold: true });
  const flags = `--array 0-15:4%2 --hold --after-any ${first} --after-failure ${first} --time 1-02:30 --grace 5s`;
  const more = '--signal sigusr1@5m --output out-%j-%a --error err-%j-%a';
  const id = await server.ok('submit', ...words(`${flags} ${more} true`));
  expect(await server.get(`/jobs/${id}`)).toMatchObject({
    ...{ indexes: '0,4,8,12', throttle: 2, heldBy: expect.any(String), afterAny: [first], afterFailure: [first] },
    ...{ timeLimitMs: 26.5 * 3_600_000, graceMs: 5000, signal: { name: 'USR1', beforeMs: 300_000 } },
    ...{ output: 'out-%j-%a', errorOutput: 'err-%j-%a' },
  });
  expect(await server.ok('show', id)).toMatch(/Held by[^]*Indexes +0,4,8,12[^]*2 at a time[^]*Signal +USR1, 5m before/);
  expect(await server.ok('jobs')).toContain('waiting (held)');

  const { stdout: counted, stderr } = await server.allot(
    words('submit --hold --array 5%2 --time 1m --signal B:HUP true'),
  );
  expect(stderr).toContain('HUP is due 1m before a time limit of 1m');
  expect(await server.get(`/jobs/${counted}`)).toMatchObject({ indexes: '0-4', throttle: 2 });
  expect(await server.allot(words('submit --array 9-3 true'))).toMatchObject(fails(2, '9-3 must go upwards'));
  expect(await server.allot(words('submit --signal KILL true'))).toMatchObject(fails(2, 'one of HUP'));
});

test('a job is held, changed and released, and show lists each change', async () => {
  const first = await server.post({ hold: true });
  const id = await server.post({ after: [first], timeLimitMs: 3_600_000 });
  expect(await server.allot(['hold', '999999', id])).toMatchObject({ exitCode: 1, stdout: `Job ${id} is held.` });
  expect(await server.ok('update', id, ...words('--time +30m --priority -2 --queue other --name new'))).toBe(
    `Job ${id} is updated: time limit 1h30m, priority -2, queue root.other, name new.`,
  );
  expect(await server.allot(['update', id, '--time', '-2h'])).toMatchObject(fails(1, 'is only 1h30m'));
  expect(await server.allot(['update', first, '--time', '+2h'])).toMatchObject(fails(1, 'has no time limit'));
  expect(await server.allot(['update', id])).toMatchObject(fails(2, 'at least one of'));
  await server.ok('update', id, '--time', '3h');
  await server.ok('release', first, id);
  await server.reaches(id, 'succeeded');
  expect(await server.ok('show', id)).toMatch(
    /Changes\n.* held it\n.* its time limit to 1h30m\n.*3h\n.* released it\n/,
  );
  expect(await server.allot(['retry', id])).toMatchObject(fails(0, 'is cut from 3h to 2h'));
});

test('cancelled tasks are left out, and retry --failed runs just those under their own indexes', async () => {
  const id = await server.post({ array: 6, hold: true });
  expect(await server.allot(['cancel', `${id}.1,3`])).toMatchObject(fails(2, 'as in 7.1,7.3'));
  expect(await server.allot(['hold', `${id}.1`])).toMatchObject(fails(2, `a whole job, such as ${id},`));
  await server.ok('cancel', `${id}.1`, `${id}_3-4`);
  await server.ok('release', id);
  expect(await server.get(`/jobs/${id}/wait`)).toMatchObject({ tasks: { succeeded: 3, cancelled: 3 } });
  const again = await server.ok('retry', '--failed', id);
  expect(await server.get(`/jobs/${again}`)).toMatchObject({ indexes: '1,3-4', retryOf: id });
});

test('filters cancel what matches them all, and a cancelled array is listed with all its tasks', async () => {
  const [kept, id] = [
    await server.post({ hold: true }),
    await server.post({ hold: true, queue: 'doomed', array: 100 }),
  ];
  expect(await server.allot(['cancel'])).toMatchObject(fails(2, 'name a job'));
  expect(await server.allot(['cancel', kept, '--mine'])).toMatchObject(fails(2, 'not both'));
  expect(await server.ok(...words('cancel --mine --state running --queue doomed'))).toBe('No jobs match.');
  expect(await server.ok(...words('cancel --mine --state waiting --queue doomed'))).toBe(`Job ${id} is cancelled.`);
  expect(await server.ok(...words('jobs --queue doomed'))).toMatch(/cancelled +0\/100 /);
  expect(await server.get(`/jobs/${kept}`)).toMatchObject({ state: 'waiting' });
});

test('of the jobs that are named, none starts because another has been cancelled', async () => {
  const first = await server.post({ hold: true });
  const second = await server.post({ afterAny: [first] });
  await server.ok('cancel', first, second);
  expect(await server.get(`/jobs/${second}`)).toMatchObject({ state: 'cancelled', startedAt: null });
});

test('before a drain time, only what will have ended by then starts', async () => {
  onTestFinished(async () => void (await server.ok('undrain')));
  expect(await server.ok('drain', '--at', '+2h')).toContain('will be drained at');
  expect(await server.ok('nodes')).toMatch(/drains at \d{4}-/);
  const [long, short] = [await server.post({ timeLimitMs: 3 * 3_600_000 }), await server.post({ timeLimitMs: 60_000 })];
  await server.reaches(short, 'succeeded');
  expect(await server.get(`/jobs/${long}`)).toMatchObject({ state: 'waiting' });
});

test('--from queues a job for each command, however the file was saved', async () => {
  const submitting = server.allot(words('submit --from -'));
  submitting.stdin.end('\uFEFFecho "a  b" | tr a c\r\n\r\n  # not this\r\necho {1,2} # two\r\n');
  const ids = (await submitting).stdout.split('\n');
  const logs = ids.map(async (id) => (await server.fetch(`/jobs/${id}/log?follow=true`)).text());
  expect(await Promise.all(logs)).toEqual(['c  b\n', '1 2\n']);
});

test.each([
  ['true\npython train.py \\\n  --fast\n', 'list, line 2: it ends in a backslash'],
  ['# nothing\n', 'list holds no commands'],
  [Buffer.from('\uFEFFtrue\n', 'utf16le'), 'list is not text in UTF-8'],
  ['true\n'.repeat(10_001), 'at most 10000'],
])('--from refuses a bad file (%#)', async (content, message) => {
  writeFileSync(join(server.dir, 'list'), content);
  expect(await server.allot(words('submit --from list'))).toMatchObject({ ...fails(1, message), stdout: '' });
});

test('a submission whose answer is lost is sent again, and makes one job', async () => {
  const { url, token } = server.credentials;
  let requests = 0;
  const proxy = createServer((incoming, outgoing) => {
    const { method, headers } = incoming;
    const passed = request(
      url + incoming.url,
      { method, headers: { ...headers, host: new URL(url).host } },
      (answer) => {
        if (requests++ > 0) answer.pipe(outgoing.writeHead(answer.statusCode!, answer.headers));
        else answer.resume().on('end', () => outgoing.destroy());
      },
    );
    incoming.pipe(passed);
  });
  await new Promise<void>((resolve) => proxy.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void proxy.close());
  const env = { ALLOT_SERVER: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`, ALLOT_TOKEN: token };
  const result = await server.allot(words('submit --name once true'), env);
  expect(result).toMatchObject(fails(0, 'asking again'));
  const { items } = await server.get('/jobs?limit=1000');
  expect(items.filter(({ name }) => name === 'once')).toMatchObject([{ id: result.stdout }]);
});

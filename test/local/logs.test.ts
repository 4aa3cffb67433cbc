import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CappedLog } from '../../src/backends/local/supervisor/capped-log.js';
import { never, newSite, until } from './support/site.js';

test('output and errors share one log in the order written, also through /dev/stderr', async () => {
  const server = await newSite().serve();
  const job = await server.run(
    'for i in 1 2 3; do echo o$i; echo e$i >&2; done; echo x > /dev/stderr; echo y > /dev/stdout; cat',
  );
  expect(job.log).toBe('o1\ne1\no2\ne2\no3\ne3\nx\ny\n');
});

test('a long log is whole', async () => {
  const server = await newSite().serve();
  const { log } = await server.run('seq 300000');
  expect(log === Array.from({ length: 300_000 }, (_, index) => `${index + 1}\n`).join('')).toBe(true);
});

test('past the cap the task goes on, and the log keeps its start and its end', async () => {
  const server = await newSite({ logLimitBytes: 4000 }).serve();
  const { state, log } = await server.run('seq 100000; echo the error >&2');
  expect(state).toBe('succeeded');
  expect(log).toMatch(/^1\n2\n.*allot: 584905 bytes were left out\n.*100000\nthe error\n$/s);
  expect(log.length).toBeLessThan(4200);
});

test('however the output is cut into pieces, the same bytes are kept', () => {
  const path = join(newSite().work, 'log');
  const pieces = fc.array(fc.stringMatching(/^[A-Z]{0,30}$/), { maxLength: 8 });
  fc.assert(
    fc.property(pieces, (written) => {
      const log = new CappedLog(path, 40);
      for (const piece of written) log.write(Buffer.from(piece));
      log.close({ flush: false });
      const all = written.join('');
      const kept = readFileSync(path, 'utf8').replace(/\n?allot: .*\n/g, '');
      expect(kept).toBe(all.length <= 40 ? all : all.slice(0, 30) + all.slice(-10));
    }),
    { seed: 1 },
  );
});

test('following waits for the start, sees output as it comes, and goes on through retries', async () => {
  const site = newSite({ capacity: { vcore: 1000 } });
  const server = await site.serve();
  await server.submit(until('room'));
  const id = await server.submit({ script: `echo start $ALLOT_ATTEMPT; ${until('go')}; echo end; false`, retries: 1 });
  let seen = '';
  const chunks = await server.jobs.log(server.owner, id, { follow: true }, never);
  const secondAlone = server.log(id, { follow: true, attempt: 2 });
  site.open('room');
  for await (const chunk of chunks) {
    seen += chunk;
    site.open('go');
  }
  expect(seen).toBe('start 1\nend\nstart 2\nend\n');
  expect(await secondAlone).toBe('start 2\nend\n');
});

test('following and waiting end when the reader leaves, or the job is cancelled before it starts', async () => {
  const server = await newSite({ capacity: { vcore: 1000 } }).serve();
  const [running, waiting] = [await server.submit(`echo up; ${until('never')}`), await server.submit('echo no')];
  await server.logShows(running, 'up');
  const reader = new AbortController();
  const followed = text(await server.jobs.log(server.owner, running, { follow: true }, reader.signal));
  const waited = server.jobs.wait(server.owner, running, reader.signal);
  const neverStarts = server.log(waiting, { follow: true });
  await server.cancel(waiting);
  expect(await neverStarts).toBe('');
  reader.abort();
  await followed;
  expect((await waited).state).toBe('running');
  await expect(server.log(running, { task: 1 })).rejects.toMatchObject({ code: 'not-found' });
});

// `allot run` with input and with a terminal, and the options of `allot logs`.
import { execFileSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { needsPrograms } from '../support/programs.js';
import { eventually, MAIN, TestServer, watchOutput } from './harness.js';

const server = new TestServer();
beforeAll(() => server.start({ flags: ['--capacity', 'vcore=4,nvidia.com/gpu=2'] }));
afterAll(() => server.remove());

const ALLOT = `${process.execPath} ${MAIN}`;
const env = { PATH: process.env.PATH, ALLOT_HOME: server.dataDir };
const sh = (script: string) => execa('sh', ['-c', script], { cwd: server.dir, env, extendEnv: false });
const latestJob = async () => (await server.get('/jobs?limit=1')).items[0];

test('each attempt gets the whole input and its end, and --no-input leaves it to the loop around', async () => {
  const data = randomBytes(3_000_000);
  writeFileSync(join(server.dir, 'data.bin'), data);
  const sum = `${createHash('sha256').update(data).digest('hex')}  -`;
  const job = `sh -c 'sha256sum < /dev/stdin; test $ALLOT_ATTEMPT = 2'`;
  expect((await sh(`cat data.bin | ${ALLOT} run --retries 1 -- ${job}`)).stdout).toBe(`${sum}\n${sum}`);
  expect((await server.allot(['retry', (await latestJob()).id])).stderr).toContain(
    'was given input, which is not kept',
  );
  await sh(`: | ${ALLOT} run -- cat`);
  await server.ok('retry', (await latestJob()).id);
  const loop = `printf 'a\\nb\\n' | while read word; do ${ALLOT} run --no-input -- sh -c "cat; echo $word"; done`;
  expect((await sh(loop)).stdout).toBe('a\nb');
  expect((await sh(`yes | ${ALLOT} run -- head -n 2`)).stdout).toBe('y\ny');
  expect((await sh(`printf abc | ${ALLOT} run --pty -- wc -c`)).stdout).toMatch(/^abc3\s*$/);
});

test('input waits for a task that does not read, and goes on whole after the server is killed', async () => {
  const run = server.allot(['run', '--', 'sh', '-c', `echo ready; ${server.gate('read')}; wc -c`]);
  const seen = watchOutput(run);
  run.stdin.end(Buffer.alloc(5_000_000));
  await eventually(() => expect(seen.stdout).toBe('ready\n'));
  const input = `/jobs/${(await latestJob()).id}/input`;
  const taken = async () => (await (await server.fetch(input, { method: 'POST', body: '{}' })).json()).offset;
  await eventually(async () => expect(await taken()).toBeGreaterThan(65_536));
  await server.kill();
  await server.start();
  expect(await taken()).toBeLessThan(1_000_000);
  server.open('read');
  expect(await run).toMatchObject({ exitCode: 0, stdout: 'ready\n5000000' });
});

test('run follows sparse indexes, and logs says which task it shows', async () => {
  const script = 'echo first; echo $ALLOT_TASK_INDEX; echo oops >&2';
  expect(await server.allot(['run', '--array', '3,7,10', '--error', 'e%a', '--', 'sh', '-c', script])).toMatchObject({
    stdout: 'first\n3\nfirst\n7\nfirst\n10',
    stderr: expect.stringContaining('Standard error goes to e%a'),
  });
  const { id } = await latestJob();
  const [tail, error] = await Promise.all([
    server.allot(['logs', id, '--tail', '1', '--follow']),
    server.allot(['logs', `${id}_10`, '--error']),
  ]);
  expect(tail).toMatchObject({ stdout: '3', stderr: expect.stringMatching(/task 3 .* 3,7,10.*\n.*--error/) });
  expect(error).toMatchObject({ stdout: 'oops', stderr: '' });
});

describe('at a terminal', () => {
  beforeEach(needsPrograms(['tmux'], 'install the package tmux.'));

  async function openTerminal() {
    const socket = join(server.dir, `tmux-${randomBytes(4).toString('hex')}`);
    const tmux = (...args: string[]) =>
      execFileSync('tmux', ['-S', socket, '-f', '/dev/null', ...args], { env, cwd: server.dir, encoding: 'utf8' });
    tmux('new-session', '-d', '-x', '150', '-y', '100', 'env PS1="outer> " bash --norc');
    tmux('set-option', '-s', 'exit-empty', 'off');
    onTestFinished(() => void tmux('kill-server'));
    const screen = () => tmux('capture-pane', '-p', '-J').replace(/ +$/gm, '').trimEnd();
    const shows = (pattern: RegExp) => eventually(() => expect(screen()).toMatch(pattern));
    /** Types a line, and waits for what it should leave at the end of the screen. */
    const type = (line: string, ending: RegExp) => {
      tmux('send-keys', '-l', `${line}\n`);
      return shows(ending);
    };
    await shows(/outer>$/);
    return { tmux, screen, shows, type };
  }
  const SHELL = `${ALLOT} run --pty --gpus 1 -- env PS1='inner> ' bash --norc`;

  test('--pty gives a shell with its GPU, its size, Ctrl-C and job control, logs none of it, and leaves all as it was', async () => {
    const { tmux, screen, shows, type } = await openTerminal();
    await type(`greet() { echo hello; }; export -f greet; stty -g > before; ${SHELL}`, /\ninner>$/);
    await type('echo gpu=$CUDA_VISIBLE_DEVICES; stty size; greet', /gpu=0\n100 150\nhello\ninner>$/);
    tmux('resize-window', '-x', '140', '-y', '90');
    await type('until [ "$(stty size)" = "90 140" ]; do sleep 0.05; done; echo resized', /\nresized\ninner>$/);

    await type(`sh -c 'echo asleep; exec sleep 600'`, /\nasleep$/);
    tmux('send-keys', 'C-z');
    await shows(/Stopped.*\ninner>$/);
    await type(`kill -9 %1; sh -c 'echo again; exec sleep 600'`, /\nagain$/);
    tmux('send-keys', 'C-c');
    await shows(/\^C.*inner>$/s);

    await server.kill();
    await shows(/Lost the server.*$/);
    await server.start();
    await type('read -s -p "word: " word; echo " $word" | tr a-z A-Z', /\nword:$/);
    await type('swordfish', /SWORDFISH\ninner>$/);
    expect(screen()).not.toContain('swordfish');
    await type('exit 7', /outer>$/);
    await type('echo code=$?; stty -g | cmp before && echo same', /code=7\nsame\nouter>$/);

    const paths = readdirSync(server.dataDir, { recursive: true, encoding: 'utf8' }).map((name) =>
      join(server.dataDir, name),
    );
    const stored = paths.flatMap((path) =>
      statSync(path, { throwIfNoEntry: false })?.isFile() ? readFileSync(path, 'latin1') : [],
    );
    expect(stored.join() + server.stderr).not.toMatch(/swordfish/i);
  });

  test('closing the terminal cancels the job', async () => {
    const { tmux, type } = await openTerminal();
    await type(SHELL, /\ninner>$/);
    tmux('kill-window');
    await server.reaches((await latestJob()).id, 'cancelled');
  });

  test('without --pty, lines are passed on in the foreground, and the background leaves them to the shell', async () => {
    const { tmux, shows, type } = await openTerminal();
    await type(
      `${ALLOT} run -- sh -c 'cat; echo background' & wait $!; echo code=$?`,
      /\nbackground\n(.*\n)?code=0\nouter>$/,
    );
    await type(`${ALLOT} run -- sh -c 'echo ready; exec sed -u s/^/got-/'`, /\nready$/);
    await type('one', /got-one$/);
    tmux('send-keys', 'C-d');
    await shows(/got-one\nouter>$/);
  });
});

// A machine with two stand-in GPUs, on which real accounts run the built command.
import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { onTestFinished, type TestContext } from 'vitest';
import { needsRoot, temporaryUser, type TemporaryUser } from '../support/users.js';
import { MAIN, temporaryDirectory, watchOutput } from './harness.js';

/** The cards' UUIDs are new each time, so that tests which run side by side claim none of each other's. */
export function twoGpus() {
  const [bin, uuids] = [temporaryDirectory(), [`GPU-${randomUUID()}`, `GPU-${randomUUID()}`]];
  chmodSync(bin, 0o755);
  const script = `#!/bin/sh\necho "0, ${uuids[0]}"; echo "1, ${uuids[1]}"\n`;
  writeFileSync(join(bin, 'nvidia-smi'), script, { mode: 0o755 });
  return { uuids, env: { PATH: `${bin}:${process.env.PATH}` } };
}

export function newAccount(context: TestContext, env: Record<string, string> = {}) {
  needsRoot(context);
  const user: TemporaryUser = temporaryUser();
  onTestFinished(() => user.remove());
  const options = {
    uid: user.uid,
    gid: user.gid,
    cwd: user.home,
    env: { HOME: user.home, PATH: process.env.PATH, ...env },
  };
  if (spawnSync(process.execPath, ['--check', MAIN], options).status !== 0) {
    context.skip('This test needs Node and the checkout in directories that other users can read.');
  }
  const allot = (...args: string[]) =>
    execa(process.execPath, [MAIN, ...args], { ...options, extendEnv: false, reject: false });
  return {
    ...user,
    allot,
    sh: (script: string) => execa('sh', ['-c', script], { ...options, extendEnv: false, reject: false }),
    /** Starts a server of the user's own, and resolves to what it prints. */
    async serve() {
      const server = allot('serve', '--port', '0');
      onTestFinished(async () => {
        server.kill();
        await server;
      });
      const output = watchOutput(server);
      await Promise.race([once(server.stdout, 'data'), server]);
      return output;
    },
  };
}

// Runs each page's `sh` blocks in order, in one shell, against a real server on a machine with four stand-in GPUs.
import { cpSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { MAIN, ROOT } from '../cli/harness.js';
import { needsPrograms } from '../support/programs.js';
import { blocksOf, PAGES } from './pages.js';

/** These would change this machine, run the tests, need a cluster, listen beyond loopback or never end. */
const CANNOT_RUN =
  /\b(npm|vitest|tsx|git|sudo|systemctl|loginctl|kubectl|helm|docker)\b|\.ci\/|--(kubernetes|image|host|server)\b|allot demo|allot \w+ team\//;

class Machine {
  readonly home = mkdtempSync(join(tmpdir(), 'allot-test-'));

  constructor() {
    cpSync(join(import.meta.dirname, 'home'), this.home, { recursive: true });
    cpSync(join(ROOT, 'examples'), join(this.home, 'examples'), { recursive: true });
    cpSync(join(ROOT, 'examples/teams'), this.home, { recursive: true });
  }

  async run(script: string) {
    const PATH = `${this.home}/bin:${process.env.PATH}`;
    const env = { HOME: this.home, PATH, ALLOT_MAIN: MAIN };
    const whole = `source prelude.sh\n${script}`;
    const { exitCode, all } = await execa('bash', ['-c', whole], {
      cwd: this.home,
      env,
      extendEnv: false,
      // For the recipe that opens a shell.
      input: 'exit\n',
      all: true,
      reject: false,
    });
    expect(exitCode, all).toBe(0);
  }

  async remove() {
    if (existsSync(join(this.home, '.allot/address'))) await this.run('end_all');
    rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
  }
}

const shared = new Machine();
beforeEach(needsPrograms(['curl', 'jq', 'python3'], "install Debian's packages curl, jq and python3."));
beforeAll(() => shared.run('allot serve --detach; allot run -- true'));
afterAll(() => shared.remove());

const scripts = PAGES.map((page) => [
  page.path,
  blocksOf(page, 'sh')
    .map((code) => (/^npm start\b/.test(code) ? 'allot serve --detach\n' : code))
    .filter((code) => !CANNOT_RUN.test(code))
    .join(''),
]).filter(([, script]) => script !== '');

test.for(scripts)('the commands in %s succeed', async ([, script]) => {
  const machine = script.includes('allot serve') ? new Machine() : shared;
  if (machine !== shared) onTestFinished(() => machine.remove());
  await machine.run(script);
});

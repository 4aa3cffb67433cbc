// How long a command takes beside Node's own start, and how long a file of 1,000 commands takes to queue.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ownSocketOf, readCredentials } from '../src/backends/local/credentials.js';
import { LocalServer } from './local-server.js';
import { describeMachine, printVerdicts, type Verdict } from './measures.js';

const MAIN = join(import.meta.dirname, '../dist/cli/main.js');
const ROUNDS = 41;

/** The commands take turns, so that a busy moment slows them alike. */
function mediansMs(commands: readonly string[][], env: NodeJS.ProcessEnv, rounds: number): number[] {
  const times = commands.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, words] of commands.entries()) {
      const start = performance.now();
      execFileSync(process.execPath, words, { env, stdio: 'pipe' });
      times[index]?.push(performance.now() - start);
    }
  }
  return times.map((each) => each.sort((a, b) => a - b)[rounds >> 1] ?? NaN);
}

/** The floor: a script that only sends the request of `allot jobs`, with node:http, and prints the answer. */
function writeFloor(dataDir: string): string {
  const file = join(dataDir, 'floor.cjs');
  const headers = { authorization: `Bearer ${readCredentials(dataDir).token ?? ''}` };
  const request = JSON.stringify({ socketPath: ownSocketOf(dataDir), path: '/api/v1/jobs?limit=20', headers });
  writeFileSync(file, `require('node:http').get(${request}, (answer) => answer.pipe(process.stdout));`);
  return file;
}

function startTimes(setting: string, env: NodeJS.ProcessEnv, floor: string): Verdict[] {
  const lines = ['jobs --limit 20', 'submit --hold true'];
  const names = ['A bare request', ...lines.map((line) => `allot ${line}`)];
  const commands = [['-e', '0'], [floor], ...lines.map((line) => [MAIN, ...line.split(' ')])];
  const [node = NaN, ...times] = mediansMs(commands, env, ROUNDS);
  return times.map((ms, index) => {
    const figure = `${ms.toFixed(0)} ms, ${(ms / node).toFixed(2)} times ${node.toFixed(0)} ms`;
    return [`${names[index] ?? ''}${setting}`, figure, '1.5 times node -e 0', ms <= 1.5 * node];
  });
}

console.log(describeMachine());
const server = new LocalServer();
server.start();
try {
  const floor = writeFloor(server.dataDir);
  // Node reads these certificates at every start, which takes longer than all the rest of it.
  const verdicts = startTimes('', { ...server.env, NODE_EXTRA_CA_CERTS: undefined }, floor);
  if (process.env.NODE_EXTRA_CA_CERTS) verdicts.push(...startTimes(', with NODE_EXTRA_CA_CERTS', server.env, floor));
  const file = join(server.dataDir, 'commands.txt');
  writeFileSync(file, Array.from({ length: 1000 }, (_, seed) => `echo --seed ${seed}\n`).join(''));
  server.allot('drain');
  const [ms = NaN] = mediansMs([[MAIN, 'submit', '--from', file]], server.env, 5);
  printVerdicts([...verdicts, ['allot submit --from, 1,000 commands', `${ms.toFixed(0)} ms`, '1 s', ms <= 1000]]);
} finally {
  server.remove();
}

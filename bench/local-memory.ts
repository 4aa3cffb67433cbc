// Measures the memory of an idle local server, with the processes that it has started: npm run bench:local-memory
import { setTimeout as sleep } from 'node:timers/promises';
import { LocalServer } from './local-server.js';
import { descendantsOf, describeMachine, printVerdicts, residentMiBOf, type Verdict } from './measures.js';

const IDLE_MS = 60_000;
const MOST_MIB = 150;
const JOBS = 5;

const server = new LocalServer();

async function measure(when: string): Promise<Verdict> {
  await sleep(IDLE_MS);
  const own = residentMiBOf(server.pid);
  const others = descendantsOf(server.pid).reduce((sum, pid) => sum + residentMiBOf(pid), 0);
  const figure = `${(own + others).toFixed(0)} MiB: server ${own.toFixed(0)}, supervisor ${others.toFixed(0)}`;
  return [`a minute after ${when}`, figure, `${MOST_MIB} MiB at most`, own + others <= MOST_MIB];
}

console.log(describeMachine());
server.start();
try {
  const fresh = await measure('the start');
  for (let job = 0; job < JOBS; job++) server.allot('run', '--', 'true');
  for (const command of ['jobs', 'history']) server.allot(command);
  printVerdicts([fresh, await measure(`${JOBS} jobs, \`jobs\` and \`history\``)]);
} finally {
  server.remove();
}

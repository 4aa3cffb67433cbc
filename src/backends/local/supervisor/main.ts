// The supervisor: a small process that is the parent of the tasks, and outlives the server for as long as any is running.
import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { closeInheritedDescriptors } from '../programs.js';
import { Supervisor } from './supervisor.js';
import { SUPERVISOR_TITLE } from './processes.js';

closeInheritedDescriptors();
const socketPath = process.argv[2] ?? '';
process.title = SUPERVISOR_TITLE;
for (const name of ['SIGHUP', 'SIGINT']) process.on(name, () => undefined);
// Standard error is a file, and a full disk is no reason to abandon the tasks.
process.stderr.on('error', () => undefined);

const supervisor = new Supervisor(() => {
  try {
    rmSync(socketPath, { force: true });
  } finally {
    process.exit(0);
  }
});

// At shutdown every process gets TERM. The supervisor stays to record how the tasks end, and then leaves by itself.
process.on('SIGTERM', () => supervisor.gotTerm());

createServer((server) => supervisor.attach(server)).listen(socketPath, () => process.stdout.write('listening'));

// The server closes this once it has connected, or by dying before it could.
process.stdin.on('close', () => supervisor.checkIdle()).resume();

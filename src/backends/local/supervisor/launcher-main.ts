// The launcher: started by root's supervisor, it becomes one user and is then the parent of that user's tasks.
import { Socket } from 'node:net';
import { becomeUser, type Identity } from '../programs.js';
import { receive, send } from './channel.js';
import type { FromLauncher, TaskHandle, ToLauncher } from './launcher.js';
import { ProcessScanner } from './process-scanner.js';
import type { Launch } from './protocol.js';
import { Reaper } from './system-calls.js';
import { Task } from './task.js';

const identity = JSON.parse(process.argv[2] ?? '') as Identity;
// Before the first byte of any job is read.
becomeUser(identity);
process.title = 'allot-launcher';

const supervisor = new Socket({ fd: 3 });
const parent = { uid: identity.uid, reaper: new Reaper(), scanner: new ProcessScanner() };
const tasks = new Map<string, TaskHandle>();
const pausedTerminals = new Map<string, () => void>();

function report(message: FromLauncher, onSent?: () => void): void {
  send(supervisor, message, onSent);
}

function start(id: string, launch: Launch): TaskHandle {
  return new Task(id, launch, parent, {
    started: (leader, sizes) => report({ kind: 'started', id, leader, sizes }),
    output: (bytes, resume) => {
      const isTerminal = launch.input === 'terminal';
      if (isTerminal) pausedTerminals.set(id, resume);
      report({ kind: 'output', id, base64: bytes.toString('base64') }, isTerminal ? undefined : resume);
    },
    inputTaken: (isOpen) => tasks.has(id) && report({ kind: 'taken', id, isOpen }),
    ended: (exit) => {
      tasks.delete(id);
      pausedTerminals.delete(id);
      report({ kind: 'ended', id, exit });
    },
  });
}

receive(supervisor, (received) => {
  const message = received as ToLauncher;
  if (message.kind === 'launch') tasks.set(message.id, start(message.id, message.launch));
  else if (message.kind === 'resume') pausedTerminals.get(message.id)?.();
  else tasks.get(message.id)?.tell(message);
});

for (const name of ['SIGHUP', 'SIGINT']) process.on(name, () => undefined);
process.on('SIGTERM', () => {
  for (const id of tasks.keys()) report({ kind: 'term', id });
});

// Without a supervisor nothing is logged or recorded. This process ends with the last of its tasks.
supervisor.on('close', () => {
  for (const task of tasks.values()) task.tell({ kind: 'stop', warnsFirst: false });
});

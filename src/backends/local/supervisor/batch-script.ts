// A task's own copy of its job's batch script.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { describeError } from '../programs.js';
import { CannotStart } from './launcher.js';
import { isShortage } from './processes.js';

/** Other users cannot reach the data directory. */
const directoryOf = (id: string): string => `/tmp/allot-script-${id}`;

/** The program of the `#!` line and its one argument, as Linux reads them. A script without that line is the shell's. */
export function interpreterOf(script: string): [program: string, ...argument: string[]] {
  const [, program = '/bin/sh', argument = ''] = /^#![ \t]*([^ \t\n]+)([^\n]{0,255})/.exec(script) ?? [];
  return argument.trim() === '' ? [program] : [program, argument.trim()];
}

/** Returns the command that runs it. That names the interpreter, since /tmp may be mounted with `noexec`. */
export function writeScript(id: string, script: string, [name = '', ...args]: readonly string[]): string[] {
  const path = `${directoryOf(id)}/${/[^.].*/.exec(basename(name))?.[0] ?? 'script'}`;
  try {
    // This fails if anything has the name already, so nobody can have prepared the place.
    mkdirSync(directoryOf(id), 0o700);
    writeFileSync(path, script, { mode: 0o700, flag: 'wx' });
  } catch (error) {
    if (isShortage(error)) throw error;
    throw new CannotStart(`cannot copy the batch script to ${JSON.stringify(path)}: ${describeError(error)}`);
  }
  return [...interpreterOf(script), path, ...args];
}

/** Only a process of the task's own user may call this. */
export function removeScript(id: string): void {
  try {
    rmSync(directoryOf(id), { recursive: true, force: true });
  } catch {
    // The task has made it impossible, and the system cleans /tmp.
  }
}

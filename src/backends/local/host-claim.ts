// Keeps a data directory to one machine. On a shared file system, a server on a second host would find no process of
// the first host's tasks, report them lost and run them again. File locks do not help once the first server has stopped.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { Refusal } from '../../runtime/callers.js';
import { replacePrivateFile } from './credential-changes.js';
import { currentBootId } from './supervisor/processes.js';

/** It holds the host's name, machine id and boot id, a line each. */
export const HOST_FILE = 'host';

const MACHINE_ID_FILE = '/etc/machine-id';

function thisHost(): [name: string, machineId: string, bootId: string] {
  const machineId = existsSync(MACHINE_ID_FILE) ? readFileSync(MACHINE_ID_FILE, 'utf8').trim() : '';
  return [hostname(), machineId, currentBootId()];
}

/**
 * The same boot id means the same kernel, whatever the host or container is now called. After a reboot both the name
 * and the machine id must match, since hosts that are cloned from one image share a machine id.
 */
export function refuseIfOnAnotherHost(dataDir: string): void {
  const path = join(dataDir, HOST_FILE);
  if (!existsSync(path)) return;
  const [name, machineId, bootId] = readFileSync(path, 'utf8').split('\n');
  const [ownName, ownMachineId, ownBootId] = thisHost();
  if (bootId === ownBootId || (name === ownName && machineId === ownMachineId)) return;
  throw new Refusal(
    'conflict',
    `${dataDir} belongs to another host, ${JSON.stringify(name)}, where its server or its jobs may still be running. ` +
      'Use the server there, or give this host a --data-dir of its own on a local disk. ' +
      'If nothing runs there any more, or this is that machine under a new name, start with --take-over.',
  );
}

/** The caller holds the directory's lock. */
export function claimForThisHost(dataDir: string): void {
  replacePrivateFile(join(dataDir, HOST_FILE), `${thisHost().join('\n')}\n`);
}

/** For a server that stops with no unfinished job, after which the directory may be used anywhere. */
export function releaseClaim(dataDir: string): void {
  rmSync(join(dataDir, HOST_FILE), { force: true });
}

import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

export function residentMiBOf(pid: number): number {
  return Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

/** The supervisor outlives its server, so it is known by where it works. */
export function supervisorsOf(dataDir: string): number[] {
  const isSupervisor = (pid: string): boolean => {
    try {
      return (
        readlinkSync(`/proc/${pid}/cwd`) === dataDir &&
        readFileSync(`/proc/${pid}/cmdline`, 'utf8').startsWith('allot-supervisor\0')
      );
    } catch {
      return false;
    }
  };
  return readdirSync('/proc').filter(isSupervisor).map(Number);
}

export function killSupervisorOf(dataDir: string): void {
  for (const pid of supervisorsOf(dataDir)) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch (error) {
      // A supervisor that was killed just before, or its child between fork and exec, can be listed and then be gone.
      if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
    }
  }
}

import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg } from 'node:os';
import { table } from '../src/cli/terminal/table.js';

const TICKS_PER_SECOND = Number(execFileSync('getconf', ['CLK_TCK']));

/** User and system time, of all the process's threads. */
export function cpuSecondsOf(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1)?.split(' ').slice(11) ?? [];
  return (Number(user) + Number(system)) / TICKS_PER_SECOND;
}

function mibInStatus(pid: number, field: string): number {
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

export const peakMiBOf = (pid: number): number => mibInStatus(pid, 'VmHWM');
export const residentMiBOf = (pid: number): number => mibInStatus(pid, 'VmRSS');

export function descendantsOf(pid: number): number[] {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? [];
  return [...children].map(Number).flatMap((child) => [child, ...descendantsOf(child)]);
}

export function describeMachine(): string {
  return `${availableParallelism()} cores (${cpus()[0]?.model ?? ''}), load ${loadavg()[0] ?? 0}, Node ${process.version}`;
}

export type Verdict = readonly [what: string, figure: string, target: string, isMet: boolean];

/** A missed target fails the command. */
export function printVerdicts(verdicts: readonly Verdict[]): void {
  const rows = verdicts.map(([what, figure, target, isMet]) => [what, figure, target, isMet ? 'met' : 'MISSED']);
  console.log(table([['MEASURE', 'RESULT', 'TARGET', ''], ...rows]).join('\n'));
  if (verdicts.some(([, , , isMet]) => !isMet)) process.exitCode = 1;
}

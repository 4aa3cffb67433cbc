// A stand-in for `nvidia-smi`, whose cards a test can change at any time.
import { randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

export interface Card {
  uuid: string;
  name: string;
  totalMib: number;
  usedMib: number;
  isLost?: boolean;
  needsReset?: boolean;
  /** Its presence turns MIG mode on. */
  slices?: { profile: string; uuid: string }[];
  processes?: { pid: number; usedMib: number }[];
}

export interface Driver {
  cards: Card[];
  /** What it says to every question. */
  failure?: string;
  hangs?: boolean;
  /** It knows nothing of MIG. */
  isOldDriver?: boolean;
}

/** The UUIDs are new each time, so that tests which run side by side claim none of each other's cards. */
export function h100(facts: Partial<Card> = {}): Card {
  return { uuid: `GPU-${randomUUID()}`, name: 'NVIDIA H100 80GB HBM3', totalMib: 81_559, usedMib: 0, ...facts };
}

export const t4 = (facts: Partial<Card> = {}) => h100({ name: 'Tesla T4', totalMib: 15_360, ...facts });
export const slice = (profile: string) => ({ profile, uuid: `MIG-${randomUUID()}` });

export function standInForNvidiaSmi(first: Driver) {
  const bin = mkdtempSync(join(tmpdir(), 'allot-smi-'));
  onTestFinished(() => rmSync(bin, { recursive: true, force: true }));
  const file = join(bin, 'driver.json');
  const program = join(import.meta.dirname, 'nvidia-smi-main.js');
  writeFileSync(join(bin, 'nvidia-smi'), `#!/bin/sh\n'${process.execPath}' '${program}' '${file}' "$@"\n`, {
    mode: 0o755,
  });
  writeFileSync(`${file}.calls`, '');
  function set(driver: Driver) {
    writeFileSync(`${file}.new`, JSON.stringify(driver));
    renameSync(`${file}.new`, file);
  }
  set(first);
  /** The pid of each call so far. */
  const calls = () => readFileSync(`${file}.calls`, 'utf8').split('\n').slice(0, -1).map(Number);
  return { PATH: `${bin}:${process.env.PATH}`, set, calls };
}

// Tells the memory that strangers hold on a card from that of Allot's own tasks, and from that of a display.
import type { TaskAttempt } from '../../../jobs/records.js';
import type { GpuReport } from '../../../jobs/service.js';
import { OWN_UID } from '../programs.js';
import { tagOfRun } from '../supervisor/process-tree.js';
import { descendsFromSupervisorOf, isShortage, readProcess, tagOf } from '../supervisor/processes.js';
import type { Gpu, GpuProcess } from './reader.js';

export type OutsideUse = NonNullable<GpuReport['outsideUse']>;

const GIB = 2 ** 30;
/** A browser or a remote desktop computes too, and holds less than this. */
const NEGLIGIBLE_BYTES = GIB;
/** What a display may hold: the larger of these two, but no more than half of a small card. */
const [DISPLAY_BYTES, DISPLAY_SHARE] = [2 * GIB, 0.15];

export function mayBeUsedFromOutside({ usedBytes = 0, memoryBytes = Infinity }: Gpu): boolean {
  return usedBytes > Math.min(NEGLIGIBLE_BYTES, memoryBytes / 2);
}

/** `attempts` are all that were open at any time since before the card was read. */
export function outsideUseOf(
  { id, usedBytes = 0, memoryBytes = 0 }: Gpu,
  processes: readonly GpuProcess[],
  attempts: readonly TaskAttempt[],
): OutsideUse | undefined {
  const holders = attempts.filter(({ devices }) => devices.some((device) => device.id === id));
  const tags = new Set(holders.map(({ runId }) => tagOfRun(runId)));
  const strangers = processes.filter(({ card, pid }) => card === id && (holders.length === 0 || isStranger(pid, tags)));
  const ofStrangers = strangers.reduce((sum, each) => sum + each.usedBytes, 0);
  const pids = strangers.map(({ pid }) => pid);
  // In a container, nvidia-smi may list no processes. Memory that none accounts for may then be a task's own.
  if (holders.length > 0) return ofStrangers > NEGLIGIBLE_BYTES ? { memoryBytes: ofStrangers, pids } : undefined;
  const ofDisplay = Math.min(Math.max(DISPLAY_BYTES, DISPLAY_SHARE * memoryBytes), (memoryBytes || Infinity) / 2);
  return ofStrangers > NEGLIGIBLE_BYTES || usedBytes > ofDisplay ? { memoryBytes: usedBytes, pids } : undefined;
}

/** A pid that cannot be found has just ended, or is the host's number for a process that may be a task's. */
function isStranger(pid: number, tags: ReadonlySet<number>): boolean {
  try {
    const isOurs = tags.has(tagOf(pid) ?? -1) || descendsFromSupervisorOf(OWN_UID, pid);
    return !isOurs && readProcess(pid)?.isZombie === false;
  } catch (error) {
    if (isShortage(error)) return false;
    throw error;
  }
}

// The output of a simulated task. It follows from the time alone, so that none is stored and a read can be resumed.
import { setTimeout as sleep } from 'node:timers/promises';
import { formatUtc } from '../../resources/duration.js';
import type { LogRequest } from '../../jobs/service.js';
import { Refusal } from '../../runtime/callers.js';
import { skipBytes } from '../../runtime/skip-bytes.js';
import { isLive, type Attempt, type Job, type Task } from './job.js';
import { GPU } from './site.js';
import { TICK_MS } from './timers.js';

const MOST_STEPS = 2000;
const SHORTEST_STEP_MS = 2000;

const LAST_WORDS: Partial<Record<string, string>> = {
  succeeded: 'done',
  failed: 'error: out of memory',
};

export function logOf(job: Job, request: LogRequest, now: () => number, gone: AbortSignal): AsyncIterable<Uint8Array> {
  const { task: index = 0, attempt: number, follow = false, offset = 0 } = request;
  const task = job.tasks[index];
  if (task === undefined) throw new Refusal('not-found', `Job ${job.id} has no task ${index}; tasks count from 0`);
  if (number !== undefined && number > task.attempts.length) {
    throw new Refusal('not-found', `Task ${index} of job ${job.id} has no attempt ${number}`);
  }
  async function* read({ attempts }: Task, isOver: () => boolean): AsyncIterable<Uint8Array> {
    let [at, sent] = [Math.max(1, number ?? attempts.length) - 1, 0];
    while (!gone.aborted) {
      const attempt = attempts[at];
      const [lines, hasEnded] = [
        attempt ? linesOf(job, attempt, now()) : [],
        attempt !== undefined && attempt.endedAt !== null,
      ];
      if (lines.length > sent) yield Buffer.from(lines.slice(sent).join(''));
      if (!follow || (hasEnded && number !== undefined) || (at >= attempts.length && isOver())) return;
      [at, sent] = hasEnded ? [at + 1, 0] : [at, lines.length];
      if (!hasEnded) await sleep(TICK_MS);
    }
  }
  return skipBytes(
    read(task, () => !isLive(task.state)),
    offset,
  );
}

function linesOf({ plan }: Job, { node, startedAt, endedAt, doneMs, outcome }: Attempt, now: number): string[] {
  const stepMs = Math.max(SHORTEST_STEP_MS, Math.ceil(plan.runMs / MOST_STEPS));
  const [first, steps] = [Math.floor(doneMs / stepMs), Math.ceil(plan.runMs / stepMs)];
  const line = (at: number, text: string): string => `${formatUtc(at)} ${text}\n`;
  const lines = [line(startedAt, `started on ${node}. This output is simulated: no command is run.`)];
  if (first > 0) lines.push(line(startedAt, `resuming from the checkpoint of step ${first}`));
  for (let step = first + 1, at = startedAt + stepMs; at <= (endedAt ?? now) && step <= steps; step++, at += stepMs) {
    const loss = 0.4 + 3 / Math.sqrt(1 + (40 * step) / steps) + 0.03 * Math.sin(step * step);
    lines.push(line(at, `step ${step}/${steps}${GPU in plan.resources ? `  loss ${loss.toFixed(4)}` : ''}`));
  }
  if (endedAt !== null) lines.push(line(endedAt, LAST_WORDS[outcome ?? ''] ?? 'received SIGTERM; checkpoint saved'));
  return lines;
}

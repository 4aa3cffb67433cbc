// The output of a simulated task. It follows from the time alone, so that none is stored and a read can be resumed.
import type { LogReader, LogSource } from '../../jobs/executor.js';
import { formatUtc } from '../../resources/duration.js';
import { GPU } from '../../resources/gpus.js';

const MOST_STEPS = 2000;
const SHORTEST_STEP_MS = 2000;

const LAST_WORDS: Partial<Record<string, string>> = {
  succeeded: 'done',
  failed: 'error: out of memory',
};

export function simulatedLog(source: LogSource, runMs: number, now: () => number): LogReader {
  return (position, length) => {
    const whole = Buffer.from(linesOf(source, runMs, now()).join(''));
    return Promise.resolve({ bytes: whole.subarray(position, position + length), size: whole.length });
  };
}

function linesOf({ job, attempt, earlier }: LogSource, runMs: number, now: number): string[] {
  const { node, startedAt, endedAt, outcome } = attempt;
  const preempted = earlier.filter((each) => each.outcome === 'preempted');
  const doneMs = preempted.reduce((sum, each) => sum + Number(each.endedAt) - each.startedAt, 0);
  const stepMs = Math.max(SHORTEST_STEP_MS, Math.ceil(runMs / MOST_STEPS));
  const [first, steps] = [Math.floor(doneMs / stepMs), Math.ceil(runMs / stepMs)];
  const line = (at: number, text: string): string => `${formatUtc(at)} ${text}\n`;
  const lines = [line(startedAt, `started on ${node}. This output is simulated: no command is run.`)];
  if (first > 0) lines.push(line(startedAt, `resuming from the checkpoint of step ${first}`));
  for (let step = first + 1, at = startedAt + stepMs; at <= (endedAt ?? now) && step <= steps; step++, at += stepMs) {
    const loss = 0.4 + 3 / Math.sqrt(1 + (40 * step) / steps) + 0.03 * Math.sin(step * step);
    lines.push(line(at, `step ${step}/${steps}${GPU in job.options.resources ? `  loss ${loss.toFixed(4)}` : ''}`));
  }
  if (endedAt !== null) lines.push(line(endedAt, LAST_WORDS[outcome ?? ''] ?? 'received SIGTERM; checkpoint saved'));
  return lines;
}

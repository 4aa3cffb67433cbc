import { logChanges } from '../diagnostics/change-log.js';
import type { Loggers } from '../diagnostics/loggers.js';
import { formatDuration } from '../resources/duration.js';
import { SMALLEST_JUMP_MS } from './clocks.js';
import type { Runtime } from './runtime.js';

/** Logs a runtime's changes of configuration, and jumps of the system's clock. Call it before the runtime starts. */
export function observe(runtime: Runtime, loggers: Loggers): void {
  loggers.configure(runtime.settings);
  runtime.onSettings((settings) => loggers.configure(settings));
  runtime.onEvents(logChanges(loggers));
  logClockJumps(runtime, loggers);
}

function logClockJumps(runtime: Runtime, loggers: Loggers): void {
  let offsetMs = 0;
  runtime.onTurn(() => {
    const jumpMs = runtime.date() - runtime.now() - offsetMs;
    if (Math.abs(jumpMs) < SMALLEST_JUMP_MS) return;
    offsetMs += jumpMs;
    const size = formatDuration(Math.round(Math.abs(jumpMs) / 1000) * 1000);
    const jump = jumpMs < 0 ? `back by ${size}` : `ahead by ${size}, or the machine has slept`;
    loggers.get('core').warn(`The system's clock has jumped ${jump}. Recorded times follow it; time limits do not`);
  });
}

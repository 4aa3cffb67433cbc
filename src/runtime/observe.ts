import { logChanges } from '../diagnostics/change-log.js';
import { MODEL_NAME_REMEDY } from '../diagnostics/health.js';
import type { Loggers } from '../diagnostics/loggers.js';
import { unknownModelsIn } from '../diagnostics/unknown-models.js';
import type { EngineEvent } from '../engine/index.js';
import { formatDuration } from '../resources/duration.js';
import { SMALLEST_JUMP_MS } from './clocks.js';
import type { Runtime } from './runtime.js';

const MAY_CHANGE_MODELS: readonly EngineEvent['kind'][] = [
  'configuration-loaded',
  'node-added',
  'node-resized',
  'node-removed',
];

/**
 * Logs a runtime's changes of configuration, limits that no GPU counts against, and jumps of the system's clock. Call it
 * before the runtime starts.
 */
export function observe(runtime: Runtime, loggers: Loggers): void {
  loggers.configure(runtime.settings);
  runtime.onSettings((settings) => loggers.configure(settings));
  runtime.onEvents(logChanges(loggers));
  warnOfUnknownModels(runtime, loggers);
  logClockJumps(runtime, loggers);
}

function warnOfUnknownModels(runtime: Runtime, loggers: Loggers): void {
  let told: readonly string[] = [];
  runtime.onEvents((events) => {
    if (!events.some(({ kind }) => MAY_CHANGE_MODELS.includes(kind))) return;
    const problems = runtime.read((engine) => unknownModelsIn(engine.configuration, engine.partitions()));
    for (const problem of problems.filter((each) => !told.includes(each))) {
      const message = `${problem}. ${MODEL_NAME_REMEDY}`;
      loggers.get('core.config').warn(message);
      runtime.notice({ level: 'warn', message });
    }
    told = problems;
  });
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

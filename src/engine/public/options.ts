import type { Constraints } from './commands.js';
import type { Stopwatch } from './stopwatch.js';

export interface EngineOptions {
  /** The time at which the engine starts, in milliseconds. Default 0. */
  readonly now?: number;
  readonly constraints?: Constraints;
  /** False turns ordinary reservations off. Required-node asks and preemption still reserve. */
  readonly reservations?: boolean;
  /** With more pending asks than this, a partition tries preemption in rounds and not ask by ask. Default 256. */
  readonly deepBacklog?: number;
  readonly stopwatch?: Stopwatch;
}

import type { AskRef, DeviceShare } from './commands.js';

/** Why the engine takes an allocation away. `timeout` is a placeholder's, and `time-limit` a task's own. */
export type EvictionCause = 'preempted' | 'replaced' | 'timeout' | 'time-limit';

/** What the engine tells a back end to do. */
export type Decision =
  /**
   * The room is already charged. If the task cannot start, answer with `returnToPending` or `release`. The members of a
   * whole gang come one after another. `timeLimitMs` is the limit in effect, if there is one. `devices` are its
   * GPUs, on a node that lists them.
   */
  | (AskRef & {
      readonly kind: 'start';
      readonly node: string;
      readonly timeLimitMs?: number;
      readonly devices?: readonly DeviceShare[];
    })
  /** The room stays charged until the back end answers with `confirmRelease`, `returnToPending` or `release`. */
  | (AskRef & { readonly kind: 'evict'; readonly node: string; readonly cause: EvictionCause })
  /** A pending ask of a gang that timed out is gone. It needs no answer. */
  | (AskRef & { readonly kind: 'drop' })
  /** The allocation is gone already, through `release` or the removal of its application, node or partition. */
  | (AskRef & { readonly kind: 'stop'; readonly node: string });

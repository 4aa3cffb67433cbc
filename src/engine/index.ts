// The engine's public face. Nothing outside this folder imports any other file of it but forecast/index.ts.
export { Engine } from './engine.js';
export { MOST_TOPOLOGY_LEVELS } from './public/commands.js';
export type * from './public/commands.js';
export type * from './public/decisions.js';
export type * from './public/events.js';
export type * from './public/explanation.js';
export type * from './public/options.js';
export type {
  CardMiss,
  CurrentWait,
  Holder,
  Holders,
  LimitRef,
  LimitSource,
  NodeCause,
  NodeMiss,
  PreemptionFailure,
  Shortage,
  WaitCause,
  WaitObstacle,
  WaitReason,
  WaitTimes,
} from './public/reasons.js';
export { RUNS_PER_USER } from './public/run-times.js';
export type * from './public/run-times.js';
export type * from './public/shares.js';
export type * from './public/stopwatch.js';
export { keysOf } from './public/task-keys.js';
export type * from './public/views.js';

// The engine's second face, for the rest of Allot alone: copies of its state, and what they say of the future.
export { copyInParts, EngineCopy } from '../copy/copying.js';
export { restoreEngine } from '../copy/restore.js';
export type { CopyPart } from '../copy/saved.js';
export { approximateStarts, type Approximation } from './approximate/index.js';
export { surveyRules, type RuleVerdicts } from './frozen-rules.js';
export { freshStarts, hopelessnessIn, isWaitingIn, sizeOf, versionOf } from './fast-path.js';
export {
  nameOf,
  type Basis,
  type Finding,
  type Follower,
  type BackendOptions,
  type Outlook,
  type Subject,
} from './model.js';
export { Projection } from './projection.js';
export { basesOf } from './run-times.js';

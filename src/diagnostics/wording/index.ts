// The one place where reasons for waiting are put into words.
export { describeChange, describeChanges } from './changes.js';
export { renameJobs, withoutRivalUsers } from './redaction.js';
export { headlineOf, headlineOfDryRun } from './headlines.js';
export {
  DEPENDENCIES_NAMED,
  ENGINE_OBSTACLE_KINDS,
  nameJobs,
  summariseObstacle,
  wordObstacle,
  type Obstacle,
} from './obstacles.js';
export { notesOnPast } from './past.js';
export { describeBacklog, describePreemptionFailure, describeReason } from './reasons.js';
export {
  describeGang,
  jobsNamedIn,
  reportOn,
  type ReportInput,
  type Tasks,
  type ObstacleReport,
  type Report,
  type TasksReport,
} from './report.js';
export { UNNAMED_JOB, type JobFacts, type WordingContext } from './context.js';
export { sentence } from './sentence.js';
export { wordStart, type StartEstimate, type StartOutlooks } from './starts.js';
export { count } from './units.js';

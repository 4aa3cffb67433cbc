/** The most that a job may be. docs/limits.md states these. */
export const JOB_LIMITS = {
  /** Linux starts no program with a longer argument or `NAME=VALUE`. */
  argumentBytes: 128 * 1024 - 1,
  arguments: 100_000,
  variables: 10_000,
  pathBytes: 4095,
  scriptBytes: 1024 * 1024,
  nameLength: 256,
  queueLength: 4200,
  resourceTypes: 64,
  gpuModels: 64,
  tasks: 100_000,
  /** As high as Slurm can be set to allow. */
  taskIndex: 4_000_000,
  /** Room for every task of the largest array to be named singly. */
  indexListLength: 800_000,
  /** They all start in one turn of the event loop. */
  gangTasks: 4096,
  dependencies: 1000,
  retries: 100,
  timeLimitMs: 3650 * 86_400_000,
  jobsPerBatch: 10_000,
  /** Each job of a batch stores its own copy of the environment and the script. */
  batchBytes: 256 * 1024 * 1024,
  /** Holds, releases, updates and cancellations of single tasks. The whole job can always be cancelled. */
  changes: 1000,
  /** Each is held in memory until its job ends. */
  liveTasksPerUser: 1_000_000,
} as const;

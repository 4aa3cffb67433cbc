// The tables as they are after the last migration. Times are Unix milliseconds.
import type { Generated, Kysely, Selectable } from 'kysely';
import type { JobOutcome, JobState } from '../../../jobs/model/states.js';
import type { StopCause } from '../keeper/protocol.js';

type Json = string;
type Flag = 0 | 1;

interface JobTable {
  id: Generated<number>;
  name: string | null;
  user: string;
  /** The user's uid, gid and groups at submission. */
  account: Json;
  requested_queue: string | null;
  priority: number;
  resources: Json;
  task_count: number;
  is_gang: Flag;
  /** As asked for. */
  time_limit_ms: number | null;
  after_jobs: Json;
  retries: number;
  requeue: Flag;
  submitted_at: number;

  queue: string;
  /** After the queue's default and maximum: as of the latest start or, before any, of submission. */
  granted_time_limit_ms: number | null;
  /** Once set, no task starts again, and each that is left without a final attempt has this outcome. */
  halted_as: JobOutcome | null;
  message: string | null;
  ended_at: number | null;

  // These follow from the attempts, and are kept here so that a listing need not read them.
  state: JobState;
  task_states: Json;
  started_at: number | null;
  exit_code: number | null;
}

/** Apart from `jobs`, since it is large and never changes, and that row is rewritten as each task starts and ends. */
interface CommandTable {
  job_id: number;
  command: Json;
  cwd: string;
  env: Json;
}

/** A task has no row of its own: it is what its last attempt says, so an array of any size is stored at once. */
interface AttemptTable {
  job_id: number;
  task: number;
  number: number;
  /** Its name at the keeper. */
  run_id: string;
  boot_id: string;
  gpus: Json;
  started_at: number;
  time_limit_ms: number | null;
  stop_cause: StopCause | null;
  ended_at: number | null;
  outcome: JobOutcome | null;
  exit_code: number | null;
  signal: string | null;
  message: string | null;
  /** Whether its outcome is the task's. */
  is_final: Flag;
  /** In a gang, an attempt is final until the last of its round has ended. This is when all then returned to the queue. */
  returned_at: number | null;
}

interface UserTable {
  name: string;
  uid: number;
  /** SHA-256 in hex. */
  token_hash: string;
  added_at: number;
  /** The address last left in the user's home. */
  address: string | null;
}

interface SettingTable {
  name: 'drained';
  value: Json;
}

export interface Tables {
  jobs: JobTable;
  commands: CommandTable;
  attempts: AttemptTable;
  users: UserTable;
  settings: SettingTable;
}

export type Db = Kysely<Tables>;
export type JobRow = Selectable<JobTable>;
export type CommandRow = Selectable<CommandTable>;
export type AttemptRow = Selectable<AttemptTable>;
export type UserRow = Selectable<UserTable>;

// The tables as they are after the last migration. Times are Unix milliseconds.
import type { Generated, Kysely, Selectable } from 'kysely';
import type { JobOutcome, JobState, StopCause } from '../model/states.js';

type Json = string;

/** The JSON columns are the fields of a `JobRecord` with the same names. */
interface JobTable {
  id: Generated<number>;
  user: string;
  account: Json;
  submitted_at: number;
  options: Json;
  changes: Json;
  status: Json;
  /** The client's name for the request that made it, and a digest of that request. */
  idempotency_key: string | null;
  request_digest: string | null;
  // These repeat parts of the status, for the indexes.
  queue: string;
  state: JobState;
  ended_at: number | null;
}

/** A job's `Launch`. It is apart from `jobs`, whose row is rewritten as each task starts and ends. */
interface CommandTable {
  job_id: number;
  command: Json;
  cwd: string;
  env: Json;
  other_fields: Json;
  /** The input itself is not kept, so such a job cannot be retried. */
  has_had_input: Generated<0 | 1>;
}

/** A task has no row of its own: it is what its last attempt says, so an array of any size is stored at once. */
interface AttemptTable {
  job_id: number;
  task: number;
  number: number;
  node: string;
  run_id: string;
  boot_id: string;
  gpus: Json;
  devices: Json;
  started_at: number;
  time_limit_ms: number | null;
  stop_cause: StopCause | null;
  ended_at: number | null;
  outcome: JobOutcome | null;
  exit_code: number | null;
  signal: string | null;
  message: string | null;
  is_final: 0 | 1;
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
  name: 'drained' | 'drained-gpus';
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
export type AttemptRow = Selectable<AttemptTable>;
export type UserRow = Selectable<UserTable>;

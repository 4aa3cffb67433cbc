// The tables as they are after the last migration. Times are Unix milliseconds.
import type { AllocationOutcome, RunOutcome } from '../model.js';
import type { TimelineTables } from '../timeline/tables.js';

type Json = string;
type Flag = 0 | 1;

interface Recounted {
  /** The generation in which the back end last vouched for it. One that is open and of an earlier is closed. */
  seen: number;
}

/** It has one row. */
export interface StateRow {
  created_at: number;
  /** The one server that may write. */
  writer: string | null;
  /** How many recounts have begun. */
  generation: number;
  /** All that happened before this is here. */
  complete_until: number;
  /** Records that were dropped. */
  lost: number;
  last_run: number;
}

export interface RunRow extends Recounted {
  id: number;
  application: string;
  origin: string;
  name: string | null;
  user_name: string;
  group_name: string;
  group_names: Json;
  partition_name: string;
  queue: string;
  /** Who may see it goes by this. Empty on the local back end. */
  namespace: string;
  tags: Json;
  priority: number;
  submitted_at: number;
  started_at: number | null;
  ended_at: number | null;
  outcome: RunOutcome | null;
  exit_code: number | null;
  message: string | null;
  states: Json;
  changes: Json | null;
  allocations: number;
  /** These two are a `RunningTime`. Placeholders do not count. */
  ran_ms: number;
  running_since: number | null;
  /** What it takes to keep those up to date: see `running-time.ts`. Null once it has ended. */
  spans: Json | null;
  /** What the run as a whole waited for, as a `WaitAccount`. Null where release 0.1.0 recorded it. */
  wait_account: Json | null;
  /** These two are of the task that waited longest. */
  waited_ms: number;
  waits: Json;
  /** These two are of its closed allocations. See `totals.ts`. */
  used: Json;
  lost_to_preemption: Json;
  /** When its last task ended, and whether all have succeeded. */
  latest_end: Json | null;
  /** These two are for a replay, and null where they are not known. */
  request: Json | null;
  admitted_at: number | null;
}

export interface AllocationRow extends Recounted {
  run_id: number;
  number: number;
  identity: string;
  ask_key: string;
  attempt: number;
  name: string | null;
  node: string;
  resources: Json;
  is_placeholder: Flag;
  priority: number;
  time_limit_ms: number | null;
  asked_at: number;
  started_at: number;
  /** Set if it was resized at `started_at`. Its wait and its start are counted with its first size. */
  first_started_at: number | null;
  ended_at: number | null;
  /** See `spans.ts`. */
  span: number;
  outcome: AllocationOutcome | null;
  exit_code: number | null;
  waits: Json | null;
  preempted_for: Json | null;
  /** These two are for a replay, and null where they are not known. */
  request: Json | null;
  held_ms: number | null;
}

/** What the closed allocations of one user, group, queue and namespace add up to in one UTC day. */
export interface UsageDayRow {
  /** Since 1970. */
  day: number;
  user_name: string;
  group_name: string;
  queue: string;
  namespace: string;
  used: Json;
  lost_to_preemption: Json;
  preemptions: number;
  waits: Json;
}

/** A stretch of time in which a node did not change. */
export interface NodeRow extends Recounted {
  name: string;
  started_at: number;
  ended_at: number | null;
  partition_name: string;
  capacity: Json;
  is_drained: Flag;
  traits: Json | null;
}

export interface ConfigurationRow {
  started_at: number;
  checksum: string;
  content: string;
}

/** What ran in the whole cluster at one moment. */
export interface SampleRow {
  taken_at: number;
  applications: number;
  containers: number;
}

export interface Tables extends TimelineTables {
  history_state: StateRow;
  runs: RunRow;
  allocations: AllocationRow;
  usage_days: UsageDayRow;
  nodes: NodeRow;
  configurations: ConfigurationRow;
  samples: SampleRow;
}

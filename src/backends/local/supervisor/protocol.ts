// What the server and the supervisor tell each other. A supervisor outlives upgrades, so a later server must still speak this.
import type { StopCause } from '../../../jobs/model/states.js';
import type { TaskInput } from '../../../jobs/service.js';
import type { Identity } from '../programs.js';

export const PROTOCOL_VERSION = 2;

/** These are inside the data directory, which is the supervisor's working directory. */
export const RUN_DIRECTORY = 'run';
/** The name that version 1 gave it, so that a server finds a supervisor of any release. */
export const SOCKET_NAME = 'keeper.sock';
/** Where the socket of a supervisor of version 1 is moved to, while that supervisor sees its last tasks out. */
export const PREDECESSOR_SOCKET_NAME = 'keeper-1.sock';

/** One command to start. */
export interface Launch {
  readonly command: readonly string[];
  readonly cwd: string;
  readonly env: Readonly<Record<string, string>>;
  readonly graceMs: number;
  readonly umask: number;
  /** It is run in place of the command's first word. */
  readonly batchScript?: string | undefined;
  readonly output?: OutputFile | undefined;
  readonly errorOutput?: OutputFile | undefined;
  readonly input?: 'pipe' | 'terminal' | undefined;
  readonly terminalSize?: TerminalSize | undefined;
  /** Sent this long before the time limit, and at a preemption. */
  readonly warning?: { readonly signal: NodeJS.Signals; readonly beforeMs: number } | undefined;
}

export interface OutputFile {
  readonly path: string;
  readonly makesDirectory: boolean;
  readonly truncates: boolean;
}

export type TerminalSize = NonNullable<TaskInput['size']>;

export interface RunOrder {
  /** Unique to one attempt at one task. However often an order is repeated, its command starts at most once. */
  readonly id: string;
  readonly launch: Launch;
  readonly user: Identity;
  /** Entries of the environment that tell this attempt's processes from others. */
  readonly marks: readonly string[];
  /** The boot in which it was first ordered. After another, the lack of a record does not prove that it never ran. */
  readonly bootId: string;
  readonly logPath: string;
  readonly logLimitBytes: number;
  readonly timeLimitMs: number | null;
  readonly stop: StopCause | null;
}

export interface RunResult {
  /**
   * `exited` if it ended by itself, `unstarted` if its command could not be run, and `shut-down` if it exited with 0 as
   * the machine shut down.
   */
  readonly ending: 'exited' | 'unstarted' | 'lost' | 'shut-down' | StopCause;
  /** 128 + n for a signal. */
  readonly exitCode: number | null;
  readonly signal: string | null;
  /** Absent if the supervisor does not know. */
  readonly startedAt?: number | undefined;
  /** Of a lost task, when it was last known to be alive, or 0 if it never was. */
  readonly endedAt: number;
}

/** Why a task cannot start for now. */
export interface Obstacle {
  /** The system's, such as `ENOSPC`, or empty. */
  readonly code: string;
  readonly message: string;
}

export type RelayRequest =
  { readonly kind: 'read'; readonly offset: number } | ({ readonly kind: 'write' } & TaskInput);

export interface RelayAnswer {
  /** Where the next request of the same kind goes on. */
  readonly offset: number;
  /** What a read has got of the terminal's output. */
  readonly base64: string;
  readonly isOpen: boolean;
}

export type ToSupervisor =
  | { readonly kind: 'run'; readonly order: RunOrder }
  | { readonly kind: 'stop'; readonly id: string; readonly cause: StopCause }
  | { readonly kind: 'limit'; readonly id: string; readonly timeLimitMs: number | null }
  | { readonly kind: 'relay'; readonly id: string; readonly ref: number; readonly request: RelayRequest }
  /** The task takes input, and its client has gone. */
  | { readonly kind: 'abandon'; readonly id: string }
  /** The result is in the database. */
  | { readonly kind: 'forget'; readonly id: string }
  /** Every attempt that the server cares about has been ordered on this connection. */
  | { readonly kind: 'sync' };

export type FromSupervisor =
  | { readonly kind: 'hello'; readonly version: number; readonly pid: number }
  /** The command has not run. The supervisor tries again every second while it has a server. */
  | { readonly kind: 'postponed'; readonly id: string; readonly obstacle: Obstacle }
  | { readonly kind: 'started'; readonly id: string; readonly at?: number | undefined }
  | { readonly kind: 'ended'; readonly id: string; readonly result: RunResult }
  | ({ readonly kind: 'relayed'; readonly ref: number } & RelayAnswer)
  /** Every result that was already known has been sent. */
  | { readonly kind: 'synced' };

// How the supervisor starts a task, whether by itself or through a process that belongs to another user.
import type { Launch, Obstacle, TerminalSize } from './protocol.js';

/** The first process of a task. */
export interface Leader {
  readonly pid: number;
  readonly birth: string;
}

/** Of the files that a job names for its output. */
export interface FileSizes {
  readonly output?: number | undefined;
  readonly error?: number | undefined;
}

export interface TaskExit {
  /** `stopped` if the first process was still running when it was told to stop. */
  readonly how: 'exited' | 'stopped' | 'unstarted';
  /** 128 + n for a signal. */
  readonly exitCode: number;
  readonly signal: string | null;
  /** The first process caught, ignored or blocked TERM when it ended. */
  readonly survivesTerm: boolean;
  /** How long the other processes outlived the first. */
  readonly lingeredMs: number;
  readonly sizes: FileSizes;
}

export interface TaskObserver {
  started(leader: Leader, sizes: FileSizes): void;
  /**
   * The command has not run for a shortage of descriptors, memory or processes, and nothing else will be reported.
   * A launcher fails the task instead: its user can cause that at will, and must not hold room unbilled.
   */
  postponed?(obstacle: Obstacle): void;
  /** The machine may be shutting down. */
  parentGotTerm(): void;
  /** No more is read from the task until `resume` is called. */
  output(bytes: Buffer, resume: () => void): void;
  /** The last input is in the task's pipe or terminal, unless the task has closed that. */
  inputTaken(isOpen: boolean): void;
  /** None of its processes is left, and all its output has been delivered. */
  ended(exit: TaskExit): void;
  /** Its parent is gone, so its end will never be reported. It may still be running. */
  orphaned(): void;
}

export type TaskCommand =
  /** TERM, the grace period, then KILL. With `warnsFirst`, most of that period lies between the warning and TERM. */
  | { readonly kind: 'stop'; readonly warnsFirst: boolean }
  /** While the warning is due, the task gets it as soon as one of its processes handles it. */
  | { readonly kind: 'warn'; readonly isDue: boolean }
  | { readonly kind: 'input'; readonly base64: string; readonly isLast: boolean }
  | { readonly kind: 'resize'; readonly size: TerminalSize };

export interface TaskHandle {
  tell(command: TaskCommand): void;
}

/** Its message is for the task's log. */
export class CannotStart extends Error {}

export type FromLauncher = { readonly id: string } & (
  | { readonly kind: 'started'; readonly leader: Leader; readonly sizes: FileSizes }
  | { readonly kind: 'taken'; readonly isOpen: boolean }
  | { readonly kind: 'term' }
  | { readonly kind: 'output'; readonly base64: string }
  | { readonly kind: 'ended'; readonly exit: TaskExit }
);

export type ToLauncher = { readonly id: string } & (
  | { readonly kind: 'launch'; readonly launch: Launch }
  /** A terminal's output waits for this after each piece, since its client may be slow. */
  | { readonly kind: 'resume' }
  | TaskCommand
);

/** A line from Allot itself in a task's log. */
export function notice(text: string): Buffer {
  return Buffer.from(`allot: ${text}\n`);
}

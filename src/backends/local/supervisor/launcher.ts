// How the supervisor starts a task, whether by itself or through a process that belongs to another user.
import type { Launch, Obstacle } from './protocol.js';

/** The first process of a task. */
export interface Leader {
  readonly pid: number;
  readonly birth: string;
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
}

export interface TaskObserver {
  started(leader: Leader): void;
  /**
   * The command has not run for a shortage of descriptors, memory or processes, and nothing else will be reported.
   * A launcher fails the task instead: its user can cause that at will, and must not hold room unbilled.
   */
  postponed?(obstacle: Obstacle): void;
  /** The machine may be shutting down. */
  parentGotTerm(): void;
  /** No more is read from the task until `resume` is called. */
  output(bytes: Buffer, resume: () => void): void;
  /** None of its processes is left, and all its output has been delivered. */
  ended(exit: TaskExit): void;
  /** Its parent is gone, so its end will never be reported. It may still be running. */
  orphaned(): void;
}

export interface TaskHandle {
  /** TERM, the grace period, then KILL. */
  stop(): void;
}

export type FromLauncher = { readonly id: string } & (
  | { readonly kind: 'started'; readonly leader: Leader }
  | { readonly kind: 'term' }
  | { readonly kind: 'output'; readonly base64: string }
  | { readonly kind: 'ended'; readonly exit: TaskExit }
);

export type ToLauncher = { readonly id: string } & (
  { readonly kind: 'launch'; readonly launch: Launch } | { readonly kind: 'stop' }
);

/** A line from Allot itself in a task's log. */
export function notice(text: string): Buffer {
  return Buffer.from(`allot: ${text}\n`);
}

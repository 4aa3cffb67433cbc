import type { ApplicationFacts, EngineEvent } from '../../engine/index.js';
import type { DiagnosticLevel } from '../settings.js';

/** Something that only the runtime or a back end knows of, such as a refused reload or a task that failed. */
export interface Notice {
  readonly kind: 'notice';
  readonly at: number;
  readonly level: DiagnosticLevel;
  /** Every user may read it, so it holds no command, path or environment. */
  readonly message: string;
  readonly application?: Pick<ApplicationFacts, 'id' | 'user' | 'queue'>;
  readonly key?: string;
  readonly node?: string;
  /** Where there is no application to name one. */
  readonly user?: string;
}

export type DiagnosticEvent = EngineEvent | Notice;

export const RANK = { debug: 0, info: 1, warn: 2, error: 3 } as const satisfies Record<DiagnosticLevel, number>;
export type Rank = (typeof RANK)[DiagnosticLevel];

/** This runs for every event, so the commonest kinds come first. */
export function rankOf(event: DiagnosticEvent): Rank {
  switch (event.kind) {
    case 'ask-added':
      return RANK.debug;
    case 'allocated':
    case 'blocked':
      return RANK.info;
    case 'released':
      return event.cause === 'node-removed' || event.cause === 'timeout' ? RANK.warn : RANK.info;
    case 'application-state':
      if (event.state === 'Rejected' || event.state === 'Failed') return RANK.error;
      return event.state === 'Failing' || event.state === 'Resuming' ? RANK.warn : RANK.debug;
    case 'ask-withdrawn':
    case 'application-submitted':
    case 'tracker-added':
    case 'tracker-removed':
    case 'unreserved':
    case 'foreign-added':
    case 'foreign-removed':
      return RANK.debug;
    case 'application-placed':
    case 'application-left':
    case 'ask-resized':
    case 'reserved':
    case 'preemption-failed':
    case 'node-added':
    case 'node-resized':
    case 'node-removed':
    case 'node-drained':
    case 'node-undrained':
    case 'queue-added':
    case 'queue-changed':
    case 'queue-draining':
    case 'queue-removed':
    case 'configuration-loaded':
      return RANK.info;
    case 'preempted':
    case 'ask-timed-out':
    case 'placeholder-too-small':
    case 'queue-shrunk':
      return RANK.warn;
    case 'ask-rejected':
    case 'node-rejected':
      return RANK.error;
    case 'notice':
      return RANK[event.level];
  }
}

/** The fields by which events of any kind say what they are about. */
interface Subject {
  readonly kind: DiagnosticEvent['kind'];
  readonly application?: Notice['application'];
  readonly ask?: { readonly application: string; readonly key: string };
  readonly key?: string;
  readonly queue?: string;
  readonly node?: string;
  readonly reason?: { readonly kind: string; readonly node?: string };
  readonly user?: string;
  readonly holder?: 'user' | 'group';
  readonly name?: string;
}

export const applicationOf = (event: Subject): string | undefined => event.application?.id ?? event.ask?.application;
export const requestOf = (event: Subject): string | undefined => (event.application ? event.key : event.ask?.key);
export const queueOf = (event: Subject): string | undefined => event.application?.queue ?? event.queue;
export const nodeOf = (event: Subject): string | undefined => event.node ?? event.reason?.node;
export const userOf = (event: Subject): string | undefined =>
  event.application?.user ?? event.user ?? (event.holder === 'user' ? event.name : undefined);

import type { DiagnosticLevel } from '../settings.js';
import { applicationOf, nodeOf, queueOf, RANK, rankOf, userOf, type DiagnosticEvent } from './event.js';

export interface RecordFilter {
  readonly application?: string;
  /** A full path in lower case: the queue and those below it. */
  readonly queue?: string;
  readonly node?: string;
  readonly user?: string;
  /** This level and those above it. */
  readonly level?: DiagnosticLevel;
  /** Asked last, of those that match the rest. */
  readonly admits?: (event: DiagnosticEvent) => boolean;
}

export function matches(event: DiagnosticEvent, filter: RecordFilter): boolean {
  const { application, queue, node, user, level, admits } = filter;
  return (
    (application === undefined || applicationOf(event) === application) &&
    (node === undefined || nodeOf(event) === node) &&
    (user === undefined || userOf(event) === user) &&
    (level === undefined || rankOf(event) >= RANK[level]) &&
    (queue === undefined || isWithin(queueOf(event) ?? '', queue)) &&
    (admits === undefined || admits(event))
  );
}

export function isWithin(path: string, top: string): boolean {
  return path.startsWith(top) && (path.length === top.length || path[top.length] === '.');
}

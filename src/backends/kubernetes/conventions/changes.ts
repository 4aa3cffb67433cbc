// What users have done to a Job or a pod since they made it. It is kept in an annotation, so it outlasts any server.
// Each line is a user's name, a tab and a JSON object, which lets admission check the name without parsing anything.
import { z } from 'zod';
import type { JobAction, JobChange } from '../../../jobs/model/changes.js';
import { parseIndexes } from '../../../jobs/model/indexes.js';
import { JOB_LIMITS } from '../../../jobs/model/limits.js';

/** A later time could not be shown as a date. */
const at = z.int().nonnegative().max(Date.UTC(9999, 0));
const entry = z.union([
  z.object({ at, kind: z.enum(['hold', 'release']) }),
  z.object({ at, kind: z.literal('update'), timeLimitMs: z.int().min(1).max(JOB_LIMITS.timeLimitMs) }),
  // A list with steps could stand for far more ranges than its text is long.
  z.object({ at, kind: z.literal('cancel'), tasks: z.stringFormat('indexes', /^[\d,-]+$/) }),
]);

export const NO_CHANGES: readonly JobChange[] = [];

export const lineOf = (by: string, at: number, action: JobAction): string =>
  `${by}\t${JSON.stringify({ ...action, at })}\n`;

/** A line that cannot be read is passed over, as a later release may have written it. */
export function parseChanges(text: string | undefined): readonly JobChange[] {
  if (!text) return NO_CHANGES;
  return text.split('\n', JOB_LIMITS.changes).flatMap((line) => {
    const [by = '', json = ''] = line.split('\t');
    try {
      const change = entry.parse(JSON.parse(json));
      if (change.kind === 'cancel') parseIndexes(change.tasks);
      return { ...change, by: by.slice(0, JOB_LIMITS.nameLength), isByAdministrator: false };
    } catch {
      return [];
    }
  });
}

/** Allot's note on a running pod about the change of time limit that was made at `at`. */
export interface TimeAnswer {
  readonly at: number;
  readonly refusal: string | undefined;
}

export const formatTimeAnswer = ({ at, refusal }: TimeAnswer): string => `${at} ${refusal ?? 'granted'}`;

export function parseTimeAnswer(text = ''): TimeAnswer | undefined {
  const [, at, answer] = /^(\d+) (.{1,500})$/.exec(text) ?? [];
  return at === undefined ? undefined : { at: Number(at), refusal: answer === 'granted' ? undefined : answer };
}

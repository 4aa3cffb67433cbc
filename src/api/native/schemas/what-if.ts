import { z } from 'zod';
import { LIMITS } from '../limits.js';
import { time, wholeNumberText } from './common.js';
import { text, wholeNumber } from '../../../jobs/model/fields.js';

const LONGEST_CONFIGURATION = 2 * 2 ** 20;

const configuration = text(LONGEST_CONFIGURATION).describe('The text of a `queues.yaml`.');
const list = <Item extends z.ZodType>(item: Item): z.ZodReadonly<z.ZodArray<Item>> => z.array(item).readonly();
const byName = z.record(z.string(), z.number()).readonly();

export const configurationText = z.object({ text: z.string(), checksum: z.string() });

export const checkRequest = z.strictObject({ configuration });

export const configurationCheck = z
  .object({
    ok: z.boolean().describe('True if there are only warnings.'),
    findings: list(
      z.object({
        severity: z.enum(['error', 'warning']),
        line: z.int().describe('From 1. Line and column are 0 for a finding about the text as a whole.'),
        column: z.int(),
        path: z.string(),
        message: z.string(),
      }),
    ),
  })
  .meta({ id: 'ConfigurationCheck' });

export const whatIfRequest = z.strictObject({
  configuration,
  since: wholeNumber(0, LIMITS.latestTime).optional().describe('Default: 7 days before `until`.'),
  until: wholeNumber(0, LIMITS.latestTime).optional().describe('Not included. Default: now.'),
});

const experience = z.object({
  meanWaitSeconds: z.number(),
  p95WaitSeconds: z.number(),
  maxWaitSeconds: z.number(),
  preemptions: z.int(),
});

const figures = experience.extend({
  jobs: z.int().describe('Those that ran.'),
  neverRan: z.int(),
  medianWaitSeconds: z.number(),
  meanBoundedSlowdown: z.number(),
  timedOut: z.int(),
  coreSeconds: z.number(),
  hours: byName.describe('By resource type: core-hours for `vcore`, GiB-hours for bytes.'),
  utilization: byName.describe('By resource type, from 0 to 1.'),
  waitSecondsByReason: byName,
});

const namedFigures = figures.extend({ name: z.string() });
const tally = z.object({ reason: z.string(), count: z.int(), examples: list(z.string()) });

export const replayReport = figures
  .extend({
    since: time,
    until: time,
    queues: list(namedFigures),
    users: list(namedFigures),
    neverRanReasons: list(tally),
    timeline: list(z.object({ at: time, waitingJobs: z.number(), utilization: byName })),
    notes: list(z.string()),
  })
  .meta({ id: 'ReplayReport' });

export const whatIfChange = z
  .object({
    name: z.string().describe('A user, or the queue that the jobs have under the present configuration.'),
    verdict: z.enum(['gains', 'loses', 'same']),
    jobs: z.int().describe('Those that run under both configurations. The waits are theirs.'),
    jobsSooner: z.int(),
    jobsLater: z.int(),
    jobsNewlyRun: z.int(),
    jobsNoLongerRun: z.int(),
    before: experience,
    after: experience,
  })
  .meta({ id: 'WhatIfChange' });

export const whatIf = z
  .object({
    id: z.string(),
    state: z.enum(['running', 'done', 'failed']),
    progress: z.number().describe('From 0 to 1.'),
    startedAt: time,
    since: time,
    until: time,
    configuration,
    message: z.string().nullable().describe('Why it failed.'),
    result: z
      .object({
        present: replayReport,
        proposed: replayReport,
        queues: list(whatIfChange).describe('From who loses most to who gains most.'),
        users: list(whatIfChange),
        skipped: list(tally).describe('Recorded jobs that were left out.'),
      })
      .nullable(),
  })
  .meta({ id: 'WhatIf' });

export const periodQuery = z.strictObject({
  since: wholeNumberText(0, LIMITS.latestTime),
  until: wholeNumberText(0, LIMITS.latestTime),
  after: z
    .string()
    .regex(/^\d{1,15}-\d{1,15}$/, 'must be the `next` of an earlier page')
    .optional(),
});

export const periodPage = z.object({
  next: z.string().nullable(),
  page: z.unknown().describe('For the `allot replay` of the same release alone. Its shape may change.'),
});

export const pastQuery = z.strictObject({
  until: wholeNumberText(0, LIMITS.latestTime),
  halfLifeMs: wholeNumberText(1, Number.MAX_SAFE_INTEGER),
});

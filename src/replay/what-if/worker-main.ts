// The thread that checks a proposed configuration, or replays a period under it. Either can take seconds or more.
import { workerData } from 'node:worker_threads';
import { parseConfiguration, type Configuration, type Finding } from '../../config/index.js';
import { parseReceivedConfiguration } from '../../config/parse.js';
import type { PastUsage } from '../../engine/index.js';
import type { PeriodPage } from '../../history/queries/period.js';
import { changesBetween } from '../figures.js';
import { pastQueriesOf, type PastQuery } from '../history/past-usage.js';
import { RecordedPeriod } from '../history/period.js';
import { Replay, type Outcome } from '../replay.js';
import type { Changes, Report, Tally } from '../report.js';
import { Unreplayable, type Workload } from '../workload.js';

export interface Assignment {
  readonly since: number;
  readonly mostTasks: number;
  /** Shared with the server. Its one number goes from 0 to 1. */
  readonly progress: Float64Array;
}

export interface WhatIfResult extends Changes {
  readonly present: Report;
  readonly proposed: Report;
  readonly skipped: readonly Tally[];
}

const MOST_FINDINGS_OF_A_KIND = 500;
const REPORT_EVERY_MS = 100;
/** Its share of the whole. */
const READING = 0.1;

const assignment = workerData as Assignment;
let period: RecordedPeriod | undefined;
let prepared: { readonly workload: Workload; readonly configurations: readonly Configuration[] };

export function check(text: string): { ok: boolean; findings: Finding[] } {
  const { ok, findings } = parseReceivedConfiguration(text);
  const counts = { error: 0, warning: 0 };
  return { ok, findings: findings.filter(({ severity }) => ++counts[severity] <= MOST_FINDINGS_OF_A_KIND) };
}

export function addPage(page: string): void {
  period ??= new RecordedPeriod(assignment.since, assignment.mostTasks);
  period.add(JSON.parse(page) as PeriodPage);
  assignment.progress[0] = READING * period.progress;
}

export function prepare({ present, proposed }: { present: string; proposed: string }): PastQuery[] {
  const workload = period?.toWorkload();
  period = undefined;
  if (!workload?.jobs.length) throw new Unreplayable('No job that was submitted in this period has started');
  const configurations = [...new Set([present, proposed])].map((text) => {
    const parsed = parseConfiguration(text);
    if (!parsed.ok) throw new Unreplayable('The configuration is refused');
    return parsed.configuration;
  });
  prepared = { workload, configurations };
  return pastQueriesOf(workload, configurations);
}

export function compare(pastUsage: readonly PastUsage[]): WhatIfResult {
  const { workload, configurations } = prepared;
  const outcomes = configurations.map((configuration, index) => {
    const replay = new Replay({ ...workload, pastUsage }, { configuration });
    while (!replay.advance(REPORT_EVERY_MS)) {
      assignment.progress[0] = READING + ((1 - READING) * (index + replay.progress)) / configurations.length;
    }
    return replay.finish();
  });
  const [before, after = before] = outcomes as [Outcome, Outcome?];
  const changes = changesBetween(before.fates, after.fates);
  return { present: before.report, proposed: after.report, ...changes, skipped: workload.skipped };
}

// `allot replay`, once its flags are read.
import { accessSync, constants, existsSync, statSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { Presets, SingleBar } from 'cli-progress';
import type { Command } from 'commander';
import { formatFinding, parseConfiguration, readConfigFile } from '../../config/index.js';
import { escapeControls } from '../../diagnostics/controls.js';
import { count } from '../../diagnostics/wording/index.js';
import { changesBetween } from '../../replay/figures.js';
import { Replay, type Outcome } from '../../replay/replay.js';
import { totalOf } from '../../replay/tallies.js';
import { Unreplayable, type Policy, type Workload } from '../../replay/workload.js';
import { formatUtc } from '../../resources/duration.js';
import { Failure } from '../failure.js';
import { historyLocation } from '../history-location.js';
import { requireOrder, type Period } from '../reports/period.js';
import { DEFAULT_QUEUES } from '../server/configuration.js';
import { note, printLines, toJson } from '../terminal/output.js';
import { readJobsCsv } from './jobs-csv.js';
import { readNodes, type NodesFlag } from './nodes.js';
import { tallyLine, type Comparison, type Result } from './presentation.js';
import { readSource } from './rows.js';
import { looksLikeSwf, readSwf } from './swf.js';
import { reportLines } from './text.js';
import type { Source } from './trace.js';

export interface ReplayOptions extends Period {
  readonly config?: readonly string[];
  readonly nodes?: readonly NodesFlag[];
  readonly history?: string;
  readonly json?: boolean;
  readonly html?: string;
  readonly starts?: string;
}

interface NamedPolicy extends Policy {
  readonly name: string;
}

const REDRAW_MS = 200;
const LINE_EVERY_MS = 5000;
const USUAL_PERIOD_MS = 30 * 86_400_000;

export async function replay(file: string | undefined, options: ReplayOptions, command: Command): Promise<void> {
  try {
    requireWritable(file, options, command);
    const given = await Promise.all((options.config ?? []).map(readPolicy));
    const cluster = options.nodes && (await readNodes(options.nodes));
    const { title, source, policy } =
      file === undefined ? await fromHistory(options, given, command) : await fromFile(file, options);
    if (source.jobs.length === 0) {
      throw new Failure([`There is no job to replay in ${title}`, ...source.skipped.map(tallyLine)].join('\n'));
    }
    const nodes = cluster ? (source.adaptNodes?.(cluster.nodes) ?? cluster.nodes) : source.nodes;
    if (nodes === undefined || nodes.length === 0) {
      throw new Failure(`No nodes are known for ${title}; give them, as in --nodes 10:vcore=32,memory=128Gi`);
    }
    const workload = { ...source, nodes, notes: [...source.notes, ...(cluster?.notes ?? [])] };
    const results = compare(workload, given.length > 0 ? given : [policy ?? defaultPolicy()]);
    await present({ title, skipped: workload.skipped, results }, options);
  } catch (error) {
    throw error instanceof Unreplayable ? new Failure(error.message) : error;
  }
}

interface Origin {
  readonly title: string;
  readonly source: Source;
  /** For when no configuration is given. */
  readonly policy?: NamedPolicy | undefined;
}

async function fromFile(path: string, { since = -Infinity, until = Infinity }: Period): Promise<Origin> {
  const text = await readSource(path);
  const whole = looksLikeSwf(path, text) ? readSwf(path, text) : readJobsCsv(path, text);
  const jobs = whole.jobs.filter(({ arrivesAt }) => arrivesAt >= since && arrivesAt < until);
  const left = whole.jobs.length - jobs.length;
  const [first, last] = [whole.jobs[0], whole.jobs.at(-1)].map((job) => formatUtc(job?.arrivesAt ?? 0));
  if (left > 0 && jobs.length === 0) throw new Failure(`The jobs of ${path} are from ${first} to ${last}, in UTC`);
  const notes = left === 0 ? whole.notes : [...whole.notes, `The period leaves out ${count(left, 'job')}.`];
  return { title: path, source: { ...whole, jobs, notes } };
}

function defaultPolicy(): NamedPolicy {
  const parsed = parseConfiguration(DEFAULT_QUEUES);
  if (!parsed.ok) throw new Error('the default configuration is refused');
  return { name: 'default', configuration: parsed.configuration };
}

async function fromHistory(options: ReplayOptions, given: readonly Policy[], command: Command): Promise<Origin> {
  const { readHistory } = await import('./history.js');
  const { until = Date.now() } = options;
  const { since = Math.max(0, until - USUAL_PERIOD_MS) } = options;
  requireOrder({ since, until }, command);
  const { workload, policy } = await readHistory({ since, until }, given, command);
  const title = `the history from ${formatUtc(since)} to ${formatUtc(until)} UTC`;
  return { title, source: workload, policy: policy && { name: 'recorded', ...policy } };
}

async function readPolicy(path: string): Promise<NamedPolicy> {
  const result = await readConfigFile(path);
  const findings = result.findings.map((finding) => formatFinding(path, finding));
  if (!result.ok) throw new Failure(['The configuration is refused', ...findings].join('\n'));
  findings.forEach(note);
  return { name: path, configuration: result.configuration };
}

/** Before the work, so that a long replay is not lost to a mistyped path. */
function requireWritable(file: string | undefined, options: ReplayOptions, command: Command): void {
  const { html, starts, history, config = [], nodes = [] } = options;
  const stores = [false, true].map((kubernetes) => historyLocation({ history, kubernetes }, command));
  const taken = [file, ...stores, ...config, ...nodes].flatMap((path) =>
    typeof path === 'string' ? [resolve(path)] : [],
  );
  for (const path of [html, starts].filter((each) => each !== undefined)) {
    if (taken.includes(resolve(path)))
      throw new Failure(`${path} is named twice or is the history, and would be overwritten`);
    taken.push(resolve(path));
    const found = statSync(path, { throwIfNoEntry: false });
    if (found?.isDirectory()) throw new Failure(`${path} is a directory; name a file in it`);
    if (!existsSync(dirname(path))) throw new Failure(`${path} cannot be written: its directory does not exist`);
    accessSync(found ? path : dirname(path), constants.W_OK);
  }
}

function compare(workload: Workload, policies: readonly NamedPolicy[]): Result[] {
  const outcomes = policies.map((policy) => ({ name: policy.name, ...runWithProgress(workload, policy) }));
  return outcomes.map((outcome, index) => ({
    ...outcome,
    changes: index === 0 ? undefined : changesBetween(outcomes[0]?.fates ?? [], outcome.fates),
  }));
}

/** A terminal gets a bar, and a log gets a line now and then. A short replay shows nothing. */
function runWithProgress(workload: Workload, policy: NamedPolicy): Outcome {
  const run = new Replay(workload, policy);
  while (!process.stderr.isTTY && !run.advance(LINE_EVERY_MS)) {
    note(`Replaying under ${policy.name}: ${Math.floor(run.progress * 100)}%`);
  }
  if (run.advance(REDRAW_MS)) return run.finish();
  const format = '{bar} {percentage}%  {value} of {total} jobs  {name}';
  const bar = new SingleBar({ format, barsize: 30, clearOnComplete: true, linewrap: true }, Presets.shades_classic);
  const total = workload.jobs.length;
  bar.start(total, 0, { name: escapeControls(policy.name) });
  try {
    do bar.update(Math.round(run.progress * total));
    while (!run.advance(REDRAW_MS));
  } finally {
    bar.stop();
  }
  return run.finish();
}

async function present(comparison: Comparison, { json, html, starts }: ReplayOptions): Promise<void> {
  const { results, skipped } = comparison;
  if (!json) printLines(reportLines(comparison));
  for (const { name, report, changes } of json ? results : []) {
    const { queues, users, timeline, ...overall } = report;
    const counts = { skipped: totalOf(skipped), skippedReasons: skipped };
    process.stdout.write(`${toJson({ config: name, ...overall, ...counts, queues, users, changes, timeline })}\n`);
  }
  if (json && skipped.length > 0) note(['Some jobs were skipped:', ...skipped.map(tallyLine)].join('\n'));
  if (html !== undefined) writeFileSync(html, (await import('./page.js')).pageOf(comparison));
  if (starts !== undefined) writeFileSync(starts, (await import('./starts-csv.js')).startsCsv(results));
}

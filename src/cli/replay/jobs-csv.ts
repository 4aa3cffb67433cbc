// Reads a CSV file of jobs. docs/replay.md describes its columns.
import { REPLAY_LIMITS, type Job } from '../../replay/workload.js';
import { GPU } from '../../resources/gpus.js';
import { Mistyped, readSpan } from '../../resources/typed.js';
import { fullQueuePath } from '../../runtime/queue-names.js';
import { BadRow, GPU_COLUMNS, readRows, type Layout, type Row } from './rows.js';
import { SECONDS, SubmissionTimes } from './submission-times.js';
import { LONGEST_DAYS, named, TraceRows, UNKNOWN_USER, type Source } from './trace.js';

const LAYOUT: Layout = {
  columns: {
    job: ['id', 'job_id'],
    submitted: ['submit', 'submit_time', 'submitted_at'],
    runtime: ['duration', 'elapsed'],
    time_limit: ['limit'],
    user: [],
    groups: ['group'],
    queue: [],
    priority: [],
    array: ['tasks'],
    gang: [],
    topology: [],
    after: [],
    ...GPU_COLUMNS,
  },
  prefixes: [],
  isHeader: (columns) => columns.includes('submitted') && columns.includes('runtime'),
  wanted: 'a CSV of jobs needs the columns submitted and runtime, and a log in SWF has 18 numbers a line',
};

const ONE_CORE = { vcore: 1000 };

export function readJobsCsv(path: string, text: string): Source {
  const rows = new TraceRows(path);
  let count = 0;
  const clock = new SubmissionTimes();
  const notes = readRows(path, text, LAYOUT, (row) =>
    rows.add(row.line, () => jobOf(row, String(++count), rows, clock)),
  );
  return rows.toSource(undefined, [...notes, ...clock.doubtsAbout(path)]);
}

function jobOf(row: Row, number: string, earlier: TraceRows, clock: SubmissionTimes): Job {
  row.requireWidth();
  const arrivesAt = row.value('submitted', (cell) => clock.read(cell));
  const runMs = row.value('runtime', readLength);
  if (arrivesAt === undefined) throw new BadRow('submitted is empty');
  if (runMs === undefined) throw new BadRow('runtime is empty, as for a job that never started');
  const size = row.wholeNumber('gang', 0, REPLAY_LIMITS.tasksPerJob) || undefined;
  const array = row.wholeNumber('array', 1, REPLAY_LIMITS.tasksPerJob);
  if (size !== undefined && (array ?? 1) !== 1 && array !== size) throw new BadRow('it is both an array and a gang');
  const resources = row.resources();
  const namesCores = row.value('resource:vcore', String) !== undefined;
  const gpuMemoryBytes = row.gpuMemoryBytes();
  const request = {
    resources: namesCores && Object.keys(resources).length > 0 ? resources : { ...ONE_CORE, ...resources },
    // An export may give the model of the node for a job that used none of its GPUs.
    gpuModels: GPU in resources || gpuMemoryBytes !== undefined ? row.gpuModels() : undefined,
    gpuMemoryBytes,
    priority: row.wholeNumber('priority', -(2 ** 31), 2 ** 31 - 1),
    timeLimitMs: row.value('time_limit', (cell) => (/^unlimited$/i.test(cell) ? 0 : readLength(cell))) || undefined,
    gang: size === undefined ? undefined : { name: 'gang', size, topology: row.text('topology') },
  };
  const after = listIn(row.text('after'));
  const missing = after?.find((id) => !((earlier.find(id)?.arrivesAt ?? Infinity) <= arrivesAt));
  if (missing !== undefined)
    throw new BadRow('after: Name jobs of earlier rows that were not skipped or submitted later.', missing);
  const queue = row.text('queue');
  const application = {
    id: row.text('job') ?? number,
    user: named('user', row.text('user') ?? UNKNOWN_USER),
    groups: listIn(row.text('groups'))?.map((group) => named('group', group)),
    queue: queue?.includes('.') ? fullQueuePath(queue) : queue,
    submittedAt: arrivesAt,
  };
  return { application, arrivesAt, after, tasks: [{ count: size ?? array ?? 1, request, runsMs: [runMs] }] };
}

function listIn(text: string | undefined): string[] | undefined {
  return text?.split(/[\s,;]+/).filter(Boolean);
}

/** Seconds, `1h30m`, or `2-01:30:00` as Slurm writes it. */
function readLength(text: string): number {
  const clock = /^(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$/.exec(text);
  const withUnits = clock ? `${clock[1] ?? 0}d${clock[2]}h${clock[3]}m${clock[4]}s` : text.replaceAll(' ', '');
  // A month or a minute, and minutes or hours before one colon: neither is guessed.
  if (!SECONDS.test(text) && !/^([\d.]+(ms|[dhms]))+$/.test(withUnits)) {
    throw new Mistyped('Use seconds, or a length such as 90s, 1h30m or 01:30:00.');
  }
  return readSpan(SECONDS.test(text) ? `${text}s` : withUnits, 0, LONGEST_DAYS);
}

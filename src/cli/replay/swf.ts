// Reads the Standard Workload Format of the Parallel Workloads Archive. Its jobs ask for a number of processors and do
// not care which, so the machine is one node and a job is one task, and a large job costs no more than a small one.
import { REPLAY_LIMITS, type Job, type NodeChange } from '../../replay/workload.js';
import { BadRow, linesOf } from './rows.js';
import { LONGEST_DAYS, named, TraceRows, UNKNOWN_USER, type Source } from './trace.js';

const COLUMNS = 18;
const CORE = 1000;
/** A job of several processors is still a whole gang, which gets a planned start even where backfill is off. */
const WHOLE_GANG = { name: 'gang', size: 1 };
const LINES_LOOKED_AT = 1000;
/** The end of the year 9999. */
const LATEST_SECOND = 253_402_300_799;

export function looksLikeSwf(path: string, text: string): boolean {
  if (/\.(swf|csv|tsv)$/i.test(path)) return /\.swf$/i.test(path);
  let seen = 0;
  for (const line of linesOf(text)) {
    if (line.length < 1000 && /^(-?[\d.]+\s+){17}-?[\d.]+$/.test(line.trim())) return true;
    if (++seen > LINES_LOOKED_AT) break;
  }
  return false;
}

export function readSwf(path: string, text: string): Source {
  const rows = new TraceRows(path);
  const stated = (name: string): number => Number(new RegExp(`; *${name} *:\\s*(\\d+)`, 'i').exec(text)?.[1] ?? 0);
  const startsAt = stated('UnixStartTime');
  let number = 0;
  for (const line of linesOf(text)) {
    number++;
    const content = line.split(';', 1)[0]?.trim();
    if (content) rows.add(number, () => jobOf(content.split(/\s+/), startsAt));
  }
  const processors = stated('MaxProcs') || stated('MaxNodes');
  const isUsable = processors > 0 && processors <= REPLAY_LIMITS.processors;
  return { ...rows.toSource(isUsable ? machineOf(processors) : undefined, []), adaptNodes: poolOf };
}

function machineOf(processors: number): NodeChange[] {
  return [{ at: -Infinity, id: 'machine', state: { capacity: { vcore: processors * CORE } } }];
}

/** A job fits these nodes exactly when it fits the sum of their whole cores. */
function poolOf(nodes: readonly NodeChange[]): NodeChange[] {
  return machineOf(nodes.reduce((sum, { state }) => sum + Math.floor((state?.capacity.vcore ?? 0) / CORE), 0));
}

function jobOf(fields: readonly string[], startsAt: number): Job {
  if (fields.length !== COLUMNS) throw new BadRow(`it does not have ${COLUMNS} columns`, fields.join(' '));
  /** From 1, as the format counts them. Undefined for -1, which is unknown. */
  const column = (number: number): number | undefined => {
    const text = fields[number - 1] ?? '';
    if (!/^-?\d{1,15}(\.\d*)?$/.test(text)) throw new BadRow(`column ${number} is not a number`, text);
    return Number(text) < 0 ? undefined : Number(text);
  };
  const nameIn = (number: number, kind: 'user' | 'group' | 'queue'): string | undefined => {
    const text = fields[number - 1] ?? '-';
    return text.startsWith('-') ? undefined : named(kind, text);
  };
  const [submitted, ran, size] = [column(2), column(4), column(5) || column(8)];
  if (submitted === undefined) throw new BadRow('its submit time (column 2) is unknown');
  if (startsAt + submitted > LATEST_SECOND) throw new BadRow('its submit time (column 2) is after the year 9999');
  if (ran === undefined) throw new BadRow('its run time (column 4) is unknown, as for a job that never started');
  if (ran > LONGEST_DAYS * 86_400) throw new BadRow(`its run time (column 4) is over ${LONGEST_DAYS} days`);
  if (!size) throw new BadRow('it has no processors (columns 5 and 8)');
  if (!Number.isInteger(size) || size > REPLAY_LIMITS.processors) {
    throw new BadRow(`its processors are not a whole number up to ${REPLAY_LIMITS.processors}`, String(size));
  }
  const arrivesAt = Math.round((startsAt + submitted) * 1000);
  const limit = Math.max(Math.min(column(9) ?? 0, LONGEST_DAYS * 86_400), ran);
  const gang = size > 1 ? WHOLE_GANG : undefined;
  const group = nameIn(13, 'group');
  return {
    application: {
      id: fields[0] ?? '',
      user: nameIn(12, 'user') ?? UNKNOWN_USER,
      groups: group === undefined ? undefined : [group],
      queue: nameIn(15, 'queue'),
      submittedAt: arrivesAt,
    },
    arrivesAt,
    tasks: [
      {
        count: 1,
        request: { resources: { vcore: size * CORE }, timeLimitMs: Math.max(1, Math.round(limit * 1000)), gang },
        runsMs: [Math.round(ran * 1000)],
      },
    ],
  };
}

import type { RecordedJob } from '../../api/native/types.js';
import { toCsv, type Cell } from '../../diagnostics/spreadsheet.js';
import { formatUtc } from '../../resources/duration.js';
import { HOUR_DECIMALS, hourUnitOf, toHours } from '../../resources/hours.js';
import { inUsualOrder } from '../../resources/usual-names.js';

const HEADINGS = ['id', 'run', 'name', 'user', 'group', 'queue', 'state', 'exit code', 'submitted', 'started', 'ended'];

export function historyCsv(jobs: readonly RecordedJob[]): string {
  const types = inUsualOrder(jobs.flatMap(({ used }) => Object.keys(used)));
  const rowOf = (job: RecordedJob): Cell[] => {
    const used = new Map(Object.entries(job.used));
    return [
      ...[job.id, job.run, job.name, job.user, job.group, job.queue, job.state, job.exitCode],
      ...[job.submittedAt, job.startedAt, job.endedAt].map((at) => (at === null ? null : formatUtc(at))),
      job.waitedMs / 1000,
      ...types.map((type) => Number(toHours(type, used.get(type) ?? 0).toFixed(HOUR_DECIMALS))),
      job.ranMs / 1000,
    ];
  };
  const hourHeadings = types.map((type) => `${type} ${hourUnitOf(type)}`);
  return toCsv([[...HEADINGS, 'wait seconds', ...hourHeadings, 'run seconds'], ...jobs.map(rowOf)]);
}

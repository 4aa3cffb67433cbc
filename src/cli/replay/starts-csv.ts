// Every job of a replay as CSV: those that started in that order, and then the rest.
import { toCsv } from '../../diagnostics/spreadsheet.js';
import type { Fate } from '../../replay/fate.js';
import { toSeconds } from '../../replay/figures.js';
import { isDated, type Result } from './presentation.js';

const COLUMNS = 'config job user queue submitted started ended wait preemptions timed_out never_ran devices'.split(' ');

export function startsCsv(results: readonly Result[]): string {
  const rows = results.flatMap(({ name, report, starts, fates }) => {
    const timeOf = (at: number | undefined): string | number | undefined =>
      at === undefined ? undefined : isDated(report) ? new Date(at).toISOString() : toSeconds(at);
    const inOrder = [...starts, ...fates.filter(({ startedAt }) => startedAt === undefined)];
    return inOrder
      .filter(({ job }) => !job.isCarriedOver)
      .map(
        ({
          job: { application, arrivesAt },
          queue,
          startedAt,
          endedAt,
          waitedMs,
          preemptions,
          hasTimedOut,
          failure,
          gpuStarts,
        }) => [
          name,
          application.id,
          application.user,
          queue,
          timeOf(application.submittedAt ?? arrivesAt),
          timeOf(startedAt),
          ...(failure === undefined ? [timeOf(endedAt), toSeconds(waitedMs)] : [undefined, undefined]),
          preemptions,
          hasTimedOut ? 'yes' : undefined,
          failure,
          gpuStarts?.flatMap(devicesIn).join(' '),
        ],
      );
  });
  return toCsv([COLUMNS, ...rows]);
}

/** Such as `gpu-1:3` for a whole card, and `gpu-1:3=0.25` for a share of it. */
function devicesIn({ node, devices = [] }: NonNullable<Fate['gpuStarts']>[number]): string[] {
  return devices.map(({ id, share }) => `${node}:${id}${share < 1 ? `=${share}` : ''}`);
}

import type { Command } from 'commander';
import { count } from '../diagnostics/wording/units.js';
import type { ShadowReport } from '../runtime/shadow.js';
import { addClientCommand, connect, parseServer } from './client/connect.js';
import type { StateDifferences } from './cluster/yunikorn.js';
import { formatTime } from './terminal/format.js';
import { printJson, printLines } from './terminal/output.js';
import { table } from './terminal/table.js';

export function addShadowCommand(program: Command): void {
  addClientCommand(program, 'shadow', 'show where a shadow differs from the scheduler that it follows')
    .option('--yunikorn <url>', "also compare each job's queue and each queue's usage with this API", parseServer)
    .option('--json', 'print a JSON object')
    .action(async ({ yunikorn, json }: { yunikorn?: string; json?: boolean }, command: Command) => {
      const client = connect(command);
      const report = await client.json<ShadowReport>({ path: ['shadow'] });
      const differences =
        yunikorn === undefined
          ? undefined
          : await (await import('./cluster/yunikorn.js')).compareWithYuniKorn(client, yunikorn);
      if (json) printJson({ ...report, ...differences });
      else printLines([...verdictLines(report), ...(differences ? differenceLines(differences) : [])]);
    });
}

function verdictLines({ since, agreed, differed, differences }: ShadowReport): string[] {
  const rows = differences.map(({ lastAt, kind, job, queue, pods, pod, message }) => [
    formatTime(lastAt),
    kind,
    job,
    queue ?? '-',
    String(pods),
    `${pod}: ${message}`,
  ]);
  return [
    `Since ${formatTime(since)}, Allot agrees on ${count(agreed, 'pod')} and differs on ${count(differed, 'pod')}.`,
    ...tableOf(['TIME', 'ALLOT', 'JOB', 'QUEUE', 'PODS', 'LATEST'], rows),
  ];
}

function differenceLines({ compared, placements, usage }: StateDifferences): string[] {
  const jobs = placements.map(({ job, allot, yunikorn }) => [job, allot, yunikorn]);
  const queues = usage.map(({ queue, allot, yunikorn }) => [queue, allot, yunikorn]);
  return [
    '',
    `The queue differs for ${placements.length} of ${count(compared.jobs, 'job')}.`,
    ...tableOf(['JOB', 'ALLOT', 'YUNIKORN'], jobs),
    '',
    `The usage differs for ${usage.length} of ${count(compared.queues, 'queue')}.`,
    ...tableOf(['QUEUE', 'ALLOT', 'YUNIKORN'], queues),
  ];
}

const tableOf = (headings: string[], rows: string[][]): string[] =>
  rows.length === 0 ? [] : ['', ...table([headings, ...rows])];

import type { Command } from 'commander';
import type { JobDetail } from '../api/native/types.js';
import { formatDuration } from '../resources/duration.js';
import { addClientCommand, connect } from './client/connect.js';
import { addKubeconfigOption, inCluster, withCluster } from './cluster/options.js';
import { Failure } from './failure.js';
import { parsePriority, parseTimeLimit } from './job-flags.js';
import { printJson, printLines } from './terminal/output.js';
import { parseJobId, parseNonEmpty } from './values.js';

interface UpdateOptions {
  readonly time?: TimeChange;
  readonly priority?: number;
  readonly queue?: string;
  readonly name?: string;
  readonly json?: boolean;
}

type TimeChange = { readonly toMs: number } | { readonly byMs: number };

export function addUpdateCommand(program: Command): void {
  addKubeconfigOption(addClientCommand(program, 'update', "change a job's time limit, priority, queue or name"))
    .argument('<job>', 'the id of a job; on Kubernetes, NAMESPACE/JOB', parseJobId)
    .option('--time <limit>', 'the new time limit, such as 4h, or a change to it, such as +30m', parseTimeChange)
    .option('--priority <number>', 'the new priority', parsePriority)
    .option('--queue <queue>', 'the queue to move it to, if it has not started', parseNonEmpty)
    .option('--name <name>', 'the new name', parseNonEmpty)
    .option('--json', 'print the job as a JSON object')
    .action(async (id: string, { time, priority, queue, name, json }: UpdateOptions, command: Command) => {
      if ((time ?? priority ?? queue ?? name) === undefined) {
        command.error('error: give at least one of --time, --priority, --queue and --name');
      }
      const named = inCluster(command, id);
      if (named) {
        const { timeLimitMs, isGranted } = await withCluster(command, (jobs, cluster) => {
          jobs.requireSupportedUpdate({ priority, queue, name });
          const change = time ?? { byMs: 0 };
          return jobs.setTimeLimit(cluster, named, (ms) => newLimit(id, change, () => Promise.resolve(ms)));
        });
        const cut = isGranted ? '' : ", or its queue's maximum if that is less";
        if (json) printJson({ id, timeLimitMs });
        else printLines([`Job ${id} is updated: time limit ${formatDuration(timeLimitMs)}${cut}.`]);
        return;
      }
      const [client, path] = [connect(command), ['jobs', id]];
      const currentLimit = async (): Promise<number | null> => (await client.json<JobDetail>({ path })).timeLimitMs;
      const timeLimitMs = time && (await newLimit(id, time, currentLimit));
      const job = await client.json<JobDetail>({ method: 'PATCH', path, body: { timeLimitMs, priority, queue, name } });

      const facts = [
        time && job.timeLimitMs !== null && `time limit ${formatDuration(job.timeLimitMs)}`,
        priority !== undefined && `priority ${job.priority}`,
        queue && `queue ${job.queue}`,
        name && `name ${name}`,
      ];
      if (json) printJson(job);
      else printLines([`Job ${id} is updated: ${facts.filter(Boolean).join(', ')}.`]);
    });
}

function parseTimeChange(text: string): TimeChange {
  const [, sign, span = ''] = /^\s*([+-])(.*)/.exec(text) ?? [];
  if (sign === undefined) return { toMs: parseTimeLimit(text) };
  return { byMs: parseTimeLimit(span) * (sign === '-' ? -1 : 1) };
}

async function newLimit(id: string, change: TimeChange, currentLimit: () => Promise<number | null>): Promise<number> {
  if ('toMs' in change) return change.toMs;
  const limitMs = await currentLimit();
  if (limitMs === null) throw new Failure(`Job ${id} has no time limit to change; to give it one, leave out the sign`);
  if (limitMs + change.byMs < 1) throw new Failure(`The time limit of job ${id} is only ${formatDuration(limitMs)}`);
  return limitMs + change.byMs;
}

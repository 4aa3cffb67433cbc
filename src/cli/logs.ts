import type { Command } from 'commander';
import { LIMITS } from '../api/native/limits.js';
import type { JobDetail } from '../api/native/types.js';
import type { Client } from './client/client.js';
import { addClientCommand, connect } from './client/connect.js';
import { followAttempts, printAttempt, readTask } from './client/log.js';
import { hasEnded } from './client/watch.js';
import { printClusterLog } from './cluster/logs.js';
import { addKubeconfigOption, inCluster } from './cluster/options.js';
import { note } from './terminal/output.js';
import { splitTasks, wholeNumber } from './values.js';

interface LogsOptions {
  readonly follow?: boolean;
  readonly task?: number;
  readonly tail?: number;
  readonly error?: boolean;
  readonly attempt?: number;
  readonly json?: boolean;
}

const LONGEST_LIST = 40;
const parseTask = wholeNumber(0, LIMITS.taskIndex);

function parseTarget(text: string): { id: string; task?: number } {
  const { id, tasks } = splitTasks(text);
  return tasks === undefined ? { id } : { id, task: parseTask(tasks) };
}

export function addLogsCommand(program: Command): void {
  addKubeconfigOption(addClientCommand(program, 'logs', "print a task's standard output and standard error"))
    .argument(
      '<job>',
      'the id of a job, or a task as in 7.3; on Kubernetes, NAMESPACE/JOB or NAMESPACE/POD',
      parseTarget,
    )
    .option('-f, --follow', 'wait for more, until the task has ended')
    .option('--task <index>', 'which task of an array or gang (default: the first)', parseTask)
    .option('--tail <lines>', 'begin with the last lines', wholeNumber(0, Number.MAX_SAFE_INTEGER))
    .option('--error', 'print the file that the job gave its standard error with --error')
    .option(
      '--attempt <number>',
      'which attempt, from 1 (default: the latest)',
      wholeNumber(1, Number.MAX_SAFE_INTEGER),
    )
    .option('--json', 'print JSON objects, one a line, whose texts make up the log')
    .action(({ id: job, ...target }: ReturnType<typeof parseTarget>, flags: LogsOptions, command: Command) => {
      const options = { ...target, ...flags };
      const named = inCluster(command, job);
      return named
        ? printClusterLog(command, named, { task: 0, ...options })
        : printLog(connect(command), job, options);
    });
}

/** Fills in the task, and says what else there is to see. */
async function choose(client: Client, job: string, options: LogsOptions): Promise<LogsOptions & { task: number }> {
  const { indexes, errorOutput } = await client.json<JobDetail>({ path: ['jobs', job] });
  const { task = parseInt(indexes) || 0 } = options;
  if (options.task === undefined && /[,-]/.test(indexes)) {
    const all =
      indexes.length > LONGEST_LIST ? `${indexes.slice(0, indexes.lastIndexOf(',', LONGEST_LIST))},...` : indexes;
    note(`This is task ${task} of job ${job}, whose tasks are ${all}; --task shows another`);
  }
  if (errorOutput && !options.error) note(`Standard error went to ${errorOutput}; --error shows it`);
  return { ...options, task };
}

async function printLog(client: Client, job: string, given: LogsOptions): Promise<void> {
  const options = await choose(client, job, given);
  const { attempts, state } = await readTask(client, job, options.task);
  const latest = Math.max(1, attempts.length);
  const stream = options.error ? ('error' as const) : undefined;
  const choice = { ...options, job, stream, attempt: options.attempt ?? latest };
  const task = `Task ${options.task} of job ${job}`;
  if (options.attempt === undefined) {
    const seen = options.follow ? (await followAttempts(client, choice))?.attempts : attempts;
    if (seen?.length === 0) note(`${task} has not run`);
    else if (!options.follow) await printAttempt(client, choice);
    return;
  }
  if (options.follow && !hasEnded(state)) {
    if (choice.attempt > latest) note(`${task} has had no attempt ${choice.attempt} yet; waiting for it`);
    if (!(await printAttempt(client, choice))) return;
    const now = await client.acrossRestarts(() => readTask(client, job, options.task));
    if (now.attempts.length >= choice.attempt) return;
  }
  // The server refuses this for an attempt that never came.
  await printAttempt(client, { ...choice, follow: false });
}

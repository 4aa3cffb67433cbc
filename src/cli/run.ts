import { constants } from 'node:os';
import { Option, type Command } from 'commander';
import { LIMITS } from '../api/native/limits.js';
import type { JobSpec, JobSummary, Page, TaskDetail } from '../api/native/types.js';
import { attach, terminalSize } from './client/attach.js';
import type { Client } from './client/client.js';
import { addClientCommand, connect } from './client/connect.js';
import { hasInput } from './client/input.js';
import { followAttempts, followRounds } from './client/log.js';
import { hasEnded, reportEnd, waitForJob } from './client/watch.js';
import { addJobOptions, describeLocalJob, submitJob } from './submission.js';
import { note } from './terminal/output.js';

/** npx passes on the SIGINT that the terminal has already sent, so one Ctrl-C can arrive twice. */
const SAME_KEY_PRESS_MS = 500;
/** After this much silence, a person wonders whether anything is happening. */
const WAIT_NOTE_DELAY_MS = 2000;

export function addRunCommand(program: Command): void {
  const command = addClientCommand(program, 'run', "queue a command, show its output, and exit with the job's code");
  addJobOptions(command)
    .optionsGroup('Input:')
    .addOption(new Option('--pty', 'give the command a terminal, as a shell needs').conflicts(['output', 'error']))
    .addOption(new Option('--no-input', 'leave standard input unread, as a `while read` loop needs').conflicts('pty'))
    .action(() => run(connect(command), withInput(command, describeLocalJob(command))));
}

function withInput(command: Command, spec: JobSpec): JobSpec {
  const { pty, input } = command.opts<{ pty?: true; input: boolean }>();
  const isOneTask = (spec.array ?? spec.gang ?? 1) === 1;
  if (!pty) return input && isOneTask && hasInput() ? { ...spec, input: 'pipe' } : spec;
  if (!isOneTask) command.error('error: --pty is for a job of one task');
  // A script's directives name files for when it is submitted.
  const files = { output: undefined, errorOutput: undefined };
  // Nobody waits at a terminal for a shell that was preempted to come back empty.
  return { ...spec, ...files, input: 'terminal', terminalSize: terminalSize(), requeue: false };
}

async function run(client: Client, spec: JobSpec): Promise<void> {
  const submitted = submitJob(client, spec);
  const interruption = new Interruption(client, submitted);
  if (spec.input === 'terminal') process.on('SIGHUP', () => interruption.cancelFor('SIGHUP'));
  const { id } = await submitted;
  if (spec.errorOutput !== undefined && spec.errorOutput !== spec.output) {
    note(`Standard error goes to ${spec.errorOutput}; \`allot logs ${id} --error\` shows it`);
  }
  setTimeout(() => void noteIfWaiting(client, id), WAIT_NOTE_DELAY_MS).unref();
  // Nobody reads on, which in a pipeline would end the command itself.
  const cancelUnless = (isRead: boolean): void => {
    if (!isRead) interruption.cancelFor('SIGPIPE');
  };
  const attached =
    spec.input &&
    attach(client, id, spec.input).then(cancelUnless, (error: unknown) => {
      note((error as Error).message);
      interruption.cancelFor('SIGTERM');
    });
  // The log of a job with a terminal holds only Allot's own notices.
  if (spec.input === 'terminal') await attached;
  if (spec.gang !== undefined) cancelUnless(await followRounds(client, id, spec.gang));
  else if (spec.array !== undefined) cancelUnless(await followArray(client, id));
  else cancelUnless((await followAttempts(client, { job: id, task: 0, attempt: 1 })) !== undefined);
  const ended = await waitForJob(client, id);
  await attached;
  process.exitCode = interruption.exitCode ?? reportEnd(ended);
}

/** False if nobody reads on. */
async function followArray(client: Client, job: string): Promise<boolean> {
  for (let cursor: string | null | undefined; cursor !== null;) {
    const request = { path: ['jobs', job, 'tasks'], query: { cursor, limit: LIMITS.pageSize } };
    const page: Page<TaskDetail> = await client.acrossRestarts(() => client.json(request));
    cursor = page.next;
    for (const { index, state, attempts } of page.items) {
      if (hasEnded(state) && attempts.length === 0) continue;
      const shown = await followAttempts(client, { job, task: index, attempt: 1 });
      if (shown === undefined) return false;
      if (shown.attempts.length > 0) continue;
      // It was cancelled, and a new listing tells at once how many others were.
      cursor = String(index);
      break;
    }
  }
  return true;
}

async function noteIfWaiting(client: Client, id: string): Promise<void> {
  // Following the job reports a server that has gone.
  const job = await client.json<JobSummary>({ path: ['jobs', id] }).catch(() => undefined);
  if (job?.state === 'waiting' && job.reason)
    note(`Job ${id} is waiting: ${job.reason}; \`allot why ${id}\` says more`);
}

/** Cancels the job at the first signal, even one that comes before the job has an id, and leaves at the second. */
class Interruption {
  exitCode: number | undefined;
  readonly #client: Client;
  readonly #submitted: Promise<JobSummary>;
  #firstAt = 0;

  constructor(client: Client, submitted: Promise<JobSummary>) {
    this.#client = client;
    this.#submitted = submitted;
    for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => this.cancelFor(signal));
  }

  cancelFor(signal: NodeJS.Signals): void {
    if (this.exitCode === undefined) {
      this.exitCode = 128 + constants.signals[signal];
      this.#firstAt = performance.now();
      this.#cancel(signal).catch((error: unknown) => note(`Could not cancel: ${(error as Error).message}`));
    } else if (signal !== 'SIGPIPE' && performance.now() - this.#firstAt > SAME_KEY_PRESS_MS) {
      note('Leaving before the job has ended');
      process.exit(this.exitCode);
    }
  }

  async #cancel(signal: NodeJS.Signals): Promise<void> {
    const { id } = await this.#submitted;
    if (signal !== 'SIGPIPE') note(`Cancelling job ${id}`);
    await this.#client.acrossRestarts(() => this.#client.send({ method: 'POST', path: ['jobs', id, 'cancel'] }));
  }
}

import { Option, type Command } from 'commander';
import { sentence } from '../diagnostics/wording/sentence.js';
import type { DryRun, SubmittedJob } from '../jobs/service.js';
import type { Client } from './client/client.js';
import { addClientCommand, connect } from './client/connect.js';
import { printAnswerExactly } from './client/exact-json.js';
import { hasEnded, noteEnd } from './client/watch.js';
import { addImageOptions, refuseImageOptions, submitToCluster } from './cluster/submit.js';
import { readCommandList } from './command-list.js';
import { addJobOptions, describeLocalJob, noteDifferences, noteIfTimeIsCut, submitJob } from './submission.js';
import { printJson, printLines } from './terminal/output.js';
import { reportLines } from './terminal/report.js';
import { parseNonEmpty } from './values.js';

interface SubmitOptions {
  readonly image?: string;
  readonly from?: string;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

export function addSubmitCommand(program: Command): void {
  const from = new Option('--from <file>', 'queue one job for each line of shell in this file; - is standard input');
  const command = addClientCommand(program, 'submit', 'queue a command, and print the id of its job')
    .addOption(from.argParser(parseNonEmpty).conflicts('dryRun'))
    .option('--dry-run', 'submit nothing; say where the job would go and whether it would start now')
    .option('--json', "print the job, or the dry run's answer, as JSON");
  addImageOptions(addJobOptions(command, '[command...]')).action(async (words: string[], options: SubmitOptions) => {
    const { image, from, dryRun, json } = options;
    if (from === undefined && words.length === 0) command.error("error: missing required argument 'command'");
    if (from !== undefined && words.length > 0) command.error('error: give a command or --from, not both');
    if (image !== undefined && from !== undefined) {
      command.error('error: --from does not work on Kubernetes: each line would be a Job of its own. Use --array');
    }
    if (image !== undefined) return submitToCluster(command, image);
    refuseImageOptions(command);
    if (from !== undefined) return submitList(connect(command), command, from, json);
    await (dryRun ? tryOut : submit)(connect(command), command, json);
  });
}

async function submit(client: Client, command: Command, json = false): Promise<void> {
  const job = await submitJob(client, describeLocalJob(command));
  if (json) printJson(job);
  else printLines([job.id]);
  // Not a refusal, or a script's fate would hang on how soon the job before this one fails.
  if (hasEnded(job.state)) noteEnd(job);
}

async function submitList(client: Client, command: Command, file: string, json = false): Promise<void> {
  const body = { ...describeLocalJob(command), command: undefined, commands: await readCommandList(file) };
  const { items } = await client.create<{ items: [SubmittedJob, ...SubmittedJob[]] }>({
    path: ['jobs', 'batch'],
    body,
  });
  if (json) printJson(items);
  else printLines(items.map(({ id }) => id));
  // They differ only in their commands, so the first speaks for all.
  noteDifferences(body, items[0], 'the jobs');
  if (hasEnded(items[0].state)) noteEnd(items[0]);
}

async function tryOut(client: Client, command: Command, json = false): Promise<void> {
  const body = describeLocalJob(command);
  const request = { method: 'POST', path: ['jobs', 'dry-run'], body } as const;
  if (json) return printAnswerExactly(client, request);
  const answer = await client.json<DryRun>(request);
  // A job that names no queue is meant to be passed on by the first rule.
  const rules = body.queue === undefined ? [] : answer.passedOver.map((cause) => `  - passed over by ${cause}`);
  printLines([sentence(answer.message), ...rules, ...reportLines(answer)]);
  noteIfTimeIsCut(body, answer);
}

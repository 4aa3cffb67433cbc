import type { Command } from 'commander';
import { sentence } from '../diagnostics/wording/sentence.js';
import type { DryRun } from '../jobs/service.js';
import type { Client } from './client/client.js';
import { addClientCommand, connect } from './client/connect.js';
import { printAnswerExactly } from './client/exact-json.js';
import { hasEnded, noteEnd } from './client/watch.js';
import { addImageOptions, refuseImageOptions, submitToCluster } from './cluster/submit.js';
import { addJobOptions, describeJob, noteIfTimeIsCut, submitJob } from './submission.js';
import { printJson, printLines } from './terminal/output.js';
import { reportLines } from './terminal/report.js';

interface SubmitOptions {
  readonly image?: string;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

export function addSubmitCommand(program: Command): void {
  const command = addClientCommand(program, 'submit', 'queue a command, and print the id of its job')
    .option('--dry-run', 'submit nothing; say where the job would go and whether it would start now')
    .option('--json', "print the job, or the dry run's answer, as a JSON object");
  addImageOptions(addJobOptions(command)).action(async () => {
    const { image, dryRun, json } = command.opts<SubmitOptions>();
    if (image !== undefined) return submitToCluster(command, image);
    refuseImageOptions(command);
    await (dryRun ? tryOut : submit)(connect(command), command, json);
  });
}

async function submit(client: Client, command: Command, json = false): Promise<void> {
  const job = await submitJob(client, command);
  if (json) printJson(job);
  else printLines([job.id]);
  // Not a refusal, or a script's fate would hang on how soon the job before this one fails.
  if (hasEnded(job.state)) noteEnd(job);
}

async function tryOut(client: Client, command: Command, json = false): Promise<void> {
  const body = describeJob(command);
  const request = { method: 'POST', path: ['jobs', 'dry-run'], body } as const;
  if (json) return printAnswerExactly(client, request);
  const answer = await client.json<DryRun>(request);
  // A job that names no queue is meant to be passed on by the first rule.
  const rules = body.queue === undefined ? [] : answer.passedOver.map((cause) => `  - passed over by ${cause}`);
  printLines([sentence(answer.message), ...rules, ...reportLines(answer)]);
  noteIfTimeIsCut(body, answer);
}

import type { Command } from 'commander';
import type { JobDetail, SubmittedJob } from '../jobs/service.js';
import { addClientCommand, connect } from './client/connect.js';
import { inCluster } from './cluster/options.js';
import { Failure } from './failure.js';
import { noteIfTimeIsCut } from './submission.js';
import { printJson, printLines } from './terminal/output.js';
import { parseJobId } from './values.js';

export function addRetryCommand(program: Command): void {
  addClientCommand(program, 'retry', 'submit a job that has ended again, and print the id of the new job')
    .argument('<job>', 'the id of a job', parseJobId)
    .option('--failed', 'only the tasks that did not succeed, under their own indexes')
    .option('--json', 'print the new job as a JSON object')
    .action(async (id: string, { failed, json }: { failed?: boolean; json?: boolean }, command: Command) => {
      if (inCluster(command, id)) {
        throw new Failure((await import('../backends/kubernetes/submission/unsupported.js')).NO_RETRY);
      }
      const client = connect(command);
      const job = await client.create<SubmittedJob>({ path: ['jobs', id, 'retry'], query: { failed } });
      if (json) printJson(job);
      else printLines([job.id]);
      // The new job is there even if this fails, so it must not fail the command.
      const detail = await client.json<JobDetail>({ path: ['jobs', job.id] }).catch(() => undefined);
      noteIfTimeIsCut({ timeLimitMs: detail?.requestedTimeLimitMs ?? undefined }, job);
    });
}

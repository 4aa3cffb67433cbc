import type { Command } from 'commander';
import { addClientCommand, connect } from './client/connect.js';
import { reportEnd, waitForJob } from './client/watch.js';
import { printJson } from './terminal/output.js';
import { parseJobIds } from './values.js';

export function addWaitCommand(program: Command): void {
  addClientCommand(program, 'wait', 'wait for jobs to end, and exit with the code of the first that did not succeed')
    .argument('<job...>', 'ids of jobs', parseJobIds)
    .option('--json', 'print each job as JSON once it has ended')
    .action(async (ids: string[], options: { json?: boolean }, command: Command) => {
      const client = connect(command);
      // A mistyped id is told now, not after hours spent on the jobs before it.
      for (const id of ids) await client.send({ path: ['jobs', id] });
      let exitCode = 0;
      for (const id of ids) {
        const job = await waitForJob(client, id);
        if (options.json) printJson(job);
        const code = reportEnd(job);
        exitCode ||= code;
      }
      process.exitCode = exitCode;
    });
}

import type { Command } from 'commander';
import type { Named } from '../../backends/kubernetes/submission/index.js';
import type { LogRequest } from '../../jobs/service.js';
import { LogPrinter } from '../client/log.js';
import { note } from '../terminal/output.js';
import { withCluster } from './options.js';

export function printClusterLog(
  command: Command,
  named: Named,
  options: LogRequest & { readonly task: number; readonly error?: boolean; readonly json?: boolean },
): Promise<void> {
  if (options.error) command.error("error: --error does not work on Kubernetes: a pod's log has both streams together");
  const job = `${named.namespace}/${named.name}`;
  return withCluster(command, async ({ readLog }, client) => {
    let printer: LogPrinter | undefined;
    for await (const { attempt, bytes } of readLog(client, named, options)) {
      if (printer?.attempt !== attempt) {
        await printer?.end();
        printer = new LogPrinter({ ...options, job, attempt });
      }
      if (!(await printer.print(bytes))) return;
    }
    if (printer === undefined) note(`Task ${options.task} of job ${job} has no pod that has run`);
    else await printer.end();
  });
}

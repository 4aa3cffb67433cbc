import type { Command } from 'commander';
import type { JobSummary } from '../api/native/types.js';
import { addClientCommand, connect } from './client/connect.js';
import { addKubeconfigOption, inCluster, withCluster } from './cluster/options.js';
import { forEachJob } from './each-job.js';
import { parseJobIds } from './values.js';

export function addHoldCommand(program: Command): void {
  addCommand(program, 'hold', 'start no more tasks of these jobs until they are released');
}

export function addReleaseCommand(program: Command): void {
  addCommand(program, 'release', 'let held jobs start');
}

function addCommand(program: Command, verb: 'hold' | 'release', description: string): void {
  addKubeconfigOption(addClientCommand(program, verb, description))
    .argument('<job...>', 'ids of jobs; on Kubernetes, NAMESPACE/JOB', parseJobIds)
    .action(async (ids: string[], _options: unknown, command: Command) => {
      const client = connect(command);
      const located = ids.map((id) => ({ id, named: inCluster(command, id) }));
      await forEachJob(located, async ({ id, named }) => {
        const isRunning = named
          ? await withCluster(command, (jobs, cluster) => jobs.setHeld(cluster, named, verb))
          : (await client.json<JobSummary>({ method: 'POST', path: ['jobs', id, verb] })).tasks.running;
        if (verb === 'release') return `Job ${id} is released.`;
        return `Job ${id} is held.${isRunning ? ' Tasks that have started go on.' : ''}`;
      });
    });
}

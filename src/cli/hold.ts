import type { Command } from 'commander';
import type { JobSummary } from '../api/native/types.js';
import { addClientCommand, connect } from './client/connect.js';
import { forEachJob } from './each-job.js';
import { parseIds } from './values.js';

export function addHoldCommand(program: Command): void {
  addCommand(program, 'hold', 'start no more tasks of these jobs until they are released');
}

export function addReleaseCommand(program: Command): void {
  addCommand(program, 'release', 'let held jobs start');
}

function addCommand(program: Command, verb: 'hold' | 'release', description: string): void {
  addClientCommand(program, verb, description)
    .argument('<job...>', 'ids of jobs', parseIds)
    .action(async (ids: string[], _options: unknown, command: Command) => {
      const client = connect(command);
      await forEachJob(ids, async (id) => {
        const { tasks } = await client.json<JobSummary>({ method: 'POST', path: ['jobs', id, verb] });
        if (verb === 'release') return `Job ${id} is released.`;
        return `Job ${id} is held.${tasks.running ? ' Tasks that have started go on.' : ''}`;
      });
    });
}

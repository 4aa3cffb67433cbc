import { InvalidArgumentError, Option, type Command } from 'commander';
import type { JobSummary, ServerInfo } from '../api/native/types.js';
import { parseIndexes } from '../jobs/model/indexes.js';
import { LIVE_STATES, type LiveState } from '../jobs/model/states.js';
import type { Cancellation } from '../jobs/service.js';
import type { Client } from './client/client.js';
import { addClientCommand, connect } from './client/connect.js';
import { hasEnded } from './client/watch.js';
import { addKubeconfigOption, inCluster, withCluster } from './cluster/options.js';
import { forEachJob } from './each-job.js';
import { Failure } from './failure.js';
import { printLines } from './terminal/output.js';
import { asFlag, parseIds, parseNonEmpty, someOf } from './values.js';

interface Filters {
  readonly mine?: boolean;
  readonly user?: string;
  readonly queue?: string;
  readonly state?: readonly LiveState[];
}

interface Target {
  readonly id: string;
  /** A list of indexes. Default: the whole job. */
  readonly tasks?: string;
}

const FILTERS = '--mine, --user, --queue or --state';

export function addCancelCommand(program: Command): void {
  addKubeconfigOption(
    addClientCommand(program, 'cancel', 'cancel jobs; running tasks get TERM, a grace period, then KILL'),
  )
    .argument('[job...]', 'ids of jobs, or tasks as in 7.3 and 7.3-9; on Kubernetes, NAMESPACE/JOB', parseTargets)
    .addOption(new Option('--mine', 'all your jobs').conflicts('user'))
    .option('--user <user>', "all this user's jobs", parseNonEmpty)
    .option('--queue <queue>', 'all jobs in this queue or below it', parseNonEmpty)
    .addOption(someOf('--state <state>', 'all jobs in this state', LIVE_STATES))
    .action(async (targets: Target[], filters: Filters, command: Command) => {
      const hasFilters = (filters.mine ?? filters.user ?? filters.queue ?? filters.state) !== undefined;
      if (hasFilters && targets.length > 0) command.error(`error: name jobs or choose them with ${FILTERS}, not both`);
      if (!hasFilters && targets.length === 0) command.error(`error: name a job, or choose jobs with ${FILTERS}`);
      // The filters would go to whichever server is the default, and cancel jobs that were not meant.
      if (hasFilters && 'kubeconfig' in filters) command.error('error: with --kubeconfig, name each job');
      const client = connect(command);
      if (hasFilters) return cancelAll(client, filters);
      const located = targets.map((target) => ({ ...target, named: inCluster(command, target.id) }));
      await forEachJob(located, async ({ id, tasks, named }) => {
        if (named) {
          const state = await withCluster(command, (jobs, cluster) => jobs.cancelJob(cluster, named));
          return describe({ id, state: state ?? 'stopping' });
        }
        const body = tasks === undefined ? undefined : { tasks };
        const job = await client.json<JobSummary>({ method: 'POST', path: ['jobs', id, 'cancel'], body });
        if (tasks === undefined) return describe(job);
        return /^\d+$/.test(tasks)
          ? `Task ${tasks} of job ${id} is cancelled, unless it had ended.`
          : `Tasks ${tasks} of job ${id} are cancelled, unless they had ended.`;
      });
    });
}

/** Slurm's `7_3` is read as `7.3`. */
function parseTargets(text: string, earlier: readonly Target[] = []): Target[] {
  const targets = parseIds(text).map((word): Target => {
    const [, id, tasks = ''] = /^(\d+)[._](.*)$/.exec(word) ?? [];
    return id === undefined ? { id: word } : { id, tasks: String(asFlag(() => parseIndexes(tasks))) };
  });
  // In `7.1,3` the 3 may be meant as a task, and would cancel the whole of another job.
  if (targets.some(({ tasks }, at) => tasks === undefined && targets[at - 1]?.tasks !== undefined)) {
    throw new InvalidArgumentError('Give each task its job, as in 7.1,7.3, and put a space before a whole job.');
  }
  return [...earlier, ...targets];
}

async function cancelAll(client: Client, { mine, user, queue, state }: Filters): Promise<void> {
  const body = { user: mine ? (await client.json<ServerInfo>({ path: ['server'] })).user : user, queue, states: state };
  const { cancelled, notAllowed } = await client.json<Cancellation>({ method: 'POST', path: ['jobs', 'cancel'], body });
  printLines(cancelled.length === 0 ? ['No jobs match.'] : cancelled.map((id) => describe({ id, state: 'cancelled' })));
  if (notAllowed > 0) throw new Failure(`Jobs that match, but are not yours to cancel: ${notAllowed}`);
}

function describe({ id, state }: Pick<JobSummary, 'id' | 'state'>): string {
  if (state === 'cancelled') return `Job ${id} is cancelled.`;
  return hasEnded(state) ? `Job ${id} had already ended (${state}).` : `Job ${id} is stopping.`;
}

import { InvalidArgumentError, Option, type Command } from 'commander';
import type { JobSummary, ServerInfo } from '../api/native/types.js';
import type { Named } from '../backends/kubernetes/submission/index.js';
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
import { asFlag, parseNonEmpty, someOf, splitTasks } from './values.js';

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
      const client = connect(command);
      if (hasFilters) return cancelAll(client, command, filters);
      const located = targets.map((target) => ({ ...target, named: inCluster(command, target.id) }));
      // The newest first, so that none of them starts in the room, or after the end, of one that is cancelled before it.
      located.sort((a, b) => Number(b.id) - Number(a.id) || 0);
      await forEachJob(located, async ({ id, tasks, named }) => {
        if (named) return cancelInCluster(command, named);
        const body = tasks === undefined ? undefined : { tasks };
        const job = await client.json<JobSummary>({ method: 'POST', path: ['jobs', id, 'cancel'], body });
        return tasks === undefined ? describe(job) : describeTasks(id, tasks);
      });
    });
}

async function cancelInCluster(command: Command, named: Named, createdAt?: number): Promise<string> {
  const { id, tasks, outcome } = await withCluster(command, (jobs, cluster) => jobs.cancel(cluster, named, createdAt));
  return tasks === undefined ? describe({ id, state: outcome ?? 'stopping' }) : describeTasks(id, tasks);
}

function parseTargets(text: string, earlier: readonly Target[] = []): Target[] {
  const targets = text.split(',').map((word): Target => {
    const { id, tasks } = splitTasks(word);
    return tasks === undefined ? { id } : { id, tasks: String(asFlag(() => parseIndexes(tasks))) };
  });
  // In `7.1,3` the 3 may be meant as a task, and would cancel the whole of another job.
  const namesTasks = (each?: Target): boolean => each?.tasks !== undefined || /\/.+[._]\d[-:\d]*$/.test(each?.id ?? '');
  if (targets.some((target, at) => !namesTasks(target) && namesTasks(targets[at - 1]))) {
    throw new InvalidArgumentError('Give each task its job, as in 7.1,7.3, and put a space before a whole job.');
  }
  return [...earlier, ...targets];
}

async function cancelAll(client: Client, command: Command, { mine, queue, state, ...filters }: Filters): Promise<void> {
  const server = await client.json<ServerInfo>({ path: ['server'] });
  const user = mine ? server.user : filters.user;
  if (server.backend === 'kubernetes') {
    // Only the server knows each job's queue and state, and only the caller's kubeconfig may delete it.
    const query = { user, queue, state: state ?? LIVE_STATES };
    const { items: jobs } = await client.list<JobSummary>({ path: ['jobs'], query });
    if (jobs.length === 0) printLines(['No jobs match.']);
    // Waiting jobs first, or they would start in the room that the others leave.
    jobs.sort((a, b) => Number(b.state === 'waiting') - Number(a.state === 'waiting'));
    return forEachJob(jobs, ({ id, submittedAt }) => {
      const [namespace = '', ...name] = id.split('/');
      return cancelInCluster(command, { namespace, name: name.join('/') }, submittedAt);
    });
  }
  // The filters would cancel jobs of this machine, which were not meant.
  if ('kubeconfig' in filters) command.error('error: with --kubeconfig, name each job, or give --server on Kubernetes');
  const body = { user, queue, states: state };
  const { cancelled, notAllowed } = await client.json<Cancellation>({ method: 'POST', path: ['jobs', 'cancel'], body });
  printLines(cancelled.length === 0 ? ['No jobs match.'] : cancelled.map((id) => describe({ id, state: 'cancelled' })));
  if (notAllowed > 0) throw new Failure(`Jobs that match, but are not yours to cancel: ${notAllowed}`);
}

function describeTasks(id: string, tasks: string): string {
  return /^\d+$/.test(tasks)
    ? `Task ${tasks} of job ${id} is cancelled, unless it had ended.`
    : `Tasks ${tasks} of job ${id} are cancelled, unless they had ended.`;
}

function describe({ id, state }: Pick<JobSummary, 'id' | 'state'>): string {
  if (state === 'cancelled') return `Job ${id} is cancelled.`;
  return hasEnded(state) ? `Job ${id} had already ended (${state}).` : `Job ${id} is stopping.`;
}

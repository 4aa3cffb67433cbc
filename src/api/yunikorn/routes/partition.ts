import type { PartitionConfig } from '../../../config/index.js';
import type { ApplicationFilter, ApplicationSummary, QueueView } from '../../../engine/index.js';
import { ambiguityOf } from '../../../history/model.js';
import type { Context } from '../context.js';
import { lazily } from '../http/json.js';
import { found, holderIn, queuePathIn } from '../http/parameters.js';
import type { Call, Route } from '../http/router.js';
import { HttpError } from '../http/send.js';
import { application, wasRejected } from '../shapes/applications.js';
import { node, nodes } from '../shapes/nodes.js';
import { queue, queueTree } from '../shapes/queues.js';
import { placementRules } from '../shapes/rules.js';
import { usages } from '../shapes/usage.js';

const STATUSES = ['new', 'accepted', 'running', 'completing', 'failing', 'resuming'];

type Answer = (context: Context, partition: PartitionConfig, call: Call) => unknown;

const ANSWERS: Record<string, Answer> = {
  '/placementrules': (_context, partition) => placementRules(partition),
  '/queues': (context, { name }) => queueTree(context, name),
  '/queue/:queue': (context, { name }, call) => queue(context, queueIn(context, name, call), call.query.has('subtree')),
  '/nodes': (context, { name }) => nodes(context, name),
  '/node/:node': (context, { name }, { param }) => {
    const view = context.engine.node(param('node'));
    return node(context, found('Node', view?.partition === name ? view : undefined));
  },

  '/applications/:state': (context, { name: partition }, call) => {
    const state = stateIn(call, ['active', 'rejected', 'completed']);
    if (state === 'active') return applications(context, { partition }, statusIn(call));
    return applications(context, { partition, finished: true }, (each) => wasRejected(each) === (state === 'rejected'));
  },
  '/queue/:queue/applications': (context, { name: partition }, call) =>
    applications(context, { partition, queue: queueIn(context, partition, call).path }, () => true),
  '/queue/:queue/applications/:state': (context, { name: partition }, call) => {
    const { path } = queueIn(context, partition, call);
    stateIn(call, ['active']);
    return applications(context, { partition, queue: path }, statusIn(call));
  },
  '/application/:id': (context, { name: partition }, { param }) => oneApplication(context, { partition }, param('id')),
  '/queue/:queue/application/:id': (context, { name: partition }, call) =>
    oneApplication(context, { partition, queue: queueIn(context, partition, call).path }, call.param('id')),

  '/usage/users': (context, partition) => usages(context, partition, 'user'),
  '/usage/groups': (context, partition) => usages(context, partition, 'group'),
  '/usage/user/:user': async (context, partition, call) => {
    const [usage] = await usages(context, partition, 'user', holderIn(call, 'user'));
    return found('User', usage);
  },
  '/usage/group/:group': async (context, partition, call) => {
    const [usage] = await usages(context, partition, 'group', holderIn(call, 'group'));
    return found('Group', usage);
  },
};

export function partitionRoutes(context: Context): Route[] {
  return Object.entries(ANSWERS).map(([path, answer]) => ({
    path: `/partition/:partition${path}`,
    answer(call) {
      const partition = context.engine.configuration.partitions.find(({ name }) => name === call.param('partition'));
      return answer(context, found('Partition', partition), call);
    },
  }));
}

function queueIn({ engine }: Context, partition: string, call: Call): QueueView {
  return found('Queue', engine.queue(queuePathIn(call), partition));
}

function stateIn({ param }: Call, allowed: readonly string[]): string {
  const state = param('state').toLowerCase();
  if (allowed.includes(state)) return state;
  throw new HttpError(400, `Only following application states are allowed: ${allowed.join(', ')}`);
}

function statusIn({ query }: Call): (summary: ApplicationSummary) => boolean {
  const status = query.get('status')?.toLowerCase() ?? '';
  if (status === '') return () => true;
  // Only a queue that asks for it has the state Starting, so the message does not offer it.
  if (STATUSES.includes(status) || status === 'starting') return ({ state }) => state.toLowerCase() === status;
  throw new HttpError(400, `Only following active statuses are allowed: ${STATUSES.join(',')}`);
}

function applications(
  context: Context,
  filter: ApplicationFilter,
  isWanted: (summary: ApplicationSummary) => boolean,
): Iterable<unknown> {
  return lazily(context.engine.eachApplication(filter), (each) =>
    isWanted(each) ? application(context, each) : undefined,
  );
}

function oneApplication(context: Context, filter: ApplicationFilter, name: string): unknown {
  const meant = context.names.meantBy(name).flatMap((id) => [...context.engine.eachApplication({ ...filter, id })]);
  if (meant.length > 1)
    throw new HttpError(
      400,
      ambiguityOf(
        name,
        meant.map(({ id }) => encodeURIComponent(id)),
      ),
    );
  return application(context, found('Application', meant[0]));
}

// The native API's view of a cluster: its jobs, who calls, and what each caller may see.
import type { EngineEvent } from '../../../engine/index.js';
import type { JobService } from '../../../jobs/service.js';
import type { UserService } from '../../../runtime/callers.js';
import type { Privacy } from '../../../runtime/privacy.js';
import type { Client } from '../client/index.js';
import type { Mirror } from '../cluster/mirror.js';
import type { Catalogue } from '../jobs/catalogue.js';
import { Finder } from './finder.js';
import { jobService, unsupported } from './jobs.js';
import type { Parts } from './parts.js';
import { privacyOf } from './privacy.js';
import { Reviews } from './reviews.js';

export interface ServiceOptions extends Omit<Parts, 'finder'> {
  readonly client: Client;
  readonly mirror: Mirror;
}

export interface Service {
  readonly services: { readonly jobs: JobService; readonly users: UserService; readonly privacy: Privacy };
  readonly finder: Finder;
}

export function openService(options: ServiceOptions): Service {
  const { client, mirror, runtime, catalogue } = options;
  runtime.onEvents((events) => events.forEach((event) => noteQueue(catalogue, event)));
  const reviews = new Reviews(client, (name) => mirror.namespace(name)?.createdAt);
  const finder = new Finder(catalogue, reviews, (namespace, name) => mirror.pod(namespace, name));
  const parts = { ...options, finder };
  const privacy = privacyOf(parts, (namespace) => mirror.namespace(namespace));
  const requireAccessToMetrics = reviews.requireAccessToMetrics.bind(reviews);
  return {
    services: { jobs: jobService(parts), users: userService(reviews), privacy: { ...privacy, requireAccessToMetrics } },
    finder,
  };
}

function noteQueue(catalogue: Catalogue, event: EngineEvent): void {
  if (event.kind === 'application-placed' || event.kind === 'ask-added' || event.kind === 'allocated') {
    const job = catalogue.job(event.application.id);
    const { queue } = event.application;
    if (job !== undefined && queue !== undefined) catalogue.setQueue(job, queue);
  }
}

function userService(reviews: Reviews): UserService {
  const refuse = unsupported('On Kubernetes, the cluster knows the users, and RBAC says what each may see');
  return {
    unknownToken: 'Kubernetes does not accept this token; `kubectl create token ACCOUNT --audience allot` makes one',
    authenticate: (token, address) => reviews.authenticate(token, address),
    list: refuse,
    add: refuse,
    remove: refuse,
  };
}

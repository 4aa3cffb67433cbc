// The native API's view of a cluster: its jobs, who calls, and what each caller may see.
import type { EngineEvent } from '../../../engine/index.js';
import type { JobService } from '../../../jobs/service.js';
import type { UserService } from '../../../runtime/callers.js';
import type { Privacy } from '../../../runtime/privacy.js';
import { follow, resourcePath, type Client } from '../client/index.js';
import type { Mirror } from '../cluster/mirror.js';
import type { Pod } from '../cluster/model.js';
import type { RawJob } from '../filters/raw.js';
import { keepBatch, type Batch } from '../cluster/batch-jobs.js';
import { Catalogue } from './catalogue.js';
import { Finder } from './finder.js';
import { jobService, unsupported } from './jobs.js';
import type { Parts } from './parts.js';
import { privacyOf } from './privacy.js';
import { Reviews } from './reviews.js';

export interface ServiceOptions extends Omit<Parts, 'catalogue' | 'finder'> {
  readonly client: Client;
  readonly mirror: Mirror;
  readonly schedulerNames: readonly string[];
  /** Whether the user that a Job's template names will count on its pods. */
  readonly believesTemplates: boolean;
}

export interface Service {
  readonly services: { readonly jobs: JobService; readonly users: UserService; readonly privacy: Privacy };
  readonly finder: Finder;
  /** Rejects if the API server refuses to list Jobs. */
  readonly synced: Promise<void>;
}

/** Call it before the mirror has seen a pod. It follows the cluster until the client is closed. */
export function openService(options: ServiceOptions): Service {
  const { client, mirror, runtime, schedulerNames } = options;
  const catalogue = new Catalogue(
    () => runtime.now(),
    (name) => mirror.namespace(name),
  );
  const podChanged = (pod: Pod): void => pod.managed && catalogue.setPod(pod, pod.managed.applicationId);
  mirror.listen({
    podChanged,
    podMoved: podChanged,
    podRemoved: (pod) => catalogue.removePod(pod),
    namespaceChanged: ({ name }, previous) => previous ?? catalogue.namespaceAdded(name),
  });
  runtime.onEvents((events) => events.forEach((event) => hear(catalogue, event)));
  const { synced } = follow<RawJob, Batch>(client, {
    path: resourcePath('batch/v1', 'jobs'),
    keep: (raw) => keepBatch(raw, schedulerNames, options.believesTemplates),
    changed: (batch) => catalogue.setBatch(batch),
    removed: (batch) => catalogue.removeBatch(batch),
  });

  const reviews = new Reviews(client, (name) => mirror.namespace(name)?.createdAt);
  const finder = new Finder(catalogue, reviews, (namespace, name) => mirror.pod(namespace, name));
  const parts = { ...options, catalogue, finder };
  const privacy = privacyOf(parts, (namespace) => mirror.namespace(namespace));
  const requireAccessToMetrics = reviews.requireAccessToMetrics.bind(reviews);
  return {
    services: { jobs: jobService(parts), users: userService(reviews), privacy: { ...privacy, requireAccessToMetrics } },
    finder,
    synced,
  };
}

function hear(catalogue: Catalogue, event: EngineEvent): void {
  if (event.kind === 'application-placed' || event.kind === 'ask-added' || event.kind === 'allocated') {
    const job = catalogue.job(event.application.id);
    if (job !== undefined) job.queue = event.application.queue;
  } else if (event.kind === 'released' && (event.cause === 'preempted' || event.cause === 'time-limit')) {
    const member = catalogue.member(event.key);
    if (member?.interruption !== undefined)
      member.interruption = event.cause === 'preempted' ? 'preempted' : 'timed-out';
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

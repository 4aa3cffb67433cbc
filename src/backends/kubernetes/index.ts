// The back end that schedules the pods of a Kubernetes cluster.
import { join } from 'node:path';
import type { Loggers } from '../../diagnostics/loggers.js';
import { readServiceSettings } from '../../diagnostics/settings.js';
import { History } from '../../runtime/history/index.js';
import { Refusal } from '../../runtime/callers.js';
import { observe } from '../../runtime/observe.js';
import type { Contact, Replica } from '../../runtime/replica.js';
import { Runtime } from '../../runtime/runtime.js';
import type { ReadShadow } from '../../runtime/shadow.js';
import { routes } from './admission/mutation.js';
import { ApiError, connect, KubeconfigError, messageOf, resourcePath, type Client } from './client/index.js';
import { ConfigMaps } from './cluster/config-maps.js';
import { Mirror } from './cluster/mirror.js';
import { settleUsers } from './cluster/users.js';
import { DEFAULT_SCHEDULER_NAMES, readAdmissionSettings, readSchedulerSettings } from './conventions/index.js';
import { ClaimWrites, DeviceFollower } from './devices/index.js';
import { Filters } from './filters/index.js';
import { openGroupResolver } from './groups/index.js';
import { Catalogue } from './jobs/catalogue.js';
import { restoreRunningTimes } from './jobs/restore.js';
import { elect, ElectedReplica } from './leadership/index.js';
import { ClusterReporter } from './reporting/index.js';
import { PendingReasons } from './reporting/pending-reasons.js';
import type { TaskView } from './scheduling/ports.js';
import { Scheduler } from './scheduling/scheduler.js';
import { Writes } from './scheduling/writes.js';
import { openService, type Service } from './service/index.js';
import { NO_ELECTION } from './shadow/no-election.js';
import { Shadow } from './shadow/index.js';
import { bindVolumes, followStorage } from './volumes/index.js';
import { writeStatuses } from './whole-gangs/statuses.js';

export interface ClusterSettings {
  readonly kubeconfig: string | undefined;
  /** Of the ConfigMaps and the Lease. */
  readonly namespace: string | undefined;
  readonly schedulerNames: readonly string[] | undefined;
  /** Writes nothing, and compares another scheduler's decisions with its own. */
  readonly shadow: boolean;
  /** Where records wait for the history. */
  readonly dataDir: string;
  /** A shadow keeps none. */
  readonly history: string;
  /** A pod's user name counts even if Allot's webhook has not vouched for it. */
  readonly trustsUserAnnotation: boolean;
  /** Where to serve the admission webhooks. */
  readonly webhook: { readonly host: string; readonly port: number } | undefined;
}

export interface KubernetesOptions extends ClusterSettings {
  readonly loggers: Loggers;
  readonly reservations: boolean;
  /** Ends a start that is still waiting for the API server. */
  readonly stopping: AbortSignal;
  /** Called if this replica cannot go on. Its process must end. */
  readonly giveUp: (cause: string) => void;
}

export interface KubernetesBackend {
  readonly runtime: Runtime;
  readonly services: Service['services'] & { readonly shadow?: ReadShadow; readonly history?: History };
  readonly replica: Replica;
  readonly server: string;
  readonly clusterId: string;
  readonly namespace: string;
  readonly schedulerNames: readonly string[];
  /** Call it once the API listens. Resolves when the cluster has been read; scheduling begins once this replica leads. */
  start(own: Contact): Promise<void>;
  close(): Promise<void>;
}

type OnClose = (step: () => void | Promise<void>) => void;

const LEASE_NAME = 'allot';

/** Reads the configuration and begins to follow the cluster. What the user can put right is thrown as a `Refusal`. */
export async function openKubernetesBackend(options: KubernetesOptions): Promise<KubernetesBackend> {
  const { kubeconfig, loggers, stopping, shadow: readOnly } = options;
  const client = await connect({ kubeconfig, readOnly, logger: loggers.get('backend'), signal: stopping }).catch(
    (error: unknown) => {
      throw error instanceof KubeconfigError ? new Refusal('invalid', error.message) : error;
    },
  );
  const closingSteps: Parameters<OnClose>[0][] = [() => client.close()];
  let closed: Promise<void> | undefined;
  const closeAll = async (): Promise<void> => {
    for (let step = closingSteps.pop(); step !== undefined; step = closingSteps.pop()) await step();
  };
  const close = (): Promise<void> => (closed ??= closeAll());

  async function whileStarting<Result>(work: () => Promise<Result>): Promise<Result> {
    const abandon = (): void => void close();
    stopping.addEventListener('abort', abandon);
    try {
      if (stopping.aborted) throw new Refusal('unavailable', 'Stopped while starting');
      return await work();
    } catch (error) {
      await close();
      await closeAll();
      if (!(error instanceof ApiError)) throw error;
      const cause = stopping.aborted ? 'Stopped while waiting for' : 'Refused by';
      throw new Refusal(
        'unavailable',
        `${cause} the API server at ${client.server}: ${error.message}${adviceOn(error)}`,
      );
    } finally {
      stopping.removeEventListener('abort', abandon);
    }
  }
  const backend = await whileStarting(() => assemble(client, options, (step) => void closingSteps.push(step)));
  return { ...backend, start: (own) => whileStarting(() => backend.start(own)), close };
}

/** One data directory may serve several clusters, and the records of one must not reach the history of another. */
function spoolOf(dataDir: string, server: string, namespace: string): string {
  return join(dataDir, 'spool', `${namespace}@${encodeURIComponent(new URL(server).host)}`);
}

function adviceOn({ status }: ApiError): string {
  if (status === 401) return '\nIt does not accept the credentials, which may have expired';
  return status === 403 ? '\nAllot needs the rights that its Helm chart grants' : '';
}

async function assemble(
  client: Client,
  options: KubernetesOptions,
  onClose: OnClose,
): Promise<Omit<KubernetesBackend, 'close'>> {
  const { loggers, reservations, giveUp, schedulerNames = DEFAULT_SCHEDULER_NAMES } = options;
  const logger = loggers.get('backend');
  const namespace = options.namespace ?? client.namespace ?? 'default';

  const configMaps = new ConfigMaps(client, namespace, loggers.get('core.config'));
  const config = await configMaps.load();
  if (!config.ok) throw new Refusal('invalid', `The configuration in ${namespace} is refused\n${config.message}`);
  const settings = readSchedulerSettings(config.settings);
  client.setRate(settings.qps, settings.burst);
  const filters: Filters = new Filters(() => runtime.use((engine) => filters.settle(engine)));
  const runtime = new Runtime(config.configuration, {
    constraints: filters,
    reservations,
    schedules: !options.shadow,
    settings: readServiceSettings(config.settings),
  });
  observe(runtime, loggers);
  configMaps.reloadInto(runtime);

  const groups = await openGroupResolver(config.configuration.partitions[0]?.groupResolver ?? '').catch(
    (error: unknown) => Promise.reject(new Refusal('invalid', messageOf(error))),
  );
  onClose(() => groups?.close());
  const places = { location: options.history, spool: spoolOf(options.dataDir, client.server, namespace) };
  const history = options.shadow ? undefined : new History(places, runtime, loggers.get('history'));
  onClose(() => history?.close());
  await history?.check();
  // Before the lists begin: if it is elected at once, they need not be made again.
  const leadership = options.shadow ? NO_ELECTION : await elect(client, { namespace, name: LEASE_NAME, logger });
  onClose(() => leadership.close());
  // Again, so that its last records are in before a successor can take over.
  onClose(() => history?.close());
  const replica = new ElectedReplica(leadership, runtime);
  const taskOf = (uid: string): TaskView | undefined => scheduler.task(uid);
  const shadow = options.shadow ? new Shadow({ runtime, filters, taskOf, closing: client.closing }) : undefined;
  let admission = readAdmissionSettings(runtime.settings.raw, options.trustsUserAnnotation);
  runtime.onSettings(({ raw }) => (admission = readAdmissionSettings(raw, options.trustsUserAnnotation)));
  const mirror = new Mirror(client, shadow?.rawListener ?? filters, {
    schedulerNames,
    believesTemplates: options.webhook !== undefined || options.trustsUserAnnotation || options.shadow,
    generateUniqueAppId: settings.generateUniqueAppId,
    isSystemNamespace: (name) => name === namespace || admission.systemNamespaces.matches(name),
  });
  mirror.listen({ namespaceRemoved: (name) => shadow?.findings.forget(name) });
  const storage = followStorage(client, filters.storage);
  const devices = new DeviceFollower(client, filters.devices);

  const timeoutMs = settings.volumeBindTimeoutMs;
  const writes = new Writes({
    client,
    logger,
    claims: new ClaimWrites({ client, devices: filters.devices, timeoutMs }),
    bindVolumes: ({ uid }, stop) =>
      filters.hasClaims(uid) ? bindVolumes(client, filters, uid, { timeoutMs, signal: stop.signal }) : undefined,
  });
  const pendingReasons = new PendingReasons(runtime, (uid) => filters.blockerOf(uid));
  const reports = new ClusterReporter({ client, runtime, pendingReasons, logger });
  onClose(() => reports.close());
  const catalogue = new Catalogue(
    () => runtime.now(),
    (name) => mirror.namespace(name),
  );
  const service = openService({
    catalogue,
    client,
    mirror,
    runtime,
    pendingReasons,
    taskOf,
    notesOn: shadow?.notesOn,
  });
  const services = { ...service.services, history, shadow: shadow?.findings.readerFor(service.finder) };
  const [actions, reporter] = shadow === undefined ? [writes, reports] : [shadow.actions, shadow.reporter];
  const scheduler: Scheduler = new Scheduler({
    runtime,
    cluster: mirror,
    catalogue,
    filters,
    actions,
    reporter,
    settings,
    groups,
    journal: history?.journal,
  });
  onClose(() => scheduler.close());

  function standsInForVolcano(name: string): boolean {
    const { annotations = {} } = mirror.namespace(name) ?? {};
    const around = { settings: admission, schedulerNames, ownNamespace: namespace, namespace: annotations };
    return (
      schedulerNames.some((each) => each === 'volcano') ||
      (options.webhook !== undefined && routes(name, 'volcano', around))
    );
  }
  async function lead(): Promise<void> {
    const since = await leadership.elected;
    if (shadow === undefined) configMaps.lead((configMap, cause) => reports.configurationRefused(configMap, cause));
    await Promise.all([
      mirror.caughtUp(since),
      storage.caughtUp(since),
      devices.caughtUp(since),
      history?.restorePast(),
    ]);
    // A shadow reads user names as the scheduler that it follows does.
    if (shadow === undefined) {
      const leasePath = resourcePath('coordination.k8s.io/v1', 'leases', namespace, LEASE_NAME);
      await settleUsers({ client, mirror, logger, leasePath, trustsAnnotation: options.trustsUserAnnotation });
    }
    // A recount of a part would close the rest as lost.
    if (!(await scheduler.start())) return;
    history?.start(scheduler.recount);
    if (shadow === undefined) void writeStatuses({ client, logger, cluster: mirror, standsInForVolcano });
    logger.info(shadow === undefined ? 'scheduling' : 'shadowing');
    if (history !== undefined) await restoreRunningTimes(catalogue, history, client.closing);
  }
  async function admit(address: NonNullable<ClusterSettings['webhook']>): Promise<void> {
    const { openWebhooks } = await import('./admission/index.js');
    const seen = { settings: () => admission, cluster: mirror, runtime, replica, taskOf };
    const webhooks = await openWebhooks({ ...address, ...seen, client, namespace, schedulerNames, logger });
    onClose(() => webhooks.close());
  }
  async function start(own: Contact): Promise<void> {
    replica.listensAt(own);
    await Promise.all([mirror.synced(), storage.synced, devices.synced]);
    catalogue.follow(mirror);
    if (options.webhook !== undefined) await admit(options.webhook);
    replica.hasReadCluster();
    void leadership.deposed.then(giveUp);
    lead().catch((error: unknown) => {
      if (!client.closing.aborted) throw error;
    });
  }
  return {
    runtime,
    services,
    replica,
    server: client.server,
    clusterId: settings.clusterId,
    namespace,
    schedulerNames,
    start,
  };
}

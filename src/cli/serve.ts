import { isIP } from 'node:net';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { DIRECTORY_IN_HOME, readCredentialFiles, SHARED_FILES } from '../backends/local/credentials.js';
import { GPU, modelOfResource } from '../resources/gpus.js';
import type { Resources } from '../resources/quantity.js';
import { dataDirOf, type ConnectionOptions } from './client/connect.js';
import { parseNamespace } from './cluster/options.js';
import { Failure } from './failure.js';
import { historyLocation, historyOption } from './history-location.js';
import type { KubernetesSettings } from './server/kubernetes.js';
import type { LocalSettings } from './server/local.js';
import { duration, parseAmount, parseNonEmpty, parseResources, wholeNumber } from './values.js';

interface ServeFlags {
  readonly config?: string;
  readonly settings?: string;
  readonly host: string;
  readonly port: number;
  readonly anonymousRead?: boolean;
  readonly anonymousPort?: number;
  readonly corsOrigin?: string[];
  readonly allowHttp?: boolean;
  readonly timelineTrustUserName?: boolean;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tlsIssue?: string[];
  readonly capacity?: Resources;
  readonly shareGpus?: boolean;
  readonly gracePeriod?: number;
  readonly logLimit?: number;
  readonly detach?: boolean;
  readonly takeOver?: boolean;
  readonly history?: string;
  readonly kubernetes?: boolean;
  readonly kubeconfig?: string;
  readonly namespace?: string;
  readonly schedulerName?: string[];
  readonly shadow?: boolean;
  readonly webhook?: boolean;
  readonly webhookPort?: number;
  readonly trustUserAnnotation?: boolean;
}

const SMALLEST_LOG_LIMIT = 1024;
const LOCAL_FLAGS = ['config', 'settings', 'capacity', 'shareGpus', 'gracePeriod', 'logLimit', 'detach'];
const KUBERNETES_FLAGS = [
  'kubeconfig',
  'namespace',
  'tlsIssue',
  'schedulerName',
  'shadow',
  'webhook',
  'webhookPort',
  'trustUserAnnotation',
];
const WEBHOOK_PORT = 9089;

export function addServeCommand(program: Command): void {
  program
    .command('serve')
    .description('run the scheduler on this machine, or for a Kubernetes cluster')
    .option('--config <file>', 'a queues.yaml, reloaded when it changes (default: DATA_DIR/queues.yaml)', parseNonEmpty)
    .option('--settings <file>', 'such as log.level, reloaded too (default: DATA_DIR/settings.yaml)', parseNonEmpty)
    .option(
      '--data-dir <dir>',
      'where jobs, logs, tokens and history are kept (default: ALLOT_HOME or ~/.allot)',
      parseNonEmpty,
    )
    .addOption(historyOption())
    .option('--host <host>', 'the address to listen on', parseNonEmpty, '127.0.0.1')
    .option('--port <port>', 'the port to listen on; 0 takes a free one', wholeNumber(0, 65_535), 9080)
    .option(
      '--anonymous-read',
      "let anyone who can reach --host read YuniKorn's and YARN's APIs and the metrics, with no token",
    )
    .option('--anonymous-port <port>', 'with TLS: serve those over plain HTTP on this port too', wholeNumber(1, 65_535))
    .option('--cors-origin <origin...>', "let web pages from there read those APIs; '*' is anywhere", addOrigin)
    .option('--timeline-trust-user-name', "believe the user.name that Hadoop's clients send (on loopback only)")
    .option('--tls-cert <file>', 'serve HTTPS with this certificate and its chain, in PEM', parseNonEmpty)
    .option('--tls-key <file>', "the certificate's private key, in PEM", parseNonEmpty)
    .option('--allow-http', 'take tokens from other machines without TLS, where something else encrypts the network')
    .option(
      '--capacity <resources>',
      'in place of what is detected: vcore=8,memory=32Gi,nvidia.com/gpu=2',
      parseCapacity,
    )
    .option('--share-gpus', 'hand out GPUs even if another server on this machine does')
    .option('--grace-period <time>', 'between TERM and KILL when a task is stopped (default: 10s)', duration(0, 1))
    .option('--log-limit <size>', 'the most output kept for one attempt (default: 100Mi)', parseLogLimit)
    .addOption(
      new Option(
        '--take-over',
        'use a data directory that belongs to another host, on which nothing of it runs any more',
      ).conflicts('kubernetes'),
    )
    .option('--detach', 'run in the background, and return once the server is ready')
    .optionsGroup('Kubernetes:')
    .addOption(new Option('--kubernetes', 'schedule pods, with queues from ConfigMaps').conflicts(LOCAL_FLAGS))
    .option('--kubeconfig <file>', "(default: KUBECONFIG, ~/.kube/config, or the pod's service account)", parseNonEmpty)
    .option(
      '--namespace <name>',
      "of the ConfigMaps and the Lease (default: NAMESPACE, or the context's)",
      parseNamespace,
    )
    .addOption(
      new Option(
        '--tls-issue <name...>',
        'serve HTTPS under these names, signed by the authority in the Secret allot-ca',
      )
        .argParser(addHostName)
        .conflicts('tlsCert'),
    )
    .option('--scheduler-name <name...>', 'the pods to schedule (default: allot and yunikorn)', addSchedulerName)
    .option('--shadow', 'write nothing; follow the scheduler of those pods, and report where Allot would differ')
    .addOption(new Option('--webhook', 'serve the admission webhook too, on --host').conflicts('shadow'))
    .option(
      '--webhook-port <port>',
      `of the webhook and its Service (default: ${WEBHOOK_PORT})`,
      wholeNumber(1, 65_535),
    )
    .option('--trust-user-annotation', "believe any pod's user.info, for sites whose own admission writes it")
    .action(async (flags: ServeFlags, command: Command) => {
      const { server } = command.optsWithGlobals<ConnectionOptions>();
      if (server !== undefined) command.error('error: --server is for clients; serve takes --host and --port');
      const { tlsCert: cert, tlsKey: key } = flags;
      if ((cert === undefined) !== (key === undefined)) command.error('error: --tls-cert and --tls-key go together');
      if (flags.anonymousPort !== undefined && !(flags.anonymousRead && (cert ?? flags.tlsIssue))) {
        command.error('error: --anonymous-port needs --anonymous-read, and TLS on --port');
      }
      if (command.getOptionValueSource('port') === 'default') refusePortOfSharedServer(flags.port);
      const settings = {
        host: flags.host,
        port: flags.port,
        anonymousRead: flags.anonymousRead ?? false,
        anonymousPort: flags.anonymousPort,
        corsOrigins: flags.corsOrigin,
        allowsHttp: flags.allowHttp,
        trustsUserName: flags.timelineTrustUserName ?? false,
        tls: cert === undefined || key === undefined ? undefined : { cert, key },
        reservations: !/^(1|t|true)$/i.test(process.env.DISABLE_RESERVATION ?? ''),
        backend: flags.kubernetes ? kubernetesSettings(flags, command) : localSettings(flags, command),
      };
      const { serve } = await import('./server/process.js');
      await serve(settings);
    });
}

/** While that server is down its port is free, and taking it would keep the server from coming back. */
function refusePortOfSharedServer(port: number): void {
  const { url } = readCredentialFiles(join(homedir(), DIRECTORY_IN_HOME), SHARED_FILES);
  if (!url?.endsWith(`:${port}`)) return;
  throw new Failure(
    `Port ${port} is that of this machine's shared server; give a server of your own another with --port`,
  );
}

function localSettings(flags: ServeFlags, command: Command): LocalSettings {
  const stray = command.options.find((option) => {
    const name = option.attributeName();
    return KUBERNETES_FLAGS.includes(name) && name in flags;
  });
  if (stray !== undefined) command.error(`error: --${stray.name()} needs --kubernetes`);
  return {
    kind: 'local',
    dataDir: dataDirOf(command),
    isDataDirNamed: Boolean(command.optsWithGlobals<ConnectionOptions>().dataDir ?? process.env.ALLOT_HOME),
    detach: flags.detach ?? false,
    takeOver: flags.takeOver ?? false,
    history: historyLocation(flags, command),
    configFile: flags.config === undefined ? undefined : resolve(flags.config),
    settingsFile: flags.settings === undefined ? undefined : resolve(flags.settings),
    capacity: flags.capacity,
    shareGpus: flags.shareGpus ?? false,
    graceMs: flags.gracePeriod,
    logLimitBytes: flags.logLimit,
  };
}

function kubernetesSettings(flags: ServeFlags, command: Command): KubernetesSettings {
  if (flags.webhookPort !== undefined && !flags.webhook) command.error('error: --webhook-port needs --webhook');
  return {
    kind: 'kubernetes',
    dataDir: dataDirOf(command),
    kubeconfig: flags.kubeconfig,
    namespace: flags.namespace ?? (process.env.NAMESPACE || undefined),
    schedulerNames: flags.schedulerName,
    tlsNames: flags.tlsIssue,
    shadow: flags.shadow ?? false,
    history: historyLocation(flags, command),
    trustsUserAnnotation: flags.trustUserAnnotation ?? false,
    webhook: flags.webhook ? { host: flags.host, port: flags.webhookPort ?? WEBHOOK_PORT } : undefined,
  };
}

function addSchedulerName(text: string, earlier: string[] = []): string[] {
  if (/^[^\s,]+$/.test(text)) return [...earlier, text];
  throw new InvalidArgumentError('Give each name as a word of its own.');
}

function addOrigin(text: string, earlier: string[] = []): string[] {
  const url = URL.parse(text);
  if (text === '*') return [...earlier, text];
  if (url !== null && url.href === `${url.origin}/` && !text.includes('*')) return [...earlier, url.origin];
  throw new InvalidArgumentError("Use an origin such as https://dashboard.example.com, with no path, or '*'.");
}

function addHostName(text: string, earlier: string[] = []): string[] {
  if (isIP(text) || /^(?=.{1,253}$)(\*\.)?[a-z\d-]+(\.[a-z\d-]+)*$/i.test(text)) return [...earlier, text];
  throw new InvalidArgumentError('Use a host name or an IP address.');
}

function parseCapacity(text: string, earlier: Resources | undefined): Resources {
  const capacity = parseResources(text, earlier);
  if (capacity.memory === 0) throw new InvalidArgumentError('Give some memory, or leave it out to have it detected.');
  if (!Number.isInteger(capacity[GPU] ?? 0)) throw new InvalidArgumentError('A machine has a whole number of GPUs.');
  if (Object.keys(capacity).some(modelOfResource))
    throw new InvalidArgumentError(`A GPU's model comes from its name. Give only a count, as ${GPU}.`);
  return capacity;
}

function parseLogLimit(text: string): number {
  const bytes = parseAmount('memory', text);
  if (bytes < SMALLEST_LOG_LIMIT) throw new InvalidArgumentError('Use a size of 1Ki or more, such as 100Mi.');
  return bytes;
}

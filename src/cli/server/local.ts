// A server that runs commands on this machine.
import { join } from 'node:path';
import { chmodSync, mkdirSync } from 'node:fs';
import type { Logger } from 'pino';
import { ownSocketOf, SHARED_SOCKET_DIRECTORY, sharedSocketOf } from '../../backends/local/credentials.js';
import { openLocalBackend, prepareDataDirectory, refuseIfOnAnotherHost } from '../../backends/local/index.js';
import { OWN_UID } from '../../backends/local/programs.js';
import { surroundingsOf } from '../../backends/local/users/surroundings.js';
import { readServiceSettings } from '../../diagnostics/settings.js';
import { isPostgresUrl } from '../../history/location.js';
import type { Resources } from '../../resources/quantity.js';
import { ConfigReloader } from '../../runtime/config-reloader.js';
import { messageOf } from '../../runtime/errors.js';
import { History } from '../../runtime/history/index.js';
import { trimMemoryWhenIdle } from '../../runtime/idle-memory.js';
import { observe } from '../../runtime/observe.js';
import { isRegularFile } from '../../runtime/path-watcher.js';
import { Runtime } from '../../runtime/runtime.js';
import { mergeLayers, SettingsSources } from '../../runtime/settings-sources.js';
import { formatAmounts } from '../terminal/format.js';
import type { Assembly, Backend, Configured } from './backend.js';
import { loadConfiguration, loadSettings } from './configuration.js';
import { publishCertificate } from './tls.js';

export interface LocalSettings {
  readonly kind: 'local';
  readonly dataDir: string;
  /** If so, a client finds the server only when told the same. */
  readonly isDataDirNamed: boolean;
  readonly detach: boolean;
  readonly takeOver: boolean;
  readonly history: string;
  readonly configFile: string | undefined;
  readonly settingsFile: string | undefined;
  readonly capacity: Resources | undefined;
  readonly shareGpus: boolean;
  readonly graceMs: number | undefined;
  readonly logLimitBytes: number | undefined;
}

/** Each of the history's two threads takes some 20 MiB. With PostgreSQL they stay, and notice when it goes down. */
const HISTORY_THREAD_IDLE_MS = 20_000;

export async function configureLocal(settings: LocalSettings, assembly: Assembly): Promise<Configured> {
  const { dataDir, configFile, settingsFile, capacity, graceMs, logLimitBytes } = settings;
  const { loggers, parts, reservations, stop } = assembly;
  // Before its queues.yaml is read, since this refuses a directory that others could have tampered with.
  prepareDataDirectory(dataDir);
  // Before the history is opened, since SQLite's write-ahead log cannot be shared between hosts.
  if (!settings.takeOver) refuseIfOnAnotherHost(dataDir);
  const logger = loggers.get('core.config');
  const source = await loadConfiguration(configFile, dataDir, logger);
  const own = await loadSettings(settingsFile, dataDir, logger);
  const layers = { configuration: source.settings, file: own.settings };
  const runtime = new Runtime(source.configuration, {
    reservations,
    settings: readServiceSettings(mergeLayers(layers)),
  });
  observe(runtime, loggers);
  parts.push(trimMemoryWhenIdle());

  /** Only once this server holds the data directory. */
  async function followFiles(): Promise<void> {
    source.save();
    const sources = new SettingsSources(layers, runtime, logger);
    if (source.isRefused || (await isRegularFile(source.path))) {
      parts.push(new ConfigReloader({ ...source, runtime, settings: sources, logger }));
    }
    if (settingsFile === undefined || (await isRegularFile(own.path)))
      parts.push(sources.watch(own.path, own.lastGood));
  }

  async function open(): Promise<Backend> {
    const options = { dataDir, runtime, capacity, graceMs, logLimitBytes, logger: loggers.get('backend') };
    const history = new History(
      {
        location: settings.history,
        spool: join(dataDir, 'spool', 'local'),
        threadIdleMs: isPostgresUrl(settings.history) ? undefined : HISTORY_THREAD_IDLE_MS,
      },
      runtime,
      loggers.get('history'),
    );
    parts.push(history);
    await history.check();
    const backend = await openLocalBackend({
      ...options,
      shareGpus: settings.shareGpus,
      takeOver: settings.takeOver,
      journal: history.journal,
    });
    parts.push(backend, { close: () => runtime.stop() });
    await followFiles();
    const { jobs, users } = backend;
    return {
      services: { backend: 'local', jobs, users, defaultsOf: surroundingsOf, history, stop: () => stop() },
      sockets: (url) => [ownSocketOf(dataDir), ...socketsForUsers(url, options.logger)],
      certificateRenewed: (tls) => publishCertificate(dataDir, tls),
      async start(url, tls) {
        publishCertificate(dataDir, tls);
        await history.restorePast();
        await backend.publishAddress(url);
        runtime.start();
        history.start(backend.recount);
        const nodes = runtime.read((engine) => engine.nodes()).map((node) => formatAmounts(node.capacity));
        return [
          ['Capacity', nodes.join('; ')],
          ...(backend.gpusLeftOut === undefined ? [] : [['GPUs', backend.gpusLeftOut] as [string, string]]),
          ['Queues', source.isRefused ? `${source.path} (refused; its last good content is in force)` : source.path],
          ['Data', dataDir],
          ['History', history.description],
        ];
      },
    };
  }
  return { runtime, open };
}

/** Only root serves other users. In a container whose files are read-only, it still serves itself. */
function socketsForUsers(url: string, logger: Logger): string[] {
  if (OWN_UID !== 0) return [];
  try {
    mkdirSync(SHARED_SOCKET_DIRECTORY, { recursive: true, mode: 0o755 });
    // The umask may have shut the users out.
    chmodSync(SHARED_SOCKET_DIRECTORY, 0o755);
    return [sharedSocketOf(url)];
  } catch (error) {
    logger.warn(`Other users' commands cannot reach this server without --server and ALLOT_TOKEN: ${messageOf(error)}`);
    return [];
  }
}

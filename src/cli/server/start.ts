// Puts the parts of a server together, and takes them apart in the opposite order.
import { lookup } from 'node:dns/promises';
import type { AddressInfo } from 'node:net';
import { isLoopback } from '../../api/server/loopback.js';
import { listen, type TlsIdentity } from '../../api/server/index.js';
import { yunikornApi } from '../../api/yunikorn/index.js';
import { Monitor } from '../../runtime/monitor.js';
import { tuneCompiler } from '../../runtime/v8-flags.js';
import { Failure, isSystemError } from '../failure.js';
import { packageVersion } from '../installation.js';
import type { Assembly, Configured, Host, Part } from './backend.js';
import { contactOf } from './contact.js';
import type { DemoSettings } from './demo.js';
import type { KubernetesSettings } from './kubernetes.js';
import type { LocalSettings } from './local.js';
import { certificateInFiles, followRenewals, type TlsFiles } from './tls.js';

export interface ServerSettings {
  readonly host: string;
  readonly port: number;
  readonly anonymousRead: boolean;
  readonly anonymousPort?: number | undefined;
  readonly corsOrigins?: readonly string[];
  readonly allowsHttp?: boolean;
  readonly trustsUserName: boolean;
  readonly tls: TlsFiles | undefined;
  readonly reservations: boolean;
  readonly backend: LocalSettings | KubernetesSettings | DemoSettings;
}

/** What a user is told of a server that has started. */
export interface ServerFacts {
  readonly url: string;
  readonly listensOn: string;
  readonly isOnLoopback: boolean;
  readonly anonymousRead: boolean;
  readonly allowsHttp: boolean;
  readonly pid: number;
  /** Of a demo. */
  readonly dataDir: string | undefined;
  readonly about: readonly [string, string][];
}

export interface Server {
  readonly facts: ServerFacts;
  close(): Promise<void>;
}

/** A start that fails leaves nothing open. */
export async function startServer(settings: ServerSettings, host: Host): Promise<Server> {
  const parts: Part[] = [];
  const close = async (): Promise<void> => {
    for (const part of parts.splice(0).reverse()) await part.close();
  };
  try {
    return { facts: await openParts(settings, { ...host, parts, reservations: settings.reservations }), close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function openParts(settings: ServerSettings, assembly: Assembly): Promise<ServerFacts> {
  const { host, port, anonymousRead, anonymousPort, corsOrigins, allowsHttp = false, trustsUserName } = settings;
  if (trustsUserName) await requireLoopback(settings);
  const { parts, loggers } = assembly;
  const inFiles = settings.tls && (await certificateInFiles(settings.tls));
  const configured = await configure(settings, assembly);
  const certificate = inFiles ?? configured.certificate;
  const tls = certificate?.first;
  // Not sooner, or the code that loads modules would be compiled too.
  if (settings.backend.kind === 'local') tuneCompiler();
  const { runtime, clusterId, dataDir } = configured;
  const [version, closing] = [packageVersion(), new AbortController()];
  const hasNamespaces = settings.backend.kind === 'kubernetes';
  const monitor = new Monitor(runtime);
  const yunikorn = yunikornApi({ runtime, monitor, version, clusterId, hasNamespaces, signal: closing.signal });
  const endYuniKorn = { close: () => closing.abort() };
  parts.push(monitor, endYuniKorn);

  const backend = await configured.open();
  const api = await listen({
    ...backend.services,
    replica: backend.replica,
    runtime,
    monitor,
    yunikorn,
    host,
    port,
    anonymousRead,
    anonymousPort,
    corsOrigins,
    allowsHttp,
    trustsUserName,
    clusterId,
    tls,
    version,
    logger: loggers.get('core.rest'),
  }).catch((error: unknown) => explainListenError(error, settings));
  // Its streams must end before the API waits for its last answers.
  parts.push(api, endYuniKorn);
  const url = `${tls ? 'https' : 'http'}://${clientAuthority(api.address)}`;
  for (const path of backend.sockets?.(url) ?? []) await api.addSocket(path);
  const about = await backend.start(url, tls, contactOf(api.address, tls));
  function present(renewed: TlsIdentity): void {
    api.present(renewed);
    backend.replica?.listensAt(contactOf(api.address, renewed));
    backend.certificateRenewed?.(renewed);
  }
  if (certificate) parts.push(followRenewals(certificate, present, loggers.get('core')));
  const listensOn = api.address.address;
  return {
    url,
    listensOn,
    isOnLoopback: isLoopback(listensOn),
    anonymousRead,
    allowsHttp,
    pid: process.pid,
    dataDir,
    about,
  };
}

async function requireLoopback(settings: ServerSettings): Promise<void> {
  const { address } = await lookup(settings.host).catch((error: unknown) => explainListenError(error, settings));
  if (isLoopback(address)) return;
  throw new Failure(`--timeline-trust-user-name believes any name, so --host must be loopback, not ${settings.host}`);
}

/** No back end pays for loading the others. */
async function configure({ backend }: ServerSettings, assembly: Assembly): Promise<Configured> {
  if (backend.kind === 'local') return (await import('./local.js')).configureLocal(backend, assembly);
  if (backend.kind === 'demo') return (await import('./demo.js')).configureDemo(backend, assembly);
  return (await import('./kubernetes.js')).configureKubernetes(backend, assembly);
}

function explainListenError(error: unknown, { host, port, anonymousPort }: ServerSettings): never {
  if (!isSystemError(error)) throw error;
  if ('port' in error && error.port === anonymousPort) {
    throw new Failure(
      `Cannot listen on port ${String(anonymousPort)} (${error.code ?? error.message}); see --anonymous-port`,
    );
  }
  if (error.code === 'EADDRINUSE') {
    throw new Failure(`Port ${port} on ${host} is in use; choose another with --port, or any free one with --port 0`);
  }
  if (error.code === 'EACCES')
    throw new Failure(`This user may not listen on port ${port}; choose another with --port`);
  throw new Failure(
    `Cannot listen on ${host} (${error.code ?? error.message}); --host takes an address of this machine`,
  );
}

/** A server that listens on every address is reached through loopback. */
function clientAuthority({ address, family, port }: AddressInfo): string {
  if (family === 'IPv6') return `[${address === '::' ? '::1' : address}]:${port}`;
  return `${address === '0.0.0.0' ? '127.0.0.1' : address}:${port}`;
}

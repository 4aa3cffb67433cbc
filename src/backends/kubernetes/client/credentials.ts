// Where the API server is, and who Allot is to it. client-node reads the kubeconfig.
import { existsSync, readFileSync } from 'node:fs';
import type { OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import type { KubeConfig } from '@kubernetes/client-node';
import { isMap, LineCounter, parse, parseDocument } from 'yaml';
import { KubeconfigError, messageOf } from './errors.js';
import { runPlugin, type ExecConfig, type PluginCredential, type PluginOptions } from './exec-plugin.js';

export type TlsOptions = Pick<ConnectionOptions, 'ca' | 'cert' | 'key' | 'servername' | 'rejectUnauthorized'>;

export interface Credentials {
  readonly headers: OutgoingHttpHeaders;
  readonly tls: TlsOptions;
}

export interface CredentialSource {
  readonly server: URL;
  readonly namespace: string | undefined;
  /** What a plugin gave is reused until it is about to expire, unless the server has just refused it. */
  read(wasRefused: boolean, caller: Omit<PluginOptions, 'cluster'>): Promise<Credentials>;
}

/** The parts of a kubeconfig that client-node drops. */
interface Written {
  readonly users?: { name: string; user?: { tokenFile?: string } }[];
  readonly clusters?: { name: string; cluster?: { extensions?: { name: string; extension?: unknown }[] } }[];
}

/** Its `exec` entry is moved to `plugin`, so that client-node does not run it. */
type User = KubeConfig['users'][number] & { readonly plugin?: ExecConfig };
type Cluster = KubeConfig['clusters'][number] & { readonly pluginConfig?: unknown };

/** A slow plugin then has its time while the old token still works. */
const RENEW_AHEAD_MS = 90_000;
const EXEC_EXTENSION = 'client.authentication.k8s.io/exec';

/** Looks where kubectl does: the given file, KUBECONFIG, ~/.kube/config, and then the pod's service account. */
export async function openCredentials(kubeconfig: string | undefined): Promise<CredentialSource> {
  const files = kubeconfig === undefined ? defaultFiles() : [kubeconfig];
  if (files.length === 0 && !process.env.KUBERNETES_SERVICE_HOST) {
    throw new KubeconfigError('No cluster is configured: give --kubeconfig, set KUBECONFIG, or run in a pod');
  }
  const library = await import('@kubernetes/client-node');
  const place = files.length === 0 ? "the pod's service account" : `the kubeconfig ${files.join(', ')}`;
  const explain = (error: unknown): never => {
    throw new KubeconfigError(`Cannot use ${place}: ${messageOf(error).trim()}`);
  };
  try {
    let config = load(library.KubeConfig, files);
    let issued: PluginCredential | undefined;
    return {
      server: serverOf(config),
      namespace: config.getContextObject(config.getCurrentContext())?.namespace,
      async read(wasRefused, caller) {
        try {
          if (wasRefused) [issued, config] = [undefined, load(library.KubeConfig, files)];
          const own = await credentialsOf(config);
          const user: User | null = config.getCurrentUser();
          const exec = user?.plugin;
          // As under kubectl, credentials that the kubeconfig holds itself come before its plugin.
          if (exec === undefined || own.headers.authorization !== undefined || own.tls.cert !== undefined) return own;
          if (issued === undefined || Date.parse(issued.expirationTimestamp ?? '') < Date.now() + RENEW_AHEAD_MS) {
            issued = await runPlugin(exec, { ...caller, cluster: clusterInfoOf(config, own.tls) });
          }
          return withIssued(own, issued);
        } catch (error) {
          return explain(error);
        }
      },
    };
  } catch (error) {
    return explain(error);
  }
}

function defaultFiles(): string[] {
  const listed = (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  if (listed.length === 0) return [join(homedir(), '.kube', 'config')].filter(existsSync);
  // Absent files in the list are skipped. If all are absent, reading them gives the error.
  return listed.some(existsSync) ? listed.filter(existsSync) : listed;
}

function load(Config: typeof KubeConfig, files: readonly string[]): KubeConfig {
  const merged = new Config();
  if (files.length === 0) {
    merged.loadFromCluster();
    return merged;
  }
  // Of two entries with one name, the first is found. client-node's own merge would refuse them.
  for (const file of files) {
    const [config, text] = [new Config(), readFileSync(file, 'utf8')];
    if (isBlank(text)) continue;
    config.loadFromString(text);
    config.makePathsAbsolute(dirname(file));
    const written = parse(text) as Written;
    merged.clusters.push(...config.clusters.map((cluster) => withPluginConfig(cluster, written)));
    merged.contexts.push(...config.contexts);
    merged.users.push(
      ...config.users.map((user) => withTokenFile(withPlugin(user, dirname(file)), written, dirname(file))),
    );
    merged.currentContext ||= config.currentContext;
  }
  return merged;
}

/** Throws if it is no kubeconfig. client-node's own error would quote the lines around a fault, tokens included. */
function isBlank(text: string): boolean {
  const lineCounter = new LineCounter();
  const { errors, contents } = parseDocument(text, { prettyErrors: false, lineCounter });
  if (errors[0] !== undefined) throw new Error(`line ${lineCounter.linePos(errors[0].pos[0]).line} is not valid YAML`);
  if (contents !== null && !isMap(contents)) throw new Error('it is not a kubeconfig');
  return contents === null;
}

/** client-node ignores a user's `tokenFile`, but has a provider that reads such a file again every minute. */
function withTokenFile(user: User, { users }: Written, directory: string): User {
  const file = users?.find(({ name }) => name === user.name)?.user?.tokenFile;
  if (!file) return user;
  const authProvider = { name: 'tokenFile', config: { tokenFile: resolve(directory, file) } };
  return { ...user, token: undefined, authProvider };
}

/** A command with a slash in it is relative to the kubeconfig. Any other is looked for on the PATH. */
function withPlugin(user: User, directory: string): User {
  const exec = user.exec as ExecConfig | null | undefined;
  if (!exec) return user;
  const command = exec.command?.includes('/') ? resolve(directory, exec.command) : exec.command;
  return { ...user, exec: undefined, plugin: { ...exec, command } };
}

function withPluginConfig(cluster: Cluster, { clusters }: Written): Cluster {
  const extensions = clusters?.find(({ name }) => name === cluster.name)?.cluster?.extensions;
  return { ...cluster, pluginConfig: extensions?.find(({ name }) => name === EXEC_EXTENSION)?.extension };
}

function clusterInfoOf(config: KubeConfig, { ca, servername, rejectUnauthorized }: TlsOptions): object {
  const cluster: Cluster | null = config.getCurrentCluster();
  return {
    server: cluster?.server,
    'tls-server-name': servername,
    'insecure-skip-tls-verify': rejectUnauthorized === false || undefined,
    'certificate-authority-data': Buffer.isBuffer(ca) ? ca.toString('base64') : undefined,
    config: cluster?.pluginConfig ?? null,
  };
}

function withIssued({ headers, tls }: Credentials, issued: PluginCredential): Credentials {
  const { token, clientCertificateData: cert, clientKeyData: key } = issued;
  return {
    headers: token ? { ...headers, authorization: `Bearer ${token.trim()}` } : headers,
    tls: cert && key ? { ...tls, cert, key } : tls,
  };
}

function serverOf(config: KubeConfig): URL {
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new Error('its current-context names no cluster');
  if (cluster.proxyUrl) throw new Error('proxy-url is not supported; Allot needs a direct connection');
  if (!cluster.server.startsWith('https://')) throw new Error(`the server ${cluster.server} is not an https:// URL`);
  return new URL(cluster.server);
}

async function credentialsOf(config: KubeConfig): Promise<Credentials> {
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  const { ca, cert, key, servername, rejectUnauthorized = true } = options;
  const headers = Object.entries(options.headers ?? {}).map(([name, value]) => [
    name.toLowerCase(),
    String(value).trim(),
  ]);
  return {
    headers: Object.fromEntries(headers) as OutgoingHttpHeaders,
    tls: { ca, cert, key, rejectUnauthorized, ...(servername && { servername }) },
  };
}

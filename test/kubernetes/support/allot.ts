// The real `allot serve --kubernetes`, with no rights but those that the chart grants.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { parseAllDocuments } from 'yaml';
import { resourcePath } from '../../../src/backends/kubernetes/client/index.js';
import type { Cluster } from './cluster.js';
import type { Manifest } from './objects.js';
import { freePort, type Program } from './processes.js';

const ROOT = join(import.meta.dirname, '../../..');
export const CHART = join(ROOT, 'deploy/helm/allot');
export const MAIN = join(ROOT, 'dist/cli/main.js');

export interface Release {
  /** Also the name of the release. */
  readonly namespace?: string;
  /** For `helm --set`. */
  readonly set?: readonly string[];
}

export interface AllotOptions extends Release {
  readonly args?: readonly string[];
  readonly nodeArgs?: readonly string[];
  readonly env?: NodeJS.ProcessEnv;
  /** In place of the chart's service account. */
  readonly kubeconfig?: string;
  /** By default `/ws` needs no token, so that a test can read it while the API server is down. */
  readonly anonymousRead?: boolean;
  /** By default a test without the webhook may name any user in a pod's annotation. */
  readonly trustsUsers?: boolean;
  /** False resolves at once, and not when /readyz passes. */
  readonly ready?: boolean;
}

export interface Allot extends Program {
  readonly url: string;
  stop(): Promise<number | string>;
}

export async function renderChart({ namespace = 'allot', set = [] }: Release = {}): Promise<Manifest[]> {
  const args = ['template', namespace, CHART, `--namespace=${namespace}`, ...set.map((value) => `--set=${value}`)];
  const { stdout } = await promisify(execFile)('helm', args);
  return parseAllDocuments(stdout).flatMap((document) => (document.toJS() as Manifest | null) ?? []);
}

export async function serviceAccountToken(cluster: Cluster, namespace: string, name: string): Promise<string> {
  const path = resourcePath('v1', 'serviceaccounts', namespace, name, 'token');
  const body = { spec: { expirationSeconds: 7200 } };
  return (await cluster.admin.request<{ status: { token: string } }>({ method: 'POST', path, body })).status.token;
}

/** Applies the chart's service account, roles and bindings. Resolves to a kubeconfig file for that account. */
export async function installRbac(cluster: Cluster, release: Release = {}): Promise<string> {
  const { namespace = 'allot' } = release;
  const objects = (await renderChart(release)).filter(({ kind = '' }) => /^ServiceAccount$|Role/.test(kind));
  await cluster.namespace(namespace);
  for (const object of objects) {
    const scope = object.kind?.startsWith('Cluster') ? {} : { namespace };
    await cluster.apply({ ...object, metadata: { ...scope, ...object.metadata } });
  }
  const account = objects.find(({ kind }) => kind === 'ServiceAccount')?.metadata?.name ?? '';
  return cluster.writeKubeconfig({ token: await serviceAccountToken(cluster, namespace, account) }, namespace);
}

export async function startAllot(cluster: Cluster, options: AllotOptions = {}): Promise<Allot> {
  const { namespace = 'allot', args = [], nodeArgs = [], env, anonymousRead = true, ready = true } = options;
  const kubeconfig = options.kubeconfig ?? (await installRbac(cluster, options));
  const port = await freePort();
  const serve = ['serve', '--kubernetes', '--kubeconfig', kubeconfig, '--namespace', namespace, '--port', `${port}`];
  if (anonymousRead) serve.push('--anonymous-read');
  if (options.trustsUsers ?? !args.includes('--webhook')) serve.push('--trust-user-annotation');
  const home = { ALLOT_HOME: join(cluster.dir, `allot-${port}`), ...env };
  const program = cluster.run(process.execPath, [...nodeArgs, MAIN, ...serve, ...args], home);
  const url = `http://127.0.0.1:${port}`;
  if (ready) {
    await program.until(async () => {
      const answer = await fetch(`${url}/readyz`);
      const text = await answer.text();
      if (!answer.ok) throw new Error(text);
    });
  }
  return Object.assign(program, { url, stop: () => program.kill('SIGTERM') });
}

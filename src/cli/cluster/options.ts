// What the commands that act on a cluster with the caller's kubeconfig share. Only using one loads the client.
import { InvalidArgumentError, type Command } from 'commander';
import type { Client, Named } from '../../backends/kubernetes/submission/index.js';
import { Refusal } from '../../runtime/callers.js';
import { Failure } from '../failure.js';
import { parseNonEmpty } from '../values.js';

type Jobs = typeof import('../../backends/kubernetes/submission/index.js');

const NAMESPACE = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/;

export function parseNamespace(text: string): string {
  if (NAMESPACE.test(text)) return text;
  throw new InvalidArgumentError('Use up to 63 lower-case letters, digits and dashes.');
}

export function addKubeconfigOption(command: Command): Command {
  return command.option(
    '--kubeconfig <file>',
    'for a job on Kubernetes (default: KUBECONFIG or ~/.kube/config)',
    parseNonEmpty,
  );
}

/** Undefined for a job of one machine, whose id has no slash. */
export function inCluster(command: Command, id: string): Named | undefined {
  const [namespace = '', name, ...more] = id.split('/');
  if (name === undefined && command.opts().kubeconfig === undefined) return undefined;
  if (name !== undefined && NAMESPACE.test(namespace) && !/^\.{0,2}$/.test(name) && more.length === 0) {
    return { namespace, name };
  }
  return command.error(`error: on Kubernetes a job is NAMESPACE/NAME, which ${JSON.stringify(id)} is not`);
}

export async function withCluster<Result>(
  command: Command,
  action: (jobs: Jobs, client: Client) => Promise<Result>,
): Promise<Result> {
  const jobs = await import('../../backends/kubernetes/submission/index.js');
  try {
    return await jobs.asCaller(command.opts<{ kubeconfig?: string }>().kubeconfig, (client) => action(jobs, client));
  } catch (error) {
    throw error instanceof Refusal ? new Failure(error.message) : error;
  }
}

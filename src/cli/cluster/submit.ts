import { posix } from 'node:path';
import { Option, type Command } from 'commander';
import { hasDirectives } from '../sbatch/script.js';
import { describeJob } from '../submission.js';
import { escapeLines, printJson, printLines } from '../terminal/output.js';
import { parseNonEmpty } from '../values.js';
import { addKubeconfigOption, parseNamespace, withCluster } from './options.js';

interface ImageOptions {
  readonly namespace?: string;
  readonly cwd?: string;
  readonly env?: Readonly<Record<string, string>>;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

export function addImageOptions(command: Command): Command {
  const image = new Option('--image <image>', 'create a Job with your kubeconfig, to run the command in this image');
  command
    .optionsGroup('Kubernetes:')
    .addOption(image.argParser(parseNonEmpty))
    .option('--namespace <name>', "where to create it (default: the context's)", parseNamespace);
  return addKubeconfigOption(command);
}

export function refuseImageOptions(command: Command): void {
  const stray = ['namespace', 'kubeconfig'].find((name) => name in command.opts());
  if (stray !== undefined) command.error(`error: --${stray} needs --image`);
}

export async function submitToCluster(command: Command, image: string): Promise<void> {
  const { cwd, env = {}, json, ...options } = command.opts<ImageOptions>();
  if (cwd !== undefined && !posix.isAbsolute(cwd))
    command.error('error: with --image, --cwd is an absolute path in it');
  // The caller's directory and environment mean nothing in a container, and anyone who can read the Job would see them.
  const request = { ...describeJob(command), image, cwd, env };
  const script = command.args.slice(0, 2).find((word) => hasDirectives(word, ['.']));
  if (script !== undefined) request.batchScript = script;
  const { manifest, summary } = await withCluster(command, (jobs, client) => jobs.submitJob(client, request, options));
  if (json) printJson(options.dryRun ? manifest : summary);
  else if (!options.dryRun) printLines([summary.id]);
  // Kubernetes reads YAML 1.1, in which a bare `yes` is no string.
  else
    process.stdout.write(
      escapeLines(
        (await import('yaml')).stringify(manifest, {
          version: '1.1',
          blockQuote: false,
          defaultStringType: 'QUOTE_DOUBLE',
          defaultKeyType: 'PLAIN',
          lineWidth: 0,
        }),
      ),
    );
}

// Runs a kubeconfig's credential plugin by the rules of kubectl, and with a time-out, which kubectl lacks.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { isatty } from 'node:tty';
import { z } from 'zod';
import { codeOf } from '../../../runtime/errors.js';
import { pause } from './aborts.js';

/** A user's `exec` entry. */
export interface ExecConfig {
  readonly apiVersion?: string;
  readonly command?: string;
  readonly args?: readonly string[] | null;
  readonly env?: readonly { readonly name: string; readonly value: string }[] | null;
  readonly interactiveMode?: string;
  readonly provideClusterInfo?: boolean;
  readonly installHint?: string;
}

export interface PluginOptions {
  /** What a plugin with `provideClusterInfo` is told. */
  readonly cluster: object;
  /** False if nobody is expected at the terminal, so that only a plugin that cannot do without it is given it. */
  readonly isAttended: boolean;
  /** Shows the user what the plugin prints, such as the address at which to sign in. */
  readonly say: (text: string) => void;
  readonly signal: AbortSignal | undefined;
  readonly timeoutMs: number | undefined;
}

const execCredential = z.object({
  apiVersion: z.string().optional(),
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.string().nullish(),
  }),
});
export type PluginCredential = z.infer<typeof execCredential>['status'];

const TIMEOUT_MS = { unattended: 30_000, interactive: 300_000 };
const SLOW_MS = 5000;
/** A helper that the plugin leaves running may hold its standard error open for ever. */
const STDERR_TIMEOUT_MS = 200;
const MOST_OUTPUT = 2 ** 20;
const MOST_QUOTED = 1000;

export async function runPlugin(exec: ExecConfig, options: PluginOptions): Promise<PluginCredential> {
  const { command, apiVersion, interactiveMode = 'IfAvailable', installHint } = exec;
  if (!command) throw new Error('its exec entry has no command');
  const fail = (cause: string): never => {
    throw new Error(`the credential plugin ${command} ${cause}`);
  };
  if (!['Never', 'IfAvailable', 'Always'].includes(interactiveMode)) {
    fail('has an interactiveMode that is not Never, IfAvailable or Always');
  }
  const interactive =
    isatty(0) && (interactiveMode === 'Always' || (interactiveMode !== 'Never' && options.isAttended));
  if (interactiveMode === 'Always' && !interactive) {
    fail('must prompt (interactiveMode: Always), and standard input is not a terminal');
  }
  const output = await outputOf(command, exec, interactive, options).catch((error: unknown) =>
    fail(codeOf(error) === 'ENOENT' ? `was not found\n${installHint ?? ''}` : (error as Error).message),
  );
  const answer = parseAnswer(output) ?? fail('did not print an ExecCredential');
  if (apiVersion !== undefined && answer.apiVersion !== apiVersion) fail(`did not answer in ${apiVersion}`);
  const { token, clientCertificateData, clientKeyData } = answer.status;
  if (!token && !(clientCertificateData && clientKeyData)) fail('gave neither a token nor a certificate and its key');
  return answer.status;
}

/** The parsers' own errors would quote the output, which may hold a token. */
function parseAnswer(output: string): z.infer<typeof execCredential> | undefined {
  try {
    return execCredential.parse(JSON.parse(output));
  } catch {
    return undefined;
  }
}

async function outputOf(name: string, exec: ExecConfig, interactive: boolean, options: PluginOptions): Promise<string> {
  const { cluster, say, signal, timeoutMs = interactive ? TIMEOUT_MS.interactive : TIMEOUT_MS.unattended } = options;
  const spec = { interactive, ...(exec.provideClusterInfo && { cluster }) };
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map((variable) => [variable.name, variable.value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion: exec.apiVersion, spec }),
  };
  // A process group of its own lets a time-out end all that it started, but would cut it off from a terminal.
  const detached = !interactive && !(options.isAttended && isatty(2));
  const child = spawn(name, exec.args ?? [], {
    env,
    detached,
    stdio: interactive ? ['inherit', 'pipe', 'inherit'] : ['ignore', 'pipe', 'pipe'],
  });
  const kill = (): void => {
    try {
      if (child.pid !== undefined) process.kill(detached ? -child.pid : child.pid, 'SIGKILL');
    } catch {
      // It has ended by itself.
    }
  };
  let [output, complaints] = ['', ''];
  child.stdout?.setEncoding('utf8').on('data', (text: string) => (output = (output + text).slice(0, MOST_OUTPUT)));
  child.stderr?.setEncoding('utf8').on('data', (text: string) => {
    complaints = (complaints + text).slice(-MOST_QUOTED);
    say(text.trimEnd());
  });
  const failure = (cause: string): Error => new Error(complaints.trim() ? `${cause}: ${complaints.trim()}` : cause);

  const giveUp = new AbortController();
  const abort = (): void => giveUp.abort();
  const timers = [setTimeout(abort, timeoutMs)];
  if (!interactive) timers.push(setTimeout(say, SLOW_MS, `Waiting for the credential plugin ${name}`));
  signal?.addEventListener('abort', abort);
  process.once('exit', kill);
  try {
    const closed = new Promise((resolve) => child.once('close', resolve));
    await Promise.all([once(child, 'exit', giveUp), child.stdout && once(child.stdout, 'close', giveUp)]);
    if (child.exitCode === 0) return output;
    await Promise.race([closed, pause(STDERR_TIMEOUT_MS)]);
    throw failure(`failed (${child.signalCode ?? `exit code ${child.exitCode}`})`);
  } catch (error) {
    if (!giveUp.signal.aborted) throw error;
    kill();
    throw failure(signal?.aborted ? 'was stopped' : `gave no answer in ${timeoutMs / 1000} s, and was stopped`);
  } finally {
    timers.forEach(clearTimeout);
    signal?.removeEventListener('abort', abort);
    process.off('exit', kill);
    child.stdout?.destroy();
    child.stderr?.destroy();
  }
}

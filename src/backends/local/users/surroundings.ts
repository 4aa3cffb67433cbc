// What a login would give a user, for a job that comes from a web page and not from a shell.
import { execFile } from 'node:child_process';
import { homedir } from 'node:os';
import { promisify } from 'node:util';
import type { JobSpec } from '../../../jobs/model/spec.js';
import type { Caller } from '../../../runtime/callers.js';
import { cleanEnvironment } from '../programs.js';

const USUAL_PATH = '/usr/local/bin:/usr/bin:/bin';
const LOOKUP_TIMEOUT_MS = 5000;

/** The server's own PATH is its owner's business alone. */
export async function surroundingsOf({ user, isOwner }: Caller): Promise<Required<Pick<JobSpec, 'cwd' | 'env'>>> {
  const home = isOwner ? homedir() : await homeOf(user);
  const PATH = (isOwner && process.env.PATH) || USUAL_PATH;
  return { cwd: home, env: { HOME: home, USER: user, LOGNAME: user, PATH } };
}

async function homeOf(user: string): Promise<string> {
  const options = { env: cleanEnvironment(), timeout: LOOKUP_TIMEOUT_MS };
  const entry = await promisify(execFile)('getent', ['passwd', '--', user], options).catch(() => undefined);
  return entry?.stdout.split(':')[5] || '/';
}

import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { Refusal } from '../../../runtime/callers.js';
import type { CredentialChange } from '../credential-changes.js';
import { cleanEnvironment, programPath } from '../programs.js';
import type { Account } from './accounts.js';

const TIMEOUT_MS = 10_000;

/** Root never touches a home itself: its owner could plant a link there to any file on the machine. */
export async function changeCredentialsAtHome({ name, identity }: Account, change: CredentialChange): Promise<void> {
  const args = [programPath('users/home-main'), JSON.stringify(identity)];
  const options = { cwd: '/', env: cleanEnvironment(), timeout: TIMEOUT_MS, killSignal: 'SIGKILL' } as const;
  const writing = promisify(execFile)(process.execPath, args, options);
  // Not as an argument, which every user could read. If the writer dies early, its exit tells why.
  writing.child.stdin?.on('error', () => undefined).end(JSON.stringify(change));
  try {
    await writing;
  } catch (error) {
    const cause = (error as { stderr?: string }).stderr?.trim() || 'it did not finish';
    throw new Refusal('unavailable', `Cannot write to the home of ${name}: ${cause}`);
  }
}

// The operating system's users and groups, through `id`, which also knows those of LDAP and the like.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { USER_NAME } from '../../../config/model.js';
import { parseId, type Account } from '../../../runtime/accounts.js';
import { messageOf } from '../../../runtime/errors.js';
import { Refusal } from '../../../runtime/callers.js';
import { cleanEnvironment } from '../programs.js';

export type { Account };

/** Long enough that a burst of requests costs one look-up. */
const CACHE_MS = 5000;
const LOOKUP_TIMEOUT_MS = 10_000;
const LONGEST_NAME = 256;

export class Accounts {
  /** As the server's process runs. */
  readonly owner: Account;
  readonly #recent = new Map<string, Promise<Account>>();

  private constructor(owner: Account) {
    this.owner = owner;
  }

  static async open(): Promise<Accounts> {
    return new Accounts(parseId(await runId()));
  }

  async find(name: string): Promise<Account> {
    if (name === this.owner.name) return this.owner;
    let account = this.#recent.get(name);
    if (!account) {
      account = lookUp(name);
      this.#recent.set(name, account);
      setTimeout(() => this.#recent.delete(name), CACHE_MS).unref();
    }
    return account;
  }

  async findAfresh(name: string): Promise<Account> {
    this.#recent.delete(name);
    return this.find(name);
  }
}

async function lookUp(name: string): Promise<Account> {
  if (name.length > LONGEST_NAME || !USER_NAME.test(name)) {
    throw new Refusal('invalid', `${JSON.stringify(name.slice(0, LONGEST_NAME))} is not a valid user name`);
  }
  try {
    return parseId(await runId('--', name));
  } catch (error) {
    if ((error as { code?: unknown }).code === 1) throw new Refusal('not-found', `This machine has no user "${name}"`);
    throw new Refusal('unavailable', `Cannot look up the user "${name}": ${messageOf(error)}`);
  }
}

async function runId(...args: string[]): Promise<string> {
  const options = { env: { ...cleanEnvironment(), LC_ALL: 'C' }, timeout: LOOKUP_TIMEOUT_MS };
  return (await promisify(execFile)('id', args, options)).stdout;
}

import { createHash, randomBytes } from 'node:crypto';
import type { Logger } from 'pino';
import { messageOf } from '../../../runtime/errors.js';
import { Refusal, requireOwner, type Caller, type UserAccount, type UserService } from '../../../runtime/callers.js';
import { changeCredentialFiles, recordServerProcess } from '../credential-changes.js';
import { OWN_FILES, readCredentialFiles } from '../credentials.js';
import { OWN_UID } from '../programs.js';
import type { Db, UserRow } from '../../../jobs/store/schema.js';
import type { Store } from '../../../jobs/store/store.js';
import type { Account, Accounts } from './accounts.js';
import { changeCredentialsAtHome } from './home.js';

interface Parts {
  readonly dataDir: string;
  readonly store: Store;
  readonly accounts: Accounts;
  readonly logger: Logger;
}

/** A token is 256 random bits, so a fast hash is as safe as a slow one, and looking up the hash reveals nothing. */
const hashOf = (token: string): string => createHash('sha256').update(token).digest('hex');

const saveUser = (db: Db, row: UserRow): Promise<unknown> => db.replaceInto('users').values(row).execute();
const deleteUser = (db: Db, name: string): Promise<unknown> =>
  db.deleteFrom('users').where('name', '=', name).execute();

export class Users implements UserService {
  readonly #parts: Parts;
  readonly #byName = new Map<string, UserRow>();
  readonly #byHash = new Map<string, UserRow>();
  #address: string | null = null;
  #onChange = (): void => undefined;
  #lastChange: Promise<unknown> = Promise.resolve();

  private constructor(parts: Parts) {
    this.#parts = parts;
  }

  static async open(parts: Parts): Promise<Users> {
    const { dataDir, store, accounts } = parts;
    const users = new Users(parts);
    for (const row of await store.read((db) => db.selectFrom('users').selectAll().execute())) {
      if (OWN_UID === 0 || row.name === accounts.owner.name) users.#remember(row);
    }
    const { token } = readCredentialFiles(dataDir, OWN_FILES);
    if (token === undefined || !users.authenticate(token)?.isOwner) await users.#issueToken(accounts.owner);
    // Writing it again makes it private again. An address that a killed server left may be someone else's by now.
    else changeCredentialFiles(dataDir, OWN_FILES, { token });
    users.withdrawAddress();
    return users;
  }

  /** Whether anyone but the owner has a token. */
  get isShared(): boolean {
    return [...this.#byName.keys()].some((name) => !this.#isOwner(name));
  }

  onChange(listener: () => void): void {
    this.#onChange = listener;
  }

  authenticate(token: string): Caller | undefined {
    const row = this.#byHash.get(hashOf(token));
    return row && { user: row.name, isOwner: this.#isOwner(row.name) };
  }

  /** The user's account today. Refused if the name has passed to another uid since the token was made. */
  isOwner({ identity }: Account): boolean {
    return identity.uid === OWN_UID;
  }

  async accountOf(user: string): Promise<Account> {
    const account = await this.#parts.accounts.find(user);
    if (account.identity.uid === this.#byName.get(user)?.uid || this.#isOwner(user)) return account;
    throw new Refusal('forbidden', `The server's owner must first run "allot user add ${user}"`);
  }

  list(caller: Caller): Promise<UserAccount[]> {
    return this.#inTurn(() => {
      requireOwner(caller, 'list users');
      return [...this.#byName.values()].sort((a, b) => (a.name < b.name ? -1 : 1)).map((row) => this.#view(row));
    });
  }

  async add(caller: Caller, user: string): Promise<UserAccount> {
    requireOwner(caller, 'add users');
    if (OWN_UID !== 0 && !this.#isOwner(user)) {
      throw new Refusal('conflict', 'This server runs jobs for its owner alone; to serve other users, run it as root');
    }
    return this.#inTurn(async () => this.#view(await this.#issueToken(await this.#parts.accounts.findAfresh(user))));
  }

  async remove(caller: Caller, user: string): Promise<void> {
    requireOwner(caller, 'remove users');
    if (this.#isOwner(user)) throw new Refusal('conflict', `${user} runs the server, and cannot be removed`);
    await this.#inTurn(async () => {
      if (!this.#byName.has(user)) throw new Refusal('not-found', `${JSON.stringify(user)} has not been added`);
      const account = await this.accountOf(user).catch(() => undefined);
      await this.#parts.store.commit((db) => deleteUser(db, user));
      this.#forget(user);
      this.#onChange();
      // The token is void already; this only tidies up.
      if (account) await changeCredentialsAtHome(account, { token: null, url: null }).catch(this.#warn);
    });
  }

  /** A home that cannot be reached is logged, and tried again at the next start. */
  async publishAddress(url: string): Promise<void> {
    this.#address = url;
    recordServerProcess(this.#parts.dataDir);
    changeCredentialFiles(this.#parts.dataDir, OWN_FILES, { url });
    await this.#inTurn(async () => {
      for (const row of [...this.#byName.values()]) {
        if (!this.#isOwner(row.name) && row.address !== url) await this.#tellAddress(row, url).catch(this.#warn);
      }
    });
  }

  withdrawAddress(): void {
    changeCredentialFiles(this.#parts.dataDir, OWN_FILES, { url: null });
  }

  async #tellAddress(row: UserRow, url: string): Promise<void> {
    await changeCredentialsAtHome(await this.accountOf(row.name), { url });
    const told = { ...row, address: url };
    await this.#parts.store.commit((db) => saveUser(db, told));
    this.#remember(told);
  }

  /** If either the database or the file cannot be written, the old token still works. */
  async #issueToken(account: Account): Promise<UserRow> {
    const { name, identity } = account;
    const token = `allot_${randomBytes(32).toString('base64url')}`;
    const address = this.#isOwner(name) ? null : this.#address;
    const { dataDir, store } = this.#parts;
    const old = this.#byName.get(name);
    const row = { name, uid: identity.uid, token_hash: hashOf(token), added_at: old?.added_at ?? Date.now(), address };
    // The database comes first, since an old row can be put back and an old token cannot.
    await store.commit((db) => saveUser(db, row));
    try {
      if (this.#isOwner(name)) changeCredentialFiles(dataDir, OWN_FILES, { token });
      else await changeCredentialsAtHome(account, { token, url: address });
    } catch (error) {
      store.record((db) => (old ? saveUser(db, old) : deleteUser(db, name)));
      if (error instanceof Refusal) throw error;
      throw new Refusal('unavailable', `The token of ${name} cannot be written: ${messageOf(error)}`);
    }
    this.#remember(row);
    this.#onChange();
    return row;
  }

  #remember(row: UserRow): void {
    this.#forget(row.name);
    this.#byName.set(row.name, row);
    this.#byHash.set(row.token_hash, row);
  }

  #forget(name: string): void {
    this.#byHash.delete(this.#byName.get(name)?.token_hash ?? '');
    this.#byName.delete(name);
  }

  /** One change at a time, or a home and the database could end up with different tokens. */
  #inTurn<Result>(change: () => Result | Promise<Result>): Promise<Result> {
    const result = this.#lastChange.then(change);
    this.#lastChange = result.catch(() => undefined);
    return result;
  }

  #isOwner(name: string): boolean {
    return name === this.#parts.accounts.owner.name;
  }

  #view(row: UserRow): UserAccount {
    return { user: row.name, isOwner: this.#isOwner(row.name), addedAt: row.added_at };
  }

  readonly #warn = (error: unknown): void => this.#parts.logger.warn(messageOf(error));
}

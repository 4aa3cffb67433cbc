// What a browser holds in place of a token. A session stands for the token that began it and is checked through that
// token each time, so it ends when its user is removed or the token is replaced or expires.
import { createHash, randomBytes } from 'node:crypto';
import { Refusal, type Caller, type UserService } from '../../runtime/callers.js';
import { LIMITS } from './limits.js';
import type { Session, SignInCode } from './types.js';

const SESSION_PREFIX = 'allot-session_';
const SIGN_IN_AGAIN = '`allot ui` prints a new link';

interface Grant {
  readonly user: string;
  readonly token: string;
  readonly expiresAt: number;
}

const hashOf = (secret: string): string => createHash('sha256').update(secret).digest('base64');

/** Secrets that expire. A user who has too many loses their own oldest, and never another's. */
class Grants {
  readonly #byHash = new Map<string, Grant>();
  readonly #lifeMs: number;
  readonly #prefix: string;

  constructor(lifeMs: number, prefix = '') {
    this.#lifeMs = lifeMs;
    this.#prefix = prefix;
  }

  add(user: string, token: string): { secret: string; expiresAt: number } {
    const now = Date.now();
    const own: string[] = [];
    for (const [hash, grant] of this.#byHash) {
      if (grant.expiresAt <= now) this.#byHash.delete(hash);
      else if (grant.user === user) own.push(hash);
    }
    for (const hash of own.slice(0, 1 - LIMITS.sessionsPerUser)) this.#byHash.delete(hash);
    if (this.#byHash.size >= LIMITS.sessions) {
      throw new Refusal('too-many-requests', `The server holds ${LIMITS.sessions} sign-ins already; paste a token`);
    }
    const [secret, expiresAt] = [this.#prefix + randomBytes(32).toString('base64url'), now + this.#lifeMs];
    this.#byHash.set(hashOf(secret), { user, token, expiresAt });
    return { secret, expiresAt };
  }

  find(secret: string): Grant | undefined {
    const grant = this.#byHash.get(hashOf(secret));
    return grant !== undefined && grant.expiresAt > Date.now() ? grant : undefined;
  }

  delete(secret: string): boolean {
    return this.#byHash.delete(hashOf(secret));
  }
}

export class Sessions {
  /** The back end's, which takes a session wherever it takes a token. */
  readonly users: UserService;
  readonly #known: UserService;
  readonly #codes = new Grants(LIMITS.signInCodeMs);
  readonly #sessions = new Grants(LIMITS.sessionMs, SESSION_PREFIX);

  constructor(known: UserService) {
    this.#known = known;
    this.users = {
      unknownToken: known.unknownToken,
      authenticate: (token, address) =>
        token.startsWith(SESSION_PREFIX) ? this.#callerOf(token, address) : known.authenticate(token, address),
      list: (caller) => known.list(caller),
      add: (caller, user) => known.add(caller, user),
      remove: (caller, user) => known.remove(caller, user),
    };
  }

  issueCode({ user }: Caller, token: string): SignInCode {
    // It could otherwise renew itself for ever.
    if (token.startsWith(SESSION_PREFIX)) throw new Refusal('forbidden', `This needs a token; ${SIGN_IN_AGAIN}`);
    const { secret, expiresAt } = this.#codes.add(user, token);
    return { code: secret, expiresAt };
  }

  async begin(code: string, address: string | undefined): Promise<Session> {
    const grant = this.#codes.find(code);
    this.#codes.delete(code);
    if (grant === undefined || (await this.#known.authenticate(grant.token, address)) === undefined) {
      throw new Refusal('unauthorized', `This link has been used or has expired; ${SIGN_IN_AGAIN}`);
    }
    const { secret, expiresAt } = this.#sessions.add(grant.user, grant.token);
    return { token: secret, user: grant.user, expiresAt };
  }

  /** False for a token that is no session's, which stays good. */
  end(token: string): boolean {
    return this.#sessions.delete(token);
  }

  async #callerOf(session: string, address: string | undefined): Promise<Caller> {
    const grant = this.#sessions.find(session);
    const caller = grant && (await this.#known.authenticate(grant.token, address));
    if (caller !== undefined) return caller;
    this.#sessions.delete(session);
    throw new Refusal('unauthorized', `This session has ended, or the server has restarted; ${SIGN_IN_AGAIN}`);
  }
}

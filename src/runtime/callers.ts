// Who calls the server, and how it refuses them.

/** Who is calling, as their token proves. */
export interface Caller {
  readonly user: string;
  /** The user who runs the server. */
  readonly isOwner: boolean;
}

/** A request that is refused for a reason that the caller can act on. */
export class Refusal extends Error {
  readonly code:
    | 'invalid'
    | 'unauthorized'
    | 'forbidden'
    | 'not-found'
    | 'conflict'
    | 'too-many-requests'
    /** This back end cannot do it at all. The message says what to do instead. */
    | 'unsupported'
    | 'unavailable';

  constructor(code: Refusal['code'], message: string) {
    super(message);
    this.code = code;
  }
}

export function requireOwner(caller: Caller, action: string): void {
  if (!caller.isOwner) throw new Refusal('forbidden', `Only the user who runs the server may ${action}`);
}

export interface UserAccount {
  readonly user: string;
  readonly isOwner: boolean;
  readonly addedAt: number;
}

/** Tokens and the people they stand for. All but `authenticate` are for the owner alone. */
export interface UserService {
  /** What to tell someone whose token stands for nobody, if there is more to say than that. */
  readonly unknownToken?: string;
  /** Throws a `Refusal` if it cannot tell now. `address` is where the token came from. */
  authenticate(token: string, address?: string): Caller | undefined | Promise<Caller | undefined>;
  list(caller: Caller): Promise<UserAccount[]>;
  /** Makes or replaces the user's token, and leaves it with the server's address in the user's own home. */
  add(caller: Caller, user: string): Promise<UserAccount>;
  remove(caller: Caller, user: string): Promise<void>;
}

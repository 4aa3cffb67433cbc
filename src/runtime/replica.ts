/** How one replica reaches another's API. */
export interface Contact {
  readonly url: string;
  /** The SHA-256 fingerprint of its certificate, which will not name a pod's address. */
  readonly fingerprint?: string | undefined;
}

/** One of several servers, of which only the leader schedules. */
export interface Replica {
  /** Requests may be sent to it. */
  readonly isReady: boolean;
  /** It leads, and has recovered its state. */
  readonly isServing: boolean;
  /** Known once its API listens. */
  readonly own: Contact | undefined;
  /** Another replica, while one is known to lead. */
  readonly leader: Contact | undefined;
  /** Tells the other replicas how to reach this one. */
  listensAt(own: Contact): void;
}

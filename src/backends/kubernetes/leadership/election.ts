// Which replica may write. All times are on this process's monotonic clock.
import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import type { Contact } from '../../../runtime/replica.js';
import { hasStatus, messageOf, pause, type Client } from '../client/index.js';
import { contactIn, LeaseRecord, type Lease } from './lease.js';

export interface ElectionOptions {
  readonly namespace: string;
  readonly name: string;
  readonly logger: Logger;
  readonly leaseMs?: number;
}

export interface Leadership {
  /** Resolves to a time on `performance.now()` before which every earlier leader's writes were made. */
  readonly elected: Promise<number>;
  /** Resolves to the cause. This replica's state is then out of date for good, and its writes wait for ever. */
  readonly deposed: Promise<string>;
  /** True also while it cannot renew, and may not write. */
  readonly isLeader: boolean;
  /** It leads for all it knows, but its lease has run out. */
  readonly hasLapsed: boolean;
  /** Another replica, while its lease runs. */
  readonly leader: Contact | undefined;
  /** Says where this replica's API is, for when it leads. */
  announce(contact: Contact): void;
  /** Lets open writes finish, and hands the lease over. */
  close(): Promise<void>;
}

/** With a standby's poll and its recovery, binding should resume within 12 s of a leader's death. */
const LEASE_MS = 10_000;

/** Parts of the lease's duration. The first two count from when the last good renewal was sent. */
const SHARES = {
  /** The leader starts no write after this. */
  writing: 0.6,
  /** The API server drops the writes that it has not finished this much later. */
  landing: 0.2,
  renewal: 0.15,
  poll: 0.05,
  /** After an outage of the API server, a standby leaves the leader this long to renew. */
  headStart: 0.4,
};

/** Resolves after the first attempt. Rejects if that shows that this replica could never lead. */
export async function elect(client: Client, options: ElectionOptions): Promise<Leadership> {
  const election = new Election(client, options);
  await election.start();
  return election;
}

/** A standby's knowledge of the lease: it runs out one duration after this version was first seen. */
interface Sighting {
  readonly lease: Lease | undefined;
  endsAt: number;
  hadHeadStart: boolean;
}

class Election implements Leadership {
  readonly elected: Promise<number>;
  readonly deposed: Promise<string>;
  isLeader = false;
  readonly #identity = `${process.env.POD_NAME ?? hostname()}_${randomBytes(6).toString('hex')}`;
  readonly #client: Client;
  readonly #record: LeaseRecord;
  readonly #logger: Logger;
  readonly #leaseMs: number;
  #onElected!: (since: number) => void;
  #onDeposed!: (cause: string) => void;
  #contact: Contact | undefined;
  /** As this replica last wrote it, unless a call has failed since. */
  #held: Lease | undefined;
  #renewedAt = -Infinity;
  #sighting: Sighting | undefined;
  #complaint: string | undefined;
  #isOver = false;
  #nap = new AbortController();
  #running: Promise<void> | undefined;

  constructor(client: Client, { namespace, name, logger, leaseMs = LEASE_MS }: ElectionOptions) {
    this.#client = client;
    this.#record = new LeaseRecord(client, namespace, name);
    this.#logger = logger.child({ lease: `${namespace}/${name}` });
    this.#leaseMs = leaseMs;
    this.elected = new Promise((resolve) => (this.#onElected = resolve));
    this.deposed = new Promise((resolve) => (this.#onDeposed = resolve));
  }

  get hasLapsed(): boolean {
    return this.isLeader && performance.now() >= this.#renewedAt + this.#leaseMs;
  }

  get leader(): Contact | undefined {
    const seen = this.#sighting;
    if (this.isLeader || !seen?.lease) return undefined;
    // While the API server is down no renewal can be seen, yet the leader is likely to be where it was.
    return performance.now() < seen.endsAt || this.#complaint !== undefined ? contactIn(seen.lease) : undefined;
  }

  async start(): Promise<void> {
    this.#client.allowWritesUntil(-Infinity);
    await this.#attempt().catch((error: unknown) => {
      if (hasStatus(error, 400, 401, 403, 404, 422)) throw error;
      this.#noteFailure(error);
    });
    this.#running = this.#run();
  }

  announce(contact: Contact): void {
    this.#contact = contact;
    this.#nap.abort();
  }

  async close(): Promise<void> {
    this.#isOver = true;
    this.#nap.abort();
    await this.#running;
    if (!this.isLeader) return;
    this.isLeader = false;
    // While a write may yet land, the next leader must wait for the lease to run out.
    if (!(await this.#client.finishWrites(this.#leaseMs * SHARES.headStart))) return;
    try {
      const lease = await this.#record.read();
      if (lease?.spec?.holderIdentity === this.#identity) await this.#record.release(lease);
    } catch (error) {
      this.#logger.warn({ cause: messageOf(error) }, 'cannot release the lease; it will run out');
    }
  }

  async #run(): Promise<void> {
    const goesOn = (): boolean => !this.#isOver && !this.#client.closing.aborted;
    while (goesOn()) {
      await pause(this.#napMs(), this.#nap.signal);
      this.#nap = new AbortController();
      if (goesOn()) await this.#attempt().catch((error: unknown) => this.#noteFailure(error));
    }
  }

  #napMs(): number {
    if (this.#held) return this.#leaseMs * SHARES.renewal;
    const leftMs = (this.#sighting?.endsAt ?? 0) - performance.now();
    return Math.min(this.#leaseMs * SHARES.poll, leftMs > 0 ? Math.ceil(leftMs) : Infinity);
  }

  async #attempt(): Promise<void> {
    const lease = this.#held ?? (await this.#record.read());
    const holder = lease?.spec?.holderIdentity;
    if (holder === this.#identity) await this.#hold(lease);
    else if (!this.isLeader) {
      if (this.#hasRunOut(lease)) await this.#hold(lease);
    } else if (lease === undefined && !this.hasLapsed) await this.#hold(undefined);
    else this.#stepDown(holder ? `${holder} has taken the lease` : 'the lease was deleted or taken by another replica');
    this.#complaint = undefined;
  }

  #hasRunOut(lease: Lease | undefined): boolean {
    const now = performance.now();
    const { holderIdentity: holder, leaseDurationSeconds } = lease?.spec ?? {};
    let seen = this.#sighting;
    if (!seen || seen.lease?.metadata.resourceVersion !== lease?.metadata.resourceVersion) {
      if (holder && holder !== seen?.lease?.spec?.holderIdentity) this.#logger.info({ leader: holder }, 'standing by');
      // The holder of a deleted lease does not know of that yet.
      const isHeld = lease ? Boolean(holder) : seen !== undefined;
      const durationMs = leaseDurationSeconds ? leaseDurationSeconds * 1000 : this.#leaseMs;
      seen = this.#sighting = { lease, endsAt: isHeld ? now + durationMs : -Infinity, hadHeadStart: !isHeld };
    } else if (this.#complaint !== undefined && !seen.hadHeadStart) {
      seen.hadHeadStart = true;
      seen.endsAt = Math.max(seen.endsAt, now + this.#leaseMs * SHARES.headStart);
    }
    return now >= seen.endsAt;
  }

  async #hold(last: Lease | undefined): Promise<void> {
    const sentAt = performance.now();
    this.#held = await this.#record.hold(last, this.#identity, this.#leaseMs, this.#contact);
    this.#renewedAt = sentAt;
    this.#client.allowWritesUntil(sentAt + this.#leaseMs * SHARES.writing, this.#leaseMs * SHARES.landing);
    if (!this.isLeader) this.#logger.info({ identity: this.#identity }, 'elected leader');
    else if (this.#complaint !== undefined) this.#logger.info('renewed the lease again');
    this.isLeader = true;
    this.#onElected(sentAt);
  }

  #stepDown(cause: string): void {
    this.#client.allowWritesUntil(-Infinity);
    this.isLeader = false;
    this.#isOver = true;
    this.#onDeposed(`This replica is no longer the leader: ${cause}`);
  }

  #noteFailure(error: unknown): void {
    const wasHeld = this.#held !== undefined;
    this.#held = undefined;
    // Somebody else has written or deleted it: read it again, at once if this replica may be writing.
    if (hasStatus(error, 409) || (wasHeld && hasStatus(error, 404))) {
      if (wasHeld) this.#nap.abort();
      return;
    }
    const cause = messageOf(error);
    if (cause !== this.#complaint) this.#logger.warn({ cause }, `cannot ${this.isLeader ? 'renew' : 'get'} the lease`);
    this.#complaint = cause;
  }
}

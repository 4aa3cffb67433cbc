// What `serve` needs of a back end, whichever it is.
import type { Services } from '../../api/native/context.js';
import type { TlsIdentity } from '../../api/server/index.js';
import type { Loggers } from '../../diagnostics/loggers.js';
import type { Contact, Replica } from '../../runtime/replica.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { CertificateSource } from './tls.js';

export interface Part {
  close(): void | Promise<void>;
}

/** What the process offers to the server in it. */
export interface Host {
  readonly loggers: Loggers;
  /** Aborted when the server is told to stop. */
  readonly stopping: AbortSignal;
  /** Closes the server and ends the process. With a cause, it ends as a failure. */
  readonly stop: (cause?: string) => void;
}

export interface Assembly extends Host {
  /** What has been opened so far. They are closed in the opposite order. */
  readonly parts: Part[];
  readonly reservations: boolean;
}

/** A back end that has its configuration. The APIs begin to follow its runtime before it restores anything. */
export interface Configured {
  readonly runtime: Runtime;
  readonly clusterId?: string;
  /** Where a back end that makes its own data directory has made it. */
  readonly dataDir?: string;
  /** Where a back end issues the server's certificate. */
  readonly certificate?: CertificateSource | undefined;
  open(): Promise<Backend>;
}

export interface Backend {
  readonly services: Omit<Services, 'runtime'>;
  /** Where there may be several servers. */
  readonly replica?: Replica;
  /** The Unix sockets by which the command line reaches a server at this address. */
  sockets?(url: string): string[];
  certificateRenewed?(tls: TlsIdentity): void;
  /** Called once the API listens. Resolves to the rows of the banner. */
  start(url: string, tls: TlsIdentity | undefined, own: Contact): Promise<[string, string][]>;
}

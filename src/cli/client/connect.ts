import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InvalidArgumentError, type Command } from 'commander';
import { isLoopback } from '../../api/server/loopback.js';
import {
  chooseCredentialFiles,
  defaultDataDir,
  OWN_FILES,
  ownSocketOf,
  pidOfOwnServer,
  pidOfServerWithoutDirectory,
  readCredentialFiles,
  SHARED_FILES,
  sharedSocketOf,
  type CredentialFiles,
} from '../../backends/local/credentials.js';
import { Failure } from '../failure.js';
import { invocation } from '../installation.js';
import { parseNonEmpty } from '../values.js';
import { Client, type Locator } from './client.js';
import { Unreachable, type Endpoint } from './http.js';

export interface ConnectionOptions {
  readonly server?: string;
  readonly dataDir?: string;
}

const SHARED_SERVER_DOWN =
  "This machine's shared server is down\n" +
  'Running jobs go on, and waiting ones keep their places. Ask its administrator to bring it back.';

export function addConnectionOptions(command: Command): Command {
  return command
    .option(
      '--server <url>',
      'another server than the local one (default: ALLOT_SERVER); ALLOT_TOKEN holds its token',
      parseServer,
    )
    .option('--data-dir <dir>', "where the local server's address and token are (default: ALLOT_HOME)", parseNonEmpty);
}

/** Adds a command that talks to a server. */
export function addClientCommand(parent: Command, name: string, description: string): Command {
  return addConnectionOptions(parent.command(name).description(description));
}

export function dataDirOf(command: Command): string {
  return resolve(command.optsWithGlobals<ConnectionOptions>().dataDir ?? defaultDataDir());
}

export function certificateFileOf(dataDir: string): string {
  return join(dataDir, 'certificate.pem');
}

export function connect(command: Command): Client {
  const options = command.optsWithGlobals<ConnectionOptions>();
  const server = options.server ?? (options.dataDir === undefined ? serverFromEnvironment() : undefined);
  const dataDir = dataDirOf(command);
  return new Client(server === undefined ? new LocalServer(dataDir) : namedServer(server, dataDir));
}

/** As the owner of the server that has just started there, whatever the environment says. */
export function connectAsOwner(dataDir: string, url: string): Client {
  const { token = '' } = readCredentialFiles(dataDir, OWN_FILES);
  const endpoint = { url, token, socket: ownSocketOf(dataDir) };
  return new Client({ find: () => endpoint, absent: () => `No server is running at ${url}` });
}

/**
 * The user's own server, or the one that root shares with them. It is reached by its socket alone, because anyone can
 * listen on its port while it is down.
 */
class LocalServer implements Locator {
  readonly #dataDir: string;
  /** Chosen once, since a job's id means another job on any other server. */
  readonly #files: CredentialFiles;

  constructor(dataDir: string) {
    this.#dataDir = dataDir;
    this.#files = chooseCredentialFiles(dataDir);
  }

  get url(): string | undefined {
    return readCredentialFiles(this.#dataDir, this.#files).url;
  }

  find(): Endpoint {
    const [dataDir, isShared] = [this.#dataDir, this.#files === SHARED_FILES];
    const { url, token: stored } = readCredentialFiles(dataDir, this.#files);
    // A shared server leaves its files in place while it is down, so waiting would not bring them back.
    if (isShared && stored === undefined) {
      throw new Failure("The server's owner has removed you; they can add you again with `allot user add`");
    }
    if (url === undefined) throw new Unreachable(this.absent());
    const token = tokenFromEnvironment() ?? stored;
    if (token === undefined)
      throw new Failure(`${dataDir} holds no token; set ALLOT_TOKEN, or restart the server, which makes a new one`);
    if (!isShared) requireOwnDirectory(dataDir);
    return { url, token, socket: isShared ? sharedSocketOf(url) : ownSocketOf(dataDir) };
  }

  absent(): string {
    if (this.#files === SHARED_FILES) return SHARED_SERVER_DOWN;
    const pid = pidOfOwnServer(this.#dataDir);
    if (pid !== undefined && this.url !== undefined) {
      return (
        `The server for ${this.#dataDir} has no socket: it is stopping, is of an earlier release, or lost the file\n` +
        `End it with \`kill ${pid}\`, which leaves its jobs running, and start it again.`
      );
    }
    const stranded = pidOfServerWithoutDirectory(this.#dataDir);
    if (stranded !== undefined) {
      return (
        `${this.#dataDir} was removed while its server ran, and that server now refuses all work\n` +
        `End it with \`kill ${stranded}\`, which leaves its tasks running, and start another.`
      );
    }
    const here = invocation() === 'allot' ? '' : ` (here: ${invocation()} serve)`;
    return (
      `No server is running for ${this.#dataDir}\n` +
      `Start one with \`allot serve\`${here}, or name another with --server, --data-dir or ALLOT_HOME.`
    );
  }
}

/** A stranger can make a directory again that has gone from /tmp, and would then be sent each job's environment. */
function requireOwnDirectory(dataDir: string): void {
  const [{ uid }, self] = [statSync(dataDir), process.geteuid?.()];
  if (uid === self || uid === 0 || self === 0) return;
  throw new Failure(`${dataDir} belongs to another user (uid ${uid}); to use their server, give --server`);
}

function namedServer(url: string, dataDir: string): Locator {
  const token = tokenFromEnvironment();
  if (token !== undefined) {
    requirePrivateRoute(url);
    const isShared = (): boolean => readCredentialFiles(dataDir, SHARED_FILES).url === url;
    return {
      find: () => ({ url, token, trusted: trustedFile(url, dataDir) }),
      absent: () =>
        isShared() ? SHARED_SERVER_DOWN : `No server is running at ${url}\nStart one there with \`allot serve\`.`,
    };
  }
  // The stored token goes to the local server's socket and nowhere else.
  const local = new LocalServer(dataDir);
  if (local.url === url.replace('//localhost:', '//127.0.0.1:')) return local;
  throw new Failure(
    `Set ALLOT_TOKEN to a token of ${url}; the one in ${dataDir} is for the local server alone\n` +
      'On Kubernetes, `kubectl -n NAMESPACE create token ACCOUNT --audience allot` prints one.',
  );
}

/** The server would refuse the token, but by then it would have crossed the network. */
function requirePrivateRoute(url: string): void {
  const { protocol, hostname } = new URL(url);
  const isLocal = hostname === 'localhost' || isLoopback(hostname.replace(/^\[|\]$/g, ''));
  if (protocol === 'https:' || isLocal || process.env.ALLOT_ALLOW_HTTP === '1') return;
  throw new Failure(
    `The token would travel to ${url} unencrypted\n` +
      'Use https://, or set ALLOT_ALLOW_HTTP=1 where something else encrypts the network.',
  );
}

/** The certificate that a server left in its data directory vouches for that server alone. */
function trustedFile(url: string, dataDir: string): string | undefined {
  if (!url.startsWith('https:')) return undefined;
  if (process.env.ALLOT_CA_CERT) return process.env.ALLOT_CA_CERT;
  const own = certificateFileOf(dataDir);
  return existsSync(own) && readCredentialFiles(dataDir, OWN_FILES).url === url ? own : undefined;
}

function serverFromEnvironment(): string | undefined {
  const text = process.env.ALLOT_SERVER?.trim();
  try {
    return text ? parseServer(text) : undefined;
  } catch (error) {
    throw new Failure(`ALLOT_SERVER is refused. ${(error as Error).message}`);
  }
}

function tokenFromEnvironment(): string | undefined {
  const token = process.env.ALLOT_TOKEN?.trim();
  if (!token) return undefined;
  if (!/^[!-~]{1,15000}$/.test(token)) throw new Failure('ALLOT_TOKEN is not a token, which is one word of ASCII');
  return token;
}

export function parseServer(text: string): string {
  const url = URL.parse(text.includes('://') ? text : `http://${text}`);
  if (url === null || !['http:', 'https:'].includes(url.protocol) || url.username + url.password + url.search !== '') {
    throw new InvalidArgumentError('Use an address such as http://127.0.0.1:9080.');
  }
  return url.origin + url.pathname.replace(/\/$/, '');
}

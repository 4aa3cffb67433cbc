// Keeps the servers of one machine off each other's GPUs. Each names its cards in a file that the others read.
// Files, unlike locks, outlast a server whose tasks run on, and their owner tells root's claim from a forged one.
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { z } from 'zod';
import { codeOf, messageOf } from '../../../runtime/errors.js';
import { currentBootId, findProcess, identityOfLiving, isSupervisorOf } from '../supervisor/processes.js';
import { OWN_UID } from '../programs.js';

/** Every user can add a file there and none can remove another's. It survives a restart of the machine. */
const DIRECTORY = '/var/tmp';
const FILE_NAME = /^allot-gpus-[\da-f-]{36}\.json$/;
const LARGEST_FILE = 256 * 1024;
const RENEWAL_MS = 1000;

const claimSchema = z.object({
  dataDir: z.string(),
  /** By UUID. */
  gpus: z.array(z.string().min(1)),
  /** The server and its supervisor, as `identityOfLiving` gives them. The supervisor lives for as long as any task. */
  processes: z.array(z.string()).max(2),
  /** Root's server has users, who count on its GPUs also while it is down. */
  isShared: z.boolean(),
  /** Those of its GPUs that root's server is still waiting for users' servers to leave. */
  awaited: z.array(z.string()).default([]),
});

type Claim = z.infer<typeof claimSchema> & { readonly uid: number; readonly path: string };

/** Who holds each GPU, in words, by its UUID. */
export type Holders = ReadonlyMap<string, string>;

export interface Claimant {
  /** The UUIDs of the GPUs that it offers or that its tasks hold. */
  gpus(): string[];
  supervisorPid(): number | undefined;
  isShared(): boolean;
  /** It must stop offering these, if it still does. */
  giveUp(holders: Holders): void;
  /** It must start no task on these for now. Each call replaces the one before. */
  waitFor(holders: Holders): void;
}

/** The GPUs that a server which starts now must leave alone. Root's server gives way only to another of root's. */
export function gpusOfOtherServers(dataDir: string): Holders {
  const claims = readClaims((uid) => OWN_UID !== 0 || uid === 0);
  return holdersIn(claims.filter((claim) => !isOwn(claim, dataDir) && isInForce(claim)));
}

/** For a server that no longer wants GPUs to itself. */
export function releaseGpus(dataDir: string): void {
  removeClaims((claim) => isOwn(claim, dataDir));
}

export class GpuClaim {
  readonly #path = join(DIRECTORY, `allot-gpus-${randomUUID()}.json`);
  readonly #dataDir: string;
  readonly #claimant: Claimant;
  readonly #logger: Logger;
  readonly #timer = setInterval(() => this.renew(), RENEWAL_MS).unref();
  #awaited: string[] = [];
  #written: string | undefined;
  #hasWarned = false;

  constructor(dataDir: string, claimant: Claimant, logger: Logger) {
    this.#dataDir = dataDir;
    this.#claimant = claimant;
    this.#logger = logger;
    // A server with no users may be in a directory that was made anew, and the old claim had lapsed in between.
    if (OWN_UID === 0) this.#awaited = claimant.isShared() ? newToRoot(claimant.gpus(), dataDir) : claimant.gpus();
    this.#attempt(() => {
      this.#write();
      removeClaims((claim) => claim.path !== this.#path && (isOwn(claim, dataDir) || !isInForce(claim)));
    });
    // Of two servers that start at once, at least one sees the other's file by now.
    claimant.giveUp(gpusOfOtherServers(dataDir));
    this.renew();
  }

  /** Adds GPUs that have appeared since the start, by the rules that held for the others then. */
  extend(uuids: readonly string[]): void {
    if (OWN_UID === 0) this.#awaited.push(...uuids);
    this.#attempt(() => this.#write());
    this.#claimant.giveUp(new Map([...gpusOfOtherServers(this.#dataDir)].filter(([uuid]) => uuids.includes(uuid))));
    this.renew();
  }

  /** A user's server gives way to root's, which takes each GPU once the user's tasks have left it. */
  renew(): void {
    if (OWN_UID !== 0) this.#claimant.giveUp(holdersIn(readClaims((uid) => uid === 0).filter(isInForce)));
    else if (this.#awaited.length > 0) this.#checkAwaited();
    this.#attempt(() => this.#write());
  }

  /** The file stays, and lapses by itself when the last task has ended. */
  close(): void {
    clearInterval(this.#timer);
  }

  /** A GPU that has once been free is never awaited again, so no user can take one from root's server. */
  #checkAwaited(): void {
    const inUse = new Map(
      readClaims((uid) => uid !== 0).flatMap((claim) => {
        const supervisor = supervisorOf(claim);
        const holder = `a server of uid ${claim.uid}, whose tasks run under process ${supervisor}`;
        return supervisor === undefined ? [] : claim.gpus.map((uuid) => [uuid, holder] as const);
      }),
    );
    this.#awaited = this.#awaited.filter((uuid) => inUse.has(uuid));
    this.#claimant.waitFor(new Map([...inUse].filter(([uuid]) => this.#awaited.includes(uuid))));
  }

  #write(): void {
    const claimant = this.#claimant;
    const processes = [process.pid, claimant.supervisorPid()].flatMap((pid) => (pid && identityOfLiving(pid)) || []);
    const facts = { gpus: claimant.gpus(), processes, isShared: claimant.isShared(), awaited: this.#awaited };
    const text = JSON.stringify({ dataDir: this.#dataDir, ...facts });
    // Whatever cleans the directory may have removed the file.
    if (text === this.#written && fs.lstatSync(this.#path, { throwIfNoEntry: false })?.uid === OWN_UID) return;
    const draft = join(DIRECTORY, `allot-${randomUUID()}.new`);
    try {
      fs.writeFileSync(draft, text, { flag: 'wx', mode: 0o644 });
      fs.chmodSync(draft, 0o644);
      fs.renameSync(draft, this.#path);
      this.#written = text;
    } finally {
      fs.rmSync(draft, { force: true });
    }
  }

  #attempt(change: () => void): void {
    try {
      change();
    } catch (error) {
      if (!this.#hasWarned) this.#logger.warn(`Other servers may not learn which GPUs are taken: ${messageOf(error)}`);
      this.#hasWarned = true;
    }
  }
}

/** Leaves out the GPUs that root's last server took and has held since, on which no user's server can have a task. */
function newToRoot(gpus: readonly string[], dataDir: string): string[] {
  const earlier = readClaims((uid) => uid === 0).filter((claim) => isOwn(claim, dataDir) && isInForce(claim));
  return gpus.filter((uuid) => !earlier.some((claim) => claim.gpus.includes(uuid) && !claim.awaited.includes(uuid)));
}

/** No task runs without a supervisor, so a file alone keeps root waiting for nothing. */
function supervisorOf({ uid, processes }: Claim): number | undefined {
  return processes
    .filter(isRunning)
    .map((identity) => Number.parseInt(identity))
    .find((pid) => isSupervisorOf(uid, pid));
}

function isOwn(claim: Claim, dataDir: string): boolean {
  return claim.uid === OWN_UID && claim.dataDir === dataDir;
}

function removeClaims(isObsolete: (claim: Claim) => boolean): void {
  for (const claim of readClaims((uid) => uid === OWN_UID))
    if (isObsolete(claim)) fs.rmSync(claim.path, { force: true });
}

function readClaims(isWanted: (uid: number) => boolean): Claim[] {
  let names: string[];
  try {
    names = fs.readdirSync(DIRECTORY);
  } catch {
    // Writing there fails too, and that is reported.
    return [];
  }
  return names.flatMap((name) => (FILE_NAME.test(name) ? (readClaim(join(DIRECTORY, name), isWanted) ?? []) : []));
}

/** Anyone may have put anything there, and may change it while it is read. */
function readClaim(path: string, isWanted: (uid: number) => boolean): Claim | undefined {
  let fd: number | undefined;
  try {
    if (!isWanted(fs.lstatSync(path).uid)) return undefined;
    fd = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
    const file = fs.fstatSync(fd);
    if (!file.isFile() || file.size > LARGEST_FILE || !isWanted(file.uid)) return undefined;
    const bytes = Buffer.alloc(file.size);
    fs.readSync(fd, bytes);
    return { ...claimSchema.parse(JSON.parse(bytes.toString())), uid: file.uid, path };
  } catch {
    return undefined;
  } finally {
    if (fd !== undefined) fs.closeSync(fd);
  }
}

function isInForce({ uid, isShared, dataDir, processes }: Claim): boolean {
  return processes.some(isRunning) || (uid === 0 && isShared && mayExist(dataDir));
}

function isRunning(identity: string): boolean {
  const pid = Number(/^[1-9]\d{0,8}(?= )/.exec(identity));
  if (pid === 0) return false;
  if (findProcess(pid)) return identityOfLiving(pid) === identity;
  // With `hidepid`, /proc leaves out other users' processes.
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return codeOf(error) === 'EPERM' && identity.endsWith(currentBootId());
  }
}

/** A user cannot look into root's home. */
function mayExist(path: string): boolean {
  try {
    fs.statSync(path);
    return true;
  } catch (error) {
    return codeOf(error) !== 'ENOENT';
  }
}

function holdersIn(claims: readonly Claim[]): Holders {
  return new Map(claims.flatMap((claim) => claim.gpus.map((uuid) => [uuid, describe(claim)] as const)));
}

/** Another user's text is kept out of the terminal. */
function describe({ uid, isShared, dataDir, path }: Claim): string {
  if (uid === 0 && isShared) return `this machine's shared server (${path})`;
  return uid === OWN_UID ? `the server of ${dataDir}` : `a server of uid ${uid} (${path})`;
}

// The back end that runs jobs as processes on this machine.
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { JobManager } from '../../jobs/manager.js';
import type { TaskAttempt } from '../../jobs/records.js';
import { unfinishedJobs, type UnfinishedJob } from '../../jobs/store/queries.js';
import { rowOfAttempt } from '../../jobs/store/rows.js';
import { DATABASE_FILE, Store } from '../../jobs/store/store.js';
import { GPU } from '../../resources/gpus.js';
import type { Resources } from '../../resources/quantity.js';
import { messageOf } from '../../runtime/errors.js';
import type { Journal, Recount } from '../../runtime/history/index.js';
import type { JobService } from '../../jobs/service.js';
import { Refusal, type UserService } from '../../runtime/callers.js';
import type { Runtime } from '../../runtime/runtime.js';
import { pinFiles } from '../../sql/file-identity.js';
import { UnsupportedProcessorError } from '../../sql/sqlite.js';
import {
  LOCK_FILE,
  lockDataDirectory,
  LOG_DIRECTORY,
  prepareDatabaseFile,
  prepareDataDirectory,
} from './data-directory.js';
import { claimForThisHost, HOST_FILE, refuseIfOnAnotherHost, releaseClaim } from './host-claim.js';
import { LocalExecutor } from './executor.js';
import { releaseGpus } from './gpus/claims.js';
import { LocalGpus } from './gpus/index.js';
import { LocalNode } from './node.js';
import { Retention } from './retention.js';
import { refuseIfTasksAreForgotten } from './survivors.js';
import { SupervisorClient } from './supervisor/client.js';
import { monitorStorage } from './storage-monitor.js';
import { Accounts } from './users/accounts.js';
import { Users } from './users/service.js';

export { prepareDataDirectory, refuseIfOnAnotherHost };

export interface LocalBackendOptions {
  readonly dataDir: string;
  readonly runtime: Runtime;
  /** Overrides what is detected, type by type. */
  readonly capacity?: Resources;
  /** Neither claims its GPUs nor leaves out those of other servers. */
  readonly shareGpus?: boolean;
  /** Between TERM and KILL. */
  readonly graceMs?: number;
  /** Of each attempt. */
  readonly logLimitBytes?: number;
  /** How long a task that takes input may be without a client. */
  readonly clientTimeoutMs?: number;
  /** Uses the directory even if another host has claimed it. */
  readonly takeOver?: boolean;
  readonly logger: Logger;
  readonly journal?: Journal;
}

export interface LocalBackend {
  readonly jobs: JobService;
  readonly users: UserService;
  readonly recount: Recount;
  /** Says which GPUs were left to other servers, if any were. */
  readonly gpusLeftOut: string | undefined;
  /** Leaves the address where the owner's commands, and each user's, will find it. */
  publishAddress(url: string): Promise<void>;
  /** Running jobs go on, for the next server to adopt. */
  close(): Promise<void>;
}

type OnClose = (step: () => void | Promise<void>) => void;

const DEFAULT_GRACE_MS = 10_000;
const DEFAULT_CLIENT_TIMEOUT_MS = 30_000;
const DEFAULT_LOG_LIMIT_BYTES = 100 * 1024 * 1024;

/** Takes the data directory over and restores its jobs. None starts until the runtime does. */
export async function openLocalBackend(options: LocalBackendOptions): Promise<LocalBackend> {
  const { logger, runtime } = options;
  const closingSteps: Parameters<OnClose>[0][] = [];
  const onClose: OnClose = (step) => void closingSteps.unshift(step);
  const close = async (): Promise<void> => {
    for (const step of closingSteps.splice(0)) await step();
  };
  try {
    const dataDir = prepareDataDirectory(options.dataDir);
    if (!options.takeOver) refuseIfOnAnotherHost(dataDir);
    onClose(lockDataDirectory(dataDir));
    claimForThisHost(dataDir);
    // Once either file is gone, another server may have the directory, and this one must change nothing in it.
    const requireOwnership = pinFiles([join(dataDir, LOCK_FILE), join(dataDir, HOST_FILE)]);
    const tidy = (step: () => void): void => {
      try {
        requireOwnership();
        step();
      } catch (error) {
        logger.warn({ cause: messageOf(error) }, 'The data directory is left as it is');
      }
    };
    // Closed after the store, whose last commit may still have orders for it.
    const supervisor = new SupervisorClient(dataDir, logger, requireOwnership);
    onClose(() => supervisor.close());
    prepareDatabaseFile(join(dataDir, DATABASE_FILE), join(dataDir, LOG_DIRECTORY));
    const store = await Store.open(dataDir, logger, { requireOwnership });
    onClose(async () => {
      const isIdle = await hasNoUnfinishedJob(store).catch(() => false);
      await store.close();
      if (isIdle) tidy(() => releaseClaim(dataDir));
    });
    onClose(monitorStorage(dataDir, store, supervisor, runtime, logger));
    const users = await Users.open({ dataDir, store, accounts: await Accounts.open(), logger });
    onClose(() => tidy(() => users.withdrawAddress()));
    const { jobs, gpusLeftOut } = await openJobs({ ...options, dataDir }, { store, supervisor, users }, onClose);
    const retention = new Retention(dataDir, store, runtime, logger);
    onClose(() => retention.close());
    const { recount } = jobs;
    return { jobs, users, recount, gpusLeftOut, publishAddress: (url) => users.publishAddress(url), close };
  } catch (error) {
    await close();
    throw error instanceof UnsupportedProcessorError ? new Refusal('unavailable', error.message) : error;
  }
}

/** It rejects if what has happened so far cannot be stored. */
async function hasNoUnfinishedJob(store: Store): Promise<boolean> {
  const found = await store.commit((db) =>
    db.selectFrom('jobs').select('id').where('ended_at', 'is', null).limit(1).execute(),
  );
  return found.length === 0;
}

async function openJobs(
  options: LocalBackendOptions,
  { store, supervisor, users }: { store: Store; supervisor: SupervisorClient; users: Users },
  onClose: OnClose,
): Promise<{ jobs: JobManager; gpusLeftOut: string | undefined }> {
  const { dataDir, runtime, graceMs = DEFAULT_GRACE_MS, logLimitBytes = DEFAULT_LOG_LIMIT_BYTES } = options;
  const { logger, journal, capacity = {}, shareGpus = false, clientTimeoutMs = DEFAULT_CLIENT_TIMEOUT_MS } = options;
  const stored = await store.read(unfinishedJobs);
  const running = stored.flatMap(({ attempts }) => attempts.filter(({ outcome }) => outcome === null));
  refuseIfTasksAreForgotten(dataDir, running);
  const gpus = await LocalGpus.open({ dataDir, runtime, store, logger, wanted: capacity[GPU], shareGpus }, running);
  onClose(() => gpus.close());
  const node = await LocalNode.open(runtime, store, gpus, capacity);
  const executor = new LocalExecutor(supervisor, gpus, { dataDir, graceMs, logLimitBytes, clientTimeoutMs });
  onClose(() => executor.close());
  const unfinished = stored.map((job) => withCardsIdentified(job, gpus, store));
  const jobs = new JobManager({ runtime, store, executor, nodes: node, accounts: users, journal }, unfinished);
  onClose(() => jobs.close());
  // This hands the client every open attempt, which it must have before the supervisor drops the records of all others.
  await store.flushed();
  await executor.open(jobs.listener);
  const { neighbours } = gpus;
  if (neighbours === undefined || capacity[GPU] === 0) releaseGpus(dataDir);
  else {
    neighbours.startClaiming({ supervisorPid: () => supervisor.pid, isShared: () => users.isShared });
    users.onChange(() => neighbours.renewClaim());
    supervisor.onNewSupervisor = () => neighbours.renewClaim();
  }
  return { jobs, gpusLeftOut: neighbours?.leftOut };
}

/** What is found is stored, since the cards may have other numbers at the next start. */
function withCardsIdentified(job: UnfinishedJob, gpus: LocalGpus, store: Store): UnfinishedJob {
  const attempts = job.attempts.map((attempt): TaskAttempt => {
    const devices = attempt.outcome === null ? gpus.identify(attempt) : attempt.devices;
    if (isDeepStrictEqual(devices, attempt.devices)) return attempt;
    const row = rowOfAttempt({ ...attempt, devices });
    store.record((db) => db.replaceInto('attempts').values(row).execute());
    return { ...attempt, devices };
  });
  return { ...job, attempts };
}

import type { FastifyPluginCallbackZod } from 'fastify-type-provider-zod';
import type { History } from '../../runtime/history/index.js';
import type { JobSpec } from '../../jobs/model/spec.js';
import type { JobService } from '../../jobs/service.js';
import type { Caller, Refusal, UserService } from '../../runtime/callers.js';
import type { Monitor } from '../../runtime/monitor.js';
import type { Privacy } from '../../runtime/privacy.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { ReadShadow } from '../../runtime/shadow.js';
import type { OpenRequests } from './open-requests.js';
import type { Sessions } from './sessions.js';
import type { ServerInfo } from './types.js';

declare module 'fastify' {
  interface FastifyRequest {
    /** Set before any route runs. */
    caller: Caller;
  }
}

/** What the API stands in front of. */
export interface Services {
  readonly backend: ServerInfo['backend'];
  readonly runtime: Runtime;
  readonly jobs: JobService;
  readonly users: UserService;
  /** Begins to stop the server, and ends its process; or says why no request may. */
  readonly stop: (() => void) | Refusal;
  /** Where a job runs if its submitter has no shell to take that from. */
  readonly defaultsOf?: (caller: Caller) => Promise<Required<Pick<JobSpec, 'cwd' | 'env'>>>;
  /** A shadow has none. */
  readonly history?: History | undefined;
  /** Without it, every caller sees every job and event. */
  readonly privacy?: Privacy;
  /** Only of a back end that follows another scheduler. */
  readonly shadow?: ReadShadow;
}

export interface Context extends Services {
  readonly version: string;
  readonly requests: OpenRequests;
  readonly sessions: Sessions;
  readonly monitor: Monitor;
}

export type Routes = FastifyPluginCallbackZod<Context>;

import { ResourceTypes } from '../../resources/resource-types.js';
import { SizeCatalogue } from '../../resources/size.js';
import type { Constraints, Outcome, Rejection, RejectionCode } from '../public/commands.js';
import type { Decision } from '../public/decisions.js';
import type { EngineEvent } from '../public/events.js';
import type { EngineOptions } from '../public/options.js';
import type { Stopwatch } from '../public/stopwatch.js';
import { Archive } from './application-record.js';
import type { Application, UsageAccount } from './application.js';
import type { Ask } from './ask.js';
import { Clock } from './clock.js';
import type { ForeignUsage, Node } from './node.js';
import type { Partition } from './partition.js';

/** Gives the code that copies an engine its world, as a property and as an option. The package does not export it. */
export const WORLD = Symbol('world');

/** What a copy saves one at a time. */
export type Copied = Node | Application | Ask | UsageAccount;

/** Hears when a node, a budget or the like has changed so that asks which it refused may now pass. */
export interface Watcher {
  notify(): void;
}

export interface Watched {
  watcher: Watcher | undefined;
}

/** Reading this many nodes costs about as much as one ordinary step. */
const NODES_PER_STEP = 100;
const DEEP_BACKLOG = 256;

/** What all the partitions of one engine share. */
export class World {
  readonly clock: Clock;
  readonly constraints: Constraints | undefined;
  readonly reservations: boolean;
  readonly deepBacklog: number;
  readonly stopwatch: Stopwatch | undefined;
  readonly types = new ResourceTypes();
  readonly sizes = new SizeCatalogue(this.types);
  readonly partitions = new Map<string, Partition>();
  readonly nodes = new Map<string, Node>();
  /** Those with a failed card, whose use of cards has changed since the last cycle began. */
  readonly nodesToRecount = new Set<Node>();
  readonly foreignUsage = new Map<string, ForeignUsage>();
  /** The live ones. */
  readonly applications = new Map<string, Application>();
  readonly archive = new Archive();
  decisions: Decision[] = [];
  events: EngineEvent[] = [];
  /** Numbers arrivals. A burst shares one millisecond, and a replay must break the tie the same way. */
  arrivals = 0;
  /** Steps spent so far. A search that reads many nodes counts as several. */
  work = 0;
  #nodesRead = 0;
  /** How often it has been asked to schedule. */
  rounds = 0;
  /** Set while a copy is being made. Whatever changes a field that `copy/` saves must add its owner. */
  changed: Set<Copied> | undefined = undefined;

  constructor(options: EngineOptions) {
    this.clock = new Clock(options.now ?? 0);
    this.constraints = options.constraints;
    this.reservations = options.reservations ?? true;
    this.deepBacklog = options.deepBacklog ?? DEEP_BACKLOG;
    this.stopwatch = options.stopwatch;
  }

  noteNodesRead(count: number): void {
    this.#nodesRead += count;
    this.work += (this.#nodesRead / NODES_PER_STEP) | 0;
    this.#nodesRead %= NODES_PER_STEP;
  }
}

export const DEFAULT_PARTITION = 'default';

export const OK: Outcome = Object.freeze({ ok: true });

export function reject(code: RejectionCode, message: string): Rejection {
  return { ok: false, code, message };
}

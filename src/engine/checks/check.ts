// What a check is, and the job that it looks at.
import type { Size } from '../../resources/size.js';
import type { NodeSearch } from '../ledger/node-index.js';
import { NO_PLAN, type Placement, type Plan } from '../ledger/timeline.js';
import type { Ask } from '../model/ask.js';
import type { Node } from '../model/node.js';
import type { Queue } from '../model/queue.js';
import { durationOf, holdOf } from '../model/whole-gang.js';
import type { Blocker } from '../pending/class-set.js';
import type { Purpose } from '../pending/classes.js';
import type { WaitObstacle, WaitReason } from '../public/reasons.js';
import { takeCensus, type Census } from './census.js';
import { startingIn, type HolderSearch, type Starter } from './holders.js';

/** One pending ask, or the whole gang that it leads, on its way through the checks. */
export class Job {
  readonly ask: Ask;
  readonly purpose: Purpose;
  /** That of the ask, in the flavor that is being tried. */
  readonly size: Size;
  /** The planned starts that it must not delay. */
  readonly plan: Plan;
  readonly nodeSearch: NodeSearch;
  /** Where the checks have found room: a node for one task, and placements for a gang. */
  node: Node | undefined = undefined;
  placements: readonly Placement[] | undefined = undefined;
  /** What the one task would be charged on its node, with its cards. It is left out where that can only be `size`. */
  charge: Size | undefined = undefined;
  /** The verdict. With a refusal and no action, the job has to wait. */
  refusal: Refusal | undefined = undefined;
  action: 'start' | 'reserve' | 'preempt' | 'back-off' | undefined = undefined;

  constructor(ask: Ask, purpose: Purpose, plan: Plan, nodeSearch: NodeSearch) {
    this.ask = ask;
    this.purpose = purpose;
    this.size = ask.size;
    // What can only run on one node, or has preempted for its room, has nowhere else to go.
    this.plan = plan.length > 0 && (ask.requiredNode !== undefined || ask.hasClaim) ? NO_PLAN : plan;
    this.nodeSearch = nodeSearch;
  }

  /** When a plan would have to expect it to end, if it started now. */
  get until(): number {
    return this.ask.application.world.clock.now + durationOf(this.ask);
  }
}

export interface Refusal {
  readonly reason: WaitReason;
  /** Without one, the job is looked at again after any gain of room. */
  readonly blocker?: Blocker | undefined;
  /** Whether taking room from other queues could overcome it. */
  readonly invitesPreemption?: boolean;
}

/** The bits of `Check.needs`. */
export const Needs = { nothing: 0, admission: 1, backoff: 2, plan: 4, devices: 8 } as const;

/** One thing that can keep a job from starting. The cycle stops at the first that refuses, and `why` lists them all. */
export interface Check {
  readonly purposes: readonly Purpose[];
  /** Most checks can refuse only in some circumstance, and are not run otherwise. */
  readonly needs: number;
  /** It reads only what `groupKey` and the application's scheduling key name, since a whole class shares the answer. */
  refuse(job: Job): Refusal | undefined;
  /** The refusal in full, with its numbers and holders. `found` has what the earlier checks said. */
  explain(job: Job, evidence: Evidence, found: readonly WaitObstacle[]): WaitObstacle[];
}

/** Gathers what explanations cite, while nothing changes, so that alike asks can share a walk over the nodes. */
export class Evidence {
  /** Without it the explanation is brief: no holders are named, and only the first obstacle is sure to be found. */
  readonly holders: HolderSearch | undefined;
  readonly #censuses = new Map<string, Census | undefined>();
  readonly #starters = new Map<Queue, Starter>();

  constructor(holders?: HolderSearch) {
    this.holders = holders;
  }

  censusFor(ask: Ask): Census | undefined {
    const { name, drainingNodes } = ask.application.partition;
    const key = JSON.stringify([
      name,
      drainingNodes.size > 0 && holdOf(ask),
      ask.size.id,
      ask.constraint,
      ask.reservation?.node.id,
    ]);
    if (!this.#censuses.has(key)) this.#censuses.set(key, takeCensus(ask));
    return this.#censuses.get(key);
  }

  starterIn(leaf: Queue): Starter {
    const starter = this.#starters.get(leaf) ?? startingIn(leaf);
    this.#starters.set(leaf, starter);
    return starter;
  }
}

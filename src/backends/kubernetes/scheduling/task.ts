import type { WholeGangSpec } from '../../../engine/index.js';
import type { Resources } from '../../../resources/quantity.js';
import type { Pod } from '../cluster/model.js';
import type { TimeAnswer } from '../conventions/index.js';
import type { WholeGang } from '../whole-gangs/gang.js';
import type { Application } from './application.js';
import type { Deferral, TaskView } from './ports.js';
import type { Request } from './requests.js';
import type { Stop } from './stop.js';

/** From the engine's decision until the watch shows the pod bound, or the bind is known to have failed. */
export interface Bind {
  node: string;
  /** False once it is known that another scheduler was first. */
  isOwn: boolean;
  readonly stop: Stop;
}

/** What the scheduler knows of a pod that has not finished, beyond what the mirror and the engine do. */
export class Task implements TaskView {
  readonly pod: Pod;
  application: Application | undefined = undefined;
  wholeGang: WholeGang | undefined = undefined;
  deferral: Deferral | undefined = undefined;
  /** Whether the reporter knows it as waiting. */
  isWaiting = false;

  bind: Bind | undefined = undefined;
  bindFailure: TaskView['bindFailure'] = undefined;
  failedBinds = 0;
  bindsClaims = false;
  /** Set once Allot has begun to delete, fail or time it out. */
  ending: AbortController | undefined = undefined;
  isEvicted = false;

  /** The node that it is listed under. */
  listedOn: string | undefined = undefined;
  /** What its ask was last given. */
  asked: Request | undefined = undefined;
  askedTimeLimitMs: number | undefined = undefined;
  askedGang: WholeGangSpec | undefined = undefined;
  /** The time limit that it started with or was given since, or null for none. A later change of its queue's does not reach it. */
  grantedMs: number | null | undefined = undefined;
  /** Allot's answer to a change of its time limit, until it is sent to the pod, and the write that sends it. */
  timeAnswer: TimeAnswer | undefined = undefined;
  answering: AbortController | undefined = undefined;
  isPreemptible = true;
  /** What it uses of its node outside any queue. */
  foreign: Resources | undefined = undefined;
  /** Once it has gone: the latest that it keeps its room for the sake of its claims. */
  lingersUntil: number | undefined = undefined;

  constructor(pod: Pod) {
    this.pod = pod;
  }

  get node(): string | undefined {
    return this.pod.node ?? this.bind?.node;
  }

  /** Where another scheduler means to bind it. */
  get foreignNomination(): string | undefined {
    return this.pod.managed === undefined ? this.pod.nominatedNode : undefined;
  }

  get isPlaceholder(): boolean {
    return this.pod.managed?.isPlaceholder === true;
  }
}

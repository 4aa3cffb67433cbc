import { jobIdOf } from '../../../history/model.js';
import type { Managed, Pod } from '../cluster/model.js';
import type { Gang } from '../gangs/gang.js';
import type { Job } from '../jobs/catalogue.js';
import type { ApplicationInfo } from './ports.js';
import type { Task } from './task.js';

/** What becomes the `status` of the pods that will never run. */
export interface Failure {
  readonly reason: 'ApplicationRejected' | 'ResourceReservationTimeout';
  readonly message: string;
}

/** The pods of one namespace that share an application id. The first of them, the originator, speaks for all. */
export class Application implements ApplicationInfo {
  /** `NAMESPACE/APPLICATION`, by which the engine knows it. */
  readonly id: string;
  readonly job: Job;
  readonly originator: Pod;
  /** What the originator said when it was first seen. */
  readonly stated: Managed;
  /** Whether it was there before this scheduler started. */
  readonly isRecovered: boolean;
  readonly tasks = new Set<Task>();

  /** `new` has not been submitted to the engine. `retired` has left it, and its id may be another's. */
  state: 'new' | 'admitted' | 'retired' = 'new';
  /** While it is new: what it waits for, if it cannot be submitted yet. */
  awaits: string | undefined = undefined;
  /** Undefined until they have been looked up. */
  groups: readonly string[] | undefined = undefined;
  queue: string | undefined = undefined;
  isStranded = false;
  gang: Gang | undefined = undefined;
  failure: Failure | undefined = undefined;
  /** Of the real pods that have left it. */
  hasLastPodSucceeded = false;
  /** The changes of time limit that have been granted or refused. */
  decidedTimeChanges: WeakSet<object> | undefined = undefined;

  constructor(originator: Pod, stated: Managed, isRecovered: boolean, job: Job) {
    this.job = job;
    this.id = jobIdOf(stated.applicationId, originator.namespace);
    this.originator = originator;
    this.stated = stated;
    this.isRecovered = isRecovered;
  }

  get namespace(): string {
    return this.originator.namespace;
  }

  get user(): string {
    return this.stated.user;
  }

  /** The first of its tasks that passes the test. */
  find(test: (task: Task) => boolean): Task | undefined {
    for (const task of this.tasks) if (test(task)) return task;
    return undefined;
  }
}

// An application's first pod speaks for all. This says which later pods may join it, and what they are told.
import { quote } from '../../../config/findings.js';
import { isQueueAsAsked } from '../../../runtime/queue-names.js';
import type { Managed } from '../cluster/model.js';
import { generatedApplicationId, LABELS, NOBODY, trunkOf } from '../conventions/index.js';
import { gangWarning } from '../gangs/events.js';
import type { Application } from './application.js';
import type { ClusterEvent } from './ports.js';
import type { Task } from './task.js';

const SERVICE_ACCOUNT = 'system:serviceaccount:';

const isCatchAll = ({ stated, namespace }: Application): boolean =>
  trunkOf(stated.applicationId) === generatedApplicationId(namespace, false);

const hasQueue = (application: Application, queue: string): boolean =>
  queue === '' || queue === application.stated.queue || isQueueAsAsked(application.queue ?? '', queue);

/**
 * A pod that joins runs as the application's user. Under a stated id that suits the pods that a job makes for itself,
 * such as Spark's executors: they are a service account's, or nobody's if they were made while the webhook was down.
 */
export function mayJoin(application: Application, task: Task, { user, queue }: Managed): boolean {
  if (application.isStranded && task.node === undefined) return false;
  // Pods that state no id may have nothing to do with each other, so each gets the queue that it names.
  if (user === application.user) return !isCatchAll(application) || hasQueue(application, queue);
  return !isCatchAll(application) && (user === NOBODY.user || user.startsWith(SERVICE_ACCOUNT));
}

/** What sets a pod apart from the application that holds its id, and so names its branch. */
export function distinctionFrom(holder: Application | undefined, { user, queue }: Managed): string {
  return holder?.user === user && isCatchAll(holder) && !hasQueue(holder, queue) ? queue : user;
}

/** It is usual for several users of a namespace to state no id, so that needs no warning. */
export function warningOnBranching(passed: Application, branch: string): ClusterEvent | undefined {
  if (isCatchAll(passed) && !passed.isStranded) return undefined;
  const cause = passed.isStranded ? 'matches no placement rule any more' : `belongs to user ${quote(passed.user)}`;
  const message = `It joins application ${quote(branch)}, since ${quote(passed.stated.applicationId)} ${cause}`;
  return { type: 'Warning', reason: 'Scheduling', message };
}

export function warningsOnJoining(application: Application, { queue, taskGroups }: Managed): ClusterEvent[] {
  const { stated } = application;
  const id = stated.applicationId;
  const warnings: ClusterEvent[] = [];
  if (!hasQueue(application, queue)) {
    const message =
      `Its queue ${quote(queue)} is ignored: it joins application ${quote(id)}, whose first pod chose the queue. ` +
      `To keep it apart, give it an id of its own in the label ${LABELS.applicationId}`;
    warnings.push({ type: 'Warning', reason: 'Scheduling', message });
  }
  if (taskGroups !== undefined && stated.taskGroups === undefined) {
    const message = `The task groups are ignored: application ${id} began with a pod that had none`;
    warnings.push(gangWarning('TaskGroupsError', message));
  }
  return warnings;
}

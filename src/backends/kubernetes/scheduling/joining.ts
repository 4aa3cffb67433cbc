// An application's first pod speaks for all. This says which later pods may join it, and what they are told.
import { quote } from '../../../config/findings.js';
import { isQueueAsAsked } from '../../../runtime/queue-names.js';
import type { Managed } from '../cluster/model.js';
import { generatedApplicationId, LABELS, NOBODY } from '../conventions/index.js';
import { gangWarning } from '../gangs/events.js';
import type { Application } from './application.js';
import type { ClusterEvent } from './ports.js';
import type { Task } from './task.js';

const SERVICE_ACCOUNT = 'system:serviceaccount:';

const isCatchAll = ({ stated, namespace }: Application): boolean =>
  stated.applicationId === generatedApplicationId(namespace, false);

/**
 * A pod that joins runs as the application's user. Under a stated id that suits the pods that a job makes for itself,
 * such as Spark's executors: they are a service account's, or nobody's if they were made while the webhook was down.
 */
export function mayJoin(application: Application, task: Task, { user }: Managed): boolean {
  if (application.isStranded && task.node === undefined) return false;
  if (user === application.user) return true;
  return !isCatchAll(application) && (user === NOBODY.user || user.startsWith(SERVICE_ACCOUNT));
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
  const agrees = queue === '' || queue === stated.queue || isQueueAsAsked(application.queue ?? '', queue);
  if (!agrees) {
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

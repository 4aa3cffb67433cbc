// An application's first pod speaks for all, so a later one must hear what is overruled of its own.
import { quote } from '../../../config/findings.js';
import { isQueueAsAsked } from '../../../runtime/queue-names.js';
import type { Managed } from '../cluster/model.js';
import { LABELS } from '../conventions/index.js';
import { gangWarning } from '../gangs/events.js';
import type { Application } from './application.js';
import type { ClusterEvent } from './ports.js';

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

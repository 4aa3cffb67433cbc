// Refuses the ways around a queue. The conditions in guards.ts choose the requests that are judged here.
import { quote } from '../../../config/findings.js';
import type { Pod } from '../cluster/model.js';
import {
  ANNOTATIONS,
  BINDING_NOTES,
  CHANGES_ANNOTATION,
  LABELS,
  NAMESPACE_ANNOTATIONS,
  OWN_ANNOTATIONS,
  POD_GROUP_ANNOTATION,
  POD_GROUP_LABEL,
} from '../conventions/index.js';
import { isNodeHelper, isRouted, type Surroundings } from './mutation.js';
import { ALLOWED, refused, type AdmissionRequest, type Verdict } from './review.js';

export interface Keys {
  readonly labels: readonly string[];
  readonly annotations: readonly string[];
}

/** A later leader reads these again, so an edit would move a running pod to another queue or lift its time limit. */
export const FIXED_KEYS: Readonly<Record<'onceUngated' | 'onceBound', Keys>> = {
  onceUngated: {
    labels: Object.values(LABELS),
    annotations: [ANNOTATIONS.applicationId, ANNOTATIONS.queue, ANNOTATIONS.placeholder, BINDING_NOTES.application],
  },
  onceBound: {
    labels: [POD_GROUP_LABEL],
    annotations: [
      BINDING_NOTES.lastOfGang,
      BINDING_NOTES.gangBrokenSince,
      BINDING_NOTES.grantedSeconds,
      BINDING_NOTES.timeAnswer,
      ...Object.values(OWN_ANNOTATIONS),
      POD_GROUP_ANNOTATION,
      ANNOTATIONS.taskGroups,
      ANNOTATIONS.taskGroupName,
      ANNOTATIONS.schedulingPolicyParameters,
    ],
  },
};

const MARKS: readonly string[] = Object.values(NAMESPACE_ANNOTATIONS);

export function judgeNodeName({ object }: AdmissionRequest): Verdict {
  const selector = `nodeSelector: {kubernetes.io/hostname: ${object.spec?.nodeName ?? ''}}`;
  return refused(`a pod with spec.nodeName would pass its queue's quota. Use ${selector} instead`);
}

/** It comes here if the mutating webhook did not answer, or another webhook has undone its work. */
export function judgeRouting(request: AdmissionRequest, around: Surroundings): Verdict {
  if (!isRouted(request, around)) return ALLOWED;
  // A template in queues.yaml limits the drivers' namespaces too, which an administrator has not singled out.
  const isSingledOut =
    Object.keys(around.namespace).some((key) => MARKS.includes(key)) || !around.settings.processNamespaces.isEmpty;
  if (!isSingledOut && isNodeHelper(request.object, around)) return ALLOWED;
  if (request.object.spec?.nodeName !== undefined) return judgeNodeName(request);
  const name = quote(request.object.spec?.schedulerName ?? '');
  return refused(
    `a pod of scheduler ${name} would pass its queue's quota. Set schedulerName to ${around.schedulerName}, ` +
      'or ask for that scheduler to be listed in allot.admission.otherSchedulers',
  );
}

/** The caller may bind pods in this namespace only, and so is no scheduler of the cluster. */
export function judgeBinding(pod: Pod | undefined): Verdict {
  if (pod === undefined) return refused('Allot has not seen this pod yet; try again');
  return pod.managed === undefined ? ALLOWED : refused('only Allot binds this pod, once its queue has room');
}

export function judgeGrants({ object, oldObject }: AdmissionRequest): Verdict {
  if (!oldObject) return refused(`only Allot makes pods with the annotation ${ANNOTATIONS.placeholder}`);
  const { onceUngated, onceBound } = FIXED_KEYS;
  const changed = (['labels', 'annotations'] as const).flatMap((map) =>
    [...onceUngated[map], ...onceBound[map]].filter(
      (key) => object.metadata[map]?.[key] !== oldObject.metadata[map]?.[key],
    ),
  );
  return refused(`Allot schedules this pod by ${changed.join(' and ')}, which cannot be changed any more`);
}

export function judgeChanges({ oldObject }: AdmissionRequest): Verdict {
  if (!oldObject) return refused(`a new Job or pod cannot have the annotation ${CHANGES_ANNOTATION}; leave it out`);
  return refused(`a line may be added to ${CHANGES_ANNOTATION} only at its end, and under your own name`);
}

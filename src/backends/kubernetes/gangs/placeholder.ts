// The pod that holds a member's room.
import { createHash } from 'node:crypto';
import { withoutUnset, type Managed, type Pod } from '../cluster/model.js';
import { ANNOTATIONS, BINDING_NOTES, LABELS, type SchedulerSettings } from '../conventions/index.js';
import type { RawPod } from '../filters/raw.js';
import type { TaskGroup } from './declaration.js';

const LABEL_VALUE = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;

/** Always a valid name, and always the same, so that a retry or another leader cannot make a placeholder twice. */
export function placeholderName(application: string, group: string, index: number): string {
  const plain = (text: string, length: number): string =>
    text
      .slice(0, length)
      .replace(/[^A-Za-z0-9]/g, '-')
      .toLowerCase();
  const digest = createHash('sha256').update(JSON.stringify([application, group, index]));
  const suffix = digest.digest().readBigUInt64BE().toString(36).padStart(10, '0').slice(-10);
  return `tg-${plain(application, 28)}-${plain(group, 20)}-${suffix}`;
}

export interface PlaceholderPlan {
  readonly name: string;
  readonly group: TaskGroup;
  /** What the application's pods say of it. */
  readonly stated: Managed;
  /** The garbage collector deletes the placeholder when this pod goes. */
  readonly owner: Pod;
  readonly settings: SchedulerSettings['placeholder'];
}

export function placeholderPod({ name, group, stated, owner, settings }: PlaceholderPlan): RawPod {
  const { image, ...identity } = settings;
  const { applicationId, queue, user, groups } = stated;
  const asLabel = (value: string): string | undefined => (LABEL_VALUE.test(value) ? value : undefined);
  // Each of these overrides what the group says, even where it is undefined and so is left out.
  const labels = { [LABELS.applicationId]: asLabel(applicationId), [LABELS.queue]: asLabel(queue) };
  const annotations = {
    [ANNOTATIONS.applicationId]: applicationId,
    [BINDING_NOTES.application]: undefined,
    [ANNOTATIONS.queue]: queue || undefined,
    [ANNOTATIONS.userInfo]: JSON.stringify({ user, groups }),
    [ANNOTATIONS.placeholder]: 'true',
    [ANNOTATIONS.taskGroupName]: group.name,
    [ANNOTATIONS.taskGroups]: stated.taskGroups,
    [ANNOTATIONS.schedulingPolicyParameters]: stated.gangParameters,
  };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      labels: withoutUnset({ ...group.labels, ...labels }),
      annotations: withoutUnset({ ...group.annotations, ...annotations }),
      ownerReferences: [
        {
          apiVersion: 'v1',
          kind: 'Pod',
          name: owner.name,
          uid: owner.uid,
          controller: false,
          blockOwnerDeletion: true,
        },
      ],
    },
    spec: {
      ...group.placement,
      schedulerName: stated.schedulerName,
      restartPolicy: 'Never',
      terminationGracePeriodSeconds: 0,
      automountServiceAccountToken: false,
      priorityClassName: stated.priorityClass,
      imagePullSecrets: stated.imagePullSecrets.map((secret) => ({ name: secret })),
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' }, ...identity },
      containers: [
        {
          name: 'pause',
          image,
          imagePullPolicy: 'IfNotPresent',
          resources: { requests: group.requests, limits: group.requests },
          securityContext: {
            privileged: false,
            allowPrivilegeEscalation: false,
            readOnlyRootFilesystem: true,
            capabilities: { drop: ['ALL'] },
          },
        },
      ],
    },
  };
}

// The tags of applications and asks, which placement rules read and YuniKorn's API shows.
import { withoutUnset, type Labels, type Namespace, type Pod } from '../cluster/model.js';
import { namespaceTags } from '../cluster/namespaces.js';
import { ANNOTATIONS } from '../conventions/index.js';
import type { Application } from './application.js';

export function applicationTags({ originator, stated }: Application, namespace: Namespace, isForced: boolean): Labels {
  return withoutUnset({
    namespace: namespace.name,
    imagePullSecrets: stated.imagePullSecrets.join(',') || undefined,
    'application.create.force': String(isForced),
    'yunikorn.apache.org/creationTime': String(Math.floor(originator.createdAt / 1000)),
    [ANNOTATIONS.taskGroups]: stated.taskGroups,
    [ANNOTATIONS.schedulingPolicyParameters]: stated.gangParameters,
    ...namespaceTags(namespace.annotations),
  });
}

export function askTags({ namespace, name, labels }: Pod): Record<string, string> {
  const tags: Record<string, string> = {
    'kubernetes.io/meta/namespace': namespace,
    'kubernetes.io/meta/podName': name,
  };
  for (const [key, value] of Object.entries(labels)) tags[`kubernetes.io/label/${key}`] = value;
  return tags;
}

export function foreignTags({ namespace, name, owner }: Pod): Labels {
  return {
    foreign: owner?.kind === 'Node' ? 'static' : 'default',
    'kubernetes.io/meta/namespace': namespace,
    'kubernetes.io/meta/podName': name,
  };
}

/** `key` is the claim's namespace and name. */
export function claimTags(key: string): Labels {
  const [namespace = '', name = ''] = key.split('/');
  return { foreign: 'default', 'kubernetes.io/meta/namespace': namespace, 'kubernetes.io/meta/resourceClaim': name };
}

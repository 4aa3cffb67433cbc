// The features that a kubelet declares since Kubernetes 1.35, and those of them that a pod cannot run without.
import { NONE } from './collections.js';
import type { RawNode, RawPodSpec } from './raw.js';

const IS_NEEDED: Readonly<Record<string, (spec: RawPodSpec) => boolean>> = {
  RestartAllContainersOnContainerExits: ({ initContainers = [], containers }) =>
    [...initContainers, ...containers].some(({ restartPolicyRules }) =>
      restartPolicyRules?.some(({ action }) => action === 'RestartAllContainers'),
    ),
  UserNamespacesHostNetworkSupport: ({ hostNetwork, hostUsers }) => hostNetwork === true && hostUsers === false,
};
const FEATURES = Object.keys(IS_NEEDED);

export function featuresNeededBy(spec: RawPodSpec): readonly string[] {
  const needed = FEATURES.filter((name) => IS_NEEDED[name]?.(spec));
  return needed.length > 0 ? needed : NONE;
}

/** Only those that a pod may need. */
export function featuresDeclaredBy({ status }: RawNode): readonly string[] {
  const declared = (status as { declaredFeatures?: readonly string[] } | undefined)?.declaredFeatures;
  return declared?.filter((name) => FEATURES.includes(name)) ?? NONE;
}

export function featureRefusal(needed: readonly string[], declared: readonly string[]): string | undefined {
  for (const name of needed) if (!declared.includes(name)) return `the node does not declare the feature ${name}`;
  return undefined;
}

// Runs the filters, the cheap and the lasting ones first.
import type { Dependence } from '../../../engine/index.js';
import { isTiedToNode } from '../devices/needs.js';
import { claimRefusal, isTiedToNodes, sharingRefusal, volumeRefusal } from '../volumes/checks.js';
import { limitRefusal } from '../volumes/limits.js';
import type { Storage } from '../volumes/storage.js';
import type { Profile } from './demands.js';
import { exclusiveRefusal } from './exclusives.js';
import { featureRefusal } from './features.js';
import type { Node } from './model.js';
import { choiceRefusal, taintRefusal } from './node-rules.js';
import { namesHosts, namesNodes } from './selectors.js';
import { affinityRefusal, antiAffinityRefusal } from './terms.js';

/** What would stand even if every pod left the node. */
export function lastingRefusal(profile: Profile, node: Node, storage: Storage): string | undefined {
  const { needs, affinity, spreads } = profile.demands;
  const { volumes } = needs;
  let refusal =
    needs.unsupported ??
    needs.devices?.fault ??
    (volumes && claimRefusal(storage, volumes, profile)) ??
    choiceRefusal(needs.choice, node) ??
    taintRefusal(needs.tolerations, node) ??
    featureRefusal(needs.features, node.features);
  for (const spread of spreads) refusal ??= spread.labelRefusal(node);
  return (
    refusal ?? affinityRefusal(affinity, profile, node) ?? (volumes && volumeRefusal(storage, volumes, profile, node))
  );
}

/** What other pods are the cause of. */
export function passingRefusal(profile: Profile, node: Node, storage: Storage): string | undefined {
  const { needs, antiAffinity, spreads } = profile.demands;
  const { volumes } = needs;
  let refusal =
    (volumes && sharingRefusal(storage, volumes, profile)) ??
    exclusiveRefusal(needs.exclusives, node) ??
    antiAffinityRefusal(antiAffinity, profile, node);
  for (const spread of spreads) refusal ??= spread.skewRefusal(profile, node);
  return refusal ?? (volumes && limitRefusal(storage, volumes, profile, node));
}

/** What placing other pods can do to its verdicts, on that node if one is given. */
export function dependenceOf({ demands: { needs } }: Profile, node: Node | undefined): Dependence {
  if (node && (choiceRefusal(needs.choice, node) ?? taintRefusal(needs.tolerations, node)) !== undefined) return 'none';
  if (needs.spreads.length > 0) return 'any';
  if (needs.affinity.length > 0) return 'affinity';
  const repels = needs.antiAffinity.length + needs.exclusives.length > 0;
  return repels || (needs.volumes ?? needs.devices) !== undefined ? 'repulsion' : 'none';
}

/** What rules out every node, present or future. */
export function blockerOf(profile: Profile, storage: Storage): string | undefined {
  const { unsupported, volumes, devices } = profile.demands.needs;
  return (
    unsupported ??
    devices?.fault ??
    (volumes && (claimRefusal(storage, volumes, profile) ?? sharingRefusal(storage, volumes, profile)))
  );
}

export function wouldNodesHelp(profile: Profile, storage: Storage): boolean {
  const { choice, volumes, devices } = profile.demands.needs;
  if (blockerOf(profile, storage) !== undefined) return false;
  if (choice.selector.some(namesHosts) || namesNodes(choice.affinity) || (devices && isTiedToNode(devices)))
    return false;
  return volumes === undefined || !isTiedToNodes(storage, volumes, profile);
}

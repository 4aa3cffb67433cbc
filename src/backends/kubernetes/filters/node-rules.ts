// The filters that read only the node: its labels, its taints and its cordon.
import type { RawNode, RawPodSpec, RawToleration } from './raw.js';
import { NONE } from './collections.js';
import type { Node, Taint } from './model.js';
import { meetsAll, requirementsOf, selectsNode, type NodeTerms, type Requirement } from './selectors.js';

export const CORDON: Taint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

/** The nodes that have one value of a label. */
export interface Domain {
  readonly label: string;
  readonly value: string;
}

export interface NodeChoice {
  /** Where the rest of its gang runs, if the gang requires a topology. */
  readonly domain?: Domain | undefined;
  readonly selector: readonly Requirement[];
  readonly affinity: NodeTerms | undefined;
}

export function nodeChoiceOf({ nodeSelector, affinity }: RawPodSpec): NodeChoice {
  return {
    selector: requirementsOf({ matchLabels: nodeSelector }),
    affinity: affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms,
  };
}

export function choiceRefusal({ selector, affinity, domain }: NodeChoice, node: Node): string | undefined {
  if (domain !== undefined && node.labels[domain.label] !== domain.value) return `not in its gang's ${domain.label}`;
  if (!meetsAll(node.labels, selector)) return 'node selector does not match';
  return selectsNode(affinity, node) ? undefined : 'node affinity does not match';
}

export function taintsOf(raw: RawNode): readonly Taint[] {
  const taints = taintsWith(raw, 'NoSchedule', 'NoExecute');
  return raw.spec?.unschedulable === true ? [CORDON, ...taints] : taints;
}

export function taintsWith({ spec }: RawNode, ...effects: readonly string[]): readonly Taint[] {
  const taints = (spec?.taints ?? []).filter(({ effect }) => effects.includes(effect));
  return taints.length > 0 ? taints.map(({ key, value, effect }): Taint => ({ key, value, effect })) : NONE;
}

export function taintRefusal(tolerations: readonly RawToleration[], { taints }: Node): string | undefined {
  for (const taint of taints) {
    if (isTolerated(taint, tolerations)) continue;
    return taint.key === CORDON.key ? 'cordoned' : `untolerated taint ${taint.key}`;
  }
  return undefined;
}

/** For topology spread, which reads the taints in the node's spec but not its cordon. */
export function toleratesOwnTaints(tolerations: readonly RawToleration[], { taints }: Node): boolean {
  return taints.every((taint) => taint === CORDON || isTolerated(taint, tolerations));
}

export function isTolerated(taint: Taint, tolerations: readonly RawToleration[]): boolean {
  return tolerations.some(
    ({ key = '', effect = '', operator = 'Equal', value = '' }) =>
      (effect === '' || effect === taint.effect) &&
      (key === '' || key === taint.key) &&
      (operator === 'Exists' || (operator === 'Equal' && value === (taint.value ?? ''))),
  );
}

// Reads what a pod needs of a node, as plain data that alike pods have in common.
import type { RawPod, RawPodSpec, RawPreferredNodeTerm, RawToleration } from './raw.js';
import type { DeviceNeeds } from '../devices/needs.js';
import type { PodVolumes } from '../volumes/model.js';
import { NONE, type Sign } from './collections.js';
import type { Exclusive } from './exclusives.js';
import { featuresNeededBy } from './features.js';
import type { Pod } from './model.js';
import { nodeChoiceOf, type NodeChoice } from './node-rules.js';
import { OPERATORS } from './selectors.js';
import { spreadSpecsOf, type SpreadSpec } from './spread.js';
import { termSpecOf, type TermSpec, type WeightedTermSpec } from './terms.js';

/** Of each kind. Each term keeps a count over the pods that it selects. */
const MOST_TERMS = 64;
/** kube-scheduler's default `hardPodAffinityWeight`. */
const REQUIRED_AFFINITY_WEIGHT = 1;
const TOLERATION_OPERATORS = new Set([undefined, 'Equal', 'Exists']);

export interface Needs {
  /** Why Allot cannot judge the pod at all. */
  readonly unsupported: string | undefined;
  readonly choice: NodeChoice;
  readonly features: readonly string[];
  readonly tolerations: readonly RawToleration[];
  readonly affinity: readonly TermSpec[];
  readonly antiAffinity: readonly TermSpec[];
  readonly spreads: readonly SpreadSpec[];
  readonly preferredNodes: readonly RawPreferredNodeTerm[];
  readonly preferredPods: readonly WeightedTermSpec[];
  readonly preferredSpreads: readonly SpreadSpec[];
  readonly exclusives: readonly Exclusive[];
  readonly volumes: PodVolumes | undefined;
  readonly devices: DeviceNeeds | undefined;
}

export function needsOf(
  raw: RawPod,
  spec: RawPodSpec,
  { namespace, exclusives, volumes }: Pod,
  devices: DeviceNeeds | undefined,
): Needs {
  const choice = nodeChoiceOf(spec);
  const unsupported = excessIn(spec) ?? unknownIn(spec, choice);
  const isJudged = unsupported === undefined;
  return {
    unsupported,
    choice,
    features: featuresNeededBy(spec),
    tolerations: spec.tolerations ?? NONE,
    affinity: isJudged ? termsOf(spec, 'podAffinity', namespace) : NONE,
    antiAffinity: termsOf(spec, 'podAntiAffinity', namespace),
    spreads: isJudged ? spreadSpecsOf(raw, choice, true) : NONE,
    preferredNodes:
      spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution?.slice(0, MOST_TERMS) ?? NONE,
    preferredPods: preferredTermsOf(spec, namespace),
    preferredSpreads: isJudged ? spreadSpecsOf(raw, choice, false) : NONE,
    exclusives,
    volumes,
    devices,
  };
}

type Affinity = 'podAffinity' | 'podAntiAffinity';

export function termsOf({ affinity }: RawPodSpec, kind: Affinity, namespace: string): readonly TermSpec[] {
  const terms = affinity?.[kind]?.requiredDuringSchedulingIgnoredDuringExecution;
  return terms?.slice(0, MOST_TERMS).map((term) => termSpecOf(term, namespace)) ?? NONE;
}

/** The terms by which a pod, once it is placed, changes the scores of the pods that they select. */
export function swaysOf(spec: RawPodSpec, namespace: string): readonly WeightedTermSpec[] {
  if (spec.affinity === undefined) return NONE;
  const required = termsOf(spec, 'podAffinity', namespace).map((term) => ({
    ...term,
    weight: REQUIRED_AFFINITY_WEIGHT,
  }));
  return [...required, ...preferredTermsOf(spec, namespace)];
}

function preferredTermsOf({ affinity }: RawPodSpec, namespace: string): readonly WeightedTermSpec[] {
  if (affinity === undefined) return NONE;
  const weighted = (kind: Affinity, sign: Sign): WeightedTermSpec[] =>
    (affinity[kind]?.preferredDuringSchedulingIgnoredDuringExecution ?? [])
      .slice(0, MOST_TERMS)
      .map(({ podAffinityTerm, weight }) => ({ ...termSpecOf(podAffinityTerm, namespace), weight: sign * weight }));
  return [...weighted('podAffinity', 1), ...weighted('podAntiAffinity', -1)];
}

function excessIn({ affinity, topologySpreadConstraints }: RawPodSpec): string | undefined {
  const lists = [
    affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution,
    affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution,
    topologySpreadConstraints,
  ];
  if (lists.every((terms) => (terms?.length ?? 0) <= MOST_TERMS)) return undefined;
  return `Allot cannot evaluate more than ${MOST_TERMS} affinity, anti-affinity or spread terms`;
}

function unknownIn({ tolerations }: RawPodSpec, { affinity }: NodeChoice): string | undefined {
  const toleration = tolerations?.find(({ operator }) => !TOLERATION_OPERATORS.has(operator));
  const requirement = affinity
    ?.flatMap(({ matchExpressions = [] }) => matchExpressions)
    .find(({ operator }) => !OPERATORS.has(operator));
  const operator = (toleration ?? requirement)?.operator;
  return operator === undefined ? undefined : `Allot cannot evaluate the operator ${operator}`;
}

// Reads what a pod needs of a node, as plain data that alike pods have in common.
import type { RawPod, RawPodSpec, RawToleration } from './raw.js';
import type { DeviceNeeds } from '../devices/needs.js';
import type { PodVolumes } from '../volumes/model.js';
import { NONE } from './collections.js';
import type { Exclusive } from './exclusives.js';
import type { Pod } from './model.js';
import { nodeChoiceOf, type NodeChoice } from './node-rules.js';
import { OPERATORS } from './selectors.js';
import { spreadSpecsOf, type SpreadSpec } from './spread.js';
import { termSpecOf, type TermSpec } from './terms.js';

/** Of each kind. Each term keeps a count over the pods that it selects. */
const MOST_TERMS = 64;
const TOLERATION_OPERATORS = new Set([undefined, 'Equal', 'Exists']);

export interface Needs {
  /** Why Allot cannot judge the pod at all. */
  readonly unsupported: string | undefined;
  readonly choice: NodeChoice;
  readonly tolerations: readonly RawToleration[];
  readonly affinity: readonly TermSpec[];
  readonly antiAffinity: readonly TermSpec[];
  readonly spreads: readonly SpreadSpec[];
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
    tolerations: spec.tolerations ?? NONE,
    affinity: isJudged ? termsOf(spec, 'podAffinity', namespace) : NONE,
    antiAffinity: termsOf(spec, 'podAntiAffinity', namespace),
    spreads: isJudged ? spreadSpecsOf(raw, choice) : NONE,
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

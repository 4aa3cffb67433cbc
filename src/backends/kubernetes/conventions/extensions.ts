// What a pod asks for beyond YuniKorn's conventions: a whole gang, a time limit, a hold and models of GPU.
import { quote, suggest } from '../../../config/findings.js';
import { MOST_TOPOLOGY_LEVELS } from '../../../engine/index.js';
import { JOB_LIMITS } from '../../../jobs/model/limits.js';
import { modelNamed } from '../../../resources/gpus.js';
import { Mistyped, readSpan } from '../../../resources/typed.js';
import { ANNOTATIONS, BINDING_NOTES, CHANGES_ANNOTATION, HOLD_ANNOTATION } from './names.js';
import { OWN_ANNOTATIONS, OWN_PREFIX, POD_GROUP_ANNOTATION, POD_GROUP_LABEL, type PodGroupApi } from './names.js';
import type { Metadata, TextMap } from './pods.js';

/** What a pod says of the whole gang that it belongs to. */
export interface Membership {
  readonly name: string;
  /** That of its PodGroup, if it has one. */
  readonly api: PodGroupApi | undefined;
  /** The member of a PodGroup need not state it. */
  readonly size: number | undefined;
  /** A node label. */
  readonly topology: string | undefined;
  /** Node labels, the tightest level first. */
  readonly preferredTopology?: readonly string[] | undefined;
}

/** The fields of a pod's spec by which it joins one of Kubernetes' own gangs. Only 1.35 has `workloadRef`. */
interface GroupFields {
  readonly schedulerName?: string;
  readonly schedulingGroup?: { readonly podGroupName?: string };
  readonly workloadRef?: object;
}

export interface Extensions {
  readonly gang: Membership | undefined;
  readonly timeLimitMs: number | undefined;
  readonly startsHeld: boolean;
  /** As written: full names, or short ones. */
  readonly gpuModels: readonly string[] | undefined;
  /** What is wrong with them. Such a pod is not scheduled, since it would run otherwise than its owner meant. */
  readonly fault: string | undefined;
}

export const MOST_MEMBERS = 10_000;
const LONGEST_LIMIT_DAYS = 3650;
const LONGEST_MODEL = 256;
const LABEL_VALUE = /^[a-z\d]([-\w.]{0,61}[a-z\d])?$/i;
const OBJECT_NAME = /^[a-z\d]([-a-z\d.]{0,251}[a-z\d])?$/;
const LABEL_PREFIX = /^[a-z\d]([-a-z\d.]{0,251}[a-z\d])?\//;
const {
  gang: GANG,
  gangSize: SIZE,
  gangTopology: TOPOLOGY,
  gangPreferredTopology: PREFERRED,
  timeLimit: TIME_LIMIT,
  gpuModels: GPU_MODELS,
} = OWN_ANNOTATIONS;
const WRITTEN_BY_USERS: readonly string[] = [GANG, SIZE, TOPOLOGY, PREFERRED, TIME_LIMIT, GPU_MODELS, HOLD_ANNOTATION];
const KNOWN = [...WRITTEN_BY_USERS, CHANGES_ANNOTATION, ...Object.values(BINDING_NOTES)];

export function extensionsOf(metadata: Metadata, spec: GroupFields = {}): Extensions {
  const gang = membershipOf(metadata, spec);
  const limit = timeLimitOf(metadata.annotations ?? {});
  const models = gpuModelsOf(metadata.annotations ?? {});
  const hold = metadata.annotations?.[HOLD_ANNOTATION] ?? 'false';
  const holdFault = /^(true|false)$/.test(hold)
    ? undefined
    : `The annotation ${HOLD_ANNOTATION} is ${quote(hold)}. Use "true" or "false"`;
  return {
    startsHeld: hold === 'true',
    gang: typeof gang === 'string' ? undefined : gang,
    timeLimitMs: typeof limit === 'string' ? undefined : limit,
    gpuModels: typeof models === 'string' ? undefined : models,
    fault: [misplacedIn(metadata), gang, limit, models, holdFault].find((each) => typeof each === 'string'),
  };
}

/** A warning. It is no fault, as the name may be one that a later release reads. */
export function unknownAnnotationIn({ annotations }: Metadata): string | undefined {
  for (const key in annotations) {
    if (!key.toLowerCase().startsWith(OWN_PREFIX) || KNOWN.includes(key)) continue;
    return `The annotation ${quote(key)} is not known, and so ignored: ${suggest(key, WRITTEN_BY_USERS)}`;
  }
  return undefined;
}

export function faultOfTopology(label: string): string | undefined {
  if (LABEL_VALUE.test(label.replace(LABEL_PREFIX, ''))) return undefined;
  return `${TOPOLOGY} is ${quote(label)}. Use the name of one node label, such as topology.kubernetes.io/zone`;
}

export function preferredTopologyIn(annotations: TextMap | undefined): string[] | undefined {
  const text = annotations?.[PREFERRED]?.trim();
  return text ? text.split(',').map((label) => label.trim()) : undefined;
}

export function faultOfPreferredTopology(labels: readonly string[] = []): string | undefined {
  if (labels.length <= MOST_TOPOLOGY_LEVELS && labels.every((label) => faultOfTopology(label) === undefined))
    return undefined;
  return `${PREFERRED} is ${quote(labels.join(','))}. Use up to ${MOST_TOPOLOGY_LEVELS} node labels with commas between, the tightest first, such as kubernetes.io/hostname,topology.kubernetes.io/zone`;
}

function misplacedIn({ labels, annotations }: Metadata): string | undefined {
  if (annotations?.[POD_GROUP_LABEL] && !labels?.[POD_GROUP_LABEL]) {
    return `${POD_GROUP_LABEL} is among its annotations, and must be a label`;
  }
  const key = [...WRITTEN_BY_USERS, POD_GROUP_ANNOTATION].find((each) => labels?.[each] && !annotations?.[each]);
  return key && `${key} is among its labels, and must be an annotation`;
}

/** A manifest that serves several schedulers may name its group in several ways. The first of these counts. */
function podGroupOf(
  { labels, annotations }: Metadata,
  spec: GroupFields,
): Pick<Membership, 'api' | 'name'> | string | undefined {
  if (spec.workloadRef !== undefined || (spec.schedulingGroup && !spec.schedulingGroup.podGroupName)) {
    return 'It names its group in a way that Allot cannot read. Use spec.schedulingGroup.podGroupName, from Kubernetes 1.36';
  }
  const ways = [
    { api: 'kubernetes', name: spec.schedulingGroup?.podGroupName ?? '' },
    { api: 'coscheduling', name: labels?.[POD_GROUP_LABEL] ?? '' },
    { api: 'volcano', name: annotations?.[POD_GROUP_ANNOTATION]?.trim() ?? '' },
  ] as const;
  const named = ways.find(({ name }) => name !== '');
  if (named?.api !== 'volcano' || OBJECT_NAME.test(named.name)) return named;
  return `The annotation ${POD_GROUP_ANNOTATION} is ${quote(named.name)}. Use the name of a PodGroup in the pod's namespace`;
}

function membershipOf(metadata: Metadata, spec: GroupFields): Membership | string | undefined {
  const { annotations = {} } = metadata;
  const [own, size, topology] = [GANG, SIZE, TOPOLOGY].map((key) => annotations[key]?.trim() || undefined);
  const preferredTopology = preferredTopologyIn(annotations);
  const setting = size ? SIZE : topology ? TOPOLOGY : preferredTopology && PREFERRED;
  if (annotations[ANNOTATIONS.taskGroups] || annotations[ANNOTATIONS.taskGroupName]) {
    // Manifests that serve several schedulers have a PodGroup too, which YuniKorn ignores.
    if ((own ?? setting) === undefined) return undefined;
    return `It has both task groups and the annotations of a whole gang (${GANG}). Keep one kind of gang`;
  }
  const podGroup = podGroupOf(metadata, spec);
  if (typeof podGroup === 'string') return podGroup;
  const name = podGroup?.name ?? own;
  if (name === undefined) {
    return setting && `It has the annotation ${setting}, but no ${GANG} to name its gang`;
  }
  if (own !== undefined && own !== name) {
    return `The annotation ${GANG} names the gang ${quote(own)}, but the pod also names ${quote(name)} as its PodGroup`;
  }
  if (podGroup === undefined && !LABEL_VALUE.test(name)) {
    return `The annotation ${GANG} is ${quote(name)}. Use up to 63 letters and digits, with "-", "_" or "." between them`;
  }
  if (size === undefined && podGroup === undefined) {
    return `It has the annotation ${GANG}, but no ${SIZE} to say how many pods start together`;
  }
  if (size !== undefined && !(/^\d+$/.test(size) && Number(size) >= 1 && Number(size) <= MOST_MEMBERS)) {
    return `The annotation ${SIZE} is ${quote(size)}. Use a whole number from 1 to ${MOST_MEMBERS}`;
  }
  const fault = (topology && faultOfTopology(topology)) ?? faultOfPreferredTopology(preferredTopology);
  if (fault !== undefined) return `The annotation ${fault}`;
  return {
    name,
    api: podGroup?.api,
    size: size === undefined ? undefined : Number(size),
    topology,
    preferredTopology,
  };
}

function timeLimitOf(annotations: TextMap): number | string | undefined {
  const text = annotations[TIME_LIMIT]?.trim();
  if (!text) return undefined;
  try {
    return readSpan(text.toLowerCase().replaceAll(' ', ''), 1, LONGEST_LIMIT_DAYS);
  } catch (error) {
    if (!(error instanceof Mistyped)) throw error;
    return `The annotation ${TIME_LIMIT} is ${quote(text)}. ${error.message.replace(/\.$/, '')}`;
  }
}

function gpuModelsOf(annotations: TextMap): readonly string[] | string | undefined {
  const text = annotations[GPU_MODELS]?.trim();
  if (!text) return undefined;
  const names = text.split(',').map(modelNamed);
  if (names.length <= JOB_LIMITS.gpuModels && names.every((name) => name !== '' && name.length <= LONGEST_MODEL))
    return names;
  return `The annotation ${GPU_MODELS} is ${quote(text)}. Use up to ${JOB_LIMITS.gpuModels} models with commas between them, such as h100,a100`;
}

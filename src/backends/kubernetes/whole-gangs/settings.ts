// What a gang's members must agree on. The oldest speaks for all, with its PodGroup if it has one.
import { quote } from '../../../config/findings.js';
import type { Pod, PodGroup } from '../cluster/model.js';
import { awaitingPodGroup } from '../cluster/pod-groups.js';
import {
  faultOfPreferredTopology,
  faultOfTopology,
  MOST_MEMBERS,
  OWN_ANNOTATIONS,
  POD_GROUP_APIS,
  type Membership,
} from '../conventions/index.js';
import type { Deferral } from '../scheduling/ports.js';

export interface GangSettings {
  readonly api: Membership['api'];
  readonly size: number;
  readonly topology: string | undefined;
  /** Members need not agree on this, as no choice of it can make them run wrongly. */
  readonly preferredTopology: readonly string[] | undefined;
  /** Who has set them, for a message. */
  readonly source: string;
}

export const misdeclared = (message: string): Deferral => ({ kind: 'misdeclared', message });

export function settingsOfPod({ name }: Pod, { size = 1, topology, preferredTopology }: Membership): GangSettings {
  return { api: undefined, size, topology, preferredTopology, source: `pod ${name}` };
}

export function settingsOfPodGroup(
  { name, topology, preferredTopology }: Membership,
  group: PodGroup | string,
): GangSettings | Deferral {
  const source = `PodGroup ${name}`;
  if (typeof group === 'string') return { kind: 'no-pod-group', message: awaitingPodGroup(name, group) };
  const { size, unsupported } = group;
  if (unsupported !== undefined) return misdeclared(`Its ${source} has ${unsupported}, which Allot does not support`);
  if (size > MOST_MEMBERS) return misdeclared(`Its ${source} needs ${size} members, and the most is ${MOST_MEMBERS}`);
  const fault =
    (group.topology && faultOfTopology(group.topology)) ?? faultOfPreferredTopology(group.preferredTopology);
  if (fault !== undefined) return misdeclared(`On its ${source}, the annotation ${fault}`);
  return {
    api: group.api,
    size,
    topology: group.topology ?? topology,
    preferredTopology: group.preferredTopology ?? preferredTopology,
    source,
  };
}

/** A member that names no topology takes the gang's. */
export function conflictWith(settings: GangSettings, { name, api, size, topology }: Membership): Deferral | undefined {
  const { gang, gangSize, gangTopology } = OWN_ANNOTATIONS;
  if (api !== settings.api) {
    const [one, other] = [api, settings.api].map((way) =>
      way ? `as a PodGroup of ${POD_GROUP_APIS[way]}` : `in ${gang}`,
    );
    return misdeclared(
      `Some pods of gang ${name} name it ${one ?? ''}, and others ${other ?? ''}. Use one way for all`,
    );
  }
  if (size !== undefined && size !== settings.size) {
    return misdeclared(`Its annotation ${gangSize} is ${size}, but ${settings.source} gives the gang ${settings.size}`);
  }
  if (topology === undefined || topology === settings.topology) return undefined;
  const other = settings.topology === undefined ? 'none' : quote(settings.topology);
  return misdeclared(
    `Its annotation ${gangTopology} is ${quote(topology)}, but ${settings.source} gives the gang ${other}`,
  );
}

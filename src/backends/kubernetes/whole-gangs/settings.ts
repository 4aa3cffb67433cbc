// What a gang's members must agree on. The oldest speaks for all, with its PodGroup if it has one.
import { quote } from '../../../config/findings.js';
import type { Pod, PodGroup } from '../cluster/model.js';
import {
  faultOfPreferredTopology,
  faultOfTopology,
  MOST_MEMBERS,
  OWN_ANNOTATIONS,
  type Membership,
} from '../conventions/index.js';
import type { Deferral } from '../scheduling/ports.js';

export interface GangSettings {
  readonly isPodGroup: boolean;
  readonly size: number;
  readonly topology: string | undefined;
  /** Members need not agree on this, as no choice of it can make them run wrongly. */
  readonly preferredTopology: readonly string[] | undefined;
  /** Who has set them, for a message. */
  readonly source: string;
}

export const misdeclared = (message: string): Deferral => ({ kind: 'misdeclared', message });

export function settingsOfPod({ name }: Pod, { size = 1, topology, preferredTopology }: Membership): GangSettings {
  return { isPodGroup: false, size, topology, preferredTopology, source: `pod ${name}` };
}

export function settingsOfPodGroup(
  { name, topology, preferredTopology }: Membership,
  group: PodGroup | string,
): GangSettings | Deferral {
  const source = `PodGroup ${name}`;
  if (typeof group === 'string') return { kind: 'no-pod-group', message: `It waits for its ${source}: ${group}` };
  const { minMember: size } = group;
  if (size > MOST_MEMBERS) return misdeclared(`Its ${source} has minMember ${size}, and the most is ${MOST_MEMBERS}`);
  const fault =
    (group.topology && faultOfTopology(group.topology)) ?? faultOfPreferredTopology(group.preferredTopology);
  if (fault !== undefined) return misdeclared(`On its ${source}, the annotation ${fault}`);
  return {
    isPodGroup: true,
    size,
    topology: group.topology ?? topology,
    preferredTopology: group.preferredTopology ?? preferredTopology,
    source,
  };
}

/** A member that names no topology takes the gang's. */
export function conflictWith(
  settings: GangSettings,
  { name, isPodGroup, size, topology }: Membership,
): Deferral | undefined {
  const { gang, gangSize, gangTopology } = OWN_ANNOTATIONS;
  if (isPodGroup !== settings.isPodGroup) {
    return misdeclared(`Some pods of gang ${name} name it as a PodGroup, and others in ${gang}. Use one way for all`);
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

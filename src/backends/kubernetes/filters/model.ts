// What the filters keep of each node and pod.
import type { RawTaint } from './raw.js';
import type { AskRef } from '../../../engine/index.js';
import type { Consumer } from '../devices/claims.js';
import type { Choice, PodVolumes } from '../volumes/model.js';
import { NONE } from './collections.js';
import type { Demands, Profile } from './demands.js';
import type { Exclusive } from './exclusives.js';
import type { Group } from './groups.js';
import { NO_LABELS, type Labels } from './selectors.js';
import type { Term, WeightedTerm } from './terms.js';

export type Taint = Readonly<Pick<RawTaint, 'key' | 'value' | 'effect'>>;

export class Node {
  readonly name: string;
  /** False while only pods name it. It then has no labels, so they count in no topology domain. */
  exists = false;
  labels: Labels = NO_LABELS;
  /** Those that filter. A cordon is among them. */
  taints: readonly Taint[] = NONE;
  /** Those that say `PreferNoSchedule`. */
  softTaints: readonly Taint[] = NONE;
  /** The extended resources that its device plugins offer. */
  pluginResources: readonly string[] = NONE;
  features: readonly string[] = NONE;
  readonly pods = new Set<Pod>();
  /** How many of its pods hold each host port or disk. */
  readonly held = new Map<string, number>();

  constructor(name: string) {
    this.name = name;
  }
}

export class Pod {
  readonly namespace: string;
  labels: Labels;
  isTerminating = false;
  boundTo: string | undefined = undefined;
  /** The groups that select it, oldest first. */
  groups: readonly Group[] = NONE;
  /** Its anti-affinity. */
  repels: readonly Term[] = NONE;
  /** The terms by which it draws other pods to its domain, or would rather they stayed away. */
  sways: readonly WeightedTerm[] = NONE;
  exclusives: readonly Exclusive[] = NONE;
  volumes: PodVolumes | undefined = undefined;
  devices: Consumer | undefined = undefined;
  /** Where it counts, whether bound or only placed. */
  node: Node | undefined = undefined;

  /** The rest is kept only until it is bound. */
  demands: Demands | undefined = undefined;
  profile: Profile | undefined = undefined;
  ask: AskRef | undefined = undefined;
  /** What its unbound claims are to get on its node. */
  choices: readonly Choice[] = NONE;

  constructor(namespace: string, labels: Labels) {
    this.namespace = namespace;
    this.labels = labels;
  }
}

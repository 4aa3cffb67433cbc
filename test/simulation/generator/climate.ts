// The character of one run. Each run turns features on at random: with all on at once, they would mask one another.
import type { Resources } from '../../../src/resources/quantity.js';
import type { Random } from './random.js';

const ODDS = {
  guarantees: 0.85,
  contention: 0.55,
  maxima: 0.6,
  limits: 0.4,
  maxApplications: 0.3,
  priorities: 0.6,
  fences: 0.3,
  starting: 0.2,
  backoff: 0.2,
  quotaPreemption: 0.4,
  dynamicQueues: 0.35,
  gangs: 0.4,
  requiredNodes: 0.3,
  constraints: 0.35,
  reloads: 0.5,
  nodeFaults: 0.6,
  resizes: 0.4,
  recoveries: 0.3,
  failedBinds: 0.4,
  lateConfirmations: 0.6,
  restarts: 0.2,
  longWaits: 0.25,
};

/** Those of a mixed run alone. */
const PLANNING_ODDS = {
  fairShare: 0.35,
  wholeGangs: 0.65,
  backfill: 0.7,
  timeLimits: 0.8,
  deepPlans: 0.5,
  arrays: 0.5,
  services: 0.3,
  gracePeriods: 0.35,
  lateChanges: 0.3,
  smart: 0.04,
};

/** Those of a run in which jobs and nodes are also changed by hand. */
const CONTROL_ODDS = { controls: 0.5, drainTimes: 0.5, ownGrace: 0.5 };

/** Those of a run whose nodes list their GPUs. */
const DEVICE_ODDS = {
  devices: 1,
  shares: 0.75,
  namedModels: 0.5,
  gpuMemory: 0.35,
  modelLimits: 0.6,
  mixedNodes: 0.3,
  failingGpus: 0.6,
  scarceGpus: 0.35,
  packing: 0.25,
};

export const MODELS = ['a', 'b', 'c'];

export type Feature =
  | 'priorityPreemption'
  | keyof typeof DEVICE_ODDS
  | keyof typeof ODDS
  | keyof typeof CONTROL_ODDS
  | keyof typeof PLANNING_ODDS;

/** Amounts in units of each type, which keeps sizes small enough to tie and to fit exactly. */
export type Units = Readonly<Record<string, number>>;

export interface Climate {
  readonly has: Readonly<Record<Feature, boolean>>;
  /** What one unit of each type is in base units. */
  readonly unit: Resources;
  readonly nodes: number;
  /** The most units of a type on one node. */
  readonly nodeUnits: number;
  /** Whether alike applications come by the dozen. */
  readonly crowded: boolean;
  readonly commands: number;
  /** Past this many tasks, the storm ends one where it would add some. */
  readonly mostTasks: number;
  /** How likely a queue below root is to be a parent. */
  readonly nesting: number;
  readonly deepBacklog?: number;
}

export const USERS = ['alice', 'bob', 'carol'];
export const GROUPS = ['dev', 'ops'];

/** Odd, and sixteen of them are still a safe integer, so that three nodes pass 2^53 and any rounding shows. */
const HUGE_UNIT = 2 ** 49 - 12_345;

const drawFeatures = (random: Random, odds: Readonly<Record<string, number>>) =>
  Object.fromEntries(Object.entries(odds).map(([feature, each]) => [feature, random.chance(each)]));

/** A run under YuniKorn's rules alone. */
export function drawClimate(random: Random): Climate {
  const has = drawFeatures(random, ODDS) as Climate['has'];
  const unit: Record<string, number> = { vcore: random.pick([1000, 250]) };
  if (random.chance(0.7)) unit.memory = random.chance(0.25) ? HUGE_UNIT : 2 ** 30;
  if (random.chance(0.35)) unit.gpu = 1;
  const isLarge = random.chance(0.02);
  const nodes = isLarge ? random.pick([70, 135]) : random.between(1, 5);
  const [nodeUnits, crowded] = [isLarge ? 3 : random.pick([4, 6, 10]), random.chance(0.06)];
  const mostTasks = isLarge ? 220 : crowded ? 60 : 18 + 3 * nodes;
  return { has, unit, nodes, nodeUnits, crowded, commands: random.between(60, 220), mostTasks, nesting: 0.3 };
}

/** A run that may use everything. Most are small, since every step recounts the whole world. */
export function drawMixedClimate(random: Random, hasControls: boolean): Climate {
  const plain = drawClimate(random);
  const has = {
    ...plain.has,
    ...drawFeatures(random, PLANNING_ODDS),
    ...(hasControls && drawFeatures(random, CONTROL_ODDS)),
  };
  // Only the reference can tell which asks are replacing a placeholder, and it has no smart order.
  if (has.smart) Object.assign(has, { backfill: true, gangs: false });
  const climate = { ...plain, has, deepBacklog: random.maybe(0.3, () => random.between(0, 8)) };
  if (random.chance(plain.nodes > 10 ? 0.05 : 0.04)) return climate;
  const [nodes, nodeUnits] = [random.between(1, 4), random.pick([3, 4, 6])];
  return { ...climate, nodes, nodeUnits, crowded: false, mostTasks: random.between(5, 13), nesting: 0.1 };
}

export const inBaseUnits = ({ unit }: Climate, units: Units): Resources =>
  Object.fromEntries(Object.entries(units).map(([type, count]) => [type, count * unit[type]!]));

export function withDevices(climate: Climate, random: Random): Climate {
  const has = { ...climate.has, ...drawFeatures(random, DEVICE_ODDS) };
  // The reference does not pack, and only it can tell which asks are replacing a placeholder.
  if (has.packing) Object.assign(has, { gangs: false });
  const unit = Object.fromEntries(Object.entries(climate.unit).filter(([type]) => type !== 'gpu'));
  if (!has.scarceGpus) return { ...climate, has, unit: { ...unit, 'nvidia.com/gpu': 1 } };
  // Where a few cards are all that there is to ask for, shares fill them, and are preempted.
  const contended = {
    ...has,
    shares: true,
    contention: true,
    guarantees: true,
    limits: false,
    maxima: false,
    fences: false,
    priorities: false,
    namedModels: false,
  };
  return {
    ...climate,
    has: contended,
    unit: { 'nvidia.com/gpu': 1 },
    nodes: random.between(1, 2),
    nodeUnits: 4,
    nesting: 0,
    mostTasks: 22,
  };
}

/** Preemption by priority, with all that makes it common. The reference has none, so there are no placeholders either. */
export function withPriorityPreemption(climate: Climate): Climate {
  const has = { ...climate.has, priorityPreemption: true, priorities: true, contention: true, gangs: false };
  return { ...climate, has };
}

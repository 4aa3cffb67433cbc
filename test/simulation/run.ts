// One run: a storm drawn from a seed, or replayed from its steps, and then the calm.
import { calm } from './calm.js';
import { drawMixedClimate, withDevices, withPriorityPreemption } from './generator/climate.js';
import { Configurations } from './generator/configurations.js';
import { Random } from './generator/random.js';
import { storm } from './generator/storm.js';
import { Rig, type OnBoot, type Setup } from './rig.js';
import { Violation, type Step } from './steps.js';

export interface Run {
  readonly setup: Setup;
  /** The steps before the calm. */
  readonly storm: readonly Step[];
  readonly rig: Rig;
  readonly violation: Violation | undefined;
}

/** How often each kind of command, act and decision has occurred. */
export type Tally = Map<string, number>;

export function play(
  setup: Setup,
  steps: (rig: Rig) => Iterable<Step>,
  tally: Tally = new Map(),
  onBoot?: OnBoot,
): Run {
  const rig = new Rig(setup, (kind) => tally.set(kind, (tally.get(kind) ?? 0) + 1), onBoot);
  const played: Step[] = [];
  try {
    for (const step of steps(rig)) {
      played.push(step);
      rig.apply(step);
    }
    for (const step of calm(rig)) rig.apply(step);
    return { setup, storm: played, rig, violation: undefined };
  } catch (error) {
    const violation = error instanceof Violation ? error : new Violation('no crash', `${(error as Error).stack}`);
    return { setup, storm: played, rig, violation };
  }
}

/** Lower seeds, such as the ones that once found a fault, have neither devices nor preemption by priority. */
const NEWER_SEEDS = 10_000_000;

export const hasDevices = (seed: number): boolean => seed >= NEWER_SEEDS && seed % 4 >= 2;

export function runSeed(seed: number, tally: Tally = new Map(), onBoot?: OnBoot): Run {
  const random = new Random(seed);
  const mixed = drawMixedClimate(random, seed % 2 === 1);
  const usual = hasDevices(seed) ? withDevices(mixed, random) : mixed;
  const climate = seed >= NEWER_SEEDS && seed % 5 === 2 ? withPriorityPreemption(usual) : usual;
  const configurations = new Configurations(climate, random);
  const traits = {
    'run with over 64 nodes': climate.nodes > 64,
    'run with over 128 nodes': climate.nodes > 128,
    'run with smart backfill': climate.has.smart,
    'run with packing': climate.has.packing,
    'run with crowds': climate.crowded,
    'run with totals past 2^53': (climate.unit.memory ?? 0) * climate.nodes * climate.nodeUnits > 1.4 * 2 ** 53,
  };
  for (const [trait, applies] of Object.entries(traits)) if (applies) tally.set(trait, (tally.get(trait) ?? 0) + 1);
  const setup = {
    configuration: configurations.next(),
    deepBacklog: climate.deepBacklog,
    lacksReference: climate.has.smart || climate.has.packing || climate.has.priorityPreemption,
  };
  return play(setup, (rig) => storm(rig, climate, configurations, random), tally, onBoot);
}

/** What a set of runs must reach to prove anything about it. */
const KINDS = [
  ...['start', 'stop', 'drop', 'evict preempted', 'evict replaced', 'evict timeout', 'evict time-limit'].map(
    (it) => `decision ${it}`,
  ),
  ...['Starting', 'Running', 'Completing', 'Completed', 'Resuming', 'Failing', 'Failed'].map((it) => `state ${it}`),
  ...['config', 'removeNode', 'drain', 'foreign', 'requeue', 'confirm', 'removeApp'].map((it) => `command ${it}`),
  ...['over 64 nodes', 'over 128 nodes', 'crowds', 'smart backfill', 'totals past 2^53'].map((it) => `run with ${it}`),
  ...['on the reserved node', 'off the reserved node', 'on the required node'].map((it) => `start ${it}`),
  ...['queue preemption', 'quota preemption', 'required-node preemption', 'claim without victims'],
  ...['reserve', 'reserve the required node', 'stale reservation dropped', 'backoff', 'restart'],
  ...['attributes', 'constrain', 'expectRelease', 'completeApp'].map((it) => `command ${it}`),
  ...['withdraw', 'timeLimit', 'priority', 'drainTime'].map((it) => `command ${it}`),
  ...['start before a drain time', 'plan before a drain time', 'no plan for a drain time'],
  ...['of a whole gang', 'of unlike members', 'within a topology'].map((it) => `start ${it}`),
  'gang placed by search',
  ...['ahead of a top job', 'of an awaited application'].map((it) => `start ${it}`),
  ...['for nodes', 'at a limit', 'open-ended', 'deeper than one'].map((it) => `plan ${it}`),
  ...['in-order', 'shortest-first', 'off'].map((it) => `backfill ${it}`),
  ...['held back by the plan', 'attempt stopped by the plan', 'preemption in a round'],
  ...[
    'preemption for a whole gang',
    'whole gang as a victim',
    'claim of a gang without victims',
    'claim of a gang dropped',
  ],
  ...['overdue', 'claim given up for an overdue victim', 'reservation ruled out', 'array'],
  ...['users ordered by fair share', 'top job outranked by fair share', 'top job outranked by priority'],
  ...['run with packing', 'command gpu', 'start on a share', 'start in a later flavor', 'preemption for cards'],
  ...['preemption by priority', 'start for a successor', 'reserve for a successor', 'surplus member as a victim'],
  ...['swap in place', 'swap elsewhere', 'placeholder too small', 'gang timed out'],
];

export const missingFrom = (tally: Tally): string[] => KINDS.filter((kind) => !tally.has(kind));

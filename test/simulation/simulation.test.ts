import { describe, expect, test } from 'vitest';
import { simulate } from '../simulate/scenario-files.js';
import { missingFrom, play, runSeed, type Tally } from './run.js';
import { report, scenarioOf } from './scenario-file.js';
import { shrink } from './shrink.js';
import type { Step } from './steps.js';

// Chosen so that between them they reach every kind of decision. After a change to the generator, choose again.
const SEEDS = [0, 2, 11, 25, 32, 69, 71, 98, 104, 109, 170, 204, 223, 242, 316, 346, 380, 434, 530, 614, 897, 6048];
const DEVICE_SEEDS = [10_000_003, 10_000_010, 10_000_011, 10_000_030, 10_003_114, 10_003_118];
const PREEMPTION_SEEDS = [289, 343, 106, 10_000_007, 10_000_012];
const FAULT_SEEDS = [
  3_100_148, // A retry was slept through.
  1_800_408, // A swap called off quota preemption.
  3_800_276, // A top job was lost.
  4_200_053, // An ask was set aside while it could reserve.
  5_015_540, // The room that stopping tasks free was rounded past 2^53.
  5_022_605, // So was the quota that a plan leaves.
  5_021_288, // A new queue brought the removal of an empty one forward.
  5_025_305, // A backoff began late after a change of priority.
  5_011_416, // The reference put the very first arrival before a stated time.
  5_011_624, // The reference missed a quota that a refused gang had raised.
];

describe('the quick set', () => {
  const tally: Tally = new Map();

  test.for([...SEEDS, ...DEVICE_SEEDS, ...PREEMPTION_SEEDS, ...FAULT_SEEDS])(
    'seed %i agrees with the reference and breaks no invariant',
    (seed) => {
      const run = runSeed(seed, tally);
      expect(run.violation && report(seed, run)).toBeUndefined();
    },
  );

  test('reaches every kind of decision', () => {
    expect(missingFrom(tally)).toEqual([]);
  });
});

test('a failure shrinks to a short scenario that allot simulate fails on', async () => {
  // The fault is a reference that sees every node as drained, so the two differ at the first start.
  const { setup, storm } = runSeed(0);
  const replay = (steps: readonly Step[]) =>
    play(setup, function* (rig) {
      const reference = rig.reference!;
      const addNode = reference.addNode.bind(reference);
      reference.addNode = (spec) => addNode({ ...spec, drained: true });
      yield* steps;
    });
  const failed = replay(storm);
  const small = shrink(failed, replay);

  expect(small.violation?.rule).toBe('same decisions');
  expect(small.storm.map(({ kind }) => kind)).toEqual(['node', 'app', 'ask']);
  const outcome = await simulate(scenarioOf(small));
  expect(outcome).toMatchObject({ valid: true, failed: true });
  expect(outcome.report).toContain('nodes of application');
});

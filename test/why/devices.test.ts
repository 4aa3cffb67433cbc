// Explanations in the simulation's runs with devices. The reference is never asked, so it also shows that asking changes nothing.
import { expect, test } from 'vitest';
import { reportOn } from '../../src/diagnostics/wording/index.js';
import type { Engine } from '../../src/engine/index.js';
import { seedsOr } from '../estimates/seeds.js';
import { hasDevices, runSeed } from '../simulation/run.js';
import { show } from '../simulation/steps.js';

function explainAtRest(engine: Engine, said: Set<string>): void {
  const schedule = engine.schedule.bind(engine);
  engine.schedule = (steps) => {
    const isDone = schedule(steps);
    for (const { id, user, groups, queue } of isDone ? engine.eachApplication() : []) {
      const explanation = engine.why(id)!;
      const report = reportOn(explanation, { now: engine.now });
      expect(show(report)).not.toMatch(/undefined|NaN|Infinity|\[object|[ (]-\d|\.\d{9}[ "]/);
      for (const { key, obstacles, resources } of explanation.waiting) {
        expect(obstacles, `${id}/${key} waits for no reason`).not.toEqual([]);
        engine.dryRun({ user, groups, queue }, { resources });
      }
      for (const { obstacles } of report.waiting)
        for (const { message, details } of obstacles) said.add(`${message} ${details[0]}`);
    }
    return isDone;
  };
}

test('every task that waits for GPUs has a reason, in words', () => {
  const said = new Set<string>();
  for (const seed of seedsOr([10_000_003, 10_000_010, 10_003_114]).filter(hasDevices))
    expect(
      runSeed(seed, new Map(), (engine) => explainAtRest(engine, said)).violation?.message,
      `${seed}`,
    ).toBeUndefined();
  for (const words of [/limit on .* [ab] GPUs/, /free, but no card/]) expect([...said].join('\n')).toMatch(words);
}, 3_600_000);

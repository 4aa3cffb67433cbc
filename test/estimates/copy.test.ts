import { expect, test } from 'vitest';
import { Random } from '../simulation/generator/random.js';
import { runSeed } from '../simulation/run.js';
import { seedsOr } from './seeds.js';
import { keepTwins } from './twins.js';

test.for(seedsOr([2, 11, 98, 109, 222, 242, 346, 10_000_010, 10_000_011, 10_003_114, 50_001_315]))(
  'in the storm of seed %i, copies decide as the original does',
  (seed) => {
    const counts = { copies: 0, decisions: 0 };
    const random = new Random(seed);
    const { violation } = runSeed(seed, new Map(), (engine, backend) => keepTwins(engine, random, counts, backend));
    expect(violation?.message).toBeUndefined();
    expect(counts.copies).toBeGreaterThan(0);
    expect(counts.decisions).toBeGreaterThan(0);
  },
);

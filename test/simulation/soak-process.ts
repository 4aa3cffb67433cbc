// One process of a soak. It plays each seed that it is sent, and answers with what happened.
import { runSeed, type Tally } from './run.js';
import { report } from './scenario-file.js';

export interface Played {
  readonly steps: number;
  readonly tally: readonly (readonly [kind: string, count: number])[];
  readonly failure: string | undefined;
}

process.on('message', (seed: number) => {
  const tally: Tally = new Map();
  const run = runSeed(seed, tally);
  const played: Played = { steps: run.rig.checked, tally: [...tally], failure: run.violation && report(seed, run) };
  process.send!(played);
});

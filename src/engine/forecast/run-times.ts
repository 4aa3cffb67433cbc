// How long tasks run, on each basis. Infinity stands for an end that is not known.
import type { Engine } from '../engine.js';
import { ownHoldOf, timeLimitUnder, type Ask } from '../model/ask.js';
import type { Queue } from '../model/queue.js';
import { WORLD } from '../model/world.js';
import { RunTimePredictor } from '../policies/run-times/predictor.js';
import { likelyEndOf, likelyRunMs } from '../policies/run-times/run-times.js';
import type { Basis, Follower } from './model.js';

/** It has a prediction as soon as any job has finished. */
const TASK_WITHOUT_LIMIT = { user: '', timeLimitMs: 0, resources: {}, gangSize: 1 };

/** There is no likely start until something has been learnt. */
export function basesOf(engine: Engine): Basis[] {
  const predictors = Array.from(engine[WORLD].partitions.values(), (partition) => partition.stateOf(RunTimePredictor));
  return predictors.some((each) => each.predict(TASK_WITHOUT_LIMIT) < Infinity) ? ['limits', 'likely'] : ['limits'];
}

export function runMsOf(ask: Ask, basis: Basis): number {
  return basis === 'likely' ? likelyRunMs(ask) : ownHoldOf(ask);
}

export function runMsOfFollower({ application: { user }, ask }: Follower, leaf: Queue, basis: Basis): number {
  const timeLimitMs = (ask.ignoresTimeMax && ask.timeLimitMs) || timeLimitUnder(leaf.settings, ask.timeLimitMs ?? 0);
  const kind = { user, timeLimitMs, resources: ask.resources, gangSize: ask.gang?.size ?? 1 };
  return basis === 'likely'
    ? leaf.partition.stateOf(RunTimePredictor).predict(kind)
    : (timeLimitMs || Infinity) + (ask.graceMs ?? 0);
}

export function endOf(allocation: Ask, basis: Basis): number {
  return basis === 'likely' ? likelyEndOf(allocation) : (allocation.deadline?.at ?? Infinity);
}

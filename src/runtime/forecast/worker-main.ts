import { constants, getPriority, setPriority } from 'node:os';
import type { BackendOptions } from '../../engine/forecast/index.js';
import { Projector, type Input, type Progress } from './projector.js';

const EXTRA_NICENESS = 5;

// Where cores are few, scheduling and requests come before an estimate. On Linux each thread has its own priority.
setPriority(Math.min(getPriority() + EXTRA_NICENESS, constants.priority.PRIORITY_LOW));

let projector = new Projector({});

/** Also lets go of the last forecast's engine. */
export function reset(backend: BackendOptions): void {
  projector = new Projector(backend);
}

export function deliver(input: Input): void {
  projector.deliver(input);
}

export function work(forMs: number): Progress | undefined {
  return projector.work(forMs);
}

import { constants, getPriority, setPriority } from 'node:os';
import type { BackendOptions } from '../../engine/forecast/index.js';
import { Workshop, type Delivery, type Progress } from './workshop.js';

const EXTRA_NICENESS = 5;

// Where cores are few, scheduling and requests come before an estimate. On Linux each thread has its own priority.
setPriority(Math.min(getPriority() + EXTRA_NICENESS, constants.priority.PRIORITY_LOW));

let workshop = new Workshop({});

/** Also lets go of the last forecast's engine. */
export function reset(backend: BackendOptions): void {
  workshop = new Workshop(backend);
}

export function deliver(delivery: Delivery): void {
  workshop.deliver(delivery);
}

export function work(forMs: number): Progress | undefined {
  return workshop.work(forMs);
}

import { constants, getPriority, setPriority } from 'node:os';
import type { BackendOptions } from '../../engine/forecast/index.js';
import { serveTasks } from '../task-thread.js';
import { Workshop, type Delivery, type Progress } from './workshop.js';

const EXTRA_NICENESS = 5;

// Where cores are few, scheduling and requests come before an estimate. On Linux each thread has its own priority.
setPriority(Math.min(getPriority() + EXTRA_NICENESS, constants.priority.PRIORITY_LOW));

let workshop = new Workshop({});

const tasks = {
  /** Also lets go of the last forecast's engine. */
  reset: (backend: BackendOptions): void => void (workshop = new Workshop(backend)),
  deliver: (delivery: Delivery): void => workshop.deliver(delivery),
  work: (forMs: number): Progress | undefined => workshop.work(forMs),
};

export type Tasks = typeof tasks;

serveTasks(tasks);

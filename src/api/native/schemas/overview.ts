import { z } from 'zod';
import { time } from './common.js';
import { name, queuePath } from '../../../jobs/model/fields.js';

export const overviewQuery = z.strictObject({
  partition: name.optional(),
  queue: queuePath.optional().describe('Narrows all that waits to the queue and those below it.'),
});

const resourceUse = z.object({
  resource: z.string(),
  capacity: z.number(),
  allocated: z.number(),
  pending: z.number(),
});

const waiting = z.object({
  reason: z.string().describe('Such as resource-limit, cluster-full, no-node, on-hold or other. More may be added.'),
  summary: z.string(),
  remedy: z.string(),
  tasks: z.int(),
  queues: z.array(z.object({ queue: z.string(), tasks: z.int() })).describe('The ten with the most.'),
});

const check = z.object({
  name: z.string(),
  status: z.enum(['ok', 'warning', 'failing']),
  message: z.string(),
  remedy: z.string().nullable().describe('Null while it is ok.'),
});

export const overview = z
  .object({
    at: time,
    resources: z.array(resourceUse),
    nodes: z.int(),
    drainedNodes: z.int(),
    runningJobs: z.int(),
    waitingJobs: z.int(),
    runningTasks: z.int(),
    waitingTasks: z.int(),
    waiting: z.array(waiting).describe('The commonest reason first.'),
    health: z.array(check).describe('The worst first.'),
  })
  .meta({ id: 'Overview' });

import { z } from 'zod';
import { DEVICE_HEALTHS } from '../../../resources/gpus.js';
import { pageQuery } from '../paging.js';
import { amounts, sizes, time, totals } from './common.js';
import { name, queuePath } from '../../../jobs/model/fields.js';

const notReady = z.literal(true).optional().describe('Its Ready condition on Kubernetes is false or unknown');

export const queue = z
  .object({
    partition: z.string(),
    path: z.string(),
    parent: z.string().nullable(),
    isLeaf: z.boolean(),
    isDynamic: z.boolean(),
    state: z.enum(['active', 'draining']),
    max: amounts,
    guaranteed: amounts,
    allocated: totals,
    pending: totals,
    maxApplications: z.number().nullable(),
    runningApplications: z.int().describe('Those that count against `maxApplications`.'),
    runningJobs: z.int().describe('In it and below it, with a task that runs or is stopping.'),
    waitingJobs: z.int().describe('All others that have not ended, also those on hold or behind other jobs.'),
    properties: z.record(z.string(), z.string()),
  })
  .meta({ id: 'Queue' });

export const queuesQuery = z.strictObject({
  partition: name.optional(),
  queue: queuePath.optional().describe('The queue and those below it.'),
  ...pageQuery,
});

const device = z.object({
  id: z.string(),
  model: z.string().optional(),
  memoryBytes: z.int().optional(),
  health: z.enum(DEVICE_HEALTHS).describe('Only a healthy one is given out. A failed one is no part of `capacity`.'),
  free: z.number().describe('The part of it that nothing holds, from 0 to 1.'),
});

const deviceShares = z.array(z.object({ id: z.string(), share: z.number() })).readonly();

export const node = z
  .object({
    id: z.string(),
    partition: z.string(),
    drained: z.boolean(),
    notReady,
    drainsAt: time.optional().describe('Nothing starts on it that could run past this time.'),
    capacity: amounts,
    allocated: totals,
    available: totals,
    allocations: z.int(),
    attributes: z.record(z.string(), z.string()),
    devices: z.array(device).readonly().optional().describe('Its GPUs, if it lists them.'),
  })
  .meta({ id: 'Node' });

export const nodesQuery = z.strictObject({
  partition: name.optional(),
  drained: z.stringbool().optional(),
  ...pageQuery,
});

export const user = z.object({ user: z.string(), isOwner: z.boolean(), addedAt: time }).meta({ id: 'User' });

export const usersQuery = z.strictObject({ prefix: name.optional().describe('How the name begins.'), ...pageQuery });

const numbers = z.array(z.number());

export const nodeUsage = z
  .object({
    resources: z.array(z.string()).describe("The order of each node's amounts."),
    nodes: z.array(
      z.object({
        id: z.string(),
        drained: z.boolean(),
        notReady,
        reserved: z.boolean(),
        allocations: z.int(),
        capacity: numbers,
        allocated: numbers,
        foreign: numbers,
        unhealthy: z
          .object({ gpus: z.int(), idle: numbers })
          .optional()
          .describe('Its GPUs that are not given out, and the room on them that `capacity` counts.'),
      }),
    ),
  })
  .meta({ id: 'NodeUsage' });

const tenant = z.object({
  job: z.string().nullable().describe('Null, like `task`, `user` and `queue`, for a job that the caller may not see.'),
  task: z.string().nullable(),
  user: z.string().nullable(),
  queue: z.string().nullable(),
  resources: sizes,
  priority: z.int(),
  since: time,
});

export const nodeDetail = node
  .extend({
    foreign: totals,
    tasks: z
      .array(tenant.extend({ isPlaceholder: z.boolean(), isLeaving: z.boolean(), devices: deviceShares.optional() }))
      .describe('Up to 1,000; `allocations` counts them all.'),
    reservations: z.array(tenant).describe('Waiting tasks for which it is kept.'),
    foreignUsage: z.array(z.object({ name: z.string().nullable(), resources: sizes, since: time })),
  })
  .meta({ id: 'NodeDetail' });

export const queueDetail = queue
  .extend({
    children: z.array(z.string()).readonly(),
    effectiveMax: amounts.describe('The tightest of its own maximum and those above it.'),
    preempting: totals,
    settings: z
      .record(z.string(), z.union([z.string(), z.number(), z.boolean(), z.null()]))
      .describe('What its own and its inherited properties come to. Their names may change.'),
    limits: z
      .array(
        z.object({
          queue: z.string(),
          users: z.array(z.string()).readonly(),
          groups: z.array(z.string()).readonly(),
          maxResources: amounts,
          maxApplications: z.number().nullable(),
        }),
      )
      .describe('On users and groups, here and above. A caller who does not see every job sees no other name.'),
  })
  .meta({ id: 'QueueDetail' });

export const quotasQuery = z.strictObject({
  partition: name.optional(),
  queue: queuePath.optional().describe('The queue and those below it.'),
  kind: z.enum(['user', 'group'], 'must be user or group').optional(),
  name: name.optional(),
  ...pageQuery,
});

export const quota = z
  .object({
    partition: z.string(),
    kind: z.enum(['user', 'group']),
    name: z.string(),
    queue: z.string(),
    allocated: totals,
    runningApplications: z.int(),
    maxResources: amounts,
    maxApplications: z.number().nullable(),
  })
  .meta({ id: 'Quota' });

import { z } from 'zod';
import { name } from '../../../jobs/model/fields.js';
import { pageQuery } from '../paging.js';

const health = z.enum(['healthy', 'drained', 'busy', 'failed'], 'must be healthy, drained, busy or failed');

const holder = z.object({
  job: z.string().nullable().describe('Null, like `task` and `user`, for a job that the caller may not see.'),
  task: z.string().nullable(),
  user: z.string().nullable(),
  share: z.number().describe('1 for all of it.'),
});

export const gpu = z
  .object({
    node: z.string(),
    id: z.string().describe('Unique on its node. On one machine, its UUID.'),
    number: z.string().nullable().describe('On one machine, as `nvidia-smi` numbers it. A MIG slice is CARD:SLICE.'),
    model: z.string().nullable(),
    memoryBytes: z.int().nullable(),
    usedBytes: z.int().nullable().describe('By anyone, where that is measured.'),
    health: health.describe('Only a healthy one is given out. `busy` is in use from outside Allot.'),
    cause: z.string().nullable().describe('Why it is busy or has failed, where that is known.'),
    free: z.number().describe('The part of it that nothing holds, from 0 to 1.'),
    holders: z.array(holder),
    outsideUse: z
      .object({
        memoryBytes: z.int().nullable().describe('On one machine.'),
        share: z.number().nullable().describe('On Kubernetes: what other schedulers have given out.'),
        processes: z.array(z.string()).describe('Their pids, or the names of those pods that the caller may see.'),
      })
      .nullable(),
  })
  .meta({ id: 'Gpu' });

export const gpusQuery = z.strictObject({
  node: name.optional(),
  model: name.optional(),
  health: health.optional(),
  ...pageQuery,
});

export const drainedGpus = z.object({
  node: z.string(),
  ids: z.array(z.string()).describe('Several, for a card that is divided into MIG slices.'),
  drained: z.boolean(),
});

import { z } from 'zod';
import { time } from './common.js';
import { name } from '../../../jobs/model/fields.js';

export const serverInfo = z
  .object({
    version: z.string(),
    backend: z.enum(['local', 'kubernetes', 'shadow', 'simulated']),
    startedAt: time,
    now: time,
    user: z.string().describe('The caller.'),
    isOwner: z.boolean(),
    can: z
      .object({
        submit: z.boolean(),
        cancel: z.boolean(),
        readLogs: z.boolean(),
        drain: z.boolean(),
        readHistory: z.boolean(),
      })
      .describe('What this server does at all for this caller. A job has rights of its own.'),
    partitions: z.array(z.string()),
    resources: z.array(z.string()).describe('The types that its nodes have.'),
    defaults: z
      .object({ cwd: z.string(), env: z.record(z.string(), z.string()) })
      .nullable()
      .describe('For a submission by a caller who has no shell to take them from.'),
  })
  .meta({ id: 'Server' });

export const signInCode = z.object({ code: z.string(), expiresAt: time }).meta({ id: 'SignInCode' });
export const signIn = z.strictObject({ code: name });
export const session = z.object({ token: z.string(), user: z.string(), expiresAt: time }).meta({ id: 'Session' });

import { z } from 'zod';
import { Refusal } from '../../../runtime/callers.js';
import { DIFFERENCE_KINDS } from '../../../runtime/shadow.js';
import type { Routes } from '../context.js';
import { answers, time } from '../schemas/common.js';

const difference = z
  .object({
    kind: z.string().describe(`${DIFFERENCE_KINDS.join(', ')}. More kinds may be added.`),
    job: z.string(),
    pod: z.string().describe('The latest, which the message is about.'),
    queue: z.string().nullable().describe('Null if Allot would reject the job.'),
    message: z.string(),
    pods: z.int(),
    firstAt: time,
    lastAt: time,
  })
  .meta({ id: 'Difference' });

const report = z.object({
  since: time,
  agreed: z.int().describe('Pods, in all namespaces.'),
  differed: z.int().describe('Pods, in all namespaces.'),
  differences: z.array(difference).readonly().describe('The latest 1,000, as far as the caller may see them.'),
});

const schema = { summary: 'Say where a shadow differs from the scheduler that it follows', response: answers(report) };

export const shadowRoutes: Routes = (app, { shadow }, done) => {
  app.get('/shadow', { schema }, ({ caller }) => {
    if (shadow !== undefined) return shadow(caller);
    throw new Refusal('unsupported', 'This server is no shadow; `allot serve --kubernetes --shadow` starts one');
  });
  done();
};

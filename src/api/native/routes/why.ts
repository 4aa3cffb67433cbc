import { jobSpec } from '../../../jobs/model/spec.js';
import type { Routes } from '../context.js';
import { serializeExactly } from '../exact-json.js';
import { explain } from '../history/explanations.js';
import { answers } from '../schemas/common.js';
import { jobParams } from '../schemas/jobs.js';
import { dryRun, explanation } from '../schemas/why.js';

const schemas = {
  why: { summary: 'Say why a job waits, or what it waited for', params: jobParams, response: answers(explanation) },
  dryRun: {
    summary: 'Say where a job would go and whether it would start now',
    body: jobSpec,
    response: answers(dryRun),
  },
};

export const whyRoutes: Routes = (app, services, done) => {
  app.setSerializerCompiler(serializeExactly);
  app.get('/jobs/:id/why', { schema: schemas.why }, async ({ caller, params }) => {
    const explained = await explain(services, caller, params.id);
    const asked = explained.waiting.length > 0 ? [explained] : [];
    const starts = await services.jobs.starts?.(caller, asked);
    return { ...explained, start: starts?.get(explained.id) ?? null };
  });
  app.post('/jobs/dry-run', { schema: schemas.dryRun }, ({ caller, body }) => services.jobs.dryRun(caller, body));
  done();
};

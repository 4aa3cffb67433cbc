// What a back end tells a new engine about all that has outlived the old one.
import { stepsIn } from '../../src/resources/gpus.js';
import type { Amounts, Resources } from '../../src/resources/quantity.js';
import type { Sight } from './sight.js';
import type { Step } from './steps.js';

const resourcesOf = (amounts: Amounts): Resources =>
  Object.fromEntries(Object.entries(amounts).map(([type, amount]) => [type, Number(amount) / stepsIn(type)]));

export function recoverySteps({ nodes, applications, tasks, backend }: Sight, now: number): Step[] {
  const steps: Step[] = [];
  for (const { id, capacity, devices, drained, drainsAt, attributes } of nodes) {
    steps.push({ kind: 'node', node: { id, capacity: resourcesOf(capacity), devices, drained, drainsAt, attributes } });
  }
  for (const usage of backend.foreign.values()) steps.push({ kind: 'foreign', usage });
  for (const { id, submittedAt, state } of applications) {
    const spec = backend.applications.get(id)!;
    const tags = { ...spec.tags, 'application.create.force': 'true' };
    // A gang's age is taken off its timeout, and must leave whole seconds.
    const gang = spec.gang && { ...spec.gang, timeoutMs: Math.max(spec.gang.timeoutMs ?? 0, now - submittedAt + 5000) };
    if (state !== 'Failing') steps.push({ kind: 'app', application: { ...spec, submittedAt, tags, gang } });
  }
  for (const { name, spec, view } of tasks) {
    const { devices, createdAt, node, evicting, gang, timeLimitMs = null } = view;
    const past =
      node === undefined ? {} : { startedAt: backend.runs.get(name)?.startedAt, grantedTimeLimitMs: timeLimitMs };
    if (evicting === undefined)
      steps.push({
        kind: 'ask',
        ask: { ...spec, resources: backend.asked.get(name)!, createdAt, node, devices, gang, ...past },
      });
  }
  return steps;
}

// Cuts a failing run down, for as long as it still breaks the same rule.
import { play, type Run } from './run.js';
import type { Step } from './steps.js';

/** Counted in checks and not in seconds, so that a seed always shrinks to the same scenario. */
const MOST_CHECKS = 60_000;

function* simpler(step: Step): Generator<Step> {
  const lacking = <T extends object>(spec: T, fields: (keyof T)[]) =>
    fields.filter((field) => spec[field] !== undefined).map((field) => ({ ...spec, [field]: undefined }));
  if (step.kind === 'schedule' && step.rounds !== undefined) yield { kind: 'schedule' };
  if (step.kind === 'confirm') yield { ...step, kind: 'release' };
  if (step.kind === 'advance') yield { kind: 'schedule' };
  if (step.kind === 'app') {
    for (const application of lacking(step.application, ['submittedAt', 'tags', 'gang', 'groups']))
      yield { ...step, application };
  }
  if (step.kind === 'ask') {
    const fields = [
      'constraint',
      'createdAt',
      'node',
      'requiredNode',
      'priority',
      'preemptible',
      'mayPreempt',
      'originator',
      'gang',
      'timeLimitMs',
      'endless',
      'graceMs',
      'ignoresTimeMax',
      'startedAt',
    ] as const;
    const { count = 0 } = step.ask;
    if (count > 1) yield { ...step, ask: { ...step.ask, count: count - 1 } };
    for (const ask of lacking(step.ask, [...fields])) yield { ...step, ask };
  }
}

export function shrink(failed: Run, replay = (steps: readonly Step[]) => play(failed.setup, () => steps)): Run {
  let [best, checks] = [failed, 0];
  const improves = (steps: readonly Step[]) => {
    if (checks > MOST_CHECKS) return false;
    const run = replay(steps);
    checks += run.rig.checked;
    if (run.violation?.rule === failed.violation?.rule) best = run;
    return best === run;
  };
  for (let previous; previous !== best;) {
    previous = best;
    for (let chunk = best.storm.length >> 1; chunk >= 1; chunk >>= 1) {
      for (let at = best.storm.length - chunk; at >= 0; at = Math.min(at, best.storm.length) - chunk) {
        improves(best.storm.toSpliced(at, chunk));
      }
    }
    for (let at = 0; at < best.storm.length; at++) {
      while (
        at < best.storm.length &&
        [...simpler(best.storm[at]!)].some((step) => improves(best.storm.with(at, step)))
      );
    }
  }
  return best;
}

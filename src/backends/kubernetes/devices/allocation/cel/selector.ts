// Judges devices by CEL selectors. Each is compiled when first needed, and evaluated once for each subject.
import type { Device } from '../device.js';
import type { Meter } from '../meter.js';
import type { RawSelector } from '../raw.js';
import { Evaluator, type Program, type Verdict } from './evaluator.js';
import type { Subject } from './values.js';

const STEPS_TO_COMPILE_A_CHARACTER = 20;
/** All is forgotten at this size. A verdict counts 1 and a character of an expression 5, which is roughly their memory. */
const MOST_REMEMBERED = 2_000_000;

interface Compiled {
  readonly program: Program;
  readonly verdicts: WeakMap<Subject, Verdict>;
}

const UNKNOWN: Compiled = { program: { error: 'it is of a kind that Allot does not know' }, verdicts: new WeakMap() };
const byExpression = new Map<string, Compiled>();
let remembered = 0;
let evaluator: Evaluator | undefined;

function compiled({ cel }: RawSelector, meter: Meter): Compiled {
  meter.spend(1);
  if (cel === undefined) return UNKNOWN;
  if (remembered > MOST_REMEMBERED) {
    byExpression.clear();
    remembered = 0;
  }
  const { expression } = cel;
  let known = byExpression.get(expression);
  if (known === undefined) {
    known = { program: (evaluator ??= new Evaluator()).compile(expression), verdicts: new WeakMap() };
    byExpression.set(expression, known);
    remembered += 5 * expression.length;
    meter.left -= STEPS_TO_COMPILE_A_CHARACTER * expression.length;
  }
  return known;
}

/** Why it can be evaluated on no device at all. */
export function problemIn(selector: RawSelector, meter: Meter): string | undefined {
  const { program } = compiled(selector, meter);
  return 'error' in program ? program.error : undefined;
}

export function judge(selector: RawSelector, subject: Subject, meter: Meter): Verdict {
  const { program, verdicts } = compiled(selector, meter);
  if ('error' in program) return program;
  const known = verdicts.get(subject);
  if (known !== undefined) return known;
  const [verdict, steps] = (evaluator ??= new Evaluator()).evaluate(program, subject);
  verdicts.set(subject, verdict);
  remembered += typeof verdict === 'boolean' ? 1 : 5;
  meter.left -= steps;
  return verdict;
}

/** The first verdict that is not a yes. Later selectors are not asked, so an earlier one can guard them. */
export function judgeAll(selectors: readonly RawSelector[], device: Device, meter: Meter): Verdict {
  for (const selector of selectors) {
    // Most selectors read only what a device shares with all of its kind.
    const ofKind = judge(selector, device.kind.subject, meter);
    const verdict = typeof ofKind === 'boolean' ? ofKind : judge(selector, device, meter);
    if (verdict !== true) return verdict;
  }
  return true;
}

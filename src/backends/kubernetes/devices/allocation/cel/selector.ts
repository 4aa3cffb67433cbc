import { LruMap } from 'toad-cache';
import type { Device } from '../device.js';
import type { Meter } from '../meter.js';
import type { RawSelector } from '../raw.js';
import { Evaluator, type Program, type Verdict } from './evaluator.js';
import type { Subject } from './values.js';

const STEPS_TO_COMPILE_A_CHARACTER = 20;

let evaluator: Evaluator | undefined;
const selectors = new LruMap<Selector>(1000);

/** One CEL expression. It is compiled when first needed, and evaluated once for each subject. */
export class Selector {
  readonly #expression: string;
  readonly #verdicts = new WeakMap<Subject, Verdict>();
  #program: Program | undefined;

  private constructor(expression: string | undefined) {
    this.#expression = expression ?? '';
    if (expression === undefined) this.#program = { error: 'it is of a kind that Allot does not know' };
  }

  static of({ cel }: RawSelector): Selector {
    if (cel === undefined) return new Selector(undefined);
    const selector = selectors.get(cel.expression) ?? new Selector(cel.expression);
    selectors.set(cel.expression, selector);
    return selector;
  }

  /** Why it can be evaluated on no device at all. */
  problem(meter: Meter): string | undefined {
    const program = this.#compiled(meter);
    return 'error' in program ? program.error : undefined;
  }

  /** Most selectors read only what a device shares with all of its kind, so the kind is asked first. */
  judge(device: Device, meter: Meter): Verdict {
    const verdict = this.judgeSubject(device.kind.subject, meter);
    return typeof verdict === 'boolean' ? verdict : this.judgeSubject(device, meter);
  }

  judgeSubject(subject: Subject, meter: Meter): Verdict {
    meter.spend(1);
    const known = this.#verdicts.get(subject);
    if (known !== undefined) return known;
    const program = this.#compiled(meter);
    if ('error' in program) return program;
    const [verdict, steps] = (evaluator ??= new Evaluator()).evaluate(program, subject);
    this.#verdicts.set(subject, verdict);
    meter.left -= steps;
    return verdict;
  }

  #compiled(meter: Meter): Program {
    if (this.#program !== undefined) return this.#program;
    meter.spend(1);
    meter.left -= this.#expression.length * STEPS_TO_COMPILE_A_CHARACTER;
    return (this.#program = (evaluator ??= new Evaluator()).compile(this.#expression));
  }
}

/** The first verdict that is not a yes. Later selectors are not asked, so an earlier one can guard them. */
export function judgeAll(all: readonly Selector[], device: Device, meter: Meter): Verdict {
  for (const selector of all) {
    const verdict = selector.judge(device, meter);
    if (verdict !== true) return verdict;
  }
  return true;
}

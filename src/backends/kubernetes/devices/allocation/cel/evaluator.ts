// The CEL library, set up as Kubernetes sets up its own, with a limit on what one evaluation may cost.
import { Environment, Optional, type ASTNode, type ParseResult } from '@marcbachmann/cel-js';
import { Meter, OUT_OF_STEPS } from '../meter.js';
import { fail, functionsOf } from './functions.js';
import { rewrite } from './rewrite.js';
import { Quantity, Semver, Unknown, variableOf, type Subject } from './values.js';

export const STEPS_PER_EVALUATION = 100_000;
const STEPS_TO_BEGIN = 100;
const LONGEST_STRING = 4096;

/** The reason, where there is no yes or no. */
export type Verdict = boolean | { readonly error: string };
export type Program = ParseResult | { readonly error: string };

interface Checker {
  check(node: ASTNode, context: unknown): unknown;
  getType(name: string): unknown;
}

interface Runner {
  run(node: ASTNode, context: unknown): unknown;
}

export class Evaluator {
  readonly #environment = new Environment({
    enableOptionalTypes: true,
    homogeneousAggregateLiterals: false,
    limits: { maxDepth: 400, maxListElements: 5000 },
  });
  readonly #added: ReadonlySet<string>;
  #meter = new Meter(0);
  #lastError: unknown;

  constructor() {
    const environment = this.#environment
      .registerVariable('device', 'dyn')
      .registerType('Quantity', Quantity)
      .registerType('Semver', Semver)
      .registerType('Unknown', Unknown)
      .registerOperator('Quantity == Quantity', (a: Quantity, b: Quantity) => a.compareTo(b) === 0)
      .registerOperator('Semver == Semver', (a: Semver, b: Semver) => a.compareTo(b) === 0)
      .registerOperator('Semver == string', () => fail("a version is no string: compare it with semver('1.2.3')"))
      .registerFunction('_pay(ast): dyn', ({ args: [node] }: { args: [ASTNode] }) => this.#payment(node));
    const functions = Object.entries(functionsOf((steps) => this.#meter.spend(steps)));
    for (const [signature, handler] of functions)
      environment.registerFunction(signature, handler as (...values: unknown[]) => unknown, { async: false });
    this.#added = new Set(functions.map(([signature]) => /(\w+)\(/.exec(signature)?.[1] ?? ''));
  }

  compile(expression: string): Program {
    try {
      const program = this.#environment.parse(rewrite(this.#environment.parse(expression).ast, this.#added));
      const { error } = program.check();
      return error === undefined ? program : failure(error);
    } catch (error) {
      return failure(error);
    }
  }

  /** Also gives the steps that it took. */
  evaluate(program: ParseResult, subject: Subject): [Verdict, number] {
    const meter = (this.#meter = new Meter(STEPS_PER_EVALUATION));
    let verdict: Verdict;
    try {
      const result: unknown = program({ device: variableOf(subject) });
      verdict = typeof result === 'boolean' ? result : { error: 'its result is not true or false' };
    } catch (error) {
      verdict = failure(meter.left < 0 ? OUT_OF_STEPS : error);
    }
    return [verdict, STEPS_TO_BEGIN + STEPS_PER_EVALUATION - Math.max(meter.left, 0)];
  }

  /** The library's form of a macro. */
  #payment(node: ASTNode): object {
    const steps = 1 + stepsIn(node);
    return {
      async: false,
      typeCheck: (checker: Checker, _: unknown, context: unknown) => {
        checker.check(node, context);
        return checker.getType('dyn');
      },
      evaluate: (runner: Runner, _: unknown, context: unknown) => this.#pay(steps, runner, node, context),
    };
  }

  #pay(steps: number, runner: Runner, node: ASTNode, context: unknown): unknown {
    this.#meter.spend(steps);
    try {
      const value = runner.run(node, context);
      this.#weigh(value);
      return value;
    } catch (error) {
      // `||` and `exists` go on after an error, and to make one the library reads through the whole expression.
      this.#meter.left -= error === this.#lastError ? 20 : 200 + (node.input.length >> 4);
      this.#lastError = error;
      throw error;
    }
  }

  #weigh(value: unknown): void {
    if (typeof value === 'string' || value instanceof Uint8Array) {
      // A search of one string for another may take the product of their lengths.
      const { length } = value;
      this.#meter.spend(length > LONGEST_STRING ? STEPS_PER_EVALUATION : (length >> 5) + ((length * length) >> 10));
    } else if (value instanceof Unknown) fail(`Allot does not know the type of the attribute ${value.name}`);
    else if (value instanceof Optional) this.#weigh(value.orValue(null));
    else if (typeof value === 'object' && value !== null) {
      const items = Array.isArray(value) ? value : (value instanceof Map ? [...value] : Object.entries(value)).flat();
      this.#meter.spend(items.length * (items === value ? 1 : 10));
      for (const item of items) this.#weigh(item);
    }
  }
}

/** Of the operations in a part of an expression, less those that a `_pay` within it pays for. */
function stepsIn(part: unknown): number {
  if (Array.isArray(part)) return part.reduce((sum: number, item) => sum + stepsIn(item), 0);
  if (typeof part !== 'object' || part === null || !('op' in part)) return 0;
  const { op, args } = part as ASTNode;
  if (op === 'value' || (op === 'call' && args[0] === '_pay')) return 0;
  return (op === 'call' || op === 'rcall' ? 15 : 1) + stepsIn(args);
}

function failure(error: unknown): { error: string } {
  if (error instanceof RangeError && error.message.includes('stack')) return { error: 'it is nested too deeply' };
  // After its first line, a message of the library quotes the rewritten expression.
  const [line = ''] = (error instanceof Error ? error.message : String(error)).split('\n', 1);
  return { error: line.slice(0, 200).replace(/\b_(has|matches|join)\(/, '$1(') };
}

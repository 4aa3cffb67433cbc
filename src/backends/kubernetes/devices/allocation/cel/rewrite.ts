// The CEL library has no limit on cost, runs `matches` on an engine that backtracks, and refuses `has(a['b'].c)`. So an
// expression is parsed, and written out again in a form that has none of these gaps.
//
// `_pay(x)` is x, at the cost of its size. It goes round every value that is computed on. It also hides the value's type
// from the library, whose checks are stricter than those that the API server has made.
import type { ASTNode } from '@marcbachmann/cel-js';
import { fail } from './functions.js';

/** Those of the library's functions whose work is in proportion to their arguments. */
const BUILT_IN = new Set(
  `size int uint double string bool dyn type startsWith endsWith contains lowerAscii upperAscii trim indexOf lastIndexOf
   substring split hasValue value or orValue`.split(/\s+/),
);
const LOOPS = new Set(['all', 'exists', 'exists_one', 'map', 'filter']);
/** The loop over keys that does the work of each loop over keys and values. */
const PAIR_LOOPS = new Map([
  ['all', 'all'],
  ['exists', 'exists'],
  ['exists_one', 'exists_one'],
  ['existsOne', 'exists_one'],
  ['transformList', 'map'],
]);

/** `added` names the functions that were added to the library. Throws for a function that is not supported. */
export function rewrite(root: ASTNode, added: ReadonlySet<string>): string {
  const paid = (node: ASTNode): string => `_pay(${write(node)})`;
  const allPaid = (nodes: readonly ASTNode[]): string => nodes.map(paid).join(', ');
  /** A list of constants is paid for as a whole. */
  const item = (node: ASTNode): string => (node.op === 'value' ? write(node) : paid(node));

  function write(node: ASTNode): string {
    switch (node.op) {
      case 'value':
        return `(${node.input.slice(node.start, node.end)})`;
      case 'id':
        return node.args;
      case '.':
      case '.?':
        return `${write(node.args[0])}${node.op}${node.args[1]}`;
      case '[]':
      case '[?]':
        return `${write(node.args[0])}${node.op.slice(0, -1)}${item(node.args[1])}]`;
      case 'list':
        return `_pay([${node.args.map(item).join(', ')}])`;
      case 'map':
        return `_pay({${node.args.map(([key, value]) => `${item(key)}: ${item(value)}`).join(', ')}})`;
      case '!_':
      case '-_':
        return `(${node.op.slice(0, 1)}${paid(node.args)})`;
      case '?:':
        return `(${paid(node.args[0])} ? ${paid(node.args[1])} : ${paid(node.args[2])})`;
      case '&&':
      case '||':
        return `(${chainOf(node, node.op).map(paid).join(` ${node.op} `)})`;
      case 'in':
        return `(${paid(node.args[0])} in ${members(node.args[1])})`;
      case 'call':
        return call(...node.args);
      case 'rcall':
        return method(...node.args);
      default:
        return `(${paid(node.args[0])} ${node.op} ${paid(node.args[1])})`;
    }
  }

  function members(node: ASTNode): string {
    return node.op === 'list' ? write(node) : `_pay(_members(${write(node)}))`;
  }

  function call(name: string, args: readonly ASTNode[]): string {
    const [first] = args;
    if (name === 'has' && first?.op === '.') return `_has(${write(first.args[0])}, '${first.args[1]}')`;
    return `${supported(name)}(${allPaid(args)})`;
  }

  function method(name: string, receiver: ASTNode, args: readonly ASTNode[]): string {
    const [first, second, ...rest] = args;
    const space = receiver.op === 'id' ? receiver.args : '';
    if (space === 'cel' && name === 'bind' && first !== undefined && second !== undefined)
      return `cel.bind(${write(first)}, ${write(second)}, ${allPaid(rest)})`;
    if (space === 'optional' && (name === 'of' || name === 'none')) return `optional.${name}(${allPaid(args)})`;
    if (space === 'sets') return call(`sets_${name}`, args);
    const loop = PAIR_LOOPS.get(name);
    if (loop !== undefined && first?.op === 'id' && second?.op === 'id' && rest.length > 0) {
      // The name is this loop's own, so that a loop within it does not hide it.
      const range = `_range${first.start}`;
      const bodies = rest.map((body) => `cel.bind(${second.args}, ${range}[${first.args}], ${paid(body)})`);
      const each = bodies.map((body) => `_pay(${body})`).join(', ');
      return `cel.bind(${range}, ${write(receiver)}, _pay(_keys(${range})).${loop}(${first.args}, ${each}))`;
    }
    if (LOOPS.has(name) && first !== undefined)
      return `${members(receiver)}.${name}(${write(first)}, ${allPaid(args.slice(1))})`;
    return `${paid(receiver)}.${supported(name)}(${allPaid(args)})`;
  }

  function supported(name: string): string {
    if (added.has(`_${name}`)) return `_${name}`;
    return BUILT_IN.has(name) || added.has(name) ? name : fail(`Allot does not support the function ${name}`);
  }

  return paid(root);
}

/** The operands of `a || b || c`, so that a long chain is not written as a deep one. */
function chainOf(node: ASTNode, operator: '&&' | '||'): ASTNode[] {
  const operands: ASTNode[] = [];
  let left = node;
  for (; (left.op === '&&' || left.op === '||') && left.op === operator; left = left.args[0])
    operands.push(left.args[1]);
  return [left, ...operands.reverse()];
}

// Why a name is refused, in words.
import { quote } from './findings.js';
import { GROUP_NAME, QUEUE_NAME, USER_NAME } from './model.js';

export type NameKind = 'user' | 'group';

const RULES = {
  user: { pattern: USER_NAME, rule: 'start with a letter or _, then use letters, digits and _ : # / . @ -' },
  group: { pattern: GROUP_NAME, rule: 'start with a letter or _, then use letters, digits and _ : . -' },
  queue: { pattern: QUEUE_NAME, rule: 'use 1 to 64 ASCII letters, digits and _ : # / @ -' },
};

export function nameProblem(kind: NameKind | 'queue', name: string): string | undefined {
  const { pattern, rule } = RULES[kind];
  return pattern.test(name) ? undefined : `${quote(name)} is not a valid ${kind} name; ${rule}`;
}

/** A queue's path and those of its ancestors: `root.a.b`, `root.a` and `root`. */
export function* lineageOf(path: string): Iterable<string> {
  for (let end = path.length; end > 0; end = path.lastIndexOf('.', end - 1)) yield path.slice(0, end);
}

// A back end's constraints cannot follow a copy into another thread, so the copy takes along what they say now.
import type { Engine } from '../engine.js';
import { WORLD } from '../model/world.js';
import type { AskRef, Constraints } from '../public/commands.js';
import { nameOf } from './model.js';

const [ALLOWED, REFUSED_FOR_NOW, REFUSED] = [0, 1, 2];

/** One constraint's verdict on each node of a copy, in their order. */
export type RuleVerdicts = readonly [constraint: string, verdicts: Uint8Array];

/** Judging a node takes about a microsecond. Constraints past this many verdicts are taken to allow every node. */
const MOST_VERDICTS = 5_000_000;
const VERDICTS_PER_PAUSE = 250;

/** Yields undefined in between, where the caller may let the engine go on. */
export function* surveyRules(
  engine: Engine,
  names: Iterable<string>,
  nodes: readonly string[],
): Generator<RuleVerdicts | undefined> {
  const { constraints } = engine[WORLD];
  if (constraints === undefined) return;
  let judged = 0;
  for (const name of names) {
    if (judged + nodes.length > MOST_VERDICTS) return;
    const verdicts = new Uint8Array(nodes.length).fill(ALLOWED);
    for (const [index, node] of nodes.entries()) {
      if (constraints.refusal(name, node, 'allocate') !== undefined) {
        verdicts[index] = constraints.refusal(name, node, 'vacant') === undefined ? REFUSED_FOR_NOW : REFUSED;
      }
      if (++judged % VERDICTS_PER_PAUSE === 0) yield undefined;
    }
    yield [name, verdicts];
  }
}

/** A refusal that is due to what runs, such as a port in use, stands until all that ran on that node has ended. */
export class FrozenRules implements Constraints {
  readonly #verdicts: ReadonlyMap<string, Uint8Array>;
  readonly #indexes: ReadonlyMap<string, number>;
  /** By node, the allocations that were there when it was judged, and how many of them still are. */
  readonly #firstTenants = new Map<string, { readonly all: Set<string>; left: number }>();
  #stage: 'restoring' | 'running' | 'relaxed' = 'restoring';

  constructor(verdicts: readonly RuleVerdicts[], nodes: readonly string[]) {
    this.#verdicts = new Map(verdicts);
    this.#indexes = new Map(nodes.map((node, index) => [node, index]));
  }

  /** Call it once the engine is restored. */
  begin(): void {
    this.#stage = 'running';
  }

  /** Lifts the refusals that no ending has, such as those due to a task on another node. Says whether it is news. */
  relax(): boolean {
    const isNews = this.#stage !== 'relaxed' && this.#verdicts.size > 0;
    this.#stage = 'relaxed';
    return isNews;
  }

  refusal(constraint: string, node: string, mode: 'allocate' | 'vacant'): string | undefined {
    const verdict = this.#verdicts.get(constraint)?.[this.#indexes.get(node) ?? -1] ?? ALLOWED;
    if (verdict !== REFUSED_FOR_NOW) return verdict === ALLOWED ? undefined : 'refused';
    const isOver = mode === 'vacant' || this.#stage === 'relaxed' || this.#firstTenants.get(node)?.left === 0;
    return isOver ? undefined : 'refused for now';
  }

  dependence(): 'none' {
    return 'none';
  }

  assume(ask: AskRef, node: string): void {
    if (this.#verdicts.size === 0) return;
    if (this.#stage === 'restoring') {
      const tenants = this.#firstTenants.get(node) ?? { all: new Set(), left: 0 };
      tenants.all.add(nameOf(ask));
      this.#firstTenants.set(node, tenants);
    }
    this.#count(ask, node, 1);
  }

  forget(ask: AskRef, node: string): void {
    this.#count(ask, node, -1);
  }

  #count(ask: AskRef, node: string, sign: 1 | -1): void {
    const tenants = this.#firstTenants.get(node);
    if (tenants?.all.has(nameOf(ask))) tenants.left += sign;
  }
}

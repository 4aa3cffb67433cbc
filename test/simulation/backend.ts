// The back end's side of a run: what it has told the scheduler, and its placement rules.
import type { ApplicationSpec, AskRef, AskSpec, Constraints, ForeignUsageSpec } from '../../src/engine/index.js';
import { nameOf, Violation } from './steps.js';

/** Two node selectors, and an anti-affinity: no two asks that are `apart` may share a node. */
export const CONSTRAINTS = ['east', 'west', 'apart'];

export class Backend implements Constraints {
  readonly applications = new Map<string, ApplicationSpec>();
  readonly asks = new Map<string, AskSpec>();
  /** What each was last asked for with, which its view does not show once it is allocated. */
  readonly asked = new Map<string, AskSpec['resources']>();
  readonly foreign = new Map<string, ForeignUsageSpec>();
  /** For each allocation, when it began to run and, if it is being stopped, when it should have gone. */
  readonly runs = new Map<string, { readonly startedAt: number; goneBy?: number }>();
  /** By node, the asks that the engine has said are there. */
  readonly assumed = new Map<string, Set<string>>();
  private readonly relabelled = new Set<string>();

  relabel(node: string): void {
    if (!this.relabelled.delete(node)) this.relabelled.add(node);
  }

  readonly permit = (constraint: string, node: string, others: readonly (AskSpec | undefined)[]): boolean => {
    if (constraint === 'apart') return !others.some((other) => other?.constraint === 'apart');
    return (
      constraint === ((node.charCodeAt(node.length - 1) % 2 === 0) === this.relabelled.has(node) ? 'west' : 'east')
    );
  };

  specsOn(node: string): (AskSpec | undefined)[] {
    return [...(this.assumed.get(node) ?? [])].map((name) => this.asks.get(name));
  }

  refusal(constraint: string, node: string, mode: 'allocate' | 'vacant'): string | undefined {
    return this.permit(constraint, node, mode === 'vacant' ? [] : this.specsOn(node)) ? undefined : constraint;
  }

  dependence(constraint: string): 'repulsion' | 'none' {
    return constraint === 'apart' ? 'repulsion' : 'none';
  }

  assume(ask: AskRef, node: string): void {
    const names = this.assumed.get(node) ?? new Set();
    if (names.has(nameOf(ask))) throw new Violation('assume and forget', `${nameOf(ask)} is on ${node} twice`);
    this.assumed.set(node, names.add(nameOf(ask)));
  }

  forget(ask: AskRef, node: string): void {
    if (!this.assumed.get(node)?.delete(nameOf(ask))) {
      throw new Violation('assume and forget', `${nameOf(ask)} was never on ${node}`);
    }
  }
}

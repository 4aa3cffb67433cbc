import { fromSteps, modelOfResource, stepsIn, type Amount } from './gpus.js';

/** Gives each resource type a small index, so that vectors can be dense arrays. */
export class ResourceTypes {
  readonly #indexes = new Map<string, number>();
  readonly #names: string[] = [];
  readonly #steps: number[] = [];
  readonly #isModel: boolean[] = [];
  #byName: readonly number[] | undefined;

  get count(): number {
    return this.#names.length;
  }

  /** Every index, in the order of the names. An order that depends on it does not depend on which type came first. */
  get byName(): readonly number[] {
    this.#byName ??= [...this.#indexes].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, index]) => index);
    return this.#byName;
  }

  find(name: string): number | undefined {
    return this.#indexes.get(name);
  }

  intern(name: string): number {
    let index = this.#indexes.get(name);
    if (index === undefined) {
      index = this.#names.push(name) - 1;
      this.#indexes.set(name, index);
      this.#steps.push(stepsIn(name));
      this.#isModel.push(modelOfResource(name) !== undefined);
      this.#byName = undefined;
    }
    return index;
  }

  nameOf(index: number): string {
    return this.#names[index] ?? '';
  }

  /** Vectors count in steps, of which this many make 1. */
  stepsIn(index: number): number {
    return index < this.#steps.length ? (this.#steps[index] as number) : 1;
  }

  /** Whether it only counts again, by their model, GPUs that `nvidia.com/gpu` counts. */
  isModel(index: number): boolean {
    return index < this.#isModel.length && (this.#isModel[index] as boolean);
  }

  amountOf(index: number, steps: bigint | number): Amount {
    return fromSteps(this.nameOf(index), BigInt(steps));
  }
}

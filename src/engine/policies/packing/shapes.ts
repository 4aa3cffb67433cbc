// Counts the shapes of the GPU tasks that have come of late. A shape is what tasks need of their GPUs, together with the
// cores and memory that such a task takes on average.
import { WHOLE_GPU } from '../../../resources/gpus.js';
import type { GpuNeed, Size } from '../../../resources/size.js';

/** Shares that lie this close together, in thousandths, are one shape. */
const SHARE_STEP = 20;
/** Whenever this many tasks are counted, all the counts are halved. */
const MOST_TASKS = 8192;
/** One large array must not wipe out all that is known. */
const MOST_AT_ONCE = 1024;
const FADED = 1 / 16;
const MOST_SHAPES = 256;

export interface Shape extends Pick<GpuNeed, 'cards' | 'each' | 'models' | 'memoryBytes'> {
  readonly vcore: number;
  readonly memory: number;
  /** How many tasks it stands for, which need not be whole. */
  readonly tasks: number;
}

type Means = { -readonly [Field in keyof Shape]: Shape[Field] };

export class ShapeCounts {
  /** Of all the shapes, those that were dropped for lack of room included. */
  tasks = 0;
  readonly #shapes = new Map<number | string, Means>();

  /** `gpus` is in thousandths, and may be more than the size says. Returns whether the shape is new. */
  add({ gpus: need, resources }: Size, gpus: number, count: number): boolean {
    const { vcore = 0, memory = 0 } = resources;
    const tasks = Math.min(count, MOST_AT_ONCE);
    const [cards, each] = [Math.ceil(gpus / WHOLE_GPU), Math.min(gpus, WHOLE_GPU)];
    const shape = { cards, each, models: need?.models, memoryBytes: need?.memoryBytes ?? 0, vcore, memory, tasks };
    const key = keyOf(shape);
    const known = this.#shapes.get(key);
    if (known === undefined) this.#admit(key, shape);
    else {
      const part = tasks / (known.tasks += tasks);
      known.each += part * (each - known.each);
      known.vcore += part * (vcore - known.vcore);
      known.memory += part * (memory - known.memory);
    }
    if ((this.tasks += tasks) >= MOST_TASKS) this.#fade();
    return known === undefined;
  }

  /** Copies, in the order in which they were first seen. */
  list(): Shape[] {
    return Array.from(this.#shapes.values(), (shape) => ({ ...shape }));
  }

  load(shapes: readonly Shape[], tasks: number): void {
    this.tasks = tasks;
    for (const shape of shapes) this.#shapes.set(keyOf(shape), { ...shape });
  }

  #admit(key: number | string, shape: Means): void {
    if (this.#shapes.size >= MOST_SHAPES) {
      const rarest = [...this.#shapes.values()].reduce((a, b) => (b.tasks < a.tasks ? b : a));
      this.#shapes.delete(keyOf(rarest));
    }
    this.#shapes.set(key, shape);
  }

  #fade(): void {
    this.tasks /= 2;
    for (const [key, shape] of this.#shapes) if ((shape.tasks /= 2) < FADED) this.#shapes.delete(key);
  }
}

/** A mean of shares lies between them, so a shape keeps its key. */
function keyOf({ cards, each, models, memoryBytes }: Shape): number | string {
  const amount = each === WHOLE_GPU ? -cards : Math.ceil(Math.round(each) / SHARE_STEP);
  return models === undefined && memoryBytes === 0 ? amount : `${amount} ${memoryBytes} ${models?.join(' ') ?? '*'}`;
}

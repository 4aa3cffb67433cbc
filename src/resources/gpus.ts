// GPUs are the one resource that comes in parts. Every interface and store says 1 for a card and 0.25 for a quarter of
// one. Sums must be exact, so whatever adds amounts up does it in steps: thousandths of a GPU, and units of all else.

export const GPU = 'nvidia.com/gpu';
/** In steps. */
export const WHOLE_GPU = 1000;

export const DEVICE_HEALTHS = ['healthy', 'drained', 'busy', 'failed'] as const;

const MODEL_PREFIX = 'gpu.allot/';

/** A `bigint`, unless it has a fraction, as only an amount of GPUs can. */
export type Amount = bigint | number;

/** What one task holds of one device. */
export interface DeviceShare {
  readonly id: string;
  /** From 0.001 to 1. */
  readonly share: number;
}

/** The resource that a GPU of this model counts as, besides `nvidia.com/gpu`. */
export function resourceOfModel(model: string): string {
  return `${MODEL_PREFIX}${model}`;
}

export function modelOfResource(type: string): string | undefined {
  return type.startsWith(MODEL_PREFIX) ? type.slice(MODEL_PREFIX.length) : undefined;
}

/** A card's name as NVIDIA's node label spells it, in lower case: `Tesla T4` and `Tesla-T4` are both `tesla-t4`. */
export function modelNamed(name: string): string {
  return (name.toLowerCase().match(/[a-z0-9._]+/g) ?? []).join('-');
}

export function isGpuType(type: string): boolean {
  return type === GPU || type.startsWith(MODEL_PREFIX);
}

/** How many steps make 1. */
export function stepsIn(type: string): number {
  return isGpuType(type) ? WHOLE_GPU : 1;
}

export function toSteps(type: string, amount: Amount): bigint {
  if (typeof amount === 'number' && !Number.isInteger(amount)) return BigInt(Math.round(amount * stepsIn(type)));
  return BigInt(amount) * BigInt(stepsIn(type));
}

export function fromSteps(type: string, steps: bigint): Amount {
  const one = BigInt(stepsIn(type));
  return steps % one === 0n ? steps / one : Number(steps) / WHOLE_GPU;
}

/** Whether one task can ask for that many: whole GPUs, or a share of one in thousandths. */
export function isGpuRequest(amount: number): boolean {
  return Number.isSafeInteger(amount) || (amount < 1 && Math.round(amount * WHOLE_GPU) / WHOLE_GPU === amount);
}

// The GPUs that a job names, and those that its attempts are charged for.
import { modelOf, type GpuSettings } from '../config/gpu-settings.js';
import { fromSteps, GPU, resourceOfModel, toSteps } from '../resources/gpus.js';
import type { Resources } from '../resources/quantity.js';
import { Refusal } from '../runtime/callers.js';
import type { JobOptions } from './model/spec.js';
import type { HeldGpu } from './records.js';

/**
 * The models that a user means. A name that no model has stands for those that have it among their words, as `h100` does
 * for `nvidia-h100-pcie`. A card's name does not stand for its MIG slices, which are far smaller.
 */
export function modelsMeant(typed: readonly string[], present: readonly string[], settings: GpuSettings): string[] {
  const meant = typed.flatMap((text) => {
    const name = modelOf(text, settings) ?? text;
    if (present.includes(name)) return name;
    // Slurm's types, such as `rtx_3090`, have underscores between their words.
    const words = `-${name.replaceAll('_', '-')}-`;
    const having = present.filter((model) =>
      model.includes('-mig-') ? `${model}-`.endsWith(words) : `-${model}-`.includes(words),
    );
    return having.length > 0 ? having : name;
  });
  return [...new Set(meant)];
}

export function needsGpus({ resources, gpuMemoryBytes }: JobOptions): boolean {
  return GPU in resources || gpuMemoryBytes !== undefined;
}

/** What a task asked for, with the GPUs that it got in place of those that it asked for. */
export function chargeOf(asked: Resources, devices: readonly HeldGpu[]): Resources {
  if (devices.length === 0) return asked;
  const steps = new Map<string, bigint>();
  for (const { model, share } of devices) {
    for (const type of model === null ? [GPU] : [GPU, resourceOfModel(model)])
      steps.set(type, (steps.get(type) ?? 0n) + toSteps(type, share));
  }
  return { ...asked, ...Object.fromEntries(Array.from(steps, ([type, sum]) => [type, Number(fromSteps(type, sum))])) };
}

interface NamedGpu {
  readonly id: string;
  /** As in `1` or, for a MIG slice, `1:0`. */
  readonly number: string;
  /** The UUID of the card that it is a slice of. */
  readonly card?: string;
}

/** The GPUs with that number or id, or with an id that begins so. A card's number or UUID names all its MIG slices. */
export function gpusNamed<Gpu extends NamedGpu>(typed: string, gpus: readonly Gpu[], node: string): Gpu[] {
  const exact = gpus.filter(({ id, number }) => id === typed || `${number}:`.startsWith(`${typed}:`));
  if (exact.length > 0) return exact;
  const ids = new Set(gpus.flatMap(({ id, card = id }) => [id, card]));
  const [meant, other] = /^(GPU|MIG)-./.test(typed) ? [...ids].filter((id) => id.startsWith(typed)) : [];
  const shown = JSON.stringify(typed);
  if (meant === undefined)
    throw new Refusal('not-found', `Node ${node} has no GPU ${shown}; \`allot gpus\` lists them`);
  if (other !== undefined) throw new Refusal('invalid', `${shown} could be ${meant} or ${other}`);
  return gpus.filter(({ id, card }) => id === meant || card === meant);
}

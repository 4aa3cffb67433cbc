// A total names its GPUs twice: all of them as `nvidia.com/gpu`, and those of each model as `gpu.allot/MODEL`. What is
// shown to a person takes the two apart, so that a model reads as a part of the GPUs.
import { GPU, modelOfResource, type Amount } from './gpus.js';
import { amountIn } from './hours.js';
import type { Totals } from './quantity.js';

export function isModelType(type: string): boolean {
  return modelOfResource(type) !== undefined;
}

/** Amounts that have no model are not copied, since many pods and nodes may share them. */
export function withoutModels<Value>(amounts: Readonly<Record<string, Value>>): Readonly<Record<string, Value>> {
  if (!Object.keys(amounts).some(isModelType)) return amounts;
  return Object.fromEntries(Object.entries(amounts).filter(([type]) => !isModelType(type)));
}

/** What follows a number of GPUs: ` (h100)` if all are of that model, or else ` (2 h100, 0.5 t4)`, or nothing. */
export function modelSuffixOf(totals: Totals, figureOf: (amount: Amount) => string): string {
  const parts = Object.keys(totals)
    .sort()
    .flatMap((type) => {
      const [model, amount] = [modelOfResource(type), totals[type] ?? 0];
      if (model === undefined) return [];
      return Number(amount) === amountIn(totals, GPU) ? model : `${figureOf(amount)} ${model}`;
    });
  return parts.length > 0 ? ` (${parts.join(', ')})` : '';
}

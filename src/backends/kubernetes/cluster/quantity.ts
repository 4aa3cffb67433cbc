// Kubernetes' quantities, which unlike those of `queues.yaml` may have a sign, a fraction or an exponent.
import { stepsIn } from '../../../resources/gpus.js';
import type { Resources } from '../../../resources/quantity.js';

/** The powers of ten and of two that each suffix stands for. */
const SUFFIXES = new Map<string, readonly [number, number]>([
  ...['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'].map((suffix, at) => [suffix, [3 * at - 9, 0]] as const),
  ...['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'].map((suffix, at) => [suffix, [0, 10 * at + 10]] as const),
]);
const QUANTITY = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,3})|([A-Za-z]{0,2}))$/;
const LONGEST_TEXT = 200;

/** In units of 10^-`decimals`, rounded away from zero as Kubernetes does. Undefined if it is no quantity. */
export function readQuantity(text: string, decimals = 0): bigint | undefined {
  const match = text.length > LONGEST_TEXT ? null : QUANTITY.exec(text);
  if (match === null) return undefined;
  const [, sign, whole = '', fraction = '', exponent, suffix = ''] = match;
  const powers = exponent === undefined ? SUFFIXES.get(suffix) : ([Number(exponent), 0] as const);
  if (powers === undefined) return undefined;
  const tens = powers[0] + decimals - fraction.length;
  const numerator = (BigInt(whole + fraction) * 10n ** BigInt(Math.max(tens, 0))) << BigInt(powers[1]);
  const denominator = 10n ** BigInt(Math.max(-tens, 0));
  const amount = (numerator + denominator - 1n) / denominator;
  return sign === '-' ? -amount : amount;
}

/** The engine's name for a resource. */
export function typeOf(name: string): string {
  return name === 'cpu' ? 'vcore' : name;
}

/** In the engine's units. */
export function readAmount(name: string, text: string): bigint | undefined {
  return readQuantity(text, name === 'cpu' ? 3 : 0);
}

/** The most that the engine counts. It keeps GPUs in thousandths. */
export function mostOf(type: string): number {
  return Math.floor(Number.MAX_SAFE_INTEGER / stepsIn(type));
}

/** For what exists and so cannot be refused. No real node has as much as the most that the engine counts. */
export function withinRange(resources: Resources): Resources {
  return Object.fromEntries(Object.entries(resources).map(([type, amount]) => [type, Math.min(amount, mostOf(type))]));
}

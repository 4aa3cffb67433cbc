import type { Amount } from './gpus.js';

/**
 * What one node has or one ask needs, in base units: thousandths for `vcore`, bytes for `memory`. They are safe integers,
 * except that GPUs may have three decimals.
 */
export type Resources = Readonly<Record<string, number>>;

/** Limits in base units. They may pass 2^53. A type that is absent is unset, which differs from zero. */
export type Amounts = Readonly<Record<string, bigint>>;

/** Sums of resources, which may pass 2^53 too. */
export type Totals = Readonly<Record<string, Amount>>;

export const MAX_AMOUNT = 2n ** 63n - 1n;

const DECIMAL_SUFFIXES = ['k', 'M', 'G', 'T', 'P', 'E'];
const BINARY_SUFFIXES = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const FACTORS = new Map<string, bigint>([
  ['', 1n],
  ...DECIMAL_SUFFIXES.map((suffix, index) => [suffix, 1000n ** BigInt(index + 1)] as const),
  ...BINARY_SUFFIXES.map((suffix, index) => [suffix, 1024n ** BigInt(index + 1)] as const),
]);

export type ParsedQuantity = { ok: true; amount: bigint } | { ok: false; problem: string };

/** Reads a quantity as `queues.yaml` writes it (`8Gi`, `4`, `500m`) into base units. */
export function parseQuantity(type: string, text: string): ParsedQuantity {
  const [, digits, suffix = ''] = /^(\d+)[ \t\n\f\r]*([A-Za-z]*)$/.exec(text.trim()) ?? [];
  if (digits === undefined) {
    const example = type === 'vcore' ? '2 or 1500m' : type === 'memory' ? '8Gi or 1536Mi' : '4';
    return {
      ok: false,
      problem: `a quantity is a whole number with no sign, and an optional unit, such as ${example}`,
    };
  }
  const factor = factorOf(type, suffix);
  if (factor === undefined) {
    const units = [...(type === 'vcore' ? ['m'] : []), ...DECIMAL_SUFFIXES, ...BINARY_SUFFIXES].join(', ');
    const cause = suffix === 'm' ? 'the unit "m" (thousandths) is for vcore only' : `"${suffix}" is not a unit`;
    return { ok: false, problem: `${cause}; use one of ${units}` };
  }
  const significant = digits.replace(/^0+/, '');
  const amount = significant.length > String(MAX_AMOUNT).length ? undefined : BigInt(significant) * factor;
  if (amount === undefined || amount > MAX_AMOUNT) return { ok: false, problem: 'the quantity is above 2^63 - 1' };
  return { ok: true, amount };
}

function factorOf(type: string, suffix: string): bigint | undefined {
  const factor = FACTORS.get(suffix);
  if (type !== 'vcore') return factor;
  if (suffix === 'm') return 1n;
  return factor === undefined ? undefined : factor * 1000n;
}

/** Writes an amount exactly, in the form that `parseQuantity` reads. */
export function formatQuantity(type: string, amount: bigint | number): string {
  if (typeof amount === 'number' && !Number.isInteger(amount)) return String(amount);
  const value = BigInt(amount);
  if (type === 'vcore') return value % 1000n === 0n ? `${value / 1000n}` : `${value}m`;
  const suffixes = type === 'memory' ? [...DECIMAL_SUFFIXES, ...BINARY_SUFFIXES] : BINARY_SUFFIXES.slice(1);
  const forms = ['', ...suffixes].flatMap((suffix) => {
    const factor = FACTORS.get(suffix) ?? 1n;
    return value % factor === 0n ? [`${value / factor}${suffix}`] : [];
  });
  return forms.reduce((shortest, form) => (form.length < shortest.length ? form : shortest));
}

/** Writes amounts as `vcore=2,memory=4Gi`. */
export function formatResources(amounts: Totals): string {
  return Object.entries(amounts)
    .map(([type, amount]) => `${type}=${formatQuantity(type, amount)}`)
    .join(',');
}

// Amounts and times as a person types them, in a flag or in a form.
import { parseLongDuration } from './duration.js';
import { isGpuRequest, isGpuType } from './gpus.js';
import { parseQuantity, type Resources } from './quantity.js';
import { usualNameOf } from './usual-names.js';

/** Its message says what to type instead. */
export class Mistyped extends Error {}

/** Reads a quantity as `queues.yaml` does, and also with a decimal point: `0.5` cores, `1.5Gi`, `0.25` GPUs. */
export function readAmount(type: string, text: string): number {
  const [, whole = '', fraction = '', unit = ''] = /^(\d*)(?:\.(\d+))? *([A-Za-z]*)$/.exec(text.trim()) ?? [];
  if (whole + fraction === '') throw new Mistyped(`Use an amount such as ${examplesOf(type)}.`);
  const scaled = parseQuantity(type, `${whole}${fraction}${unit}`);
  if (!scaled.ok) throw new Mistyped(adviseOn(type, text.trim(), unit));

  const divisor = 10n ** BigInt(fraction.length);
  if (isGpuType(type) && scaled.amount % divisor !== 0n) return requireShare(Number(scaled.amount) / Number(divisor));
  const isBytes = type === 'memory' && unit !== '';
  if (scaled.amount % divisor !== 0n && !isBytes) {
    throw new Mistyped(type === 'vcore' ? 'Cores come in steps of 0.001.' : 'It must come to a whole number.');
  }
  const amount = Number((scaled.amount + divisor - 1n) / divisor);
  if (!Number.isSafeInteger(amount)) throw new Mistyped(TOO_LARGE);
  return amount;
}

function requireShare(gpus: number): number {
  if (gpus < 1 && gpus > 0 && isGpuRequest(gpus)) return gpus;
  if (gpus < 1) throw new Mistyped('A share of a GPU comes in steps of 0.001, such as 0.25 or 0.333.');
  throw new Mistyped('A share is a part of one GPU. Use whole GPUs, such as 1 or 2, or less than one, such as 0.5.');
}

const TOO_LARGE = 'It is too large: the most is 2^53 - 1 of the smallest unit.';

function examplesOf(type: string): string {
  if (isGpuType(type)) return '1, 8 or 0.25';
  return type === 'vcore' ? '2, 0.5 or 500m' : type === 'memory' ? '512Mi, 4Gi or 4G' : '1 or 8';
}

function adviseOn(type: string, text: string, unit: string): string {
  if (parseQuantity(type, `1${unit}`).ok) return TOO_LARGE;
  const number = text.slice(0, -unit.length).trim();
  const prefix = type === 'vcore' || isGpuType(type) ? undefined : /^([kmgtpe])i?b?$/i.exec(unit)?.[1]?.toUpperCase();
  if (prefix === undefined) return `"${unit}" is not a unit. Use an amount such as ${examplesOf(type)}.`;
  const decimal = prefix === 'K' ? 'k' : prefix;
  return `"${unit}" is not a unit. Write ${number}${prefix}i (powers of 1024) or ${number}${decimal} (powers of 1000).`;
}

/** Fewer bytes than this, with no unit, were surely meant as a larger one. */
const FEWEST_BARE_BYTES = 2 ** 20;
/** Other schedulers count memory in megabytes, and nobody counts so few of them. */
const MOST_BARE_GIGABYTES = 256;

/** As `readAmount`, for what a task needs or a machine has. It refuses amounts that are valid but hardly meant. */
export function readNeed(type: string, text: string): number {
  const bare = /^[\d.]+$/.test(text.trim()) ? Number(text) : NaN;
  if (type === 'memory' && bare > 0 && bare < FEWEST_BARE_BYTES) {
    const likely = bare > MOST_BARE_GIGABYTES ? `${bare}Mi` : `${bare}Gi or ${bare}Mi`;
    throw new Mistyped(`Without a unit, memory is in bytes. Did you mean ${likely}?`);
  }
  const amount = readAmount(type, text);
  if (type === 'vcore' && amount === 0) throw new Mistyped('Use at least 0.001 cores, such as 1 or 500m.');
  if (type === 'vcore' && /[^\dm]$/.test(text.trim())) {
    throw new Mistyped(`That is ${amount / 1000} cores. Use an amount such as ${examplesOf(type)}.`);
  }
  return amount;
}

function refuseMisnamed(types: readonly string[]): void {
  const cures = types.flatMap((type) => {
    const meant = usualNameOf(type);
    return meant === type ? [] : [`${meant} for ${type}`];
  });
  if (cures.length > 0) throw new Mistyped(`Write ${cures.join(', and ')}.`);
}

/** Reads `vcore=8,memory=32Gi`, adding to what earlier uses of the flag gave. */
export function readResources(text: string, earlier: Resources = {}): Resources {
  const resources = new Map(Object.entries(earlier));
  const entries = text.split(',').map((entry) => entry.split('=').map((part) => part.trim()));
  refuseMisnamed(entries.map(([type = '']) => type));
  for (const [type = '', amount, ...extra] of entries) {
    if (type === '' || type === '__proto__' || amount === undefined || extra.length > 0) {
      throw new Mistyped('Use NAME=AMOUNT, such as nvidia.com/gpu=2, with commas between several.');
    }
    if (resources.has(type)) throw new Mistyped(`${type} is given twice.`);
    resources.set(type, readNeed(type, amount));
  }
  return Object.fromEntries(resources);
}

/** Slurm's `MM:SS`, `HH:MM:SS`, `D-HH`, `D-HH:MM` and `D-HH:MM:SS`, in milliseconds. */
function readClock(text: string): number | undefined {
  const match =
    /^(?<days>\d+)-(?<hours>\d+)(?::(?<minutes>\d+)(?::(?<seconds>\d+))?)?$/.exec(text) ??
    /^(?:(?<hours>\d+):)?(?<minutes>\d+):(?<seconds>\d+)$/.exec(text);
  if (!match?.groups) return undefined;
  const { days = 0, hours = 0, minutes = 0, seconds = 0 } = match.groups;
  return (((Number(days) * 24 + Number(hours)) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000;
}

/** Reads `90s`, `2h`, `3d`, `1d12h` or `1:30:00` into milliseconds. */
export function readSpan(text: string, leastMs: number, mostDays: number): number {
  const milliseconds = Math.round(readClock(text.trim()) ?? parseLongDuration(text) ?? NaN);
  // One of centuries is written well, and is only too long.
  if (Number.isNaN(milliseconds) && !/^\s*\d+[dhms]\s*$/.test(text)) {
    throw new Mistyped('Use a time with a unit, such as 90s, 45m, 2h, 3d or 1h30m, or one such as 1:30:00 or 2-12:00.');
  }
  if (!(milliseconds >= leastMs && milliseconds <= mostDays * 86_400_000)) {
    throw new Mistyped(`Use a time from ${leastMs}ms to ${mostDays}d.`);
  }
  return milliseconds;
}

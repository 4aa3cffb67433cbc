import type { JobSummary } from '../../api/native/types.js';
import { escapeControls } from '../../diagnostics/controls.js';
import { GPU, modelOfResource, type Amount } from '../../resources/gpus.js';
import { modelSuffixOf, withoutModels } from '../../resources/models.js';
import { formatQuantity, type Totals } from '../../resources/quantity.js';
import { inUsualOrder } from '../../resources/usual-names.js';

const BAR_WIDTH = 20;
const BINARY_UNITS = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];

/** Writes a command so that pasting it into Bash gives the same words. */
export function quoteWords(words: readonly string[]): string {
  return words.map(quoteWord).join(' ');
}

function quoteWord(word: string): string {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  if (escapeControls(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  return `$'${escapeControls(word.replace(/[\\']/g, '\\$&'))}'`;
}

export function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 3).replace(/\p{Surrogate}$/u, '')}...`;
}

/** In the local time zone, to the second. */
export function formatTime(at: number): string {
  const local = new Date(at - new Date(at).getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 19).replace('T', ' ');
}

/** To its two largest units, as `3d4h`, `2m5s` or `0s`. */
export function formatElapsed(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const parts = [
    `${Math.floor(seconds / 86_400)}d`,
    `${Math.floor(seconds / 3600) % 24}h`,
    `${Math.floor(seconds / 60) % 60}m`,
    `${seconds % 60}s`,
  ];
  const first = parts.findIndex((part) => !part.startsWith('0'));
  return first < 0 ? '0s' : parts.slice(first, first + 2).join('');
}

/** For reading at a glance: cores as a decimal, and memory rounded. `--json` has the exact amount. */
export function formatAmount(type: string, amount: Amount): string {
  const value = Number(amount);
  if (type === 'vcore') return String(value / 1000);
  if (type !== 'memory' || value < 1024) return formatQuantity(type, amount);
  const power = Math.floor(Math.log2(value) / 10);
  return `${Number((value / 1024 ** power).toFixed(1))}${BINARY_UNITS[power - 1] ?? ''}`;
}

/** `vcore=2,nvidia.com/gpu=0.5 (h100)`. */
export function formatAmounts(amounts: Totals, figureOf = formatAmount): string {
  const models = modelSuffixOf(amounts, (amount) => figureOf(GPU, amount));
  return inUsualOrder(Object.keys(withoutModels(amounts)))
    .map((type) => `${type}=${figureOf(type, amounts[type] ?? 0)}${type === GPU ? models : ''}`)
    .join(',');
}

/** For a row or a column of a table in the usual order, where the models follow the GPUs. */
export function labelOf(type: string): string {
  const model = modelOfResource(type);
  return model === undefined ? type : `  of which ${model}`;
}

/** Empty only if nothing is used, and full only if nothing is left. */
export function usageBar(used: Amount, total: Amount): string {
  const partly = (): number =>
    Math.min(Math.max(Math.round((Number(used) / Number(total)) * BAR_WIDTH), 1), BAR_WIDTH - 1);
  const filled = Number(used) === 0 ? 0 : used >= total ? BAR_WIDTH : partly();
  return '█'.repeat(filled) + '░'.repeat(BAR_WIDTH - filled);
}

export function taskCount(job: JobSummary): number {
  return Object.values(job.tasks).reduce((sum, count) => sum + count, 0);
}

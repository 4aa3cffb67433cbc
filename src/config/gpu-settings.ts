// The settings of GPUs: what their models are called, and how one machine checks its cards.
import { modelNamed } from '../resources/gpus.js';
import { duration, flag, valuesOf, type Setting } from './setting-kinds.js';

export interface GpuSettings {
  /** On Kubernetes, the first of these labels that a node has names the model of its GPUs. */
  readonly modelLabels: readonly string[];
  /** From a card's full name, as `modelNamed` spells it, to the model that stands for it. */
  readonly modelNames: ReadonlyMap<string, string>;
  readonly checkIntervalMs: number;
  /** For each call of `nvidia-smi`. */
  readonly checkTimeoutMs: number;
  readonly avoidsOutsideUse: boolean;
}

const MOST_ITEMS = 256;
const LABEL_KEY = /^(?:[a-z0-9.-]{1,253}\/)?[\w.-]{1,63}$/;
const SHORT_NAME = /^[a-z0-9][\w.-]{0,62}$/i;

function itemsOf(text: string): string[] {
  return text.split(/[,\n]/).flatMap((item) => (item.trim() === '' ? [] : item.trim()));
}

const modelLabels: Setting<readonly string[]> = {
  expected: `up to ${MOST_ITEMS} node labels, such as nvidia.com/gpu.product,cloud.google.com/gke-accelerator`,
  fallback: ['nvidia.com/gpu.product'],
  read(text) {
    const labels = itemsOf(text);
    return labels.length <= MOST_ITEMS && labels.every((label) => LABEL_KEY.test(label)) ? labels : undefined;
  },
};

const modelNames: Setting<ReadonlyMap<string, string>> = {
  expected: `up to ${MOST_ITEMS} pairs such as nvidia-h100-80gb-hbm3=h100,tesla-t4=t4, each for a different card`,
  fallback: new Map(),
  read(text) {
    const names = readablePairsIn(text);
    return names.size === itemsOf(text).length ? names : undefined;
  },
};

/** Of two pairs for one card, the first counts. */
function readablePairsIn(text: string): Map<string, string> {
  const names = new Map<string, string>();
  for (const item of itemsOf(text).slice(0, MOST_ITEMS)) {
    const [card = '', short = '', ...more] = item.split('=').map((part) => part.trim());
    const full = modelNamed(card);
    if (full !== '' && !names.has(full) && SHORT_NAME.test(short) && more.length === 0)
      names.set(full, modelNamed(short));
  }
  return names;
}

export const GPU_SETTINGS = {
  'allot.gpu.modelLabels': modelLabels,
  'allot.gpu.modelNames': modelNames,
  'allot.gpu.checkInterval': duration(10_000, 1),
  // Without a persistence daemon, the driver takes seconds to wake each card.
  'allot.gpu.checkTimeout': duration(30_000, 1),
  'allot.gpu.avoidOutsideUse': flag(true),
};

export function readGpuSettings(raw: Readonly<Record<string, string>>): GpuSettings {
  const value = valuesOf(GPU_SETTINGS, raw);
  return {
    modelLabels: value('allot.gpu.modelLabels'),
    // The default would rename every card for one mistyped pair, and so lift every limit on a short name.
    modelNames: readablePairsIn(raw['allot.gpu.modelNames'] ?? ''),
    checkIntervalMs: value('allot.gpu.checkInterval'),
    checkTimeoutMs: value('allot.gpu.checkTimeout'),
    avoidsOutsideUse: value('allot.gpu.avoidOutsideUse'),
  };
}

/** The model for a card's name, a node label's value, or what a user typed. A name without a letter or digit has none. */
export function modelOf(name: string, settings: GpuSettings): string | undefined {
  const full = modelNamed(name);
  return full === '' ? undefined : (settings.modelNames.get(full) ?? full);
}

// Reads the annotations of a namespace, and turns them into the tags that the engine knows quotas by.
import { quote } from '../../../config/findings.js';
import { MAX_RESOURCE_TYPES } from '../../../config/model.js';
import { MAX_AMOUNT } from '../../../resources/quantity.js';
import { NAMESPACE_ANNOTATIONS, type TextMap } from '../conventions/index.js';
import { withoutUnset, type Labels, type Namespace } from './model.js';
import { readAmount, typeOf } from './quantity.js';

const { quota, maxCpu, maxMemory, guaranteed, maxApplications, parentQueue } = NAMESPACE_ANNOTATIONS;

interface Format {
  readonly expected: string;
  readonly accepts: (text: string) => boolean;
}

const MAP: Format = {
  expected: 'a JSON map of quantities in quotes, such as {"cpu":"8"}',
  accepts: (text) => /^\s*\{\s*\}\s*$/.test(text) || amountsTag(parseJson(text)) !== undefined,
};
const FORMATS: Readonly<Record<string, Format>> = {
  [quota]: MAP,
  [guaranteed]: MAP,
  [maxCpu]: { expected: 'a quantity, such as 8', accepts: (cpu) => amountsTag({ cpu }) !== undefined },
  [maxMemory]: { expected: 'a quantity, such as 64Gi', accepts: (memory) => amountsTag({ memory }) !== undefined },
  [maxApplications]: { expected: 'a whole number', accepts: (text) => /^\d{1,19}$/.test(text) },
};

/** A malformed annotation keeps its value in `lastGood`. To ignore it would leave the namespace without a limit. */
export function readAnnotations(written: TextMap, lastGood: Labels = {}): Omit<Namespace, 'name' | 'createdAt'> {
  const annotations: Record<string, string> = {};
  let warning: string | undefined;
  let fault: string | undefined;
  for (const key of Object.values(NAMESPACE_ANNOTATIONS)) {
    const [text, format, earlier] = [written[key], FORMATS[key], lastGood[key]];
    const isOverridden = (key === maxCpu || key === maxMemory) && annotations[quota] !== undefined;
    if (!text || isOverridden) continue;
    if (format === undefined || format.accepts(text)) {
      annotations[key] = text;
      continue;
    }
    const problem = `The annotation ${key} of its namespace is ${quote(text)}, but must be ${format.expected}`;
    if (earlier === undefined) fault ??= problem;
    else {
      annotations[key] = earlier;
      warning ??= `${problem}. The last good value, ${quote(earlier)}, stays until Allot restarts`;
    }
  }
  return { annotations, warning, fault };
}

export function namespaceTags(annotations: Labels): Labels {
  return withoutUnset({ ...quotaTags(annotations), 'namespace.parentqueue': annotations[parentQueue] });
}

export function quotaTags(annotations: Labels): Labels {
  const deprecated = withoutUnset({ cpu: annotations[maxCpu], memory: annotations[maxMemory] });
  return withoutUnset({
    'namespace.resourcequota': amountsTag(annotations[quota] ? parseJson(annotations[quota]) : deprecated),
    'namespace.resourceguaranteed': amountsTag(parseJson(annotations[guaranteed])),
    'namespace.resourcemaxapps': annotations[maxApplications],
  });
}

/** From a map of quantities to the form that the engine reads. One bad entry voids the whole. */
function amountsTag(quantities: unknown): string | undefined {
  if (typeof quantities !== 'object' || quantities === null || Array.isArray(quantities)) return undefined;
  const fields: string[] = [];
  for (const [name, text] of Object.entries(quantities)) {
    const amount = typeof text === 'string' ? readAmount(name, text) : undefined;
    if (amount === undefined || amount < 0n || amount > MAX_AMOUNT) return undefined;
    fields.push(`${JSON.stringify(typeOf(name))}:{"value":${String(amount)}}`);
  }
  return fields.length === 0 || fields.length > MAX_RESOURCE_TYPES ? undefined : `{"resources":{${fields.join(',')}}}`;
}

function parseJson(text: string | undefined): unknown {
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}

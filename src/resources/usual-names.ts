import { GPU, modelNamed, modelOfResource, resourceOfModel } from './gpus.js';

/** Any name is a valid type, so these would be counted apart from the resource that was meant. */
const USUAL_NAMES = [
  ['vcore', /^v?(cpu|core)s?$/i],
  ['memory', /^(mem|memory|ram)$/i],
  [GPU, /^(nvidia(\.com)?[/._-])?gpus?$/i],
] as const;
const MODEL_TYPE = /^(?:gpus?\.allot|allot\.gpus?)\/(.*)$/is;

/** The name that was most likely meant, which for most is the name itself. */
export function usualNameOf(type: string): string {
  const model = modelNamed(MODEL_TYPE.exec(type)?.[1] ?? '');
  if (model !== '') return resourceOfModel(model);
  return USUAL_NAMES.find(([, pattern]) => pattern.test(type))?.[0] ?? type;
}

/** Cores and memory first, then the rest by name. The models come right after the GPUs that they are a part of. */
export function inUsualOrder(types: readonly string[]): string[] {
  const keyOf = (type: string): string => (modelOfResource(type) === undefined ? type : `${GPU}\0${type}`);
  const rank = (type: string): number => ['memory', 'vcore'].indexOf(type);
  return [...new Set(types)].sort((a, b) => rank(b) - rank(a) || (keyOf(a) < keyOf(b) ? -1 : 1));
}

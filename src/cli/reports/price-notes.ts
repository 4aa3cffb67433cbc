import type { Usage } from '../../api/native/types.js';
import { modelOfResource } from '../../resources/gpus.js';
import { unpricedIn, type Prices } from '../../resources/prices.js';
import { typesToShow } from './amounts.js';

/** What may make the cost differ from what the reader expects. */
export function notesOnPrices({ rows }: Usage, prices: Prices): string[] {
  const free = typesToShow(rows.flatMap(({ used }) => unpricedIn(used, prices)));
  const used = new Set(rows.flatMap((row) => Object.keys(row.used)));
  const lookalikes = [...prices.keys()].flatMap((priced) => {
    const model = modelOfResource(priced);
    if (model === undefined || used.has(priced)) return [];
    const meant = [...used].find(
      (type) => !prices.has(type) && `-${modelOfResource(type) ?? ''}-`.includes(`-${model}-`),
    );
    return meant === undefined ? [] : `The price for ${priced} applies to nothing here. Did you mean ${meant}?`;
  });
  return [...(free.length > 0 ? [`The cost leaves out what has no price: ${free.join(', ')}`] : []), ...lookalikes];
}

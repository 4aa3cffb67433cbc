import {
  approximateStarts,
  copyInParts,
  EngineCopy,
  Projection,
  type Outlook,
} from '../../src/engine/forecast/index.js';
import type { ProjectionPremises as Premises } from '../../src/engine/forecast/projection.js';
import type { Engine } from '../../src/engine/index.js';

/** A whole forecast at once, by name. */
export function project(engine: Engine, premises?: Premises): Record<string, Outlook> {
  const copy = new EngineCopy();
  for (const part of copyInParts(engine)) copy.add(structuredClone(part));
  const projection = new Projection(copy, premises);
  while (!projection.isOver) projection.advance();
  return Object.fromEntries(projection.findings);
}

/** The approximate forecast for these names. */
export function approximate(
  engine: Engine,
  names: string[],
  premises: Premises = {},
): Record<string, Outlook | undefined> {
  const { basis = 'limits' } = premises;
  const work = approximateStarts(engine, [basis], premises);
  let step = work.next();
  while (!step.done) step = work.next();
  const outlookOf = step.value;
  return Object.fromEntries(
    names.map((name) => {
      const [application, key] = name.split('\0');
      return [name, outlookOf({ application: application!, key }, basis)];
    }),
  );
}

// Copies a simulation's engine at random moments, and from then on gives each copy the same commands as the original.
import { isDeepStrictEqual } from 'node:util';
import { copyInParts, EngineCopy, restoreEngine, type CopyPart } from '../../src/engine/forecast/index.js';
import type { Decision, Engine } from '../../src/engine/index.js';
import { WORLD } from '../../src/engine/model/world.js';
import type { Backend } from '../simulation/backend.js';
import type { Random } from '../simulation/generator/random.js';
import { show, Violation } from '../simulation/steps.js';

const COMMANDS = [
  ...['advanceTo', 'reload', 'addNode', 'resizeNode', 'setDrained', 'removeNode', 'constraintsChanged'],
  ...['setForeignUsage', 'removeForeignUsage', 'submit', 'removeApplication', 'completeApplication'],
  ...['ask', 'release', 'confirmRelease', 'returnToPending'],
  ...['setNodeAttributes', 'setConstraint', 'expectRelease'],
  ...['setDrainTime', 'withdrawPending', 'setTimeLimit', 'setPriority', 'setDevices'],
] as const satisfies (keyof Engine)[];

type Commands = Record<(typeof COMMANDS)[number], (...parts: unknown[]) => unknown>;

const MOST_TWINS = 3;

export interface Counts {
  copies: number;
  decisions: number;
}

/** Returns a function that abandons the copy in hand, so that the engine can be copied for something else. */
export function keepTwins(engine: Engine, random: Random, counts: Counts, backend?: Backend): () => void {
  const twins: Engine[] = [];
  let making: { parts: Iterator<CopyPart, void>; copy: EngineCopy } | undefined;

  for (const name of COMMANDS) {
    const command = (engine as unknown as Commands)[name].bind(engine);
    (engine as unknown as Commands)[name] = (...parts) => {
      const answer = command(...parts);
      for (const twin of twins) requireSame(name, (twin as unknown as Commands)[name](...parts), answer);
      return answer;
    };
  }

  // A copy remembers no search, and so may need more steps. So it is run up to the same decision, not the same step.
  const schedule = engine.schedule.bind(engine);
  const decided = (each: Engine): number => each[WORLD].decisions.length;
  engine.schedule = (steps) => {
    const isDone = schedule(steps);
    for (const twin of twins) while ((isDone || decided(twin) < decided(engine)) && !twin.schedule(1));
    return isDone;
  };

  const takeDecisions = engine.takeDecisions.bind(engine);
  engine.takeDecisions = (): Decision[] => {
    const decisions = takeDecisions();
    for (const twin of twins) requireSame('decisions', twin.takeDecisions(), decisions);
    counts.decisions += twins.length * decisions.length;
    copyALittle();
    return decisions;
  };

  return () => {
    making?.parts.return?.();
    making = undefined;
  };

  function copyALittle(): void {
    if (making === undefined && !random.chance(0.1)) return;
    making ??= { parts: copyInParts(engine, random.pick([5, 20, Infinity])), copy: new EngineCopy() };
    making.copy.add(structuredClone(making.parts.next().value!));
    if (making.copy.frame === undefined) return;
    // It shares the back end's rules, and has its own record of what is where.
    const constraints = backend && Object.assign(Object.create(backend) as Backend, { assumed: new Map() });
    const twin = restoreEngine(making.copy, constraints);
    making = undefined;
    counts.copies++;
    requireSame('audit', twin.audit(), []);
    requireSame('state', stateOf(twin), stateOf(engine));
    requireSame('shares', sharesOf(twin), sharesOf(engine));
    if (twins.length === MOST_TWINS) twins.splice(random.between(0, MOST_TWINS - 1), 1);
    twins.push(twin);
  }
}

function stateOf(engine: Engine): unknown {
  return [...engine[WORLD].applications.keys()].map((id) => ({
    id,
    state: engine.stateOf(id),
    asks: Array.from(engine.eachAskOf(id), (ask) => {
      const { key, resources, devices, node, allocatedAt, reservedNode, evicting, timeLimitMs, gang } = ask;
      return { key, resources, devices, node, allocatedAt, reservedNode, evicting, timeLimitMs, gang };
    }),
  }));
}

function sharesOf(engine: Engine): unknown {
  return new Map(Array.from(engine.eachShare(), (share) => [`${share.queue} ${share.name}`, share]));
}

function requireSame(what: string, ofCopy: unknown, ofOriginal: unknown): void {
  if (isDeepStrictEqual(ofCopy, ofOriginal)) return;
  throw new Violation('the copy agrees', `${what}: ${show(ofCopy)}, and the original has ${show(ofOriginal)}`);
}

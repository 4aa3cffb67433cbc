// What costs more to find out than to count. A snapshot has such a field only where its `expect` names it.
import { copyInParts, EngineCopy, Projection, type Outlook } from '../../engine/forecast/index.js';
import type { Engine } from '../../engine/index.js';
import { formatDuration } from '../../resources/duration.js';
import { queueIdOf } from './snapshot.js';

/** Times are written as on the scenario's clock, such as `1h30m`. */
export interface ApplicationFindings {
  readonly why: string | null;
  readonly fit: number | null;
  readonly heldFor: string | null;
  readonly heldUntil: string | null;
  readonly startsBy: string | null;
  /** The estimate: a time, or the kind of outlook that has none. */
  readonly start: string | null;
  readonly unknownFor: string | null;
  readonly timeLimits: ReadonlyMap<string, string>;
  /** By key, the ids of the GPUs that a task holds, as in `0,1`. */
  readonly gpus: ReadonlyMap<string, string>;
  /** The queues, and then the user, that fair share puts first. */
  readonly yieldsTo: readonly string[];
}

export interface QueueFindings {
  /** Of the users or queues that compete in it by fair share, in whole percent. */
  readonly shares: ReadonlyMap<string, string>;
}

type Inquiries<Findings> = { readonly [Field in keyof Findings]: (id: string) => Findings[Field] };

/** Enough for the most asks that a scenario may have. A timer that comes round for ever is cut short by it. */
const MOST_FORECAST_ROUNDS = 10_000_000;

/** Good until the engine next changes. */
export function inquiriesOf(engine: Engine): {
  readonly apps: Inquiries<ApplicationFindings>;
  readonly queues: Inquiries<QueueFindings>;
} {
  const waitOf = (id: string) => engine.why(id)?.waiting[0];
  const obstaclesOf = (id: string) => waitOf(id)?.obstacles ?? [];
  const holdOn = (id: string) => obstaclesOf(id).find((obstacle) => obstacle.kind === 'held-for');
  let outlooks: ReadonlyMap<string, Outlook> | undefined;
  const outlookOf = (id: string) => (outlooks ??= forecast(engine)).get(id);
  return {
    apps: {
      why: (id) => obstaclesOf(id)[0]?.kind ?? null,
      fit: (id) => obstaclesOf(id).find((obstacle) => obstacle.kind === 'gang-no-room')?.fit ?? null,
      heldFor: (id) => holdOn(id)?.holders.largest[0]?.application ?? null,
      heldUntil: (id) => timeOf(holdOn(id)?.until),
      startsBy: (id) => timeOf(waitOf(id)?.plan?.startsBy),
      start: (id) => {
        const outlook = outlookOf(id);
        return outlook?.kind === 'expected' ? timeOf(outlook.at) : (outlook?.kind ?? null);
      },
      unknownFor: (id) => {
        const outlook = outlookOf(id);
        return (outlook?.kind === 'unknown' ? outlook.blocker : undefined) ?? null;
      },
      timeLimits: (id) => {
        const limits = new Map<string, string>();
        for (const { key, timeLimitMs } of engine.eachAskOf(id)) {
          if (timeLimitMs !== undefined) limits.set(key, formatDuration(timeLimitMs));
        }
        return limits;
      },
      gpus: (id) =>
        new Map(
          [...engine.eachAskOf(id)].flatMap(({ key, devices }) =>
            devices ? [[key, devices.map((device) => device.id).join(',')]] : [],
          ),
        ),
      yieldsTo: (id) => engine.why(id)?.ahead.yields?.map(({ rival }) => rival) ?? [],
    },
    queues: { shares: (id) => sharesIn(engine, id) },
  };
}

function sharesIn(engine: Engine, id: string): Map<string, string> {
  const shares = new Map<string, string>();
  for (const { partition, queue, name, share } of engine.eachShare()) {
    if (queueIdOf(partition, queue) === id) shares.set(name, `${Math.round(100 * share)}%`);
  }
  return shares;
}

function forecast(engine: Engine): Map<string, Outlook> {
  const copy = new EngineCopy();
  for (const part of copyInParts(engine)) copy.add(part);
  const projection = new Projection(copy);
  for (let round = 0; round < MOST_FORECAST_ROUNDS && !projection.isOver; round++) projection.advance();
  return new Map(projection.findings);
}

function timeOf(milliseconds: number | undefined): string | null {
  return milliseconds === undefined ? null : formatDuration(milliseconds);
}

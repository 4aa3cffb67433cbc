import type { Engine } from '../../engine/index.js';
import type { Monitor } from '../../runtime/monitor.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { ConfigReader } from './config/reader.js';
import type { RequestEvents } from './events/requests.js';
import type { EventRing } from './events/ring.js';
import type { EventStreams } from './events/streams.js';
import type { Samples } from './state/samples.js';
import type { ApplicationNames } from './state/names.js';
import type { Statistics } from './state/statistics.js';

/** The part of the engine that changes nothing, and so may be kept from one turn of the event loop to the next. */
export type EngineReader = Pick<
  Engine,
  | 'now'
  | 'configuration'
  | 'partitions'
  | 'queue'
  | 'node'
  | 'usage'
  | 'why'
  | 'eachNode'
  | 'eachAllocationOn'
  | 'eachApplication'
  | 'eachAskOf'
>;

/** What the routes answer from. */
export interface Context {
  readonly runtime: Runtime;
  readonly engine: EngineReader;
  readonly clusterId: string;
  readonly version: string;
  readonly names: ApplicationNames;
  readonly statistics: Statistics;
  readonly requests: RequestEvents;
  readonly ring: EventRing;
  readonly streams: EventStreams;
  readonly monitor: Monitor;
  readonly samples: Samples;
  readonly configReader: ConfigReader;
}

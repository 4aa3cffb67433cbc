// The history as one request sees it.
import type { TimelineSettings } from '../../../config/timeline-settings.js';
import type { Perform } from '../../../history/operations.js';
import type { Page } from '../../../history/timeline/published.js';
import type { History } from '../../../runtime/history/index.js';
import { Refusal } from '../../../runtime/callers.js';
import { Slice } from '../../../runtime/slices.js';
import type { Decoder } from '../resources/decode.js';

/** The database applies what filters it can. The rest may pass over this many records. */
const MOST_PASSED_OVER = 100_000;
const [FIRST_PAGE, LARGEST_PAGE] = [101, 500];

/** Who asks. */
export interface Visitor {
  readonly user: string | undefined;
  /** Throws a `Refusal` unless they may see all of Allot's own jobs. */
  readonly requireAccessToJobs: () => Promise<void>;
}

export interface ArchiveOptions {
  readonly history: History;
  readonly visitor: Visitor;
  readonly settings: TimelineSettings;
  /** The time in the ids of Allot's own jobs. */
  readonly cluster: number;
  readonly decoder: () => Promise<Decoder>;
  readonly isAbandoned: () => boolean;
}

export class Archive {
  readonly cluster: number;
  readonly user: string | undefined;
  readonly aliases: TimelineSettings['aliases'];
  readonly decoder: () => Promise<Decoder>;
  readonly write: Perform;
  readonly #options: ArchiveOptions;
  readonly #slice = new Slice();
  #access: Promise<void> | undefined;
  #passedOver = 0;

  constructor(options: ArchiveOptions) {
    this.#options = options;
    this.cluster = options.cluster;
    this.user = options.visitor.user;
    this.aliases = options.settings.aliases;
    this.decoder = options.decoder;
    this.write = options.history.write;
  }

  readonly readPublished: Perform = (name, input) => this.#options.history.readAsStored(name, input);

  /** Only the first read waits for recent records to be written. */
  readonly readJobs: Perform = (name, input) => {
    const { history, visitor } = this.#options;
    const read = this.#access === undefined ? history.read : history.readAsStored;
    this.#access ??= visitor.requireAccessToJobs();
    return this.#access.then(() => read(name, input));
  };

  /** Reads pages as their items are asked for, and gives way to scheduling between them. */
  async *each<Item, Position>(
    readPage: (from: Position | undefined, limit: number) => Promise<Page<Item, Position | undefined>>,
    start?: Position,
  ): AsyncIterable<Item> {
    let [from, limit] = [start, FIRST_PAGE];
    do {
      if (this.#options.isAbandoned()) throw new Refusal('unavailable', 'The client has gone');
      const { items, next } = await readPage(from, limit);
      for (const item of items) {
        await this.giveWay();
        yield item;
      }
      [from, limit] = [next, LARGEST_PAGE];
    } while (from !== undefined);
  }

  async giveWay(): Promise<void> {
    if (this.#slice.isOver) await this.#slice.next();
  }

  async *take<Item>(
    items: AsyncIterable<Item> | Iterable<Item>,
    limit: number,
    isWanted: (item: Item) => boolean = () => true,
  ): AsyncIterable<Item> {
    let taken = 0;
    for await (const item of items) {
      if (isWanted(item)) {
        yield item;
        if (++taken >= limit) return;
      } else if (++this.#passedOver > MOST_PASSED_OVER) {
        throw new Refusal('invalid', `The filters passed over ${MOST_PASSED_OVER} records. Ask for a shorter period`);
      }
    }
  }
}

export async function* map<Item, Result>(
  items: AsyncIterable<Item> | Iterable<Item>,
  change: (item: Item) => Result,
): AsyncIterable<Result> {
  for await (const item of items) yield change(item);
}

export async function firstOf<Item>(items: AsyncIterable<Item> | Iterable<Item>): Promise<Item | undefined> {
  for await (const item of items) return item;
  return undefined;
}

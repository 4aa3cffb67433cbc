// Finds out from `nvidia-smi` which cards there are, which of them have failed, and what uses their memory.
import { escapeControls } from '../../../diagnostics/controls.js';
import type { Answer, NvidiaSmi } from './nvidia-smi.js';

/** A card, or one MIG slice of a card. */
export interface Gpu {
  /** Its UUID. A card that does not tell that has its number instead. */
  readonly id: string;
  /** As `nvidia-smi` numbers it. A slice has its card's number and its own, as in `1:0`. */
  readonly number: string;
  /** The UUID of the card that it is a slice of. */
  readonly card?: string;
  readonly name?: string | undefined;
  readonly memoryBytes?: number | undefined;
  readonly usedBytes?: number | undefined;
  /** Why no task can use it. */
  readonly fault?: string | undefined;
}

/** A process that computes on a card. A display's processes are not among them. */
export interface GpuProcess {
  readonly card: string;
  readonly pid: number;
  readonly usedBytes: number;
}

export interface Reading {
  readonly gpus: readonly Gpu[];
  /** What `nvidia-smi` said in place of naming any card. */
  readonly failure: string | undefined;
}

interface Card extends Gpu {
  readonly isInMigMode?: boolean;
}

interface Listing {
  readonly cards: readonly Card[];
  readonly slices: readonly Gpu[];
}

const MIB = 2 ** 20;
const LONGEST_MESSAGE = 200;
const CSV = '--format=csv,noheader,nounits';
const BASIC_QUERY = '--query-gpu=index,uuid,name,memory.total,memory.used';
/** A card that needs a reset still tells its memory, and says so in place of its performance state. */
const FULL_QUERY = `${BASIC_QUERY},mig.mode.current,pstate`;

const CARD_LINE = /^GPU (\d+): (.*) \(UUID: ([^\s)]+)\)/;
const SLICE_LINE = /^\s+MIG (\S+)\s+Device\s+(\d+): \(UUID: (MIG-[^\s)]+)\)/;
/** Only newer drivers give the card's number before its address on the bus. */
const LOST_CARD_LINE = /^Unable to determine the device handle for gpu(?: ?(\d+): )?/i;
const FAULTY_VALUE = /GPU is lost|requires reset|ERR!/i;

export class GpuReader {
  readonly #smi: Pick<NvidiaSmi, 'run'>;
  /** The UUIDs of the last reading, if all its cards were whole and sound. */
  #plainCards: string | undefined;

  constructor(smi: Pick<NvidiaSmi, 'run'>) {
    this.#smi = smi;
  }

  /** One call is enough for as long as nothing changes. Throws `NoAnswer`. */
  async read(): Promise<Reading> {
    const answer = await this.#query();
    const queried = cardsIn(answer.text);
    const uuids = queried.map(({ id }) => id).join();
    const isPlain = answer.ok && lostLinesIn(answer.text).length === 0 && !queried.some((card) => card.isInMigMode);
    if (isPlain && uuids === this.#plainCards) return { gpus: queried, failure: undefined };

    const list = await this.#smi.run('-L');
    const listing = listingIn(list.text);
    const cards = new Map(queried.map((card) => [card.number, card]));
    // One lost card fails the query of all, but not that of each of the others.
    for (const card of listing.cards) if (!cards.has(card.number)) cards.set(card.number, await this.#queryOne(card));
    const lost = [list, answer].map(({ text }) => lostLinesIn(text)).find((lines) => lines.length > 0) ?? [];
    for (const line of lost) addLostCard(cards, line);

    this.#plainCards = isPlain && cards.size === queried.length && listing.slices.length === 0 ? uuids : undefined;
    const inOrder = [...cards.values()].sort((a, b) => Number(a.number) - Number(b.number));
    const failure = cards.size === 0 && !answer.ok ? firstLineOf(answer.text) : undefined;
    return { gpus: inOrder.flatMap((card) => partsOf(card, listing)), failure };
  }

  /** Asks of each card alone if one that is lost fails the question about all. */
  async processesOn(cards: readonly Gpu[]): Promise<GpuProcess[]> {
    const query = ['--query-compute-apps=gpu_uuid,pid,used_memory', CSV];
    const all = await this.#smi.run(...query);
    const texts = all.ok ? [all.text] : [];
    for (const { number } of all.ok ? [] : cards) texts.push((await this.#smi.run('-i', number, ...query)).text);
    return rowsIn(texts.join('\n')).flatMap(([card = '', pid = '', used]) =>
      /^\d+$/.test(pid) ? { card, pid: Number(pid), usedBytes: bytesIn(used) ?? 0 } : [],
    );
  }

  /** A driver refuses the whole query for one field that it does not know. */
  async #query(...selection: string[]): Promise<Answer> {
    const full = await this.#smi.run(...selection, FULL_QUERY, CSV);
    const isUnderstood = full.ok || lostLinesIn(full.text).length > 0;
    return isUnderstood ? full : this.#smi.run(...selection, BASIC_QUERY, CSV);
  }

  async #queryOne(listed: Card): Promise<Card> {
    const { ok, text } = await this.#query('-i', listed.number);
    const queried = cardsIn(text).find(({ id }) => id === listed.id);
    return queried ?? { ...listed, fault: ok ? undefined : firstLineOf(text) };
  }
}

function rowsIn(text: string): string[][] {
  return text.split('\n').map((line) => line.split(',').map((value) => value.trim()));
}

/** A value that cannot be had is a word in brackets, such as `[N/A]`. */
function cardsIn(text: string): Card[] {
  return rowsIn(text).flatMap(([number = '', uuid = '', ...values]) => {
    if (!/^\d+$/.test(number) || uuid === '') return [];
    const [name, total, used, migMode] = values;
    const known = (value: string | undefined): string | undefined => (value?.startsWith('[') ? undefined : value);
    const faulty =
      [uuid, ...values].find((value) => FAULTY_VALUE.test(value)) ??
      [uuid, name, total, used].find((value) => value === '[Unknown Error]');
    return {
      ...{
        id: known(uuid) ?? number,
        number,
        name: known(name),
        memoryBytes: bytesIn(total) || undefined,
        usedBytes: bytesIn(used),
      },
      isInMigMode: migMode === 'Enabled',
      fault: faulty && `nvidia-smi reports ${escapeControls(faulty)}`,
    };
  });
}

function bytesIn(mebibytes: string | undefined): number | undefined {
  const digits = /^\d{1,9}\b/.exec(mebibytes ?? '')?.[0];
  return digits === undefined ? undefined : Number(digits) * MIB;
}

function listingIn(text: string): Listing {
  const [cards, slices]: [Card[], Gpu[]] = [[], []];
  for (const line of text.split('\n')) {
    const [, number = '', name, id] = CARD_LINE.exec(line) ?? [];
    if (id !== undefined) cards.push({ id, number, name });
    const [, profile = '', own, sliceId] = SLICE_LINE.exec(line) ?? [];
    const card = cards.at(-1);
    if (sliceId === undefined || card === undefined) continue;
    // A profile rounds up: `1g.10gb` has about 9.5 GiB, which is nearer to as many decimal gigabytes.
    const gigabytes = Number(/\.(\d{1,4})gb/.exec(profile)?.[1]);
    const memoryBytes = gigabytes > 0 ? gigabytes * 1e9 : undefined;
    slices.push({
      id: sliceId,
      number: `${card.number}:${own}`,
      card: card.id,
      name: `${card.name} MIG ${profile}`,
      memoryBytes,
    });
  }
  return { cards, slices };
}

function lostLinesIn(text: string): string[] {
  return text.split('\n').filter((line) => LOST_CARD_LINE.test(line));
}

/** The other cards keep their numbers, so a lost card has the first that is missing. */
function addLostCard(cards: Map<string, Card>, line: string): void {
  let unused = 0;
  while (cards.has(String(unused))) unused++;
  const number = LOST_CARD_LINE.exec(line)?.[1] ?? String(unused);
  cards.set(number, { id: number, number, ...cards.get(number), fault: firstLineOf(line) });
}

function partsOf(card: Card, listing: Listing): Gpu[] {
  const slices = listing.slices.filter((slice) => slice.card === card.id);
  if (slices.length > 0) return slices.map((slice) => ({ ...slice, fault: card.fault }));
  return [card.isInMigMode ? { ...card, fault: card.fault ?? 'it is in MIG mode, and has no slices' } : card];
}

function firstLineOf(text: string): string {
  return escapeControls(text.trim().split('\n', 1)[0]?.slice(0, LONGEST_MESSAGE).trim() || 'nvidia-smi failed');
}

// Reads a table that a person or a spreadsheet has saved as CSV, and the cells that its kinds have in common.
import { CsvError, parse } from 'csv-parse/sync';
import { MAX_RESOURCE_TYPES } from '../../config/model.js';
import { readText } from '../../config/read-text.js';
import { count } from '../../diagnostics/wording/index.js';
import { modelNamed } from '../../resources/gpus.js';
import type { Resources } from '../../resources/quantity.js';
import { Mistyped, readNeed } from '../../resources/typed.js';
import { usualNameOf } from '../../resources/usual-names.js';
import { Failure } from '../failure.js';
import { shorten } from '../terminal/format.js';

const MOST_FILE_BYTES = 400 * 2 ** 20;
const SEPARATORS = [',', ';', '\t', '|'];
/** A title or a comment may come first. */
const LINES_BEFORE_HEADER = 50;
const LONGEST_ROW = 100_000;
const LONGEST_QUOTE = 40;
const BLANK = /^(n\/?a|null|none|nan|-)?$/i;

export async function readSource(path: string): Promise<string> {
  if (/\.(gz|bz2|xz|zip)$/i.test(path)) throw new Failure(`${path} is compressed; unpack it first`);
  const text = await readText(path, MOST_FILE_BYTES);
  if (typeof text !== 'string') throw new Failure(`${path}: ${text.problem}`);
  let number = 0;
  for (const { length } of linesOf(text)) {
    number++;
    // Splitting a longer one would take many times its size.
    if (length > LONGEST_ROW) throw new Failure(`${path}: line ${number} is over ${LONGEST_ROW} characters`);
  }
  return text.replace(/^\uFEFF/, '');
}

/** With their ends, so that they add up to the text. */
export function* linesOf(text: string): Generator<string> {
  for (const [line] of text.matchAll(/[^\r\n]*(?:\r\n?|\n)|[^\r\n]+/g)) yield line;
}

/** What is wrong with a row. The message is the same for all rows with that fault. */
export class BadRow extends Error {
  readonly value: string | undefined;

  constructor(message: string, value?: string) {
    super(message);
    this.value = value;
  }

  placeAt(line: number): string {
    return `line ${line}${this.value ? ` (${JSON.stringify(shorten(this.value, LONGEST_QUOTE))})` : ''}`;
  }
}

export interface Layout {
  /** Each column, and what else it may be called. */
  readonly columns: Readonly<Record<string, readonly string[]>>;
  /** Columns such as `label:rack`, beside those of resources. */
  readonly prefixes: readonly string[];
  readonly isHeader: (columns: readonly string[]) => boolean;
  /** For a file without a header. */
  readonly wanted: string;
}

/** Both jobs and nodes have these. */
export const GPU_COLUMNS: Layout['columns'] = { gpu_model: ['gpu_models', 'gpu_type'], gpu_memory: [] };

interface Header {
  readonly separator: string;
  readonly names: readonly string[];
  /** Undefined for a column that means nothing here. */
  readonly columns: readonly (string | undefined)[];
  readonly line: number;
  readonly end: number;
}

export class Row {
  readonly line: number;
  readonly #cells: readonly string[];
  readonly #header: Header;

  constructor(cells: readonly string[], header: Header, line: number) {
    this.#cells = cells;
    this.#header = header;
    this.line = line;
  }

  /** Undefined if the cell is empty. */
  text(column: string): string | undefined {
    return this.#cells[this.#header.columns.indexOf(column)] || undefined;
  }

  /** For a cell that holds a number. `read` throws a `Mistyped`. */
  value<Value>(column: string, read: (text: string) => Value): Value | undefined {
    const text = this.text(column) ?? '';
    if (BLANK.test(text)) return undefined;
    try {
      return read(this.#withDecimalPoint(text));
    } catch (error) {
      if (!(error instanceof Mistyped)) throw error;
      const name = this.#header.names[this.#header.columns.indexOf(column)] ?? column;
      throw new BadRow(`${name}: ${error.message.replace(/ Did you mean .*/, ' Write a unit, as in 4Gi.')}`, text);
    }
  }

  wholeNumber(column: string, least: number, most: number): number | undefined {
    return this.value(column, (text) => {
      const value = /^[+-]?\d+(\.0*)?$/.test(text) ? Number(text) : NaN;
      if (value >= least && value <= most) return value;
      throw new Mistyped(`Use a whole number from ${least} to ${most}.`);
    });
  }

  /** The names that follow a prefix, with their columns. */
  prefixed(prefix: string): [name: string, column: string][] {
    return this.#header.columns.flatMap((column): [string, string][] =>
      column?.startsWith(`${prefix}:`) ? [[column.slice(prefix.length + 1), column]] : [],
    );
  }

  /** Amounts of zero are left out. */
  resources(): Resources {
    const entries = this.prefixed('resource').map(([type, column]): [string, number | undefined] => [
      type,
      this.#amount(column, type),
    ]);
    return Object.fromEntries(entries.filter((entry): entry is [string, number] => Boolean(entry[1])));
  }

  /** Those of `gpu_model`, as the engine names them. */
  gpuModels(): string[] | undefined {
    return this.value('gpu_model', (text) => {
      const models = [...new Set(text.split(/[|,;]/).map(modelNamed))].filter(Boolean);
      if (models.length === 0) throw new Mistyped('Use a name such as h100, or several as in h100|a100.');
      return models;
    });
  }

  gpuMemoryBytes(): number | undefined {
    return this.#amount('gpu_memory', 'memory') || undefined;
  }

  /** A cell with a separator in it, unquoted, has shifted all that follows. */
  requireWidth(): void {
    const { names } = this.#header;
    if (this.#cells.slice(names.length).some(Boolean)) throw new BadRow('it has more cells than the header');
  }

  #amount(column: string, type: string): number | undefined {
    return this.value(column, (text) =>
      /^0+(\.0*)?$/.test(text) ? 0 : readNeed(type, withoutNoise(text).replace(/(?<=i)B$/, '')),
    );
  }

  /** Where semicolons separate the cells, a comma is the decimal mark and a point may group thousands. */
  #withDecimalPoint(text: string): string {
    const { separator } = this.#header;
    const isDoubtful = separator === ';' ? /^[1-9]\d{0,2}\.\d{3}$/ : /^[1-9]\d{0,2},\d{3}$/;
    if (isDoubtful.test(text)) throw new Mistyped('It could be a fraction or thousands; write it without grouping.');
    return text.replace(/^(\d+),(\d+ *[A-Za-z]*)$/, '$1.$2');
  }
}

/** Returns notes on what it passed over. */
export function readRows(path: string, text: string, layout: Layout, onRow: (row: Row) => void): string[] {
  const header = findHeader(text, layout);
  if (header === undefined) throw new Failure(`${path} has no header line: ${layout.wanted}`);
  const { names, columns, separator } = header;
  if (names.length > MAX_RESOURCE_TYPES) throw new Failure(`${path} has more than ${MAX_RESOURCE_TYPES} columns`);
  const repeated = columns.findIndex((column, index) => column !== undefined && columns.indexOf(column) < index);
  if (repeated >= 0) {
    const both = [columns.indexOf(columns[repeated]), repeated].map((index) => JSON.stringify(names[index]));
    throw new Failure(`${path}:${header.line}: the columns ${both.join(' and ')} say the same; remove one`);
  }
  let line = header.line;
  try {
    parse(text.slice(header.end), {
      ...dialect(separator),
      on_record(cells: string[], { lines }) {
        line = header.line + lines;
        if (cells.some(Boolean)) onRow(new Row(cells.map(tidy), header, line));
        return null;
      },
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new Failure(`${path}: after line ${line}, a quote is not closed or a row is over ${LONGEST_ROW} characters`);
  }
  const ignored = names.filter((name, index) => name !== '' && columns[index] === undefined);
  const comments = text.slice(header.end).match(/^[ \t]*#/gm)?.length ?? 0;
  return [
    ...(ignored.length > 0 ? [`These columns of ${path} mean nothing to a replay: ${ignored.join(', ')}.`] : []),
    ...(comments > 0 ? [`In ${path}, # at the start made a comment of ${count(comments, 'row')}.`] : []),
  ];
}

/** A program that multiplies 470 by 0.001 writes 0.47000000000000003. */
function withoutNoise(text: string): string {
  return /^\d+\.\d{15,}$/.test(text) ? String(Number(Number(text).toPrecision(15))) : text;
}

const tidy = (cell: string): string => cell.trim();

function dialect(delimiter: string) {
  const lenient = { relax_column_count: true, relax_quotes: true, ltrim: true, comment: '#', comment_no_infix: true };
  return { ...lenient, delimiter, record_delimiter: ['\r\n', '\n', '\r'], max_record_size: LONGEST_ROW };
}

function findHeader(text: string, layout: Layout): Header | undefined {
  let [line, end] = [0, 0];
  for (const content of linesOf(text)) {
    if (++line > LINES_BEFORE_HEADER) return undefined;
    end += content.length;
    const readings = SEPARATORS.map((separator): Header => {
      const [cells = []] = parse(content, { ...dialect(separator), skip_records_with_error: true });
      const names = cells.map(tidy);
      return { separator, names, columns: names.map((name) => columnNamed(name, layout)), line, end };
    });
    const [header] = readings
      .filter(({ columns }) => layout.isHeader(columns.filter((column) => column !== undefined)))
      .sort((a, b) => b.names.length - a.names.length);
    if (header !== undefined) return header;
  }
  return undefined;
}

function columnNamed(name: string, { columns, prefixes }: Layout): string | undefined {
  const [, prefix = '', rest = ''] = /^([a-z]+) *: *(.+)$/i.exec(name) ?? [];
  if (prefix.toLowerCase() === 'resource') return `resource:${usualNameOf(rest)}`;
  if (prefixes.includes(prefix.toLowerCase())) return `${prefix.toLowerCase()}:${rest}`;
  if (['vcore', 'memory', 'nvidia.com/gpu'].includes(usualNameOf(name))) return `resource:${usualNameOf(name)}`;
  const plain = (text: string): string => text.toLowerCase().replace(/[\s_-]/g, '');
  return Object.entries(columns).find((entry) => entry.flat().map(plain).includes(plain(name)))?.[0];
}

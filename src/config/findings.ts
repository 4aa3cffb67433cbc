import { distance } from 'fastest-levenshtein';

export interface Finding {
  readonly severity: 'error' | 'warning';
  /** Counted from 1. Line and column are 0 when the finding is about the file as a whole. */
  readonly line: number;
  readonly column: number;
  /** Such as `partitions[0].queues[0].name`. Empty for the document itself. */
  readonly path: string;
  readonly message: string;
}

/** A finding whose place is still an offset into the text. */
export interface UnplacedFinding {
  readonly severity: Finding['severity'];
  readonly offset: number;
  readonly path: string;
  readonly message: string;
}

const MAX_FINDINGS = 20_000;
const LONGEST_QUOTE = 80;

/** Collects what is wrong with one text. */
export class Findings {
  readonly #remarks = new Map<string, UnplacedFinding>();
  readonly #counts = { error: 0, warning: 0 };

  get hasErrors(): boolean {
    return this.#counts.error > 0;
  }

  get remarks(): UnplacedFinding[] {
    return [...this.#remarks.values()];
  }

  add(remark: UnplacedFinding): void {
    const { severity } = remark;
    if (this.#counts[severity] > MAX_FINDINGS) return;
    // An anchored value is read once for each alias, but there is only one place to correct it.
    const key = `${remark.offset} ${remark.message}`;
    if (this.#remarks.has(key)) return;
    const isOneTooMany = ++this.#counts[severity] > MAX_FINDINGS;
    const message = isOneTooMany ? `more than ${MAX_FINDINGS} ${severity}s; the rest are not listed` : remark.message;
    this.#remarks.set(key, { ...remark, message });
  }

  /** In reading order, with lines and columns in the given text. */
  locate(text: string): Finding[] {
    const lineBreaks = text.matchAll(/\r\n?|\n/g);
    let next = lineBreaks.next();
    let line = 1;
    let lineStart = text.startsWith('\uFEFF') ? 1 : 0;
    return this.remarks
      .sort((a, b) => a.offset - b.offset)
      .map(({ severity, offset, path, message }) => {
        for (; !next.done && next.value.index < offset; next = lineBreaks.next()) {
          line += 1;
          lineStart = next.value.index + next.value[0].length;
        }
        return { severity, line, column: Math.max(0, offset - lineStart) + 1, path, message };
      });
  }
}

/** Writes `file:line:column: error: message`, safe to print on a terminal. */
export function formatFinding(file: string, finding: Finding): string {
  const place = finding.line > 0 ? `${file}:${finding.line}:${finding.column}` : file;
  return printable(`${place}: ${finding.severity}: ${finding.message}`);
}

/** Spells out the characters that a terminal would obey or not show. */
export function printable(text: string): string {
  return text.replace(/(?! )[\p{Cc}\p{Cf}\p{Z}]/gu, (character) =>
    character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );
}

export function shorten(text: string): string {
  return text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}...` : text;
}

/** A user's text, for use in a message. */
export function quote(text: string): string {
  return printable(JSON.stringify(shorten(text)));
}

/** The choice that `word` is most likely a slip for, if any is close. */
export function nearest<Choice extends string>(word: string, choices: readonly Choice[]): Choice | undefined {
  const typed = shorten(word).toLowerCase();
  let best: Choice | undefined;
  let fewestEdits = Infinity;
  for (const choice of choices) {
    const edits = distance(typed, choice.toLowerCase());
    const allowed = Math.min(Math.max(2, choice.length / 3), choice.length - 1);
    if (edits <= allowed && edits < fewestEdits) [best, fewestEdits] = [choice, edits];
  }
  return best;
}

/** The end of a message about a wrong word: the nearest right one, or else all of them. */
export function suggest(word: string, choices: readonly string[]): string {
  const choice = nearest(word, choices);
  return choice === undefined ? `expected one of ${choices.join(', ')}` : `did you mean "${choice}"?`;
}

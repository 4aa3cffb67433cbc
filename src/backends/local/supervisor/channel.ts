import type { Duplex } from 'node:stream';

/** Well above the largest command and environment, even if every character needs an escape. */
const LONGEST_MESSAGE = 32 * 1024 * 1024;

/** `onSent` is called once the message has left this process, or never can. */
export function send(stream: Duplex, message: object, onSent?: () => void): void {
  stream.write(`${JSON.stringify(message)}\n`, onSent);
}

/** Reads one JSON value a line. Anything else closes the stream; the caller learns of every failure through `close`. */
export function receive(stream: Duplex, onMessage: (message: unknown) => void): void {
  let partial = '';
  stream.setEncoding('utf8');
  stream.on('error', () => stream.destroy());
  stream.on('data', (text: string) => {
    const lines = text.split('\n');
    lines[0] = partial + (lines[0] ?? '');
    partial = lines.pop() ?? '';
    if (partial.length > LONGEST_MESSAGE) stream.destroy();
    for (const line of lines) {
      const message = parseLine(line);
      if (message === undefined) stream.destroy();
      if (stream.destroyed) return;
      onMessage(message);
    }
  });
}

export function parseLine(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

/** Matches the answers that come over a channel with their questions, by a number that both carry. */
export class Questions<Answer> {
  readonly #open = new Map<number, (answer: Answer | undefined) => void>();
  #asked = 0;

  get size(): number {
    return this.#open.size;
  }

  /** Resolves to undefined if the channel closes first. */
  ask(sendWith: (ref: number) => void): Promise<Answer | undefined> {
    return new Promise((resolve) => {
      this.#open.set(++this.#asked, resolve);
      sendWith(this.#asked);
    });
  }

  answer(answer: Answer & { readonly ref: number }): void {
    this.#open.get(answer.ref)?.(answer);
    this.#open.delete(answer.ref);
  }

  giveUp(): void {
    for (const resolve of this.#open.values()) resolve(undefined);
    this.#open.clear();
  }
}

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

import { constants, type ClientHttp2Stream } from 'node:http2';
import { onAbort } from './aborts.js';
import { notSent, unanswered } from './errors.js';

export interface Answer {
  readonly status: number;
  readonly retryAfter: string | undefined;
  /** Empty for a success that is not wanted as text. */
  readonly text: string;
  readonly stream: ClientHttp2Stream;
}

/** What to do with the body of a success. That of a failure is always read. */
export type Wanted = 'text' | 'nothing' | 'stream';

/** The status given to a stream that the server turned away unread, as it does around a GOAWAY. */
export const TURNED_AWAY = -1;

export const isSuccess = (status: number): boolean => status >= 200 && status < 300;

/** For a wanted stream, the time-out ends with the headers, and the signal holds to the end. */
export function answerOf(
  stream: ClientHttp2Stream,
  wanted: Wanted,
  timeoutMs: number,
  signal: AbortSignal | undefined,
): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let status = 0;
    let retryAfter: string | undefined;
    let cause: string | undefined;
    const cancel = (why: string): void => {
      cause ??= why;
      // With an error, so that a reader does not take what it has for the whole. `close` alone would await the server.
      stream.close(constants.NGHTTP2_CANCEL);
      stream.destroy(new Error(why));
    };
    const timer = setTimeout(cancel, timeoutMs, 'it took too long');
    const forget = signal && onAbort(signal, () => cancel('the request was called off'));

    stream.on('response', (headers) => {
      status = headers[':status'] ?? 0;
      retryAfter = headers['retry-after'];
      if (!isSuccess(status) || wanted === 'text') stream.on('data', (chunk: Buffer) => chunks.push(chunk));
      else if (wanted === 'nothing') stream.resume();
      else {
        clearTimeout(timer);
        resolve({ status, retryAfter, text: '', stream });
      }
    });
    stream.on('error', (error: Error) => (cause ??= error.message));
    stream.on('close', () => {
      clearTimeout(timer);
      forget?.();
      const isWhole = status !== 0 && cause === undefined && stream.rstCode === constants.NGHTTP2_NO_ERROR;
      if (isWhole || (wanted === 'nothing' && isSuccess(status))) {
        resolve({ status, retryAfter, text: chunks.length === 0 ? '' : Buffer.concat(chunks).toString(), stream });
      } else if (stream.rstCode === constants.NGHTTP2_REFUSED_STREAM) {
        resolve({ status: TURNED_AWAY, retryAfter, text: '', stream });
      } else reject(unanswered(`No answer from the API server: ${cause ?? 'the connection was lost'}`));
    });
  });
}

export function throwIfAborted(signal: Pick<AbortSignal, 'aborted'> | undefined): void {
  if (signal?.aborted) throw notSent('The request was called off');
}

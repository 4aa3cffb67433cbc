import { isUtf8 } from 'node:buffer';
import { Failure } from './failure.js';

/** Text for a shell, without the byte order mark and line ends of other systems, which it would take for parts of words. */
export function decodeScript(bytes: Buffer, name: string): string {
  // A guess at another encoding would change the names of files in it.
  if (!isUtf8(bytes) || bytes.includes(0)) throw new Failure(`${name} is not text in UTF-8; save it as that`);
  const text = new TextDecoder().decode(bytes);
  return text.replaceAll(text.includes('\n') ? '\r\n' : '\r', '\n');
}

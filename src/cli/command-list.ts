// Reads the file of `submit --from`: one shell command a line.
import { createReadStream, existsSync } from 'node:fs';
import { LIMITS } from '../api/native/limits.js';
import { Failure, isSystemError } from './failure.js';
import { decodeScript } from './script-text.js';

/** `-` is standard input. */
export async function readCommandList(path: string): Promise<string[][]> {
  const name = path === '-' ? 'Standard input' : path;
  const lines = decodeScript(await readBytes(path, name), name).split('\n');
  // People write such lines as they would at their prompt, with `source` and `{a,b}`, which a plain sh lacks.
  const shell = existsSync('/bin/bash') ? '/bin/bash' : '/bin/sh';
  const commands = lines.flatMap((line, index) => {
    const text = line.trim();
    if (text === '' || text.startsWith('#')) return [];
    const problem = problemWith(text);
    if (problem !== undefined) throw new Failure(`${name}, line ${index + 1}: ${problem}`);
    return [[shell, '-c', text]];
  });
  if (commands.length === 0) throw new Failure(`${name} holds no commands`);
  if (commands.length > LIMITS.jobsPerBatch) {
    throw new Failure(`${name} holds ${commands.length} commands; one call takes at most ${LIMITS.jobsPerBatch}`);
  }
  return commands;
}

function problemWith(line: string): string | undefined {
  if (Buffer.byteLength(line) > LIMITS.argumentBytes) return `a command may have at most ${LIMITS.argumentBytes} bytes`;
  const goesOn = /(?<!\\)(\\\\)*\\$/.test(line);
  return goesOn ? 'it ends in a backslash, but each line is a job of its own; join the lines' : undefined;
}

async function readBytes(path: string, name: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (path === '-' ? process.stdin : createReadStream(path)) as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > LIMITS.bodyBytes) throw new Failure(`${name} is larger than ${LIMITS.bodyBytes / 2 ** 20} MiB`);
    }
  } catch (error) {
    throw isSystemError(error) ? new Failure(`${name} cannot be read (${error.message})`) : error;
  }
  return Buffer.concat(chunks);
}

// Finds a batch script, and the words of its #SBATCH lines.
import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { JOB_LIMITS } from '../../jobs/model/limits.js';
import { Failure, isSystemError } from '../failure.js';
import { decodeScript } from '../script-text.js';

export interface Word {
  readonly text: string;
  readonly line: number;
}

export interface BatchScript {
  /** As it was typed. */
  readonly name: string;
  readonly text: string;
  /** Of all the directives, which sbatch reads as one command line. */
  readonly words: readonly Word[];
  /** Lines that look like directives, but that are indented or follow a command, so that sbatch passes over them. */
  readonly strayLines: readonly number[];
}

const MARK = '#SBATCH';

/** Undefined for any other program. A bare name is also looked for on the PATH, as sbatch does. */
export function readBatchScript(name: string, directories: readonly string[]): BatchScript | undefined {
  const onPath = name.includes('/') ? [] : (process.env.PATH?.split(delimiter) ?? []);
  const bytes = readIfScript([...directories, ...onPath], name);
  if (bytes === undefined || !hasMark(bytes)) return undefined;
  if (bytes.length > JOB_LIMITS.scriptBytes) {
    throw new Failure(`${name} is larger than ${JOB_LIMITS.scriptBytes / 2 ** 20} MiB, the most for a batch script`);
  }
  return parseScript(name, decodeScript(bytes, name));
}

export function hasDirectives(name: string, directories: readonly string[]): boolean {
  const bytes = readIfScript(directories, name);
  return bytes !== undefined && hasMark(bytes);
}

function hasMark(bytes: Buffer): boolean {
  return /^\uFEFF?[ \t]*#SBATCH/m.test(bytes.toString());
}

export function parseScript(name: string, text: string): BatchScript {
  if (!text.startsWith('#!')) throw new Failure(`${name}, line 1: a batch script must begin like #!/bin/bash`);
  const words: Word[] = [];
  const strayLines: number[] = [];
  let isHeader = true;
  for (const [index, line] of text.split('\n').entries()) {
    isHeader &&= /^\s*(#|$)/.test(line);
    if (isHeader && line.startsWith(MARK)) {
      for (const word of wordsOf(line.slice(MARK.length), `${name}, line ${index + 1}`))
        words.push({ text: word, line: index + 1 });
    } else if (line.trimStart().startsWith(MARK)) {
      strayLines.push(index + 1);
    }
  }
  return { name, text, words, strayLines };
}

/** Quotes and backslashes keep words together, and a bare `#` begins a comment. Nothing is expanded. */
function wordsOf(line: string, place: string): string[] {
  const words: string[] = [];
  let word: string | undefined;
  for (const [piece, double, single] of line.matchAll(/"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|\\?./gs)) {
    if (piece === '#') break;
    if (piece === '"' || piece === "'") throw new Failure(`${place}: a quote is not closed`);
    if (/^\s$/.test(piece)) word = undefined;
    else {
      if (word === undefined) words.push('');
      word = words[words.length - 1] = (word ?? '') + (double ?? single ?? piece).replace(/\\(.)/gs, '$1');
    }
  }
  return words;
}

/** The first file of that name, if it begins with a comment. Whether a program can be run is for the server to say. */
function readIfScript(directories: readonly string[], name: string): Buffer | undefined {
  for (const directory of directories) {
    try {
      const path = resolve(directory, name);
      const stats = statSync(path, { throwIfNoEntry: false });
      if (!stats?.isFile()) continue;
      const isScript = /^\s*#/.test(readStart(path, 64).toString());
      return isScript ? readStart(path, Math.min(stats.size, JOB_LIMITS.scriptBytes + 1)) : undefined;
    } catch (error) {
      if (!isSystemError(error)) throw error;
    }
  }
  return undefined;
}

function readStart(path: string, length: number): Buffer {
  const file = openSync(path, 'r');
  try {
    const bytes = Buffer.alloc(length);
    return bytes.subarray(0, readSync(file, bytes));
  } finally {
    closeSync(file);
  }
}

// Answers that may be too long to build in one turn of the event loop, or to hold in memory.
import { Readable } from 'node:stream';
import compress from '@fastify/compress';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { Slice } from '../../runtime/slices.js';

export const METRICS_TYPE = 'text/plain; version=0.0.4; charset=utf-8';
/** A shorter answer fits in one packet as it is. */
const GZIP_FROM_BYTES = 1400;
const CHUNK_LENGTH = 256 * 1024;
/** An unsent answer keeps all that it lists in memory, so a client that stops reading is cut off. */
const STALLED_READER_MS = 60_000;

export async function compressAnswers(scope: FastifyInstance): Promise<void> {
  await scope.register(compress, {
    encodings: ['gzip'],
    threshold: GZIP_FROM_BYTES,
    customTypes: /^(application|text)\//,
    globalDecompression: false,
  });
}

/** A short answer is sent whole. A long one is made only as fast as it is read, in slices. */
export async function sendText(reply: FastifyReply, type: string, pieces: Iterable<string>): Promise<FastifyReply> {
  const chunks = chunksOf(pieces);
  const first = await chunks.next();
  reply.header('content-type', type);
  if (first.done) return reply.send(first.value);
  reply.raw.setTimeout(STALLED_READER_MS, () => reply.raw.destroy());
  return reply.send(Readable.from(rejoin(first.value, chunks), { objectMode: false }));
}

/** Yields the full chunks, and returns the rest. */
async function* chunksOf(pieces: Iterable<string>): AsyncGenerator<string, string> {
  const slice = new Slice();
  await slice.next();
  let chunk = '';
  for (const piece of pieces) {
    chunk += piece;
    if (chunk.length >= CHUNK_LENGTH) {
      yield chunk;
      chunk = '';
    }
    if (slice.isOver) await slice.next();
  }
  return chunk;
}

async function* rejoin(first: string, chunks: AsyncGenerator<string, string>): AsyncIterable<string> {
  yield first;
  const rest = yield* chunks;
  yield rest;
}

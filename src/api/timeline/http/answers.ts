// Builds answers from JSON texts, and sends them.
import { Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import type { JsonText } from '../../../history/timeline/json.js';
import { Refusal } from '../../../runtime/callers.js';
import { quote } from './parameters.js';

export type Answer = JsonText | AsyncIterable<string>;

const JSON_TYPE = 'application/json; charset=utf-8';
const CHUNK_LENGTH = 2 ** 20;
const EXCEPTIONS: Readonly<Record<number, string>> = {
  400: 'BadRequestException',
  401: 'AuthorizationException',
  403: 'ForbiddenException',
  404: 'NotFoundException',
};

type Member = readonly [string, JsonText | undefined];

/** Those that are undefined are left out. */
export function objectOf(members: Iterable<Member>): JsonText {
  const present = [...members].flatMap(([key, text]) => (text === undefined ? [] : `${JSON.stringify(key)}:${text}`));
  return `{${present.join(',')}}`;
}

export function fieldsOf(fields: Readonly<Record<string, JsonText | undefined>>): JsonText {
  return objectOf(Object.entries(fields));
}

export function arrayOf(items: readonly JsonText[]): JsonText {
  return `[${items.join(',')}]`;
}

/** A bare array, or with `under` an object that holds one. */
export async function* listOf<Item>(
  items: AsyncIterable<Item> | Iterable<Item>,
  shape: (item: Item) => JsonText,
  under?: string,
): AsyncIterable<string> {
  yield under === undefined ? '[' : `{"${under}":[`;
  let separator = '';
  for await (const item of items) {
    yield separator + shape(item);
    separator = ',';
  }
  yield under === undefined ? ']' : ']}';
}

export function notFound(what: string, id: string): never {
  throw new Refusal('not-found', `There is no ${what} ${quote(id)}`);
}

/** A short answer is sent whole. A long one is made only as fast as it is read, and broken off if that fails. */
export async function send(reply: FastifyReply, answer: Answer): Promise<FastifyReply> {
  if (typeof answer === 'string') return reply.type(JSON_TYPE).send(answer);
  const chunks = chunksOf(answer);
  const first = await chunks.next();
  if (first.done) return reply.type(JSON_TYPE).send(first.value);
  async function* rejoined(): AsyncIterable<string> {
    yield first.value;
    const rest = yield* chunks;
    yield rest;
  }
  return reply.type(JSON_TYPE).send(Readable.from(rejoined(), { objectMode: false }));
}

/** Yields the full chunks, and returns the rest. */
async function* chunksOf(pieces: AsyncIterable<string>): AsyncGenerator<string, string> {
  let chunk = '';
  for await (const piece of pieces) {
    if ((chunk += piece).length < CHUNK_LENGTH) continue;
    yield chunk;
    chunk = '';
  }
  return chunk;
}

/** In Hadoop's shape. */
export function sendFailure(reply: FastifyReply, status: number, message: string): FastifyReply {
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  const body = JSON.stringify({ exception: EXCEPTIONS[status] ?? 'WebApplicationException', message });
  return reply.code(status).type(JSON_TYPE).send(body);
}

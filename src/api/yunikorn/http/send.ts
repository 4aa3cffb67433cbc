import type { FastifyReply } from 'fastify';
import { sendText } from '../../http/text.js';
import { jsonPieces, type Fields } from './json.js';

export const JSON_TYPE = 'application/json; charset=UTF-8';

export class HttpError extends Error {
  constructor(
    readonly statusCode: number,
    message: string,
  ) {
    super(message);
  }
}

export function errorBody(status: number, message: string): Fields {
  return { status_code: status, message, description: message };
}

/** An answer that is not JSON. */
export class Text {
  constructor(
    readonly type: string,
    readonly pieces: Iterable<string>,
  ) {}
}

export function send(reply: FastifyReply, answer: unknown): Promise<FastifyReply> {
  const { type, pieces } = answer instanceof Text ? answer : new Text(JSON_TYPE, jsonPieces(answer));
  return sendText(reply, type, pieces);
}

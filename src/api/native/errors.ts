import type { FastifyError, FastifyReply, FastifyRequest, FastifySchemaValidationError } from 'fastify';
import { Refusal } from '../../runtime/callers.js';
import { LIMITS } from './limits.js';
import { ERROR_STATUS, type ErrorCode } from './schemas/common.js';
import type { ErrorBody } from './types.js';

const MOST_FIELDS_NAMED = 5;
/** Errors quote the names of fields, which the caller chose. */
const LONGEST_QUOTE = 200;

export function sendError(reply: FastifyReply, code: ErrorCode, message: string): void {
  const body: ErrorBody = { error: { code, message } };
  if (code === 'unauthorized') reply.header('www-authenticate', 'Bearer');
  void reply.code(ERROR_STATUS[code]).send(body);
}

export function handleError(error: FastifyError, request: FastifyRequest, reply: FastifyReply): void {
  const [code, message] = classify(error);
  if (code === 'internal') request.log.error({ err: error, route: request.routeOptions.url }, 'request failed');
  sendError(reply, code, message);
}

export function classify(error: FastifyError | Refusal): [ErrorCode, string] {
  if (error instanceof Refusal) return [error.code, error.message];
  if (error.validation) return ['invalid', describeFields(error.validation, error.validationContext ?? 'request')];
  const status = error.statusCode ?? 500;
  if (status === 413) return ['too-large', `The request body must be at most ${LIMITS.bodyBytes} bytes`];
  if (status === 415) return ['unsupported-type', 'The request body must be sent as application/json'];
  if (status < 500) return ['invalid', shorten(error.message)];
  return ['internal', 'The server failed to answer; its log says why'];
}

function describeFields(problems: readonly FastifySchemaValidationError[], whole: string): string {
  const causes = new Map<string, string>();
  for (const problem of problems) {
    const field = problem.instancePath.slice(1).replace('/', '.') || whole;
    // A bad key of a map has its cause one level down.
    const [inner] = (problem.params.issues ?? []) as { message: string }[];
    if (!causes.has(field)) causes.set(field, inner?.message ?? problem.message ?? 'is not valid');
    if (causes.size === MOST_FIELDS_NAMED) break;
  }
  return [...causes].map(([field, cause]) => `${shorten(field)}: ${shorten(cause)}`).join('; ');
}

function shorten(text: string): string {
  return text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}...` : text;
}

import type { FastifyRequest } from 'fastify';
import { Refusal, type Caller, type UserService } from '../../runtime/callers.js';

const verdicts = new WeakMap<FastifyRequest, Promise<Caller | Refusal>>();

export function tokenOf({ headers }: Pick<FastifyRequest, 'headers'>): string | undefined {
  return /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
}

/** Who the request's token stands for, or why it stands for nobody. A back end is asked once for each request. */
export function authenticate(request: FastifyRequest, users: UserService): Promise<Caller | Refusal> {
  const verdict = verdicts.get(request) ?? authenticateAnew(request, users);
  verdicts.set(request, verdict);
  return verdict;
}

/** For an answer that may outlast its token. */
export async function authenticateAnew(request: FastifyRequest, users: UserService): Promise<Caller | Refusal> {
  const token = tokenOf(request);
  if (token === undefined) return new Refusal('unauthorized', 'Send a token as "Authorization: Bearer TOKEN"');
  try {
    const caller = await users.authenticate(token, request.socket.remoteAddress);
    return caller ?? new Refusal('unauthorized', users.unknownToken ?? 'The server does not know this token');
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

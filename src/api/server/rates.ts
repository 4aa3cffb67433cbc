import rateLimit, { normalizeIP } from '@fastify/rate-limit';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Refusal } from '../../runtime/callers.js';
import { authenticate } from '../native/authentication.js';
import type { Services } from '../native/context.js';
import { LIMITS } from '../native/limits.js';

/** Counts a request against its client. Resolves to the cause if it is one too many. */
export type Throttle = (request: FastifyRequest, reply: FastifyReply) => Promise<string | undefined>;

/** A client is the user of a token, or else an address, so that a stranger's flood costs no user their share. */
export async function createThrottle(app: FastifyInstance, { runtime, users }: Services): Promise<Throttle> {
  await app.register(rateLimit, { global: false });
  const count = app.createRateLimit({
    timeWindow: 1000,
    max: () => runtime.settings.requestsPerSecond,
    async keyGenerator(request) {
      const caller = await authenticate(request, users);
      return caller instanceof Refusal ? normalizeIP(request.socket.remoteAddress ?? '::') : `user ${caller.user}`;
    },
  });
  const open = new OpenCounts();

  return async (request, reply) => {
    const rate = await count(request);
    if (!rate.isAllowed && rate.isExceeded) {
      reply.header('retry-after', 1);
      return `A client may send ${rate.max} requests a second (allot.api.requestsPerSecond)`;
    }
    if (open.of(rate.key) >= LIMITS.openRequests) return `A client may have ${LIMITS.openRequests} requests open`;
    if (reply.raw.closed) return undefined;
    open.add(rate.key, 1);
    reply.raw.once('close', () => open.add(rate.key, -1));
    return undefined;
  };
}

class OpenCounts {
  readonly #counts = new Map<string, number>();

  of(client: string): number {
    return this.#counts.get(client) ?? 0;
  }

  add(client: string, change: number): void {
    const count = this.of(client) + change;
    if (count === 0) this.#counts.delete(client);
    else this.#counts.set(client, count);
  }
}

// Who may read and write YARN's APIs.
import type { FastifyError, FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Refusal, type Caller } from '../../runtime/callers.js';
import { authenticate } from '../native/authentication.js';
import { classify } from '../native/errors.js';
import { ERROR_STATUS, type ErrorCode } from '../native/schemas/common.js';
import { queryOf, sendFailure, type TimelineOptions, type Visitor } from '../timeline/index.js';
import { allowOrigins } from './cors.js';
import type { Guards } from './guards.js';

/** Hadoop's client names its user on an OPTIONS request, and expects this cookie to stand for that afterwards. */
const COOKIE = 'hadoop.auth';
const IN_COOKIES = /(?:^|;\s*)hadoop\.auth="?(u=[^";]*)/;

export function refuseAsHadoop(reply: FastifyReply, code: ErrorCode, message: string): FastifyReply {
  return sendFailure(reply, ERROR_STATUS[code], message);
}

/** Reads are guarded as YuniKorn's routes are. A put always needs a caller. */
export function guardTimeline(
  scope: FastifyInstance,
  { exposure, throttle, users, privacy, requests }: Guards,
  trustsUserName: boolean,
): Pick<TimelineOptions, 'visitorOf' | 'explain'> {
  const visitors = new WeakMap<FastifyRequest, Visitor>();

  async function callerOf(request: FastifyRequest): Promise<Caller | undefined> {
    const isRead = request.method === 'GET' || request.method === 'OPTIONS';
    if (request.headers.authorization === undefined) {
      const user = trustsUserName ? claimedUser(request) : undefined;
      if (user !== undefined) return { user, isOwner: false };
      if (isRead && exposure.isOpenToRead) return undefined;
      const advice = trustsUserName ? 'or user.name' : 'since user.name counts only under --timeline-trust-user-name';
      if (!isRead) throw new Refusal('forbidden', `To publish, send "Authorization: Bearer TOKEN", ${advice}`);
    }
    const caller = await authenticate(request, users);
    if (caller instanceof Refusal) throw caller;
    return caller;
  }

  allowOrigins(scope, {
    origins: exposure.corsOrigins,
    needsToken: !exposure.isOpenToRead,
    methodsOf: () => 'GET, OPTIONS',
  });
  scope.addHook('onRequest', async (request, reply) => {
    reply.header('cache-control', 'no-store');
    const foreign = exposure.refusalOfHost(request.headers.host);
    if (foreign !== undefined) throw new Refusal('forbidden', foreign);
    const excess = await throttle(request, reply);
    if (excess !== undefined) throw new Refusal('too-many-requests', excess);
    const caller = await callerOf(request);
    if (request.method === 'OPTIONS') return answerHandshake(reply, trustsUserName ? claimedUser(request) : undefined);
    if (caller !== undefined) requests.attribute(reply.raw, caller.user);
    const requireAccessToJobs = async (): Promise<void> => {
      // A caller who is believed without a token could give any name, so there is nothing to hide from them.
      const hasToken = caller !== undefined && request.headers.authorization !== undefined;
      if (hasToken && !exposure.isOpenToRead) await privacy?.requireAccessToAll(caller);
    };
    visitors.set(request, { user: caller?.user, requireAccessToJobs });
    return undefined;
  });

  return {
    visitorOf(request) {
      const visitor = visitors.get(request);
      if (visitor === undefined) throw new Error('a request has passed by the guard');
      return visitor;
    },
    explain(error: FastifyError) {
      const [code, message] = classify(error);
      return [ERROR_STATUS[code], message];
    },
  };
}

function claimedUser({ url, headers }: FastifyRequest): string | undefined {
  const inCookie = new URLSearchParams(IN_COOKIES.exec(headers.cookie ?? '')?.[1]).get('u');
  return queryOf(url).get('user.name') || inCookie || undefined;
}

/** The cookie is not signed, since it proves no more than the name that it repeats. */
function answerHandshake(reply: FastifyReply, user: string | undefined): FastifyReply {
  const value = user === undefined ? undefined : new URLSearchParams({ u: user }).toString();
  if (value !== undefined) reply.header('set-cookie', `${COOKIE}="${value}"; Path=/ws; HttpOnly; SameSite=Strict`);
  return reply.header('allow', 'GET, OPTIONS, POST, PUT').send();
}

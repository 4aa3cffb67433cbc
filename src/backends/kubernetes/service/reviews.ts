// Asks the API server whose a token is, and what they may read. Anyone can make Allot ask, so the asking is bounded.
import { createHash } from 'node:crypto';
import type { V1SubjectAccessReview, V1TokenReview, V1UserInfo } from '@kubernetes/client-node';
import { LruMap } from 'toad-cache';
import { Refusal, type Caller } from '../../../runtime/callers.js';
import { hasStatus, messageOf, pause, resourcePath, type Client } from '../client/index.js';
import { ReviewQueue } from './review-queue.js';

interface Identity extends Caller {
  readonly info: V1UserInfo;
  /** The same for all tokens that have the same rights. */
  readonly digest: string;
}

/** A token made for this audience is good at Allot and nowhere else. */
const AUDIENCE = 'allot';
const ANSWER_KEPT_MS = 30_000;
const KEPT = { tokens: 10_000, rights: 100_000 };
/** With four at once, strangers get at most 40 reviews a second between them. */
const REST_AFTER_BAD_TOKEN_MS = 100;
const TIMEOUT_MS = 15_000;

export class Reviews {
  readonly #client: Client;
  readonly #creationOf: (namespace: string) => number | undefined;
  readonly #tokens = new LruMap<Promise<Identity | undefined>>(KEPT.tokens, ANSWER_KEPT_MS);
  readonly #rights = new LruMap<Promise<boolean>>(KEPT.rights, ANSWER_KEPT_MS);
  /** Tokens that were good when last reviewed. A flood of others neither pushes them out nor holds them up. */
  readonly #familiar = new LruMap<string>(KEPT.tokens);
  readonly #strangers = new ReviewQueue({ atOnce: 4, perClient: 32, inAll: 256 });
  readonly #users = new ReviewQueue({ atOnce: 8, perClient: 256, inAll: 4096 });

  constructor(client: Client, creationOf: (namespace: string) => number | undefined) {
    this.#creationOf = creationOf;
    this.#client = client;
  }

  authenticate(token: string, address = ''): Promise<Caller | undefined> {
    const key = digestOf(token);
    const user = this.#familiar.get(key);
    const review = async (): Promise<Identity | undefined> => {
      const identity = await this.#identify(token);
      if (identity !== undefined) this.#familiar.set(key, identity.user);
      else {
        this.#familiar.delete(key);
        await pause(REST_AFTER_BAD_TOKEN_MS);
      }
      return identity;
    };
    return remember(this.#tokens, key, () =>
      user === undefined ? this.#strangers.run(address, review) : this.#users.run(user, review),
    );
  }

  /** Without a namespace, in all of them. */
  mayListPods(caller: Caller, namespace?: string): Promise<boolean> {
    const resourceAttributes = { verb: 'list', group: '', resource: 'pods', namespace };
    return this.#may(caller, { resourceAttributes }, this.#creationOf(namespace ?? ''));
  }

  /** Kubernetes' own components ask a scraper for this right, so most installations of Prometheus have it. */
  async requireAccessToMetrics(caller: Caller): Promise<void> {
    if (await this.#may(caller, { nonResourceAttributes: { verb: 'get', path: '/metrics' } })) return;
    if (await this.mayListPods(caller)) return;
    const rights = 'to get the non-resource URL /metrics, or to list pods in all namespaces';
    throw new Refusal('forbidden', `This needs the right ${rights}, which ${caller.user} lacks`);
  }

  /** `createdAt` keeps an answer about a namespace from being used for a later one with the same name. */
  #may(caller: Caller, action: object, createdAt = 0): Promise<boolean> {
    const { user, info, digest } = caller as Identity;
    const spec = { user, uid: info.uid, groups: info.groups, extra: info.extra, ...action };
    return remember(this.#rights, `${digest} ${createdAt} ${JSON.stringify(action)}`, async () => {
      const ask = (): Promise<V1SubjectAccessReview> => this.#post('authorization', 'subjectaccessreviews', spec);
      return (await this.#users.run(user, ask)).status?.allowed === true;
    });
  }

  async #identify(token: string): Promise<Identity | undefined> {
    const audiences = claimsAudience(token) ? [AUDIENCE] : undefined;
    const { status } = await this.#post<V1TokenReview>('authentication', 'tokenreviews', { token, audiences });
    const info = status?.user;
    if (status?.authenticated !== true || !info?.username) return undefined;
    return { user: info.username, isOwner: false, info, digest: digestOf(JSON.stringify(info)) };
  }

  async #post<Review>(group: string, plural: string, spec: object): Promise<Review> {
    const path = resourcePath(`${group}.k8s.io/v1`, plural);
    try {
      // Binds go first.
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      return await this.#client.request<Review>({ method: 'POST', path, body: { spec }, urgency: 'condition', signal });
    } catch (error) {
      const cause = hasStatus(error, 403) ? `its account may not create ${plural}` : messageOf(error);
      throw new Refusal('unavailable', `Allot cannot ask Kubernetes who you are and what you may see: ${cause}`);
    }
  }
}

/** Those who ask meanwhile share the one review. A failure is not kept. */
function remember<Answer>(cache: LruMap<Promise<Answer>>, key: string, ask: () => Promise<Answer>): Promise<Answer> {
  const known = cache.get(key);
  if (known !== undefined) return known;
  const answer = ask();
  cache.set(key, answer);
  answer.catch(() => cache.delete(key));
  return answer;
}

const digestOf = (text: string): string => createHash('sha256').update(text).digest('base64');

/** The claim is not trusted: it only chooses which audience the API server is asked to check. */
function claimsAudience(token: string): boolean {
  try {
    const { aud } = JSON.parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString()) as { aud?: unknown };
    return Array.isArray(aud) && aud.includes(AUDIENCE);
  } catch {
    return false;
  }
}

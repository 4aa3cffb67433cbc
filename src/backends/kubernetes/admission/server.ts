import type { AddressInfo } from 'node:net';
import { fastify } from 'fastify';
import type { Logger } from 'pino';
import { z } from 'zod';
import { messageOf } from '../../../runtime/errors.js';
import { Refusal } from '../../../runtime/callers.js';
import type { KeyPair } from './certificates.js';
import { admissionReview, answerTo, type AdmissionRequest, type Verdict } from './review.js';

export type Judge = (request: AdmissionRequest) => Verdict | Promise<Verdict>;

export interface WebhookServer {
  readonly port: number;
  /** Until this is first called, no handshake succeeds. */
  present(certificate: KeyPair): void;
  close(): Promise<void>;
}

/** An update carries two objects of up to 1.5 MiB, and JSON may spend six bytes on a character such as `<`. */
const MAX_REVIEW_BYTES = 20 * 2 ** 20;
/** Longer than the API server keeps an idle connection. If both ends closed one at once, a pod would pass unseen. */
const KEEP_ALIVE_MS = 120_000;
const REQUEST_TIMEOUT_MS = 30_000;

export async function serveWebhooks(
  address: { readonly host: string; readonly port: number },
  judges: Readonly<Record<string, Judge>>,
  logger: Logger,
): Promise<WebhookServer> {
  const app = fastify({
    https: { handshakeTimeout: REQUEST_TIMEOUT_MS },
    bodyLimit: MAX_REVIEW_BYTES,
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: REQUEST_TIMEOUT_MS,
    // A refusal would let the object pass unchecked, and its author chooses some of its keys.
    onProtoPoisoning: 'ignore',
    onConstructorPoisoning: 'ignore',
    return503OnClosing: false,
    forceCloseConnections: true,
  });
  app.get('/health', () => 'ok');
  for (const [path, judge] of Object.entries(judges)) {
    app.post(`/${path}`, async ({ body }, reply) => {
      const review = admissionReview.safeParse(body);
      if (!review.success) {
        const fault = z.prettifyError(new z.ZodError(review.error.issues.slice(0, 1)));
        return reply.code(400).send({ message: `This is not an AdmissionReview: ${fault}` });
      }
      const { request } = review.data;
      try {
        return answerTo(request, await judge(request));
      } catch (error) {
        logger.warn({ path, cause: messageOf(error) }, 'cannot check an object');
        // The webhook's failurePolicy decides what becomes of it.
        return reply.code(500).send({ message: 'Allot could not check this object; its log says why' });
      }
    });
  }
  await app.listen(address).catch((error: unknown) => {
    const where = `port ${address.port} of ${address.host}`;
    throw new Refusal('unavailable', `The webhook cannot listen on ${where} (${messageOf(error)}); see --webhook-port`);
  });
  return {
    port: (app.server.address() as AddressInfo).port,
    present: (certificate) => app.server.setSecureContext(certificate),
    close: () => app.close(),
  };
}

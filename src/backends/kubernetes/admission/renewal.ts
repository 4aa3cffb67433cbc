import { follow, messageOf, resourcePath } from '../client/index.js';
import { chooseSigner, issueCertificate } from './certificates.js';
import { registerWebhooks, storeAuthorities, WEBHOOK_NAME, type Registrant } from './registration.js';
import type { Peer } from './resize.js';
import type { WebhookServer } from './server.js';

export interface Registration {
  /** Checks now, and not at the next minute. */
  readonly refresh: () => void;
  peer(): Peer;
  close(): void;
}

const CHECK_EVERY_MS = 60_000;

/**
 * Keeps the Secret, the webhook configurations and the server's certificate in step, until closed. Only a failure of
 * the first round is thrown; a later one is logged, and the next round tries again.
 */
export async function keepRegistered(registrant: Registrant, server: WebhookServer): Promise<Registration> {
  const { client, namespace, port, logger } = registrant;
  const servername = `${WEBHOOK_NAME}.${namespace}.svc`;
  let ca = '';
  let signerInUse: string | undefined;
  let isClosed = false;

  async function round(): Promise<void> {
    const authorities = await storeAuthorities(registrant);
    const signer = chooseSigner(authorities, Date.now());
    if (signer.cert !== signerInUse) {
      server.present(await issueCertificate(signer, servername));
      signerInUse = signer.cert;
    }
    ca = authorities.map(({ cert }) => cert).join('\n');
    await registerWebhooks(registrant, ca);
  }

  let rounds = round();
  await rounds;
  let isDue = false;
  function again(): void {
    if (isDue) return;
    isDue = true;
    rounds = rounds
      .then(() => {
        isDue = false;
        return isClosed ? undefined : round();
      })
      .catch((error: unknown) => {
        if (!isClosed) logger.warn({ cause: messageOf(error) }, 'cannot keep the webhooks registered; trying again');
      });
  }

  const timer = setInterval(again, CHECK_EVERY_MS).unref();
  const secret = follow(client, {
    path: resourcePath('v1', 'secrets', namespace),
    query: { fieldSelector: `metadata.name=${WEBHOOK_NAME}` },
    keep: () => true,
    changed: again,
  });
  return {
    refresh: again,
    peer: () => ({ port, servername, ca }),
    close() {
      isClosed = true;
      clearInterval(timer);
      secret.close();
    },
  };
}

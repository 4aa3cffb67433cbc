// The API's certificate, where the site brings none. The replicas share one authority, and each signs its own key.
import type { Logger } from 'pino';
import { Refusal } from '../../runtime/callers.js';
import { createAuthority, isSound, issueCertificate, type KeyPair } from './admission/certificates.js';
import { connect, messageOf, resourcePath, type Client } from './client/index.js';
import { revise } from './client/revise.js';

export interface IssuerOptions {
  readonly kubeconfig: string | undefined;
  readonly namespace: string;
  /** The host names and addresses that the certificate is good for. */
  readonly names: readonly string[];
  readonly logger: Logger;
}

export interface Issuer {
  /** The same certificate, until it is a month old or the authority has changed. */
  current(): Promise<KeyPair>;
  close(): void;
}

interface WithData {
  readonly data?: Readonly<Record<string, string>>;
}

/** Of the Secret that holds the authority, and of the ConfigMap that publishes it. The chart makes both, empty. */
const NAME = 'allot-ca';
const DAY_MS = 86_400_000;
/** Users keep copies of the authority, which nothing could renew for them. */
const AUTHORITY_LIFE_MS = 100 * 365 * DAY_MS;
const CERTIFICATE_LIFE_MS = 90 * DAY_MS;
const RENEW_AFTER_MS = 30 * DAY_MS;

export async function openIssuer({ kubeconfig, namespace, names, logger }: IssuerOptions): Promise<Issuer> {
  // A client of its own, since a shadow's refuses every write.
  const client = await connect({ kubeconfig, logger });
  let issued: { pair: KeyPair; by: string; at: number } | undefined;
  return {
    async current() {
      const authority = await storeAuthority(client, namespace, logger).catch((error: unknown) => {
        const place = `the Secret and the ConfigMap ${namespace}/${NAME}, which the Helm chart makes`;
        throw new Refusal('unavailable', `Cannot keep the certificate authority in ${place}: ${messageOf(error)}`);
      });
      if (issued?.by !== authority.cert || Date.now() - issued.at >= RENEW_AFTER_MS) {
        const pair = await issueCertificate(authority, names, CERTIFICATE_LIFE_MS);
        issued = { pair, by: authority.cert, at: Date.now() };
      }
      return issued.pair;
    },
    close: () => client.close(),
  };
}

async function storeAuthority(client: Client, namespace: string, logger: Logger): Promise<KeyPair> {
  const heldIn = ({ data = {} }: WithData): KeyPair => ({
    cert: atob(data['ca.crt'] ?? ''),
    key: atob(data['ca.key'] ?? ''),
  });
  const pathOf = (plural: string): string => resourcePath('v1', plural, namespace, NAME);
  const { stored, wasWritten } = await revise<WithData>(client, pathOf('secrets'), async (secret) => {
    if (isSound(heldIn(secret), Date.now())) return secret;
    const { cert, key } = await createAuthority(Date.now(), AUTHORITY_LIFE_MS, 'Allot CA');
    return { ...secret, data: { 'ca.crt': btoa(cert), 'ca.key': btoa(key) } };
  });
  if (wasWritten)
    logger.info({ configMap: NAME }, "a new authority signs the API's certificate; clients must fetch it");
  const authority = heldIn(stored);
  await revise<WithData>(client, pathOf('configmaps'), (found) => ({ ...found, data: { 'ca.crt': authority.cert } }));
  return authority;
}

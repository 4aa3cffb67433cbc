// Two self-made authorities that expire a year apart, so that one can be replaced while the other signs.
import { createPrivateKey, KeyObject, randomUUID, webcrypto, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';

/** In PEM. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;
const YEAR_MS = 365 * DAY_MS;
const LEAST_LIFE_MS = 90 * DAY_MS;
/** Certificates start this early, for clocks that differ. */
const BACKDATING_MS = 60 * MINUTE_MS;
/** By then every API server has been told of a new authority. */
const SETTLING_MS = 10 * MINUTE_MS;
const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

const endOf = ({ cert }: KeyPair): number => Date.parse(new X509Certificate(cert).validTo);
const startOf = ({ cert }: KeyPair): number => Date.parse(new X509Certificate(cert).validFrom);

/** Keeps those that are sound and have 90 days left, and puts new ones in place of the others. */
export async function renewAuthorities(held: readonly KeyPair[], now: number): Promise<KeyPair[]> {
  const renewed: KeyPair[] = [];
  const kept = held.filter((each) => isSound(each, now));
  for (const authority of held) {
    const outlastsTheOther = kept.length > 0 || renewed.length > 0;
    const lifeMs = outlastsTheOther ? 2 * YEAR_MS : YEAR_MS;
    renewed.push(kept.includes(authority) ? authority : await createAuthority(now, lifeMs));
  }
  return renewed;
}

/** The one that lasts longest, since the other is the next to be replaced; but not one that is too new to be known. */
export function chooseSigner(authorities: readonly KeyPair[], now: number): KeyPair {
  const newness = (each: KeyPair): number => Math.max(0, startOf(each) + BACKDATING_MS + SETTLING_MS - now);
  return authorities.reduce((best, each) =>
    (newness(best) - newness(each) || endOf(each) - endOf(best)) > 0 ? each : best,
  );
}

export async function createAuthority(now: number, lifeMs: number, name = 'Allot webhook CA'): Promise<KeyPair> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const cert = await x509.X509CertificateGenerator.createSelfSigned({
    name: `CN=${name} ${randomUUID()}`,
    notBefore: new Date(now - BACKDATING_MS),
    notAfter: new Date(now + lifeMs),
    signingAlgorithm: ALGORITHM,
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return inPem(cert, keys.privateKey);
}

/** A server's certificate, which lasts as long as its authority unless given a life. Its key is never stored. */
export async function issueCertificate(
  authority: KeyPair,
  names: string | readonly string[],
  lifeMs?: number,
): Promise<KeyPair> {
  const issuer = new x509.X509Certificate(authority.cert);
  const issuerKey = createPrivateKey(authority.key).export({ type: 'pkcs8', format: 'der' });
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const cert = await x509.X509CertificateGenerator.create({
    subject: 'CN=Allot',
    issuer: issuer.subjectName,
    notBefore: new Date(Date.now() - BACKDATING_MS),
    notAfter: lifeMs === undefined ? issuer.notAfter : new Date(Date.now() + lifeMs),
    signingAlgorithm: ALGORITHM,
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey('pkcs8', issuerKey, ALGORITHM, false, ['sign']),
    extensions: [
      new x509.SubjectAlternativeNameExtension(
        [names].flat().map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value })),
      ),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    ],
  });
  return inPem(cert, keys.privateKey);
}

export function isSound(authority: KeyPair, now: number): boolean {
  try {
    const [cert, key] = [new X509Certificate(authority.cert), createPrivateKey(authority.key)];
    const isUsable = cert.ca && cert.checkPrivateKey(key) && key.asymmetricKeyDetails?.namedCurve === 'prime256v1';
    return isUsable && startOf(authority) <= now && endOf(authority) - now >= LEAST_LIFE_MS;
  } catch {
    return false;
  }
}

function inPem(cert: x509.X509Certificate, key: webcrypto.CryptoKey): KeyPair {
  const pem = KeyObject.from(key).export({ type: 'pkcs8', format: 'pem' });
  return { cert: `${cert.toString('pem')}\n`, key: pem.toString() };
}

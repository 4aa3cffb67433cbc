import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { Logger } from 'pino';
import type { TlsIdentity } from '../../api/server/index.js';
import { messageOf } from '../../runtime/errors.js';
import { isRegularFile } from '../../runtime/path-watcher.js';
import { certificateFileOf } from '../client/connect.js';
import { Failure } from '../failure.js';

export interface TlsFiles {
  readonly cert: string;
  readonly key: string;
}

/** Where a server's certificate comes from, at its start and after each renewal. */
export interface CertificateSource {
  readonly first: TlsIdentity;
  readonly checkEveryMs: number;
  current(): TlsIdentity | Promise<TlsIdentity>;
}

const CHECK_FILES_EVERY_MS = 2000;
const REPEAT_WARNING_MS = 3_600_000;
/** Renewals usually come with a third of a certificate's life left. */
const WARN_WITH_LIFE_LEFT = 0.1;

export async function certificateInFiles(files: TlsFiles): Promise<CertificateSource> {
  const first = loadIdentity(files);
  // A pipe can be read only once.
  const canReload = (await isRegularFile(files.cert)) && (await isRegularFile(files.key));
  return { first, checkEveryMs: CHECK_FILES_EVERY_MS, current: () => (canReload ? loadIdentity(files) : first) };
}

/** Calls `present` with each new certificate. One that cannot be used is logged, and the last good one stays. */
export function followRenewals(
  source: CertificateSource,
  present: (renewed: TlsIdentity) => void,
  logger: Logger,
): { close(): void } {
  let inUse = source.first;
  const warnedAt = new Map<string, number>();
  function warn(details: object, message: string): void {
    if (Date.now() - (warnedAt.get(message) ?? 0) < REPEAT_WARNING_MS) return;
    warnedAt.set(message, Date.now());
    logger.warn(details, message);
  }
  async function check(): Promise<void> {
    try {
      const current = await source.current();
      if (current.cert !== inUse.cert) {
        present(current);
        inUse = current;
        logger.info('the TLS certificate is renewed');
      }
    } catch (error) {
      warn({ cause: messageOf(error) }, 'cannot renew the TLS certificate; the last good one stays');
    }
    const { validFrom, validTo } = new X509Certificate(inUse.cert);
    const [start, end] = [Date.parse(validFrom), Date.parse(validTo)];
    if (end - Date.now() < (end - start) * WARN_WITH_LIFE_LEFT) warn({ validTo }, 'the TLS certificate needs renewal');
    timer.refresh();
  }
  const timer = setTimeout(() => void check(), source.checkEveryMs).unref();
  return { close: () => clearTimeout(timer) };
}

function loadIdentity(files: TlsFiles): TlsIdentity {
  const [cert, certificate] = read('--tls-cert', files.cert, 'a certificate', (pem) => new X509Certificate(pem));
  const [key, privateKey] = read('--tls-key', files.key, 'a private key with no passphrase', createPrivateKey);
  if (!certificate.checkPrivateKey(privateKey)) throw new Failure(`${files.key} is not the key of ${files.cert}`);
  if (Date.parse(certificate.validTo) < Date.now())
    throw new Failure(`${files.cert} expired on ${certificate.validTo}`);
  return { cert, key };
}

/** Leaves the certificate beside the token, where the owner's commands trust it. Its file may hold the key too. */
export function publishCertificate(dataDir: string, identity: TlsIdentity | undefined): void {
  const path = certificateFileOf(dataDir);
  rmSync(path, { force: true });
  if (identity) writeFileSync(path, new X509Certificate(identity.cert).toString(), { mode: 0o600, flag: 'wx' });
}

function read<Parsed>(flag: string, file: string, what: string, parse: (pem: string) => Parsed): [string, Parsed] {
  const pem = readFileSync(file, 'utf8');
  try {
    return [pem, parse(pem)];
  } catch {
    throw new Failure(`${flag} takes ${what}, in PEM; ${file} holds none`);
  }
}

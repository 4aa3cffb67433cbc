import { X509Certificate } from 'node:crypto';
import { isLoopback } from './loopback.js';

/** Who can reach a server, and so what it asks of them. */
export interface Exposure {
  /** Why a request with this Host header is refused, if it is. */
  refusalOfHost(header: string | undefined): string | undefined;
  /** Whether YuniKorn's routes may be read without a token. */
  readonly isOpenToRead: boolean;
  /** The origins of the web pages that may read them. */
  readonly corsOrigins: readonly string[];
}

export interface ExposureOptions {
  /** What `host` resolves to. It is the listening address that counts, since a proxy's clients all seem local. */
  readonly address: string;
  readonly host: string;
  readonly anonymousRead: boolean;
  readonly corsOrigins: readonly string[];
  readonly certificate: string | undefined;
}

export function exposureOf({ address, host, anonymousRead, corsOrigins, certificate }: ExposureOptions): Exposure {
  const readers = { isOpenToRead: anonymousRead, corsOrigins };
  if (!isLoopback(address)) return { ...readers, refusalOfHost: () => undefined };
  const certified = certificate === undefined ? undefined : new X509Certificate(certificate);
  // Against DNS rebinding: a web page can point its own name at 127.0.0.1, but cannot make the browser send one of
  // these as the Host.
  const isOwnName = (name: string): boolean =>
    isLoopback(name) ||
    /(^|\.)localhost$/.test(name) ||
    name === host.toLowerCase() ||
    certified?.checkHost(name) !== undefined;
  return {
    ...readers,
    refusalOfHost(header = 'localhost') {
      const [, bracketed, plain] = /^(?:\[([\da-f:.]+)\]|([\w.-]+?)\.?)(?::\d*)?$/.exec(header.toLowerCase()) ?? [];
      const name = bracketed ?? plain;
      if (name !== undefined && isOwnName(name)) return undefined;
      return 'The Host header must be localhost or a loopback address, since this server listens on loopback';
    },
  };
}

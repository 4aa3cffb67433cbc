// The Lease object. Its times are for people to read: no decision rests on two machines' clocks agreeing.
import type { Contact } from '../../../runtime/replica.js';
import { hasStatus, resourcePath, type ApiRequest, type Client } from '../client/index.js';

export interface Lease {
  readonly metadata: {
    readonly name: string;
    readonly resourceVersion?: string;
    readonly annotations?: Readonly<Record<string, string | undefined>>;
  };
  readonly spec?: {
    readonly holderIdentity?: string;
    readonly leaseDurationSeconds?: number;
    readonly leaseTransitions?: number;
    readonly acquireTime?: string;
    readonly renewTime?: string;
  };
}

const URL_KEY = 'allot.leader.url';
const FINGERPRINT_KEY = 'allot.leader.fingerprint';
const TIMEOUT_MS = 4000;

export function contactIn({ metadata: { annotations = {} } }: Lease): Contact | undefined {
  const url = annotations[URL_KEY];
  return url !== undefined && URL.canParse(url) ? { url, fingerprint: annotations[FINGERPRINT_KEY] } : undefined;
}

/** Every write names the version that it follows, so of two replicas that write at once, one gets 409. */
export class LeaseRecord {
  constructor(
    private readonly client: Client,
    private readonly namespace: string,
    private readonly name: string,
  ) {}

  read(): Promise<Lease | undefined> {
    return this.#call({}, this.name).catch((error: unknown) => {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    });
  }

  hold(last: Lease | undefined, holder: string, durationMs: number, contact: Contact | undefined): Promise<Lease> {
    // The server wants six fractional digits.
    const now = new Date().toISOString().replace('Z', '000Z');
    const taken = {
      holderIdentity: holder,
      acquireTime: now,
      leaseTransitions: (last?.spec?.leaseTransitions ?? -1) + 1,
    };
    const spec = { ...last?.spec, ...(last?.spec?.holderIdentity !== holder && taken) };
    return this.#write(last, { ...spec, renewTime: now, leaseDurationSeconds: Math.ceil(durationMs / 1000) }, contact);
  }

  release(last: Lease): Promise<Lease> {
    return this.#write(last, { ...last.spec, holderIdentity: '' }, undefined);
  }

  #write(last: Lease | undefined, spec: Lease['spec'], contact: Contact | undefined): Promise<Lease> {
    const annotations = {
      ...last?.metadata.annotations,
      [URL_KEY]: contact?.url,
      [FINGERPRINT_KEY]: contact?.fingerprint,
    };
    const body = { metadata: { ...last?.metadata, name: this.name, annotations }, spec };
    return last ? this.#call({ method: 'PUT', body }, this.name) : this.#call({ method: 'POST', body });
  }

  #call(request: Partial<ApiRequest>, name?: string): Promise<Lease> {
    const path = resourcePath('coordination.k8s.io/v1', 'leases', this.namespace, name);
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    return this.client.request({ ...request, path, signal, urgency: 'lease', ungated: true });
  }
}

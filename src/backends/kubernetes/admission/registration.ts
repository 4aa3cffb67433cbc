// The objects through which the API server finds and trusts the webhooks. The chart makes them empty, and owns them.
import type { Logger } from 'pino';
import { resourcePath, type Client } from '../client/index.js';
import { revise } from '../client/revise.js';
import { renewAuthorities, type KeyPair } from './certificates.js';

/** Of the Service and of the Secret. */
export const WEBHOOK_NAME = 'allot-webhook';

export interface Registrant {
  readonly client: Client;
  readonly namespace: string;
  /** Of the Service. */
  readonly port: number;
  readonly logger: Logger;
}

interface Secret {
  readonly data?: Readonly<Record<string, string>>;
}

interface WebhookConfiguration {
  readonly webhooks?: readonly { readonly name: string }[];
}

const REGISTRATION = 'admissionregistration.k8s.io/v1';
const SLOTS = [1, 2];

const onWrites = (group: string, resources: string[]): object => ({
  operations: ['CREATE', 'UPDATE'],
  apiGroups: [group],
  apiVersions: ['v1'],
  resources,
  scope: 'Namespaced',
});

/** Resolves to the authorities that the Secret holds, once they are fit for use. */
export async function storeAuthorities({ client, namespace, logger }: Registrant): Promise<KeyPair[]> {
  const heldIn = ({ data = {} }: Secret): KeyPair[] => {
    const text = (key: string): string => Buffer.from(data[key] ?? '', 'base64').toString();
    return SLOTS.map((slot) => ({ cert: text(`cacert${slot}.pem`), key: text(`cakey${slot}.pem`) }));
  };
  const path = resourcePath('v1', 'secrets', namespace, WEBHOOK_NAME);
  const { stored, wasWritten } = await revise<Secret>(client, path, async (secret) => {
    const entries = (await renewAuthorities(heldIn(secret), Date.now())).flatMap(({ cert, key }, index) => [
      [`cacert${index + 1}.pem`, btoa(cert)] as const,
      [`cakey${index + 1}.pem`, btoa(key)] as const,
    ]);
    return { ...secret, data: { ...secret.data, ...Object.fromEntries(entries) } };
  });
  if (wasWritten) logger.info({ secret: WEBHOOK_NAME }, "the webhook's certificate authorities are renewed");
  return heldIn(stored);
}

export async function registerWebhooks(registrant: Registrant, authorities: readonly KeyPair[]): Promise<void> {
  const { client, namespace, port } = registrant;
  const caBundle = btoa(authorities.map(({ cert }) => cert).join('\n'));
  async function register(resource: string, name: string, path: string, rules: object[], initial = {}): Promise<void> {
    const wanted = {
      name: `${path}.${WEBHOOK_NAME}.${namespace}.svc`,
      clientConfig: { service: { namespace, name: WEBHOOK_NAME, path: `/${path}`, port }, caBundle },
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      // Otherwise no pod could be made while Allot is down, not even Allot's own.
      failurePolicy: 'Ignore',
      rules,
    };
    // What others have added stays: some providers keep putting their own namespaceSelector back.
    await revise<WebhookConfiguration>(client, resourcePath(REGISTRATION, resource, undefined, name), (found) => {
      const existing = found.webhooks?.find((webhook) => webhook.name === wanted.name);
      return { ...found, webhooks: [{ ...(existing ?? initial), ...wanted }] };
    });
  }
  await register('mutatingwebhookconfigurations', 'allot-mutations', 'mutate', [
    onWrites('', ['pods']),
    onWrites('apps', ['deployments', 'replicasets', 'statefulsets', 'daemonsets']),
    onWrites('batch', ['jobs', 'cronjobs']),
  ]);
  await register(
    'validatingwebhookconfigurations',
    'allot-validations',
    'validate-conf',
    [onWrites('', ['configmaps'])],
    {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      timeoutSeconds: 25,
    },
  );
}

export async function warnOfYuniKornsWebhook({ client, logger }: Registrant): Promise<void> {
  const name = 'yunikorn-admission-controller-mutations';
  const path = resourcePath(REGISTRATION, 'mutatingwebhookconfigurations', undefined, name);
  if ((await client.request({ path }).catch(() => undefined)) === undefined) return;
  logger.warn(
    { name },
    "YuniKorn's webhook is still registered; delete it, or it may refuse the pods that Allot's has changed",
  );
}

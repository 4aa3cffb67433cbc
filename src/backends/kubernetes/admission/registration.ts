// The objects through which the API server finds and trusts the webhooks. The chart makes them empty, and owns them.
import type { Logger } from 'pino';
import { pause, resourcePath, type Client } from '../client/index.js';
import { revise } from '../client/revise.js';
import { GUARDED_SINCE, VALIDATIONS_NAME, type Metadata } from '../conventions/index.js';
import { renewAuthorities, type KeyPair } from './certificates.js';
import { POD_SOURCES, ruleFor, type Guard, type GuardName } from './guards.js';

/** Of the Service and of the Secret. */
export const WEBHOOK_NAME = 'allot-webhook';

export interface Registrant {
  readonly client: Client;
  readonly namespace: string;
  /** Of the Service. */
  readonly port: number;
  readonly logger: Logger;
  readonly guards: () => Record<GuardName, Guard>;
}

interface Secret {
  readonly data?: Readonly<Record<string, string>>;
}

interface Webhook {
  readonly name: string;
  readonly namespaceSelector?: object;
  readonly objectSelector?: object;
}

interface WebhookConfiguration {
  readonly metadata: Metadata;
  readonly webhooks?: readonly Partial<Webhook>[];
}

const REGISTRATION = 'admissionregistration.k8s.io/v1';
const SLOTS = [1, 2];
/** By then the API servers have heard of a change to a configuration. */
const SETTLING_MS = 250;
const LONGEST_WAIT_MS = 2000;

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

/** Resolves once the guards are in force. `ca` is in PEM. */
export async function registerWebhooks(registrant: Registrant, ca: string): Promise<void> {
  const { client, namespace, port } = registrant;
  const mutations = resourcePath(REGISTRATION, 'mutatingwebhookconfigurations', undefined, 'allot-mutations');
  const validations = resourcePath(REGISTRATION, 'validatingwebhookconfigurations', undefined, VALIDATIONS_NAME);
  const nameOf = (path: string): string => `${path}.${WEBHOOK_NAME}.${namespace}.svc`;
  const find = ({ webhooks }: WebhookConfiguration, path: string): Partial<Webhook> | undefined =>
    webhooks?.find(({ name }) => name === nameOf(path));
  /** What others have added stays: some providers keep putting their own namespaceSelector back. */
  const entry = (found: WebhookConfiguration, path: string, wanted: object, initial = {}): object => ({
    ...(find(found, path) ?? initial),
    name: nameOf(path),
    clientConfig: { service: { namespace, name: WEBHOOK_NAME, path: `/${path}`, port }, caBundle: btoa(ca) },
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    // Otherwise no pod could be made while Allot is down, not even Allot's own.
    failurePolicy: 'Ignore',
    ...wanted,
  });

  const { namespaceSelector = {}, objectSelector = {} } =
    find(await client.request({ path: mutations }), 'mutate') ?? {};
  const particulars: Partial<Record<string, object>> = {
    // A pod that an administrator's selector keeps from being routed must not be refused for that.
    routing: { namespaceSelector, objectSelector },
    resize: { sideEffects: 'NoneOnDryRun' },
  };
  await revise<WebhookConfiguration>(client, validations, (found) => {
    const guards = Object.entries(registrant.guards()).map(([path, { rules, condition }]) => {
      const matchConditions = [{ name: path, expression: condition }];
      return entry(found, path, { rules, matchConditions, failurePolicy: 'Fail', ...particulars[path] });
    });
    const configMaps = entry(
      found,
      'validate-conf',
      { rules: [ruleFor(['CREATE', 'UPDATE'], '', ['configmaps'])] },
      { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } }, timeoutSeconds: 25 },
    );
    return {
      ...(find(found, 'users') ? found : withGuardedSince(found, undefined)),
      webhooks: [configMaps, ...guards],
    };
  });
  // In a second write, so that the time follows the guards however long the first took. Pods' times are whole seconds.
  const { stored } = await revise<WebhookConfiguration>(client, validations, (found) => {
    const soon = new Date(1000 * Math.ceil((Date.now() + SETTLING_MS) / 1000)).toISOString();
    return withGuardedSince(found, found.metadata.annotations?.[GUARDED_SINCE] ?? soon);
  });
  // A name that was stamped before that time would not count.
  const waitMs = Date.parse(stored.metadata.annotations?.[GUARDED_SINCE] ?? '') - Date.now();
  if (waitMs > 0) await pause(Math.min(waitMs, LONGEST_WAIT_MS), client.closing);
  await revise<WebhookConfiguration>(client, mutations, (found) => ({
    ...found,
    webhooks: [entry(found, 'mutate', { rules: POD_SOURCES, reinvocationPolicy: 'IfNeeded' })],
  }));
}

function withGuardedSince(found: WebhookConfiguration, time: string | undefined): WebhookConfiguration {
  const annotations = { ...found.metadata.annotations, [GUARDED_SINCE]: time };
  return { ...found, metadata: { ...found.metadata, annotations } };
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

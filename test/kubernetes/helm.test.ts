// The real Helm installs the chart in a real API server. With no kubelet, its container is started by hand.
import { X509Certificate } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createAuthority, issueCertificate } from '../../src/backends/kubernetes/admission/certificates.js';
import { openIssuer } from '../../src/backends/kubernetes/serving-certificate.js';
import { needsPrograms } from '../support/programs.js';
import { needsPrometheus, scrape } from '../support/prometheus.js';
import { getOverTls, readSecret, startContainer } from './support/container.js';
import { helm, release } from './support/helm.js';
import { CHART, eventually, MAIN, node, pod, startKubelet, useCluster } from './support/index.js';

const cluster = useCluster({ users: { tenant: [] } });
const NAMESPACE = 'yunikorn';
const QUEUES =
  "partitions:\n  - name: default\n    queues: [{name: root, submitacl: '*', queues: [{name: default}, {name: kept}]}]\n";
const defaults = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'yunikorn-defaults', namespace: NAMESPACE } };
const KINDS = {
  v1: ['Service', 'Secret', 'ServiceAccount'],
  'apps/v1': ['Deployment'],
  'policy/v1': ['PodDisruptionBudget'],
  'rbac.authorization.k8s.io/v1': ['ClusterRole', 'ClusterRoleBinding', 'Role', 'RoleBinding'],
  'admissionregistration.k8s.io/v1': ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'],
};

async function installed() {
  const query = { labelSelector: 'app.kubernetes.io/name=allot' };
  const lists = Object.entries(KINDS).flatMap(([group, kinds]) =>
    kinds.map((kind) => cluster.list(group, kind, undefined, query)),
  );
  return (await Promise.all(lists)).flat().map(({ kind, metadata }) => `${kind}/${metadata.name}`);
}

const deployment = async () => (await cluster.list('apps/v1', 'Deployment', NAMESPACE))[0];

const READS = ['/ws/v1/partitions', '/ws/v2/timeline/flows', '/debug/fullstatedump', '/ws/v1/metrics', '/metrics'];
const bearing = (token: string) => ({ authorization: `Bearer ${token}` });
const secret = (name: string, stringData: object) =>
  cluster.create({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace: NAMESPACE }, stringData });

async function kubectl(user: string, words: string) {
  const env = { KUBECONFIG: cluster.kubeconfigOf(user), KUBECACHEDIR: cluster.dir };
  return (await execa('kubectl', words.split(' '), { env })).stdout;
}

/** As the manual says to fetch it, and with no rights but those that every user has. */
const authority = () => kubectl('tenant', `-n ${NAMESPACE} get configmap allot-ca -o jsonpath={.data.ca\\.crt}`);
/** The first replica makes it, and it must stay good through every later upgrade and restart. */
let ca = '';
const read = (url: string, user = 'admin') => getOverTls(url, ca, bearing(cluster.tokenOf(user)));
const queuesAt = async ({ url }) => (await read(`${url}/ws/v1/partition/default/queues`)).body;

async function targetPortsOf(service: string) {
  const { spec } = await cluster.get({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: service, namespace: NAMESPACE },
  });
  expect((await deployment()).spec.template.metadata.labels).toMatchObject(spec.selector);
  return spec.ports.map(({ targetPort }) => targetPort);
}

test("the chart passes Helm's lint, and has the package's version", async () => {
  expect(await helm(cluster, 'lint', '--strict', CHART)).toContain('0 chart(s) failed');
  const { version } = JSON.parse(readFileSync(join(CHART, '../../../package.json'), 'utf8'));
  expect(await helm(cluster, 'show', 'chart', CHART)).toContain(`appVersion: ${version}\n`);
});

test.each([
  ['embedAdmissionControler=true', 'embedAdmissionControler'],
  ['image.repository=apache/yunikorn', "YuniKorn's image"],
  ['resources.limits.memory=lots', 'memory'],
  ['replicaCount=2', 'needs PostgreSQL.*history.secretName'],
  ['history.volumeSize=', 'needs a place'],
  ['corsOrigins={https://example.com/page}', 'corsOrigins'],
  ['tls=null', '--reset-then-reuse-values'],
])('the values %s are refused', async (values, message) => {
  const refusal = await helm(cluster, 'template', CHART, `--set=${values}`).catch((error) => error.stderr);
  expect(refusal).toMatch(new RegExp(`^Error: .*${message}`, 's'));
});

test("YuniKorn's values are taken where they have a meaning, and the notes list the rest", async () => {
  const values = {
    image: { tag: 'scheduler-1.7.0' },
    service: { type: 'LoadBalancer', portWeb: 80, annotations: { internal: 'yes' } },
    admissionController: { hostNetwork: true, replicaCount: 2 },
    web: { image: { repository: 'apache/yunikorn' } },
  };
  const render = (embedAdmissionController: boolean) =>
    release(cluster, 'default', { ...values, embedAdmissionController }, '--dry-run=client');
  const [embedded, without] = await Promise.all([render(true), render(false)]);
  const service = embedded.split('\n---\n').find((text) => text.includes('\n  name: yunikorn-service\n'));
  expect(service).toMatch(/internal: "yes".*type: LoadBalancer.*port: 80,/s);
  expect(embedded).toContain('are ignored: admissionController.replicaCount, image.tag, web.');
  expect(embedded).not.toContain('scheduler-1.7.0');
  for (const text of ['hostNetwork: true', 'kind: MutatingWebhookConfiguration']) {
    expect([embedded.includes(text), without.includes(text)]).toEqual([true, false]);
  }
});

test("a shadow installs beside YuniKorn's objects, reads its ConfigMap, and may change only its certificate", async () => {
  await cluster.namespace(NAMESPACE, { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } });
  const owner = { 'meta.helm.sh/release-name': 'yunikorn', 'meta.helm.sh/release-namespace': NAMESPACE };
  const body = { ...defaults, metadata: { ...defaults.metadata, annotations: owner }, data: { 'queues.yaml': QUEUES } };
  await cluster.create(body);
  const get = [
    '-n',
    NAMESPACE,
    'get',
    'configmap',
    'yunikorn-defaults',
    'yunikorn-configs',
    '--ignore-not-found',
    '-oyaml',
  ];
  const saved = await execa('kubectl', get, { env: { KUBECONFIG: cluster.kubeconfig, KUBECACHEDIR: cluster.dir } });
  const checked = await execa(MAIN, ['config', 'check', cluster.write('configmaps.yaml', saved.stdout)]);
  expect(checked.stdout).toMatch(/: ok$/);
  await release(cluster, NAMESPACE, { shadow: true, yunikornDefaults: { a: 'b' } });
  expect((await installed()).filter((name) => !/Role|Account/.test(name))).toEqual([
    'Service/allot',
    'Secret/allot-ca',
    'Deployment/allot',
  ]);

  const query = { labelSelector: 'app.kubernetes.io/name=allot' };
  const roles = await Promise.all(
    ['Role', 'ClusterRole'].map((kind) => cluster.list('rbac.authorization.k8s.io/v1', kind, undefined, query)),
  );
  const writable = roles
    .flat()
    .flatMap(({ rules }) => rules)
    .filter(({ verbs }) => verbs.some((verb) => !/^(get|list|watch)$/.test(verb)));
  expect(writable.flatMap(({ resources, resourceNames }) => resourceNames ?? resources)).toEqual([
    'allot-ca',
    'tokenreviews',
    'subjectaccessreviews',
  ]);

  const shadow = await startContainer(cluster, NAMESPACE);
  ca = await authority();
  expect(await queuesAt(shadow)).toContain('root.kept');
  expect((await getOverTls(`${shadow.url}/ws/v1/partitions`, ca)).status).toBe(401);
  expect(await shadow.kill('SIGTERM')).toBe(0);
});

let leader;

test('an upgrade makes it the scheduler, with the ConfigMap as it was', async () => {
  await secret('directory', {});
  const values = { ldap: { secretName: 'directory' } };
  const metadata = { name: 'yunikorn-service', namespace: NAMESPACE };
  const theirs = await cluster.create({
    apiVersion: 'v1',
    kind: 'Service',
    metadata,
    spec: { ports: [{ port: 9080 }] },
  });
  await expect(release(cluster, NAMESPACE, values)).rejects.toThrow('"yunikorn-service"');
  await cluster.remove(theirs);
  expect(await release(cluster, NAMESPACE, values)).not.toContain('WARNING');
  expect(await installed()).toContain('MutatingWebhookConfiguration/allot-mutations');
  const { replicas, strategy, template } = (await deployment()).spec;
  expect([replicas, strategy.rollingUpdate.maxSurge]).toEqual([1, 0]);
  expect(template.spec.containers[0].env).toContainEqual({ name: 'NODE_OPTIONS', value: '--max-old-space-size=1536' });
  const targets = await Promise.all(['allot', 'yunikorn-service', 'allot-webhook'].map(targetPortsOf));
  expect(targets).toEqual([['https'], ['https', 'https'], ['webhook']]);

  await cluster.create(node('a'), pod('p', { spec: { schedulerName: 'yunikorn' } }));
  leader = await startContainer(cluster, NAMESPACE);
  expect(Object.keys(leader.ports)).toEqual(['https', 'webhook']);
  await eventually(async () => expect((await cluster.get(pod('p'))).spec.nodeName).toBe('a'));
  expect(await queuesAt(leader)).toContain('root.kept');
  expect(leader.output()).not.toContain('forbidden');
}, 120_000);

test('by default a stranger, a web page and a tenant read nothing of /ws or the metrics', async () => {
  await kubectl('admin', '-n default create role pods --verb=* --resource=pods');
  await kubectl('admin', '-n default create rolebinding pods --role=pods --user=tenant');
  expect((await read(`${leader.url}/api/v1/jobs`, 'tenant')).body).toContain('default/');
  for (const url of READS.map((path) => leader.url + path)) {
    const { status, headers } = await getOverTls(url, ca, { origin: 'https://example.com' });
    expect([status, headers['access-control-allow-origin']], url).toEqual([401, undefined]);
    expect([(await read(url, 'tenant')).status, (await read(url)).status], url).toEqual([403, 200]);
  }
  await expect(fetch(`${leader.url.replace('https', 'http')}/healthz`)).rejects.toThrow('fetch failed');
});

test("curl trusts the authority under the Service's name, with a token that the API server refuses", async (context) => {
  needsPrograms(['curl'], "install Debian's package curl.")(context);
  const token = await kubectl('admin', `-n ${NAMESPACE} create token allot --audience allot`);
  const service = `allot.${NAMESPACE}.svc:${leader.ports.https}`;
  const flags = [
    '--fail',
    '--noproxy',
    '*',
    '--cacert',
    cluster.write('ca.crt', ca),
    '--resolve',
    `${service}:127.0.0.1`,
  ];
  const { stdout } = await execa('curl', [
    ...flags,
    '-H',
    `Authorization: Bearer ${token}`,
    `https://${service}/metrics`,
  ]);
  expect(stdout).toContain('allot_history_up 1');
  const { status } = await getOverTls(
    `${cluster.url}/api/v1/pods`,
    readFileSync(cluster.caFile, 'utf8'),
    bearing(token),
  );
  expect(status).toBe(401);
});

test('the usage of a pod that has gone outlasts the leader', async () => {
  const kubelet = await startKubelet(cluster);
  async function usageAt({ url }, until: string) {
    const env = {
      ALLOT_SERVER: url,
      ALLOT_TOKEN: cluster.tokenOf('admin'),
      ALLOT_CA_CERT: cluster.write('ca.crt', ca),
    };
    return (await execa(MAIN, ['usage', '--by', 'queue', '--csv', '--until', until], { env })).stdout;
  }
  await eventually(async () => expect((await cluster.get(pod('p'))).status.phase).toBe('Running'));
  await cluster.remove(pod('p'));
  await eventually(async () => {
    const { items } = JSON.parse(
      (await read(`${leader.url}/api/v1/history/jobs/default%2Fyunikorn-default-autogen/allocations`)).body,
    );
    expect(items).toMatchObject([{ endedAt: expect.anything() }]);
  });
  const until = new Date().toISOString();
  const before = await usageAt(leader, until);
  expect(before).toMatch(/root\.default.*[1-9]/);
  expect(await leader.kill('SIGTERM')).toBe(0);
  const successor = await startContainer(cluster, NAMESPACE);
  expect(await usageAt(successor, until)).toBe(before);
  expect(await successor.kill('SIGTERM')).toBe(0);
  kubelet.close();
}, 120_000);

test('the certificate is renewed long before it expires, and follows a new authority', async () => {
  const options = { kubeconfig: cluster.kubeconfig, names: ['allot'], logger: pino({ level: 'silent' }) };
  const issuer = await openIssuer({ ...options, namespace: NAMESPACE });
  onTestFinished(() => issuer.close());
  const first = await issuer.current();
  expect(await issuer.current()).toBe(first);
  const later = Date.now() + 20 * 365 * 86_400_000;
  vi.useFakeTimers({ toFake: ['Date'], now: later });
  const renewed = new X509Certificate((await issuer.current().finally(() => vi.useRealTimers())).cert);
  expect(Date.parse(renewed.validTo)).toBeGreaterThan(later + 60 * 86_400_000);
  expect(renewed.verify(new X509Certificate(ca).publicKey)).toBe(true);

  await kubectl('admin', `-n ${NAMESPACE} patch secret allot-ca -p {"data":null}`);
  const replaced = new X509Certificate((await issuer.current()).cert);
  expect(replaced.verify(new X509Certificate(ca).publicKey)).toBe(false);
  ca = await authority();
  expect(replaced.verify(new X509Certificate(ca).publicKey)).toBe(true);
});

test('the release can take the ConfigMap over, and turning the webhook off unregisters it', async () => {
  const yunikornDefaults = {
    'queues.yaml': `${QUEUES}# <é>\n`,
    'event.ringBufferCapacity': 1000000,
    'event.trackingEnabled': false,
  };
  const values = {
    yunikornDefaults,
    webhook: { enabled: false },
    tls: { enabled: false },
    resources: { limits: { memory: '1.5G' }, requests: { memory: '1G' } },
  };
  await expect(release(cluster, NAMESPACE, values)).rejects.toThrow('invalid ownership metadata');
  expect(await release(cluster, NAMESPACE, values, '--take-ownership', '--force-conflicts')).toContain(
    'tokens travel unencrypted',
  );
  expect((await cluster.get(defaults)).data).toEqual({
    ...yunikornDefaults,
    'event.ringBufferCapacity': '1000000',
    'event.trackingEnabled': 'false',
  });
  expect((await installed()).filter((name) => /webhook/i.test(name))).toEqual([]);
  const [{ args, env }] = (await deployment()).spec.template.spec.containers;
  expect(args).toContain('--allow-http');
  expect(env).toContainEqual({ name: 'NODE_OPTIONS', value: '--max-old-space-size=1072' });
});

test("a site's own certificate is served, and its renewal reaches clients and standbys", async () => {
  const own = await createAuthority(Date.now(), 86_400_000);
  const { cert, key } = await issueCertificate(own, '127.0.0.1');
  await secret('own', { 'tls.crt': cert, 'tls.key': key });
  await release(cluster, NAMESPACE, { tls: { secretName: 'own' }, webhook: { enabled: false } });
  expect(await installed()).not.toContain('Secret/allot-ca');
  const container = await startContainer(cluster, NAMESPACE);
  expect((await getOverTls(`${container.url}/readyz`, own.cert)).status).toBe(200);

  const renewed = await issueCertificate(own, '127.0.0.1');
  writeFileSync(container.placed('/run/secrets/tls/tls.key'), renewed.key);
  writeFileSync(container.placed('/run/secrets/tls/tls.crt'), renewed.cert);
  const { fingerprint256 } = new X509Certificate(renewed.cert);
  await eventually(async () =>
    expect(await kubectl('admin', `-n ${NAMESPACE} get lease allot -oyaml`)).toContain(fingerprint256),
  );
  expect(await container.kill('SIGTERM')).toBe(0);
});

test('of two replicas, the standby forwards over TLS, and gives old dashboards a plain port that takes no token', async () => {
  // The chart does not read the Secret, so a file can stand in for PostgreSQL.
  await secret('db', { url: join(cluster.dir, 'shared.db') });
  const reopened = { anonymousRead: true, corsOrigins: ['https://dashboard.example'] };
  const values = { ...reopened, replicaCount: 2, history: { secretName: 'db' }, webhook: { enabled: false } };
  expect(await release(cluster, NAMESPACE, values)).toContain('anonymousRead is on');
  expect(await installed()).toContain('PodDisruptionBudget/allot');
  expect([await targetPortsOf('allot'), await targetPortsOf('yunikorn-service')]).toEqual([
    ['https'],
    ['anonymous', 'anonymous'],
  ]);
  const [claim] = await cluster.list('v1', 'PersistentVolumeClaim', NAMESPACE);
  expect([claim.metadata.deletionTimestamp, claim.spec.resources.requests.storage]).toEqual([undefined, '20Gi']);

  const replicas = [await startContainer(cluster, NAMESPACE), await startContainer(cluster, NAMESPACE)];
  const [, standby] = replicas;
  ca = await authority();
  await eventually(async () => expect((await read(`${standby.url}/api/v1/nodes`)).body).toContain('"a"'));
  const plain = (path: string, headers = {}) =>
    fetch(`http://127.0.0.1:${standby.ports.anonymous}${path}`, { headers });
  const nodes = await plain('/ws/v1/partition/default/nodes', { origin: 'https://dashboard.example' });
  expect(nodes.headers.get('access-control-allow-origin')).toBe('https://dashboard.example');
  expect(await nodes.json()).toMatchObject([{ nodeID: 'a' }]);
  expect(await (await plain('/ws/v1/metrics')).text()).toContain('This replica is a standby');
  for (const path of ['/api/v1/nodes', ...READS]) {
    expect((await plain(path, bearing(cluster.tokenOf('admin')))).status, path).toBe(403);
  }
  expect((await plain('/')).status).toBe(403);
  expect(await Promise.all(replicas.map((each) => each.kill('SIGTERM')))).toEqual([0, 0]);
}, 120_000);

test('Prometheus scrapes as the ServiceMonitor says, with a token that opens nothing else', async (context) => {
  needsPrometheus(context);
  const names = { kind: 'ServiceMonitor', plural: 'servicemonitors' };
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await cluster.create({
    ...{ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' },
    metadata: { name: 'servicemonitors.monitoring.coreos.com' },
    spec: {
      group: 'monitoring.coreos.com',
      scope: 'Namespaced',
      names,
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  });
  const monitors = () => cluster.list('monitoring.coreos.com/v1', 'ServiceMonitor');
  await eventually(monitors);
  const serviceMonitor = { enabled: true, labels: { release: 'prometheus' } };
  await release(cluster, NAMESPACE, {
    serviceMonitor,
  });
  const [{ spec }] = await monitors();
  const labelSelector = Object.entries(spec.selector.matchLabels)
    .map((entry) => entry.join('='))
    .join();
  const ports = (await cluster.list('v1', 'Service', NAMESPACE, { labelSelector })).flatMap(
    (service) => service.spec.ports,
  );
  expect(ports.filter(({ name }) => name === spec.endpoints[0].port)).toMatchObject([{ port: 9080 }]);

  const tokens = [
    '--controllers=serviceaccount-token-controller',
    `--service-account-private-key-file=${cluster.dir}/accounts.key`,
  ];
  cluster.run('kube-controller-manager', [
    `--kubeconfig=${cluster.kubeconfig}`,
    '--secure-port=0',
    '--leader-elect=false',
    ...tokens,
  ]);
  const container = await startContainer(cluster, NAMESPACE);
  const [{ scheme, path, authorization, tlsConfig }] = spec.endpoints;
  const { name, key } = authorization.credentials;
  const token = await eventually(async () => (await readSecret(cluster, NAMESPACE, name))[key] ?? expect.unreachable());
  const { configMap } = tlsConfig.ca;
  const { data } = await cluster.get({ ...defaults, metadata: { name: configMap.name, namespace: NAMESPACE } });
  const valuesOf = await scrape(container.url, {
    scheme,
    metrics_path: path,
    scrape_interval: '1s',
    authorization: { credentials: token },
    tls_config: { server_name: tlsConfig.serverName, ca_file: cluster.write('ca.crt', data[configMap.key]) },
  });
  expect(await valuesOf('max_over_time(allot_history_up[1m])')).toEqual([1]);
  expect((await getOverTls(`${container.url}/ws/v1/partitions`, data[configMap.key], bearing(token))).status).toBe(403);
  expect(await container.kill('SIGTERM')).toBe(0);
}, 120_000);

test('uninstalling leaves the ConfigMap and the history', async () => {
  await release(cluster, NAMESPACE, { yunikornDefaults: { 'queues.yaml': QUEUES } });
  await helm(cluster, 'uninstall', 'allot', `--namespace=${NAMESPACE}`, '--cascade=background');
  expect(await installed()).toEqual([]);
  expect((await cluster.get(defaults)).data).toEqual({ 'queues.yaml': QUEUES });
  const [claim] = await cluster.list('v1', 'PersistentVolumeClaim', NAMESPACE);
  expect(claim.metadata.deletionTimestamp).toBeUndefined();
});

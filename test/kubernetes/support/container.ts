// There is no kubelet, so the chart's container is started by hand: with its own arguments, environment, volumes and
// service account, but on loopback.
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { V1Deployment, V1Pod, V1PodSpec, V1Secret, V1Volume } from '@kubernetes/client-node';
import { MAIN, serviceAccountToken } from './allot.js';
import type { Cluster } from './cluster.js';
import { freePort, type Program } from './processes.js';

export interface Container extends Program {
  readonly url: string;
  /** By the names that the Services use. */
  readonly ports: Readonly<Record<string, number>>;
  /** Where a path in the container is on this machine. */
  placed(path: string): string;
}

const PORT_FLAGS: Record<string, string> = { https: 'port', webhook: 'webhook-port', anonymous: 'anonymous-port' };

/** `ca` is in PEM. Without one, any certificate will do, as for the kubelet's probes. */
export async function getOverTls(url: string, ca?: string, headers = {}) {
  const outgoing = request(url, { ca, rejectUnauthorized: ca !== undefined, headers, agent: false });
  const [answer] = (await once(outgoing.end(), 'response')) as [IncomingMessage];
  return { status: answer.statusCode, headers: answer.headers, body: await text(answer) };
}

export async function readSecret(cluster: Cluster, namespace: string, name = ''): Promise<Record<string, string>> {
  const { data = {} } = await cluster.get<V1Secret>({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace },
  });
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)]));
}

/** A claim is one directory for all pods. Any other volume is the pod's own. */
async function mount(cluster: Cluster, { metadata }: V1Pod, volume: V1Volume): Promise<string> {
  const { name = '', namespace = '' } = metadata ?? {};
  const dir = join(cluster.dir, namespace, volume.persistentVolumeClaim?.claimName ?? join(name, volume.name));
  mkdirSync(dir, { recursive: true });
  const files = volume.secret ? await readSecret(cluster, namespace, volume.secret.secretName) : {};
  for (const [file, content] of Object.entries(files)) writeFileSync(join(dir, file), content);
  return dir;
}

/** Resolves once its probes pass. */
export async function startContainer(cluster: Cluster, namespace: string, host = '127.0.0.1'): Promise<Container> {
  const [deployment] = await cluster.list<V1Deployment>('apps/v1', 'Deployment', namespace);
  const template = deployment?.spec?.template;
  const spec = template?.spec as V1PodSpec;
  const { args = [], env = [], ports = [], volumeMounts = [], startupProbe, livenessProbe } = spec.containers[0] ?? {};
  // The API server refuses this if the pod falls short of the namespace's Pod Security level.
  const metadata = { ...template?.metadata, generateName: 'allot-', namespace };
  const pod = await cluster.create<V1Pod>({ apiVersion: 'v1', kind: 'Pod', metadata, spec });

  const places = new Map<string, string>();
  for (const volume of spec.volumes ?? []) {
    const mountPath = volumeMounts.find(({ name }) => name === volume.name)?.mountPath;
    if (mountPath !== undefined) places.set(mountPath, await mount(cluster, pod, volume));
  }
  const placed = (value: string): string => [...places].reduce((path, [from, to]) => path.replace(from, to), value);
  const fields: Record<string, string | undefined> = {
    'metadata.namespace': namespace,
    'metadata.name': pod.metadata?.name,
    'status.podIP': host,
  };
  const variables: NodeJS.ProcessEnv = { HOME: cluster.dir };
  for (const { name, value = '', valueFrom: { fieldRef, secretKeyRef } = {} } of env) {
    if (secretKeyRef) variables[name] = (await readSecret(cluster, namespace, secretKeyRef.name))[secretKeyRef.key];
    else variables[name] = fieldRef ? fields[fieldRef.fieldPath] : placed(value);
  }
  const token = await serviceAccountToken(cluster, namespace, spec.serviceAccountName ?? '');
  variables.KUBECONFIG = cluster.writeKubeconfig({ token });

  const free: Record<string, number> = {};
  for (const { name = '' } of ports) free[name] = await freePort();
  const flags = Object.entries(free).map(([name, port]) => `--${PORT_FLAGS[name] ?? name}=${port}`);
  const program = cluster.run(MAIN, [...args.map(placed), `--host=${host}`, ...flags], variables);
  for (const { scheme = '', port = '', path = '' } of [startupProbe, livenessProbe].flatMap(
    (each) => each?.httpGet ?? [],
  )) {
    await program.until(async () => {
      const { status, body } = await getOverTls(`${scheme.toLowerCase()}://${host}:${free[port] ?? 0}${path}`);
      if (status !== 200) throw new Error(body);
    });
  }
  return Object.assign(program, { url: `https://${host}:${free.https ?? 0}`, ports: free, placed });
}

// A server that schedules the pods of a cluster.
import { openKubernetesBackend, type ClusterSettings } from '../../backends/kubernetes/index.js';
import { Refusal } from '../../runtime/callers.js';
import { tuneForThrift } from '../../runtime/v8-flags.js';
import type { Assembly, Backend, Configured } from './backend.js';
import type { CertificateSource } from './tls.js';

export interface KubernetesSettings extends ClusterSettings {
  readonly kind: 'kubernetes';
  /** The server issues itself a certificate for these names. */
  readonly tlsNames: readonly string[] | undefined;
}

const CHECK_AUTHORITY_EVERY_MS = 60_000;

export async function configureKubernetes(settings: KubernetesSettings, assembly: Assembly): Promise<Configured> {
  const { loggers, reservations, stopping, parts } = assembly;
  tuneForThrift();
  const cluster = await openKubernetesBackend({ ...settings, loggers, reservations, stopping, giveUp: assembly.stop });
  parts.push(cluster);
  const stop = new Refusal('unsupported', 'On Kubernetes, scale the Deployment down or uninstall the release');
  const backend: Backend = {
    services: { ...cluster.services, backend: settings.shadow ? 'shadow' : 'kubernetes', stop },
    replica: cluster.replica,
    async start(_url, _tls, own) {
      await cluster.start(own);
      const { history } = cluster.services;
      return [
        ['Cluster', cluster.server],
        [
          settings.shadow ? 'Shadows' : 'Schedules',
          `pods whose schedulerName is ${cluster.schedulerNames.join(' or ')}`,
        ],
        ['Queues', `the ConfigMap ${cluster.namespace}/yunikorn-configs`],
        ['History', history?.description ?? 'none'],
      ];
    },
  };
  const certificate = await issuedCertificate(settings, cluster.namespace, assembly);
  return { runtime: cluster.runtime, clusterId: cluster.clusterId, certificate, open: () => Promise.resolve(backend) };
}

async function issuedCertificate(
  { kubeconfig, tlsNames: names }: KubernetesSettings,
  namespace: string,
  { loggers, parts }: Assembly,
): Promise<CertificateSource | undefined> {
  if (names === undefined) return undefined;
  const { openIssuer } = await import('../../backends/kubernetes/serving-certificate.js');
  const issuer = await openIssuer({ kubeconfig, namespace, names, logger: loggers.get('backend') });
  parts.push(issuer);
  return { first: await issuer.current(), checkEveryMs: CHECK_AUTHORITY_EVERY_MS, current: () => issuer.current() };
}

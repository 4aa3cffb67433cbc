// Pods as a shared cluster has them: every application has its own size, and most have a rule about where they go.
import type { V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { pod, type PodOptions } from '../../test/kubernetes/support/objects.js';

const PODS_PER_APPLICATION = 50;
export const ZONES = 10;
export const ZONE = 'topology.kubernetes.io/zone';
const HOST = 'kubernetes.io/hostname';
const GANG_SIZE = 10;

const within = (topologyKey: string, applicationId: string) => ({
  topologyKey,
  labelSelector: { matchLabels: { applicationId } },
});
const inZones = (application: number, count: number) => ({
  matchExpressions: [
    { key: ZONE, operator: 'In', values: Array.from({ length: count }, (_, i) => `zone-${(application + i) % ZONES}`) },
  ],
});
const withAffinity = (affinity: V1PodSpec['affinity']): PodOptions => ({ spec: { affinity } });

type Rule = (id: string, application: number, index: number) => PodOptions;

export const RULES = {
  none: () => ({}),
  'node-affinity': (_, application) =>
    withAffinity({
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [inZones(application, 4)] },
        preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 50, preference: inZones(application, 1) }],
      },
    }),
  'anti-affinity': (id) =>
    withAffinity({ podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [within(HOST, id)] } }),
  'pod-affinity': (id) =>
    withAffinity({
      podAffinity: {
        preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 50, podAffinityTerm: within(ZONE, id) }],
      },
    }),
  spread: (id) => ({
    spec: {
      topologySpreadConstraints: [
        { ...within(ZONE, id), maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' },
        { ...within(HOST, id), maxSkew: 1, whenUnsatisfiable: 'ScheduleAnyway' },
      ],
    },
  }),
  // kube-scheduler binds these one by one.
  gang: (_, __, index) => ({
    annotations: {
      'allot/gang': `gang-${Math.floor(index / GANG_SIZE)}`,
      'allot/gang-size': `${GANG_SIZE}`,
      'allot/gang-topology': ZONE,
    },
  }),
} satisfies Record<string, Rule>;

export type RuleName = keyof typeof RULES;

/** The applications take the rules in turn. */
export function podOf(index: number, rules: readonly RuleName[]): V1Pod {
  const application = Math.floor(index / PODS_PER_APPLICATION);
  const applicationId = `application-${application}`;
  const rule: Rule = RULES[rules[application % rules.length] ?? 'none'];
  const requests = { cpu: `${100 + ((application * 37) % 1900)}m`, memory: `${128 + ((application * 211) % 4000)}Mi` };
  return pod(`pod-${index}`, { requests, labels: { applicationId }, ...rule(applicationId, application, index) });
}

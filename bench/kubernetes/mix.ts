// Pods as a shared cluster has them: every application has its own size, and most have a rule about where they go.
import type { V1Pod } from '@kubernetes/client-node';
import { pod } from '../../test/kubernetes/support/objects.js';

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
const withAffinity = (affinity: object): Extras => ({ spec: { affinity } });

interface Extras {
  readonly spec?: object;
  readonly annotations?: Record<string, string>;
}

type Rule = (id: string, application: number, index: number) => Extras;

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
  const { spec, annotations } = rule(applicationId, application, index);
  const made = pod(`pod-${index}`, { requests, labels: { applicationId }, annotations });
  if (made.spec) Object.assign(made.spec, spec);
  return made;
}

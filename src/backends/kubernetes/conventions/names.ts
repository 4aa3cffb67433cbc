// The names by which manifests speak to the scheduler. Most are YuniKorn's.
const PREFIX = 'yunikorn.apache.org/';

export const LABELS = {
  applicationId: `${PREFIX}app-id`,
  queue: `${PREFIX}queue`,
  legacyApplicationId: 'applicationId',
  legacyQueue: 'queue',
  sparkApplicationId: 'spark-app-selector',
} as const;

/** On pods. `allowPreemption` is on priority classes too. */
export const ANNOTATIONS = {
  applicationId: `${PREFIX}app-id`,
  queue: `${PREFIX}queue`,
  userInfo: `${PREFIX}user.info`,
  taskGroups: `${PREFIX}task-groups`,
  taskGroupName: `${PREFIX}task-group-name`,
  schedulingPolicyParameters: `${PREFIX}schedulingPolicyParameters`,
  allowPreemption: `${PREFIX}allow-preemption`,
  placeholder: `internal.${PREFIX}placeholder`,
} as const;

export const OWN_PREFIX = 'allot/';

/** On pods. The two topologies are on PodGroups too. */
export const OWN_ANNOTATIONS = {
  gang: `${OWN_PREFIX}gang`,
  gangSize: `${OWN_PREFIX}gang-size`,
  gangTopology: `${OWN_PREFIX}gang-topology`,
  gangPreferredTopology: `${OWN_PREFIX}gang-preferred-topology`,
  timeLimit: `${OWN_PREFIX}time-limit`,
  gpuModels: `${OWN_PREFIX}gpu-models`,
} as const;

/** On a pod or a template: with `true`, it starts out held. */
export const HOLD_ANNOTATION = `${OWN_PREFIX}hold`;
/** On a Job or a pod: the holds, releases, updates and cancellations so far. */
export const CHANGES_ANNOTATION = `${OWN_PREFIX}changes`;
/** The condition that Allot gives the pods of a cancelled task, so that their Job does not retry it. */
export const CANCELLED_CONDITION = `${OWN_PREFIX}Cancelled`;

/** Kubernetes gives each pod of an indexed Job a label and an annotation of this name. */
export const INDEX_LABEL = 'batch.kubernetes.io/job-completion-index';
/** Its value is the UID of the pod's Job. */
export const JOB_LABEL = 'batch.kubernetes.io/controller-uid';

/** What Allot writes on a pod as it binds it, or later, for the next leader and for the command line to read. */
export const BINDING_NOTES = {
  application: `${OWN_PREFIX}application`,
  lastOfGang: `${OWN_PREFIX}gang-last-member`,
  gangBrokenSince: `${OWN_PREFIX}gang-broken-since`,
  grantedSeconds: `${OWN_PREFIX}granted-seconds`,
  timeAnswer: `${OWN_PREFIX}time-answer`,
} as const;

/** The message of a victim's `DisruptionTarget` condition. A later leader reads it, so it must not change. */
export const PREEMPTED = 'Allot preempted it, to make room for other work';

/** Coscheduling's. It names a PodGroup in the pod's namespace. */
export const POD_GROUP_LABEL = 'scheduling.x-k8s.io/pod-group';
/** Volcano's. It too names a PodGroup in the pod's namespace. */
export const POD_GROUP_ANNOTATION = 'scheduling.k8s.io/group-name';

/** The API groups that have a kind named PodGroup. */
export const POD_GROUP_APIS = {
  coscheduling: 'scheduling.x-k8s.io',
  volcano: 'scheduling.volcano.sh',
  kubernetes: 'scheduling.k8s.io',
} as const;
export type PodGroupApi = keyof typeof POD_GROUP_APIS;

export const NAMESPACE_ANNOTATIONS = {
  quota: `${PREFIX}namespace.quota`,
  maxCpu: `${PREFIX}namespace.max.cpu`,
  maxMemory: `${PREFIX}namespace.max.memory`,
  guaranteed: `${PREFIX}namespace.guaranteed`,
  maxApplications: `${PREFIX}namespace.maxApps`,
  parentQueue: `${PREFIX}parentqueue`,
  enable: `${PREFIX}namespace.enableYuniKorn`,
  generateApplicationId: `${PREFIX}namespace.generateAppId`,
} as const;

/** The ValidatingWebhookConfiguration. Its annotation says since when the user names on new pods have been checked. */
export const VALIDATIONS_NAME = 'allot-validations';
export const GUARDED_SINCE = `${OWN_PREFIX}guarded-since`;

/** Key by key, the second overrides the first. */
export const CONFIG_MAP_NAMES = ['yunikorn-defaults', 'yunikorn-configs'] as const;

export const DEFAULT_SCHEDULER_NAMES = ['allot', 'yunikorn'] as const;

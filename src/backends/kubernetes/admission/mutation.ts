// What the webhook does to a pod, or to the pod template of a workload. The API server calls it a second time if a
// later webhook changes the object, so it must take back whatever of its own would outrank that change.
import { Sizes } from '../cluster/sizes.js';
import {
  ANNOTATIONS,
  generatedApplicationId,
  LABELS,
  NAMESPACE_ANNOTATIONS,
  statedApplicationId,
  type AdmissionSettings,
  type Metadata,
  type TextMap,
} from '../conventions/index.js';
import { callerOf, claimIn, isSystemUser, judgeUser, podIn } from './identity.js';
import { ALLOWED, type AdmissionRequest, type AdmittedObject, type Verdict } from './review.js';

export interface Surroundings {
  readonly settings: AdmissionSettings;
  readonly schedulerNames: readonly string[];
  /** The one that is written to each pod. */
  readonly schedulerName: string;
  /** The name that the API server knows Allot by. */
  readonly ownUser: string;
  readonly ownNamespace: string;
  /** The annotations of the request's namespace. */
  readonly namespace: TextMap;
}

export function mutate(request: AdmissionRequest, around: Surroundings): Verdict {
  const { settings } = around;
  const { object, oldObject, namespace } = request;
  const { kind } = request.kind;
  const caller = callerOf(request);
  const { path, pod } = podIn(kind, object);
  // Allot makes only placeholders, which are complete as they are.
  if (pod === undefined || caller.user === around.ownUser) return ALLOWED;

  const verdict = judgeUser(request, settings);
  const claim = claimIn(kind, object);
  const isUserUnchanged = Boolean(oldObject) && claim === claimIn(kind, oldObject);
  if (!verdict.allowed || isUserUnchanged || !isRouted(request, around)) return verdict;
  if (kind === 'Pod' && isNodeHelper(object, around)) return ALLOWED;

  // A controller's name on a tenant's pods would lend them its queues. And a Deployment whose ReplicaSet differed from
  // its template would make new ones without end.
  const isOwned = kind === 'ReplicaSet' || object.metadata.ownerReferences !== undefined;
  const isControllers = isOwned && isSystemUser(caller, settings);
  const set: Record<string, unknown> = {};
  // An update that drops the stamp, as `kubectl replace` does, is stamped too.
  if (claim === undefined && !settings.bypassAuth && !isControllers) {
    set[`${path}/metadata/annotations`] = {
      ...pod.metadata.annotations,
      [ANNOTATIONS.userInfo]: JSON.stringify(caller),
    };
  }
  if (kind === 'Pod') {
    set['/spec/schedulerName'] = around.schedulerName;
    if (isLabelled(namespace, around)) set['/metadata/labels'] = labelsFor(pod.metadata, namespace, settings);
  }
  return { allowed: true, set };
}

/** Whether it is Allot's to schedule. Allot's own pods are not, or it could never start. */
export function isRouted({ namespace: name, object }: AdmissionRequest, around: Surroundings): boolean {
  return routes(name, object.spec?.schedulerName, around);
}

/** The same for any pod of that namespace and scheduler. */
export function routes(
  name: string,
  scheduler: string | undefined,
  around: Omit<Surroundings, 'schedulerName' | 'ownUser'>,
): boolean {
  const { namespace, settings, schedulerNames } = around;
  const isOthers =
    scheduler !== undefined && !schedulerNames.includes(scheduler) && settings.otherSchedulers.matches(scheduler);
  if (name === around.ownNamespace || isOthers) return false;
  return isChosen(name, namespace[NAMESPACE_ANNOTATIONS.enable], settings.processNamespaces, settings.bypassNamespaces);
}

/** Storage drivers and the like put such pods straight on a node. They request nothing, so they need no queue. */
export function isNodeHelper(pod: AdmittedObject, { schedulerNames }: Surroundings): boolean {
  if (pod.spec?.nodeName === undefined || schedulerNames.includes(pod.spec.schedulerName ?? '')) return false;
  if (pod.spec.resourceClaims !== undefined) return false;
  return Object.keys(new Sizes().ofPod(pod as object)).every((type) => type === 'pods');
}

function isLabelled(name: string, { namespace, settings }: Surroundings): boolean {
  const override = namespace[NAMESPACE_ANNOTATIONS.generateApplicationId];
  return isChosen(name, override, settings.labelNamespaces, settings.noLabelNamespaces);
}

type List = AdmissionSettings['processNamespaces'];

function isChosen(name: string, override: string | undefined, included: List, excluded: List): boolean {
  if (override !== undefined) return override === 'true';
  return (included.isEmpty || included.matches(name)) && !excluded.matches(name);
}

function labelsFor(metadata: Metadata, namespace: string, settings: AdmissionSettings): TextMap {
  const generated = generatedApplicationId(namespace, settings.generateUniqueAppId);
  const idKeys: readonly string[] = [LABELS.applicationId, LABELS.legacyApplicationId];
  const labels = Object.fromEntries(
    Object.entries(metadata.labels ?? {}).filter(([key, value]) => !(idKeys.includes(key) && value === generated)),
  );
  if (statedApplicationId({ ...metadata, labels }) === undefined) labels[LABELS.applicationId] = generated;
  if (labels[LABELS.applicationId]) labels[LABELS.legacyApplicationId] = labels[LABELS.applicationId];
  if (labels[LABELS.queue]) labels[LABELS.legacyQueue] = labels[LABELS.queue];
  return labels;
}

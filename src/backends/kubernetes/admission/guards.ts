// The validating webhooks that fail closed. Each has a CEL condition, which the API server evaluates by itself, so only
// a request that could take a name or pass a quota is sent to Allot, and only such a one is refused while Allot is down.
import type { ExpressionList } from '../../../config/kubernetes-settings.js';
import type { Namespace } from '../cluster/model.js';
import {
  ANNOTATIONS,
  CHANGES_ANNOTATION,
  NAMESPACE_ANNOTATIONS,
  type AdmissionSettings,
} from '../conventions/index.js';
import { FIXED_KEYS, type Keys } from './quotas.js';

export const GUARD_NAMES = ['users', 'node-name', 'routing', 'binding', 'grants', 'changes', 'resize'] as const;
export type GuardName = (typeof GUARD_NAMES)[number];

export interface Guard {
  readonly rules: readonly object[];
  readonly condition: string;
}

export interface GuardOptions {
  readonly settings: AdmissionSettings;
  readonly schedulerNames: readonly string[];
  readonly ownUser: string;
  readonly ownNamespace: string;
  readonly namespaces: readonly Namespace[];
  /** By queues.yaml. */
  readonly isLimited: (namespace: Namespace) => boolean;
}

/** A CEL expression may have 100,000 characters. A condition has up to four lists of namespaces. */
const MOST_LISTED_NAMESPACES = 350;
const WRITES = ['CREATE', 'UPDATE'];

export const ruleFor = (operations: readonly string[], group: string, resources: readonly string[]): object => ({
  operations,
  apiGroups: [group],
  apiVersions: ['v1'],
  resources,
  scope: 'Namespaced',
});

/** Pods, and every built-in kind whose controller makes pods from a template. */
export const POD_SOURCES = [
  ruleFor(WRITES, '', ['pods', 'replicationcontrollers']),
  ruleFor(WRITES, 'apps', ['deployments', 'replicasets', 'statefulsets', 'daemonsets']),
  ruleFor(WRITES, 'batch', ['jobs', 'cronjobs']),
];

/** JSON's strings and lists are CEL's too. */
const literal = (value: string | readonly string[]): string => JSON.stringify(value);
const all = (...terms: string[]): string => `(${terms.join(' && ')})`;
const any = (...terms: string[]): string => (terms.length === 0 ? 'false' : `(${terms.join(' || ')})`);
const matches = (subject: string, { sources }: ExpressionList): string =>
  any(...sources.map((source) => `${subject}.matches(${literal(source)})`));

const USER = 'request.userInfo.username';
const GROUPS = '(has(request.userInfo.groups) ? request.userInfo.groups : [])';
const DAEMON_SET_CONTROLLER = 'system:serviceaccount:kube-system:daemon-set-controller';
const IS_NEW = 'request.operation == "CREATE"';

/** A label or annotation of a pod or template, or the empty text. */
function valueIn(pod: string, map: keyof Keys, key: string): string {
  const path = `${pod}.metadata.${map}`;
  return `(has(${pod}.metadata) && has(${path}) && ${key} in ${path} ? ${path}[${key}] : "")`;
}

export function guardsFor(options: GuardOptions): Record<GuardName, Guard> {
  const { settings, schedulerNames, ownUser, ownNamespace } = options;
  const isNotAllot = `${USER} != ${literal(ownUser)}`;
  const isQueued = `(object.spec.schedulerName in ${literal(schedulerNames)})`;
  const isTenantsPod = all(
    isNotAllot,
    `request.namespace != ${literal(ownNamespace)}`,
    `!${matches('request.namespace', settings.systemNamespaces)}`,
    // A kubelet creates the mirrors of its static pods.
    `!("system:nodes" in ${GROUPS})`,
  );
  // Questions to the authorizer come last, so that they are seldom asked.
  const isNoAdministrator = '!authorizer.group("").resource("nodes").check("patch").allowed()';
  const isNoScheduler = '!authorizer.group("").resource("pods").subresource("binding").check("create").allowed()';
  const newPods = [ruleFor(['CREATE'], '', ['pods'])];
  // A write to a pod's status can change its labels and annotations too.
  const statuses = ruleFor(['UPDATE'], '', ['pods/status']);
  return {
    users: { rules: [...POD_SOURCES, statuses], condition: all(isNotAllot, namesUser(settings)) },
    'node-name': {
      rules: newPods,
      condition: all('has(object.spec.nodeName)', isQueued, isTenantsPod, isNoAdministrator),
    },
    routing: { rules: newPods, condition: all(`!${isQueued}`, isTenantsPod, needsQueue(options), isNoAdministrator) },
    binding: {
      rules: [ruleFor(['CREATE'], '', ['pods/binding', 'bindings'])],
      condition: all(isNotAllot, isNoScheduler),
    },
    grants: { rules: [ruleFor(WRITES, '', ['pods']), statuses], condition: all(isNotAllot, isQueued, altersGrant()) },
    changes: {
      rules: [ruleFor(WRITES, '', ['pods']), statuses, ruleFor(WRITES, 'batch', ['jobs', 'jobs/status'])],
      condition: all(forgesChange(), isNoAdministrator),
    },
    resize: { rules: [ruleFor(['UPDATE'], '', ['pods/resize'])], condition: isQueued },
  };
}

/** The request changes a pod's user, or brings in a name that its caller is not trusted to give. */
function namesUser(settings: AdmissionSettings): string {
  const claimIn = (pod: string): string => valueIn(pod, 'annotations', literal(ANNOTATIONS.userInfo));
  const differs = (path: string): string => `${claimIn(`object${path}`)} != ${claimIn(`oldObject${path}`)}`;
  const brings = (path: string): string => all(`${claimIn(`object${path}`)} != ""`, any(IS_NEW, differs(path)));
  const bringsName =
    `(request.kind.kind == "Pod" ? ${brings('')} : request.kind.kind == "CronJob" ? ` +
    `${brings('.spec.jobTemplate.spec.template')} : ${brings('.spec.template')})`;
  const isTrusted = any(
    String(settings.acceptsAnyUser),
    all(String(settings.trustControllers), matches(USER, settings.systemUsers)),
    matches(USER, settings.externalUsers),
    `${GROUPS}.exists(group, ${matches('group', settings.externalGroups)})`,
  );
  return any(all('request.kind.kind == "Pod"', `!(${IS_NEW})`, differs('')), all(bringsName, `!${isTrusted}`));
}

/**
 * The mutating webhook should have sent the pod to Allot, and a quota is at stake. Other pods pass while Allot is down,
 * since Allot itself may need them to start again: those of a network or storage driver, for example.
 */
function needsQueue({ settings, namespaces, isLimited }: GuardOptions): string {
  const { processNamespaces, bypassNamespaces, otherSchedulers } = settings;
  const overrides = namespaces
    .filter(({ annotations, fault }) => Object.keys(annotations).length > 0 || fault !== undefined)
    .map(({ name, annotations }) => ({ name, override: annotations[NAMESPACE_ANNOTATIONS.enable] }));
  const isAmong = (test: (override: string | undefined) => boolean, ifTooMany: boolean): string =>
    isIn(
      overrides.filter(({ override }) => test(override)),
      ifTooMany,
    );
  const isExtended =
    'has(each.resources) && has(each.resources.limits) && each.resources.limits.exists(name, name.contains("/"))';
  const isAtStake = processNamespaces.isEmpty
    ? any(
        isAmong((override) => override === undefined, true),
        // A template in queues.yaml can limit every namespace, the drivers' too, and no node works without their agents.
        all(isIn(namespaces.filter(isLimited), true), `${USER} != ${literal(DAEMON_SET_CONTROLLER)}`),
        'has(object.spec.resourceClaims)',
        `object.spec.containers.exists(each, ${isExtended})`,
        `has(object.spec.initContainers) && object.spec.initContainers.exists(each, ${isExtended})`,
      )
    : matches('request.namespace', processNamespaces);
  return all(
    `!${matches('object.spec.schedulerName', otherSchedulers)}`,
    `!${isAmong((override) => override !== undefined && override !== 'true', false)}`,
    any(
      isAmong((override) => override === 'true', true),
      all(`!${matches('request.namespace', bypassNamespaces)}`, isAtStake),
    ),
  );
}

/** A list that is too long gives way to whichever answer sends more pods to the webhook. */
function isIn(namespaces: readonly { readonly name: string }[], ifTooMany: boolean): string {
  if (namespaces.length > MOST_LISTED_NAMESPACES) return String(ifTooMany);
  return `(request.namespace in ${literal(namespaces.map(({ name }) => name).sort())})`;
}

function altersGrant(): string {
  const changes = (keys: Keys): string =>
    any(
      ...(['labels', 'annotations'] as const).map(
        (map) =>
          `${literal(keys[map])}.exists(key, ${valueIn('object', map, 'key')} != ${valueIn('oldObject', map, 'key')})`,
      ),
    );
  const isPlaceholder = `${valueIn('object', 'annotations', literal(ANNOTATIONS.placeholder))} == "true"`;
  const isEdited = any(
    all('!has(oldObject.spec.schedulingGates)', changes(FIXED_KEYS.onceUngated)),
    all('has(oldObject.spec.nodeName)', changes(FIXED_KEYS.onceBound)),
  );
  return `(${IS_NEW} ? ${isPlaceholder} : ${isEdited})`;
}

/**
 * A caller may add one line that begins with their own name, or take whole lines off the end. A new object has none:
 * its caller may be a controller, which copies whatever a tenant has put in a template.
 */
function forgesChange(): string {
  const textIn = (object: string): string => valueIn(object, 'annotations', literal(CHANGES_ANNOTATION));
  const [after, before] = [textIn('object'), textIn('oldObject')];
  const addsOwnLine = all(
    `${after}.startsWith(${before} + ${USER} + "\\t")`,
    `${after}.split("\\n").size() == ${before}.split("\\n").size() + 1`,
  );
  const isHonest = all(`${after}.endsWith("\\n")`, any(`${before}.startsWith(${after})`, addsOwnLine));
  return all(`${after} != ""`, `(${IS_NEW} ? true : ${all(`${after} != ${before}`, `!${isHonest}`)})`);
}

// The service settings that only the Kubernetes back end acts on. They are here so that `config check` knows them.
import { RE2JS } from 're2js';
import { Patterns } from './filters.js';
import { duration, flag, type Setting } from './setting-kinds.js';

/** Unanchored RE2 expressions. */
export interface ExpressionList {
  readonly sources: readonly string[];
  readonly isEmpty: boolean;
  /** False for an empty list. */
  matches(name: string): boolean;
}

const text = (fallback: string): Setting<string> => ({
  expected: 'text',
  fallback,
  read: (given) => given || fallback,
});

/** YuniKorn takes any integer, so a ConfigMap may have one below 1. That stands for the default. */
const integer = (fallback: number): Setting<number> => ({
  expected: 'a whole number',
  fallback,
  read: (given) => (/^[+-]?\d{1,15}$/.test(given) ? Math.max(0, Number(given)) || fallback : undefined),
});

function compileList(sources: readonly string[]): ExpressionList {
  let compiled: RE2JS[] | undefined;
  return {
    sources,
    isEmpty: sources.length === 0,
    matches: (name) => (compiled ??= sources.map((each) => RE2JS.compile(each))).some((each) => each.test(name)),
  };
}

/** An empty value is an empty list, not the default: that is how `kube-system` is taken off the bypass list. */
const expressions = (...fallback: string[]): Setting<ExpressionList> => ({
  expected: 'RE2 expressions separated by commas, within the limits on filter expressions',
  fallback: compileList(fallback),
  read(given) {
    const sources = [...new Set(given.split(',').map((each) => each.trim()))].filter((each) => each !== '');
    const patterns = new Patterns();
    return sources.some((each) => patterns.problemWith(each) !== undefined) ? undefined : compileList(sources);
  },
});

const anyDuration = (fallback: number): Setting<number> => duration(fallback, -Infinity);

export const SCHEDULER_SETTINGS = {
  'service.policyGroup': text('queues'),
  'service.clusterId': text('mycluster'),
  'service.volumeBindTimeout': anyDuration(600_000),
  'service.disableGangScheduling': flag(false),
  'service.enableConfigHotRefresh': flag(true),
  'service.placeholderImage': text('registry.k8s.io/pause:3.7'),
  'service.placeholderRunAsUser': integer(0),
  'service.placeholderRunAsGroup': integer(0),
  'service.placeholderFsGroup': integer(0),
  'kubernetes.qps': integer(1000),
  'kubernetes.burst': integer(1000),
  // These tune parts of YuniKorn that Allot does not have, so they are checked and no more.
  'service.schedulingInterval': anyDuration(1000),
  'service.eventChannelCapacity': integer(1_048_576),
  'service.dispatchTimeout': anyDuration(300_000),
  'service.nodeInstanceTypeNodeLabelKey': text(''),
  'service.instanceTypeNodeLabelKey': text(''),
};

export const ADMISSION_SETTINGS = {
  'admissionController.filtering.processNamespaces': expressions(),
  'admissionController.filtering.bypassNamespaces': expressions('^kube-system$'),
  'admissionController.filtering.labelNamespaces': expressions(),
  'admissionController.filtering.noLabelNamespaces': expressions(),
  'admissionController.filtering.generateUniqueAppId': flag(false),
  'admissionController.accessControl.bypassAuth': flag(false),
  'admissionController.accessControl.trustControllers': flag(true),
  'admissionController.accessControl.systemUsers': expressions('^system:serviceaccount:kube-system:'),
  'admissionController.accessControl.externalUsers': expressions(),
  'admissionController.accessControl.externalGroups': expressions(),
  'allot.admission.otherSchedulers': expressions(),
  'allot.admission.systemNamespaces': expressions('^kube-system$'),
  // These name YuniKorn's own Services, and have no effect.
  'admissionController.webHook.amServiceName': text(''),
  'admissionController.webHook.schedulerServiceAddress': text(''),
};

import { ADMISSION_SETTINGS, SCHEDULER_SETTINGS, type ExpressionList } from '../../../config/kubernetes-settings.js';
import { valuesOf } from '../../../config/setting-kinds.js';
import type { SettingsMap } from '../../../config/settings.js';

export interface SchedulerSettings {
  readonly clusterId: string;
  readonly volumeBindTimeoutMs: number;
  readonly disableGangScheduling: boolean;
  readonly enableConfigHotRefresh: boolean;
  readonly generateUniqueAppId: boolean;
  readonly placeholder: {
    readonly image: string;
    readonly runAsUser: number | undefined;
    readonly runAsGroup: number | undefined;
    readonly fsGroup: number | undefined;
  };
  readonly qps: number;
  readonly burst: number;
}

export interface AdmissionSettings {
  readonly processNamespaces: ExpressionList;
  readonly bypassNamespaces: ExpressionList;
  readonly labelNamespaces: ExpressionList;
  readonly noLabelNamespaces: ExpressionList;
  readonly generateUniqueAppId: boolean;
  readonly otherSchedulers: ExpressionList;
  readonly systemNamespaces: ExpressionList;
  readonly bypassAuth: boolean;
  /** Any caller may name any user. */
  readonly acceptsAnyUser: boolean;
  readonly trustControllers: boolean;
  readonly systemUsers: ExpressionList;
  readonly externalUsers: ExpressionList;
  readonly externalGroups: ExpressionList;
}

export function readSchedulerSettings(raw: SettingsMap = {}): SchedulerSettings {
  const value = valuesOf(SCHEDULER_SETTINGS, raw);
  return {
    clusterId: value('service.clusterId'),
    volumeBindTimeoutMs: value('service.volumeBindTimeout'),
    disableGangScheduling: value('service.disableGangScheduling'),
    enableConfigHotRefresh: value('service.enableConfigHotRefresh'),
    generateUniqueAppId: valuesOf(ADMISSION_SETTINGS, raw)('admissionController.filtering.generateUniqueAppId'),
    placeholder: {
      image: value('service.placeholderImage'),
      runAsUser: value('service.placeholderRunAsUser') || undefined,
      runAsGroup: value('service.placeholderRunAsGroup') || undefined,
      fsGroup: value('service.placeholderFsGroup') || undefined,
    },
    qps: value('kubernetes.qps'),
    burst: value('kubernetes.burst'),
  };
}

export function readAdmissionSettings(raw: SettingsMap = {}, trustsUserAnnotation = false): AdmissionSettings {
  const value = valuesOf(ADMISSION_SETTINGS, raw);
  return {
    processNamespaces: value('admissionController.filtering.processNamespaces'),
    bypassNamespaces: value('admissionController.filtering.bypassNamespaces'),
    labelNamespaces: value('admissionController.filtering.labelNamespaces'),
    noLabelNamespaces: value('admissionController.filtering.noLabelNamespaces'),
    generateUniqueAppId: value('admissionController.filtering.generateUniqueAppId'),
    otherSchedulers: value('allot.admission.otherSchedulers'),
    systemNamespaces: value('allot.admission.systemNamespaces'),
    acceptsAnyUser: trustsUserAnnotation || value('admissionController.accessControl.bypassAuth'),
    bypassAuth: value('admissionController.accessControl.bypassAuth'),
    trustControllers: value('admissionController.accessControl.trustControllers'),
    systemUsers: value('admissionController.accessControl.systemUsers'),
    externalUsers: value('admissionController.accessControl.externalUsers'),
    externalGroups: value('admissionController.accessControl.externalGroups'),
  };
}

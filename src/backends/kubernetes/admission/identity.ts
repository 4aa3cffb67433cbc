// Who may write `user.info`, which names a pod's user and groups.
import { isDeepStrictEqual } from 'node:util';
import { quote } from '../../../config/findings.js';
import { ANNOTATIONS, parseUserInfo, type AdmissionSettings, type UserInfo } from '../conventions/index.js';
import {
  ALLOWED,
  refused,
  type AdmissionRequest,
  type AdmittedObject,
  type PodTemplate,
  type Verdict,
} from './review.js';

export const callerOf = ({ userInfo }: AdmissionRequest): UserInfo => ({
  user: userInfo.username,
  groups: userInfo.groups,
});

/** A pod itself or a workload's template, and the JSON pointer to it. */
export function podIn(kind: string, object: AdmittedObject): { path: string; pod: PodTemplate | undefined } {
  if (kind === 'Pod') return { path: '', pod: object };
  if (kind === 'CronJob')
    return { path: '/spec/jobTemplate/spec/template', pod: object.spec?.jobTemplate?.spec.template };
  return { path: '/spec/template', pod: object.spec?.template };
}

export function claimIn(kind: string, object: AdmittedObject | null | undefined): string | undefined {
  return object ? podIn(kind, object).pod?.metadata.annotations?.[ANNOTATIONS.userInfo] : undefined;
}

/** A changed template is checked like a new one, since its controller's pods will be trusted. */
export function judgeUser(request: AdmissionRequest, settings: AdmissionSettings): Verdict {
  const { kind } = request.kind;
  const claim = claimIn(kind, request.object);
  if (claim === claimIn(kind, request.oldObject)) return ALLOWED;
  if (request.oldObject && kind === 'Pod') {
    return refused(`the annotation ${ANNOTATIONS.userInfo} of a pod cannot be changed`);
  }
  const objection = claim === undefined ? undefined : objectionToClaim(claim, callerOf(request), settings);
  return objection === undefined ? ALLOWED : refused(objection);
}

export function isSystemUser({ user }: UserInfo, settings: AdmissionSettings): boolean {
  return settings.systemUsers.matches(user);
}

/** Why the caller may not give the annotation this value. */
function objectionToClaim(text: string, caller: UserInfo, settings: AdmissionSettings): string | undefined {
  if (settings.acceptsAnyUser) return undefined;
  const claimed = parseUserInfo(text);
  if (claimed === undefined) {
    return `the annotation ${ANNOTATIONS.userInfo} must be such as {"user":"alice","groups":["dev"]}, not ${quote(text)}`;
  }
  const isAllowed =
    // So that a user can make a copy of an object of their own.
    isDeepStrictEqual(claimed, caller) ||
    (settings.trustControllers && isSystemUser(caller, settings)) ||
    settings.externalUsers.matches(caller.user) ||
    caller.groups.some((group) => settings.externalGroups.matches(group));
  if (isAllowed) return undefined;
  return (
    `${quote(caller.user)} may not set the annotation ${ANNOTATIONS.userInfo}. Leave it out, ` +
    'or ask to be named in admissionController.accessControl.externalUsers'
  );
}

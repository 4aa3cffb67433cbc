// Which of the scheduler's records a caller sees, and by what names.
import type { DiagnosticRecord, DiagnosticEvent } from '../../../diagnostics/recorder.js';
import { describeRecord, type DescribedRecord } from '../../../diagnostics/records/describe.js';
import { applicationOf, requestOf } from '../../../diagnostics/records/event.js';
import { UNNAMED_JOB } from '../../../diagnostics/wording/index.js';
import type { AskRef } from '../../../engine/index.js';
import { splitJobId } from '../../../history/model.js';
import type { Privacy } from '../../../runtime/privacy.js';
import type { Namespace } from '../cluster/model.js';
import type { Parts } from './parts.js';
import { forbiddenIn, type Visibility } from './visibility.js';
import type { Subject } from '../jobs/views.js';

export function privacyOf(parts: Parts, namespaceNamed: (name: string) => Namespace | undefined): Privacy {
  const { finder } = parts;
  return {
    async requireAccessToAll(caller) {
      if (!(await finder.visibility(caller, [])).seesAll) throw forbiddenIn(caller);
    },
    async namesFor(caller) {
      const visibility = await finder.visibility(caller);
      return {
        ofTask({ application, key }) {
          if (!visibility.has(splitJobId(application).namespace)) return undefined;
          return { job: application, task: parts.catalogue.member(key)?.pod.name ?? key };
        },
        ofForeign({ tags = {} }) {
          const { 'kubernetes.io/meta/namespace': namespace = '', 'kubernetes.io/meta/podName': pod = '' } = tags;
          const claim = tags['kubernetes.io/meta/resourceClaim'];
          return visibility.has(namespace)
            ? `${namespace}/${claim === undefined ? pod : `${claim} (claim)`}`
            : undefined;
        },
      };
    },
    async namespacesSeenBy(caller, candidates) {
      if ((await finder.visibility(caller, [])).seesAll) return undefined;
      // Rights in a namespace go with it, and a year's worth of deleted ones would each cost a review.
      const namespaces = (await candidates()).flatMap((name) => namespaceNamed(name) ?? []);
      const visibility = await finder.visibility(
        caller,
        namespaces.map(({ name }) => name),
      );
      return namespaces.flatMap(({ name, createdAt }) => (visibility.has(name) ? { name, createdAt } : []));
    },
    async viewOfEvents(caller, filter) {
      const subject = filter.application === undefined ? undefined : await finder.find(caller, filter.application);
      const visibility = await finder.visibility(caller, subject && [subject.job.namespace]);
      const admits = (event: DiagnosticEvent): boolean =>
        isVisible(parts, event, visibility) && isAbout(event, subject);
      return {
        filter: { ...filter, application: subject?.job.id ?? filter.application, admits },
        describe: (record) => describe(parts, record, visibility),
      };
    },
  };
}

function isVisible({ catalogue }: Parts, event: DiagnosticEvent, visibility: Visibility): boolean {
  if (visibility.seesAll) return true;
  const application = applicationOf(event);
  // What is left is about nodes, queues and the configuration, which any caller may read.
  if (application === undefined) return !/^(foreign|tracker)-/.test(event.kind);
  const job = catalogue.job(application);
  return job !== undefined && visibility.has(job.namespace) && event.at >= job.knownSince;
}

function isAbout(event: DiagnosticEvent, subject: Subject | undefined): boolean {
  const uid = requestOf(event);
  return subject?.only === undefined || uid === undefined || uid === subject.only.uid;
}

function describe({ catalogue }: Parts, record: DiagnosticRecord, visibility: Visibility): DescribedRecord {
  function named({ key }: AskRef): AskRef {
    const pod = catalogue.member(key)?.pod;
    const isSeen = pod !== undefined && visibility.has(pod.namespace);
    return isSeen ? { application: pod.namespace, key: pod.name } : { application: UNNAMED_JOB, key: '' };
  }
  const { event } = record;
  const shown = event.kind === 'preempted' ? { ...event, by: event.by && named(event.by) } : event;
  const described = describeRecord({ ...record, event: shown });
  return { ...described, task: catalogue.member(described.task ?? '')?.pod.name ?? described.task };
}

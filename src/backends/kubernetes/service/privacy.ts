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
import { blindTo, type Sight } from './sight.js';
import type { Subject } from './views.js';

export function privacyOf(parts: Parts, namespaceNamed: (name: string) => Namespace | undefined): Privacy {
  const { finder } = parts;
  return {
    async requireAccessToAll(caller) {
      if (!(await finder.sight(caller, [])).isOfAll) throw blindTo(caller);
    },
    async namesFor(caller) {
      const sight = await finder.sight(caller);
      return {
        ofTask({ application, key }) {
          if (!sight.has(splitJobId(application).namespace)) return undefined;
          return { job: application, task: parts.catalogue.member(key)?.pod.name ?? key };
        },
        ofForeign({ tags = {} }) {
          const { 'kubernetes.io/meta/namespace': namespace = '', 'kubernetes.io/meta/podName': pod = '' } = tags;
          return sight.has(namespace) ? `${namespace}/${pod}` : undefined;
        },
      };
    },
    async namespacesSeenBy(caller, candidates) {
      if ((await finder.sight(caller, [])).isOfAll) return undefined;
      // Rights in a namespace go with it, and a year's worth of deleted ones would each cost a review.
      const namespaces = (await candidates()).flatMap((name) => namespaceNamed(name) ?? []);
      const sight = await finder.sight(
        caller,
        namespaces.map(({ name }) => name),
      );
      return namespaces.flatMap(({ name, createdAt }) => (sight.has(name) ? { name, createdAt } : []));
    },
    async viewOfEvents(caller, filter) {
      const subject = filter.application === undefined ? undefined : await finder.find(caller, filter.application);
      const sight = await finder.sight(caller, subject && [subject.job.namespace]);
      const admits = (event: DiagnosticEvent): boolean => isVisible(parts, event, sight) && isAbout(event, subject);
      return {
        filter: { ...filter, application: subject?.job.id ?? filter.application, admits },
        describe: (record) => describe(parts, record, sight),
      };
    },
  };
}

function isVisible({ catalogue }: Parts, event: DiagnosticEvent, sight: Sight): boolean {
  if (sight.isOfAll) return true;
  const application = applicationOf(event);
  // What is left is about nodes, queues and the configuration, which any caller may read.
  if (application === undefined) return !/^(foreign|tracker)-/.test(event.kind);
  const job = catalogue.job(application);
  return job !== undefined && sight.has(job.namespace) && event.at >= job.knownSince;
}

function isAbout(event: DiagnosticEvent, subject: Subject | undefined): boolean {
  const uid = requestOf(event);
  return subject?.only === undefined || uid === undefined || uid === subject.only.pod.uid;
}

function describe({ catalogue }: Parts, record: DiagnosticRecord, sight: Sight): DescribedRecord {
  function named({ key }: AskRef): AskRef {
    const pod = catalogue.member(key)?.pod;
    const isSeen = pod !== undefined && sight.has(pod.namespace);
    return isSeen ? { application: pod.namespace, key: pod.name } : { application: UNNAMED_JOB, key: '' };
  }
  const { event } = record;
  const shown = event.kind === 'preempted' ? { ...event, by: event.by && named(event.by) } : event;
  const described = describeRecord({ ...record, event: shown });
  return { ...described, task: catalogue.member(described.task ?? '')?.pod.name ?? described.task };
}

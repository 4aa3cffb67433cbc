// When a job is expected to start.
import type { Outlook } from '../../engine/forecast/index.js';
import { jobNamed, timeUntil, UNNAMED_JOB, type WordingContext } from './context.js';
import { sentence } from './sentence.js';

export interface StartOutlooks {
  readonly byLimits: Outlook;
  /** Undefined until something has been learnt about run times. */
  readonly likely: Outlook | undefined;
  readonly isApproximate: boolean;
}

interface Words {
  /** Short enough for a column of a list. */
  readonly summary: string;
  readonly message: string;
}

/** Of a job's next waiting task, if no other job arrives and every task runs to its time limit. */
export interface StartEstimate extends Words {
  readonly kind: Outlook['kind'];
  readonly at: number | null;
  /** The job without a time limit that makes it `unknown`, if there is one and the caller may see it. */
  readonly job: string | null;
  /** If tasks run as long as similar ones have instead. */
  readonly likely: (Words & { readonly at: number }) | null;
  readonly approximate: boolean;
}

const BY_LIMITS = { lead: 'expected', premise: 'if jobs run to their time limits and no others arrive' };
const LIKELY = { lead: 'likely', premise: 'if jobs run as long as similar ones have and no others arrive' };

/** The `blocker` of `byLimits` must be the id by which the reader knows that job. */
export function wordStart(id: string, outlooks: StartOutlooks, context: WordingContext): StartEstimate {
  const { byLimits, likely, isApproximate } = outlooks;
  const timed = (at: number, { lead, premise }: typeof LIKELY): Words & { at: number } => {
    if (at <= context.now) return { at: context.now, ...words('now', `${lead} to start at any moment`) };
    const when = `in ${isApproximate ? 'roughly ' : ''}${timeUntil(at, context)}`;
    return { at, ...words(when, `${lead} to start ${when}, ${premise}`) };
  };
  const blocker = byLimits.kind === 'unknown' ? byLimits.blocker : undefined;
  return {
    kind: byLimits.kind,
    job: blocker === UNNAMED_JOB ? null : (blocker ?? null),
    ...(byLimits.kind === 'expected' ? timed(byLimits.at, BY_LIMITS) : { at: null, ...untimed(id, byLimits, context) }),
    likely: likely?.kind === 'expected' ? timed(likely.at, LIKELY) : null,
    approximate: isApproximate,
  };
}

function untimed(id: string, outlook: Exclude<Outlook, { kind: 'expected' }>, context: WordingContext): Words {
  if (outlook.kind === 'never')
    return words('never', 'as things stand it would not start even if every other job ended');
  const { blocker } = outlook;
  if (blocker === undefined) return words('unknown', 'its start is unknown: no time limit ends what it waits for');
  if (blocker === id) {
    return words('unknown: it has no time limit', 'its next start is unknown: its own tasks have no time limit');
  }
  const job = jobNamed(blocker, context);
  return words(
    `unknown: ${job} has no time limit`,
    `its start is unknown: it waits behind ${job}, which has no time limit`,
  );
}

function words(summary: string, message: string): Words {
  return { summary, message: sentence(message) };
}

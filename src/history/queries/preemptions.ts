// The latest preemptions, across jobs.
import { sql } from 'kysely';
import type { Resources } from '../../resources/quantity.js';
import { jobIdOf, type Preemption } from '../model.js';
import type { Store } from '../store/open.js';
import { SPAN_LIMITS_MS } from '../store/spans.js';
import { ownedAs, type OwnerFilter } from './filters.js';
import { preemptorOf, type Preemptor } from './jobs.js';

/** What one run lost within one second, so that a gang is one entry. */
export interface Loss {
  readonly at: number;
  readonly job: string;
  readonly run: number;
  readonly name: string | null;
  readonly user: string;
  readonly queue: string;
  readonly tasks: number;
  readonly resources: Resources;
  readonly ranMs: number;
  readonly preemptedFor: Preemptor;
}

interface Row {
  id: number;
  application: string;
  namespace: string;
  name: string | null;
  user_name: string;
  queue: string;
  at: number;
  tasks: number;
  resources: string;
  ran_ms: number;
  preempted_for: string | null;
}

const SPANS = sql.join(SPAN_LIMITS_MS.map((_, span) => sql.lit(span)));

/** Newest first. */
export async function listPreemptions(
  store: Store,
  query: OwnerFilter & { readonly since: number; readonly limit: number },
): Promise<Loss[]> {
  const { rows } = await sql<Row>`
    select id, application, namespace, name, user_name, queue, lost.* from (
      select run_id, max(ended_at) as at, count(*) as tasks, max(resources) as resources,
        max(ended_at - started_at) as ran_ms, max(preempted_for) as preempted_for
      from allocations where span in (${SPANS}) and ended_at >= ${query.since} and outcome = 'preempted'
      group by run_id, ended_at / 1000
    ) as lost cross join runs
    where id = run_id and ${ownedAs(query)} order by at desc, id desc limit ${query.limit}`.execute(store.db);
  const losses: Loss[] = [];
  for (const { id, application, namespace, name, user_name, queue, at, tasks, ...row } of rows) {
    const victim = { endedAt: at, preemptedFor: JSON.parse(row.preempted_for ?? 'null') as Preemption | null };
    losses.push({
      ...{ at, job: jobIdOf(application, namespace), run: id, name, user: user_name, queue, tasks },
      resources: JSON.parse(row.resources) as Resources,
      ranMs: row.ran_ms,
      preemptedFor: await preemptorOf(store, victim, query.namespaces),
    });
  }
  return losses;
}

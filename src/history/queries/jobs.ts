// Runs as users name them, as far as the reader may see them.
import { sql } from 'kysely';
import type { Amounts } from '../../resources/quantity.js';
import { ResourceSum } from '../../resources/sum.js';
import { ambiguityOf, HistoryError, jobIdOf, type Allocation, type Run, type SeenNamespace } from '../model.js';
import { storable } from '../store/bulk.js';
import type { Store } from '../store/open.js';
import type { RunRow } from '../store/schema.js';
import { allOf, inNamespaces, type Condition } from './filters.js';
import { viewOfAllocation, viewsOfRuns } from './views.js';

const PREEMPTIONS_NAMED = 10;

export interface JobRef {
  /** An application's id, `NAMESPACE/APPLICATION` or `NAMESPACE/POD`. */
  readonly id: string;
  /** Without it, the latest. */
  readonly run?: number | undefined;
  /** Those that the reader may see, if not all. */
  readonly namespaces: readonly SeenNamespace[] | undefined;
}

/** For whom an allocation was preempted. A job that the reader may not see is not named. */
export interface Preemptor {
  readonly cause: 'job' | 'quota' | 'unknown';
  readonly job: string | null;
  readonly user: string | null;
  readonly queue: string | null;
}

export interface SeenAllocation extends Allocation {
  /** The name of its pod, or else its key. Null if the reader may not see it. */
  readonly task: string | null;
  readonly preemptor: Preemptor | null;
}

export interface FoundJob {
  readonly run: Run;
  /** If the id names only this. */
  readonly pod: Allocation | undefined;
  /** What that pod has held at each of its sizes, as amounts times milliseconds. */
  readonly usedByPod: Amounts;
  /** The time up to which what still runs is counted. */
  readonly now: number;
  readonly preemptions: number;
  /** Newest first. */
  readonly latestPreempted: readonly SeenAllocation[];
}

/** It hops through the index from one name to the next. */
export async function listNamespaces({ db }: Store): Promise<string[]> {
  const { rows } = await sql<{ name: string }>`
    with recursive known (name) as (
      select cast('' as text)
      union all
      select (select min(namespace) from runs where namespace <> '' and namespace > known.name)
      from known where name is not null
    )
    select name from known where name <> ''`.execute(db);
  return rows.map(({ name }) => name);
}

export async function findJob(store: Store, ref: JobRef): Promise<FoundJob | undefined> {
  const found = await locate(store, ref);
  if (found === undefined) return undefined;
  const [run] = await viewsOfRuns(store, [found.row]);
  const preempted = allocationsOf(store, found).where('outcome', '=', 'preempted');
  const { count } = await preempted.select(sql<number>`count(*)`.as('count')).executeTakeFirstOrThrow();
  const latest = preempted.selectAll().orderBy('ended_at', 'desc').orderBy('number').limit(PREEMPTIONS_NAMED);
  const latestPreempted = await asSeen(store, count > 0 ? (await latest.execute()).map(viewOfAllocation) : [], ref);
  const [used, now] = [new ResourceSum(), store.now ?? Date.now()];
  const sizes = found.pod ? await allocationsOf(store, found).selectAll().execute() : [];
  for (const { resources, startedAt, endedAt } of sizes.map(viewOfAllocation)) {
    used.add(resources, (endedAt ?? now) - startedAt);
  }
  return run && { run, pod: found.pod, usedByPod: used.toWhole(), now, preemptions: count, latestPreempted };
}

/** In the order of their numbers. Undefined if there is no such job. */
export async function listJobAllocations(
  store: Store,
  query: JobRef & { readonly after: number; readonly limit: number },
): Promise<SeenAllocation[] | undefined> {
  const found = await locate(store, query);
  if (found === undefined) return undefined;
  const page = allocationsOf(store, found).where('number', '>', query.after).orderBy('number').limit(query.limit);
  return asSeen(store, (await page.selectAll().execute()).map(viewOfAllocation), query);
}

interface Located {
  readonly row: RunRow;
  readonly pod?: Allocation;
}

async function locate(store: Store, { id, run, namespaces }: JobRef): Promise<Located | undefined> {
  const whole = storable(id);
  // With `ownedAs`, SQLite would read all the runs of a namespace to find one.
  const isVisible = namespaces !== undefined && inNamespaces(namespaces);
  const isAllowed = allOf([isVisible, run !== undefined && sql`id = ${run}`]);
  const runWhere = (condition: Condition): Promise<RunRow | undefined> =>
    latestRun(store, allOf([condition, isAllowed]));

  const [, namespace, name] = /^([^/]+)\/(.+)$/s.exec(whole) ?? [];
  if (namespace !== undefined && isSeen(whole, namespaces)) {
    const row = await runWhere(sql`application = ${name} and namespace = ${namespace}`);
    if (row !== undefined) return { row };
    const pods = store.db.selectFrom('allocations').selectAll().where('name', '=', whole);
    const ofRun = run === undefined ? pods : pods.where('run_id', '=', run);
    const pod = await ofRun.orderBy('started_at', 'desc').limit(1).executeTakeFirst();
    const itsRun = pod && (await runWhere(sql`id = ${pod.run_id}`));
    if (pod && itsRun) return { row: itsRun, pod: viewOfAllocation(pod) };
  }
  const hasPlainId = allOf([sql`application = ${whole}`, isAllowed]);
  const homes = await store.db.selectFrom('runs').select('namespace').distinct().where(hasPlainId).execute();
  const jobs = homes.map((home) => jobIdOf(id, home.namespace));
  if (jobs.length > 1) throw new HistoryError('invalid', ambiguityOf(id, jobs));
  const row = await latestRun(store, hasPlainId);
  return row && { row };
}

function latestRun({ db }: Store, condition: Condition): Promise<RunRow | undefined> {
  // The sum keeps the database from walking an index of all runs for the sake of its order.
  const runs = db.selectFrom('runs').selectAll().where(condition);
  return runs
    .orderBy(sql`submitted_at + 0`, 'desc')
    .orderBy('id', 'desc')
    .limit(1)
    .executeTakeFirst();
}

function allocationsOf({ db }: Store, { row, pod }: Located) {
  const all = db.selectFrom('allocations');
  if (pod === undefined) return all.where('run_id', '=', row.id);
  // A pod that was resized has a row for each size. The sum makes the database look them up by name.
  return all.where(sql<boolean>`name = ${pod.name} and ask_key = ${pod.key} and run_id + 0 = ${row.id}`);
}

function isSeen(pod: string, namespaces: JobRef['namespaces']): boolean {
  return namespaces?.some(({ name }) => pod.startsWith(`${name}/`)) ?? true;
}

/** In a run that release 0.1.0 recorded, a pod may be of another namespace. It is counted, but not named. */
async function asSeen(store: Store, found: readonly Allocation[], { namespaces }: JobRef): Promise<SeenAllocation[]> {
  const seen: SeenAllocation[] = [];
  for (const allocation of found) {
    const { name, key, outcome } = allocation;
    const preemptor = outcome === 'preempted' ? await preemptorOf(store, allocation, namespaces) : null;
    seen.push({ ...allocation, task: name === null ? key : isSeen(name, namespaces) ? name : null, preemptor });
  }
  return seen;
}

export async function preemptorOf(
  store: Store,
  victim: Pick<Allocation, 'preemptedFor' | 'endedAt'>,
  namespaces: JobRef['namespaces'],
): Promise<Preemptor> {
  const nobody = { job: null, user: null, queue: null };
  const { application, namespace } = victim.preemptedFor ?? {};
  if (application === undefined) return { cause: 'unknown', ...nobody };
  if (application === null) return { cause: 'quota', ...nobody };
  // Its id may have been used again since.
  const isNamed = sql<boolean>`application = ${storable(application)} and submitted_at <= ${victim.endedAt}`;
  const row = await latestRun(store, allOf([isNamed, namespace !== undefined && sql`namespace = ${namespace}`]));
  const isHome = ({ name, createdAt }: SeenNamespace): boolean =>
    name === row?.namespace && createdAt <= row.submitted_at;
  if (row === undefined || namespaces?.some(isHome) === false) return { cause: 'job', ...nobody };
  return { cause: 'job', job: jobIdOf(application, row.namespace), user: row.user_name, queue: row.queue };
}

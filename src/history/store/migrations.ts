// Each is SQL that SQLite and PostgreSQL both take.
import { sql } from 'kysely';
import { statements, type Migrations } from '../../sql/migrations.js';
import { TIMELINE_MIGRATION } from '../timeline/tables.js';

const tables = statements(
  `create table history_state (
    created_at bigint not null,
    writer text,
    generation bigint not null,
    complete_until bigint not null,
    lost bigint not null,
    last_run bigint not null
  )`,
  `create table runs (
    id bigint primary key,
    application text not null,
    origin text not null,
    name text,
    user_name text not null,
    group_name text not null,
    group_names text not null,
    partition_name text not null,
    queue text not null,
    namespace text not null,
    tags text not null,
    priority bigint not null,
    submitted_at bigint not null,
    started_at bigint,
    ended_at bigint,
    outcome text,
    exit_code bigint,
    message text,
    states text not null,
    allocations bigint not null,
    waited_ms bigint not null,
    waits text not null,
    used text not null,
    lost_to_preemption text not null,
    latest_end text,
    seen bigint not null
  )`,
  'create unique index runs_by_application on runs (application, origin)',
  // It holds all that a list is filtered by, so a search for something rare reads no row that it does not return.
  'create index runs_by_time on runs (submitted_at, id, ended_at, outcome, user_name, queue, name)',
  'create index runs_by_user on runs (user_name, submitted_at, id)',
  `create index runs_by_namespace on runs (namespace, submitted_at, id) where namespace <> ''`,
  'create index runs_by_end on runs (ended_at)',
  `create table allocations (
    run_id bigint not null,
    number bigint not null,
    identity text not null,
    ask_key text not null,
    attempt bigint not null,
    name text,
    node text not null,
    resources text not null,
    is_placeholder smallint not null,
    priority bigint not null,
    time_limit_ms bigint,
    asked_at bigint not null,
    started_at bigint not null,
    ended_at bigint,
    span smallint not null,
    outcome text,
    exit_code bigint,
    waits text,
    preempted_for text,
    seen bigint not null,
    primary key (run_id, number)
  )`,
  'create unique index allocations_by_identity on allocations (identity)',
  'create index allocations_by_end on allocations (span, ended_at)',
  'create index allocations_by_name on allocations (name) where name is not null',
  'create index allocations_open on allocations (run_id) where ended_at is null',
  `create table usage_days (
    day bigint not null,
    user_name text not null,
    group_name text not null,
    queue text not null,
    namespace text not null,
    used text not null,
    lost_to_preemption text not null,
    preemptions bigint not null,
    waits text not null,
    primary key (day, user_name, group_name, queue, namespace)
  )`,
  `create table nodes (
    name text not null,
    started_at bigint not null,
    ended_at bigint,
    partition_name text not null,
    capacity text not null,
    is_drained smallint not null,
    seen bigint not null,
    primary key (name, started_at)
  )`,
  'create index nodes_by_end on nodes (ended_at, name)',
  'create table configurations (started_at bigint primary key, checksum text not null, content text not null)',
);

export const MIGRATIONS: Migrations = {
  '001-history': {
    async up(db) {
      await tables.up(db);
      await sql`insert into history_state values (${sql.lit(Date.now())}, null, 0, 0, 0, 0)`.execute(db);
    },
  },
  '002-timeline': TIMELINE_MIGRATION,
  '003-samples': statements(
    'create table samples (taken_at bigint primary key, applications bigint not null, containers bigint not null)',
  ),
  '004-replay': statements(
    'alter table runs add column request text',
    'alter table runs add column admitted_at bigint',
    'alter table allocations add column request text',
    'alter table allocations add column held_ms bigint',
    'alter table nodes add column traits text',
  ),
  '005-job-times': statements(
    'alter table runs add column changes text',
    'alter table runs add column ran_ms bigint not null default 0',
    'alter table runs add column running_since bigint',
    'alter table runs add column spans text',
    'alter table runs add column wait_account text',
    'alter table allocations add column first_started_at bigint',
    'drop index allocations_open',
    'create index allocations_open on allocations (run_id, started_at) where ended_at is null',
    `update runs set running_since = (
      select min(started_at) from allocations where run_id = runs.id and ended_at is null and is_placeholder = 0
    ) where id in (select run_id from allocations where ended_at is null)`,
    // In the order of their starts, each allocation adds the time by which it outlasts all before it. Those that
    // start with or after one that is still open add none.
    `update runs set ran_ms = sums.ms from (
      select run_id, sum(ended_at - case when covered > started_at then covered else started_at end) as ms
      from (
        select run_id, started_at, ended_at,
          max(ended_at) over (
            partition by run_id order by started_at, number rows between unbounded preceding and 1 preceding
          ) as covered
        from (
          select run_id, number, allocations.started_at,
            case when running_since < allocations.ended_at then running_since else allocations.ended_at end as ended_at
          from runs cross join allocations
          where run_id = runs.id and is_placeholder = 0 and allocations.ended_at is not null
        ) as closed where ended_at > started_at
      ) as ordered where ended_at > coalesce(covered, 0) group by run_id
    ) as sums where id = sums.run_id`,
  ),
};

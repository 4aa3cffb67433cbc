import { statements, type Migrations } from '../../sql/migrations.js';

export const MIGRATIONS: Migrations = {
  '0001-jobs-and-users': statements(
    // With autoincrement, the id of a pruned job is never given again.
    `create table jobs (
      id integer primary key autoincrement,
      name text,
      user text not null,
      account text not null,
      requested_queue text,
      priority integer not null,
      resources text not null,
      task_count integer not null,
      time_limit_ms integer,
      after_jobs text not null,
      retries integer not null,
      requeue integer not null,
      submitted_at integer not null,
      queue text not null,
      halted_as text,
      message text,
      ended_at integer,
      state text not null,
      task_states text not null,
      started_at integer,
      exit_code integer
    ) strict`,
    'create index jobs_by_state on jobs (state)',
    'create index jobs_by_user on jobs (user, state)',
    'create index jobs_by_queue on jobs (queue, state)',
    'create index jobs_by_user_and_queue on jobs (user, queue, state)',
    'create index jobs_by_end on jobs (ended_at)',
    `create table commands (
      job_id integer primary key references jobs (id) on delete cascade,
      command text not null,
      cwd text not null,
      env text not null
    ) strict`,
    `create table attempts (
      job_id integer not null references jobs (id) on delete cascade,
      task integer not null,
      number integer not null,
      run_id text not null,
      boot_id text not null,
      gpus text not null,
      started_at integer not null,
      stop_cause text,
      ended_at integer,
      outcome text,
      exit_code integer,
      signal text,
      message text,
      is_final integer not null,
      primary key (job_id, task, number)
    ) strict, without rowid`,
    `create table users (
      name text primary key,
      uid integer not null,
      token_hash text not null unique,
      added_at integer not null,
      address text
    ) strict`,
    'create table settings (name text primary key, value text not null) strict',
  ),
  '0002-gangs-and-time-limits': statements(
    'alter table jobs add column is_gang integer not null default 0',
    'alter table jobs add column granted_time_limit_ms integer',
    'alter table attempts add column time_limit_ms integer',
    'alter table attempts add column returned_at integer',
    'update jobs set granted_time_limit_ms = time_limit_ms where time_limit_ms is not null',
    `update attempts set time_limit_ms = (select time_limit_ms from jobs where id = job_id)
      where job_id in (select id from jobs where time_limit_ms is not null)`,
  ),
  // A job's options and status become JSON, so that a new field needs no migration.
  '0003-options-changes-and-status': statements(
    ...['options', 'status'].map((column) => `alter table jobs add column ${column} text not null default '{}'`),
    "alter table jobs add column changes text not null default '[]'",
    'alter table jobs add column idempotency_key text',
    'alter table jobs add column request_digest text',
    "alter table commands add column other_fields text not null default '{}'",
    'alter table commands add column has_had_input integer not null default 0',
    "alter table attempts add column node text not null default ''",
    // A patch leaves out the fields that are null.
    `update jobs set
      options = json_patch('{}', json_object(
        'resources', json(resources), 'name', name, 'queue', requested_queue, 'priority', priority,
        'timeLimitMs', time_limit_ms, iif(is_gang, 'gang', 'array'), task_count,
        'after', json((select json_group_array(cast(value as text)) from json_each(after_jobs))),
        'retries', retries, 'requeue', json(iif(requeue, 'true', 'false'))
      )),
      status = json_object(
        'state', state, 'queue', queue, 'tasks', json(task_states), 'timeLimitMs', granted_time_limit_ms,
        'halt', json(iif(halted_as is null, null, json_object('outcome', halted_as, 'message', message))),
        'startedAt', started_at, 'endedAt', ended_at, 'exitCode', exit_code, 'message', message, 'ranMs', 0,
        'runningSince', (select min(started_at) from attempts where job_id = id and ended_at is null)
      )`,
    // Each attempt adds the part of its time that no earlier one covers, up to the start of the first that still runs.
    `update jobs set status = json_set(status, '$.ranMs', ran.ms) from (
      select job_id, sum(max(0, ended_at - max(started_at, coalesce(covered_until, 0)))) as ms from (
        select job_id, started_at, ended_at, max(ended_at) over earlier as covered_until from (
          select job_id, started_at, min(ended_at, coalesce(
            min(iif(ended_at is null, started_at, null)) over (partition by job_id), ended_at
          )) as ended_at from attempts
        ) where ended_at is not null
        window earlier as (partition by job_id order by started_at rows between unbounded preceding and 1 preceding)
      ) group by job_id
    ) as ran where ran.job_id = jobs.id`,
    ...[
      ...['name', 'requested_queue', 'priority', 'resources', 'task_count', 'is_gang', 'time_limit_ms', 'after_jobs'],
      ...[
        'retries',
        'requeue',
        'granted_time_limit_ms',
        'halted_as',
        'message',
        'task_states',
        'started_at',
        'exit_code',
      ],
    ].map((column) => `alter table jobs drop column ${column}`),
    'create index jobs_by_idempotency_key on jobs (idempotency_key) where idempotency_key is not null',
  ),
  '0004-devices': statements("alter table attempts add column devices text not null default '[]'"),
};

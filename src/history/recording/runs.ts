// Reads the runs and allocations that a batch is about, merges the news into them, and writes them back.
import { isDeepStrictEqual } from 'node:util';
import { sql } from 'kysely';
import { jobIdOf, type AllocationEnd, type AllocationUpdate, type RunUpdate } from '../model.js';
import { fetchAll, putAll, storable } from '../store/bulk.js';
import type { Store } from '../store/open.js';
import type { AllocationRow, RunRow, StateRow } from '../store/schema.js';
import { DailyChanges } from './days.js';
import { RunDraft, TASK_COLUMNS, type TaskRow } from './run-draft.js';

const nameOf = (run: { application: string; origin: string }): string => `${storable(run.application)}\0${run.origin}`;
const CHANGEABLE = [
  'resources',
  'started_at',
  'first_started_at',
  'ended_at',
  'span',
  'outcome',
  'exit_code',
  'preempted_for',
  'held_ms',
  'seen',
] as const;

export class RunChanges {
  readonly #store: Store;
  readonly #state: StateRow;
  readonly #drafts = new Map<number, RunDraft>();
  readonly #allocations = new Set<AllocationRow>();
  readonly #days = new DailyChanges();

  /** It changes `state`, which the caller must save. */
  constructor(store: Store, state: StateRow) {
    this.#store = store;
    this.#state = state;
  }

  async apply(updates: readonly RunUpdate[], now: number): Promise<void> {
    const runs = await this.#findRuns(updates);
    const identities = updates.flatMap(({ allocations }) => allocations.map(({ identity }) => ({ identity })));
    const stored = await fetchAll(this.#store, 'allocations', identities);
    await this.#loadRunsOf(stored);
    const known = new Map(stored.map((row) => [row.identity, row]));

    for (const update of updates) {
      const { allocations, end } = update;
      const toldAt = update.toldAt ?? now;
      let run = runs.get(nameOf(update));
      // A recount has met the remains of a run that is here under another origin.
      const isOver = end !== undefined || update.isEnding === true;
      const isEcho = isOver && allocations.length > 0 && allocations.every(({ identity }) => known.has(identity));
      if (run === undefined && !isEcho) {
        run = RunDraft.create(++this.#state.last_run, update);
        runs.set(nameOf(update), run);
        this.#drafts.set(run.id, run);
      }
      run?.update(update, this.#state.generation, this.#state.complete_until || this.#state.created_at);
      for (const allocation of allocations) {
        const row = known.get(allocation.identity) ?? (run as RunDraft).addAllocation(allocation);
        known.set(row.identity, row);
        if (row.ended_at === null) this.#updateAllocation(row, allocation, toldAt);
      }
      if (end !== undefined) run?.close(end, toldAt, update.withdrawnAt);
    }
  }

  async closeAllocations(rows: readonly AllocationRow[], end: AllocationEnd): Promise<void> {
    await this.#loadRunsOf(rows);
    for (const row of rows) this.#close(row, end);
  }

  draftOf(row: RunRow): RunDraft {
    const draft = this.#drafts.get(row.id) ?? new RunDraft(row);
    this.#drafts.set(row.id, draft);
    return draft;
  }

  async save(): Promise<void> {
    await putAll(this.#store, 'allocations', ['run_id', 'number'], [...this.#allocations], CHANGEABLE);
    const found = await this.#findNeededTasks();
    const runs = Array.from(this.#drafts.values(), (draft) => draft.toRow(found.get(draft.id)));
    await putAll(this.#store, 'runs', ['id'], runs);
    await this.#days.save(this.#store);
  }

  async #findNeededTasks(): Promise<Map<number, TaskRow[]>> {
    const found = new Map<number, TaskRow[]>();
    const conditions = {
      'all-tasks': sql`allocations.is_placeholder = 0`,
      'earliest-open': sql`allocations.number = (
        select others.number from allocations as others
        where others.run_id = wanted.run_id and others.ended_at is null and others.is_placeholder = 0
        order by others.started_at limit 1)`,
    };
    for (const [need, condition] of Object.entries(conditions)) {
      const keys = [...this.#drafts.values()].filter(({ needs }) => needs === need).map(({ id }) => ({ run_id: id }));
      for (const { run_id } of keys) found.set(run_id, []);
      const rows = await fetchAll(this.#store, 'allocations', keys, condition, ['run_id', ...TASK_COLUMNS]);
      for (const row of rows) found.get(row.run_id)?.push(row);
    }
    return found;
  }

  async #findRuns(updates: readonly RunUpdate[]): Promise<Map<string, RunDraft>> {
    const keys = updates.map(({ application, origin }) => ({ application, origin }));
    const runs = new Map((await fetchAll(this.#store, 'runs', keys)).map((row) => [nameOf(row), this.draftOf(row)]));
    const heirs = updates.filter((update) => update.continues && !runs.has(nameOf(update)));
    const heirOf = new Map(
      heirs.map((update) => [jobIdOf(storable(update.application), update.tags.namespace), update]),
    );
    const applications = Array.from(new Set(heirs.map((update) => update.application)), (application) => ({
      application,
    }));
    const isLeftOpen = sql`runs.outcome is null and runs.seen < ${sql.lit(this.#state.generation)}`;
    for (const row of await fetchAll(this.#store, 'runs', applications, isLeftOpen)) {
      const heir = heirOf.get(jobIdOf(row.application, row.namespace));
      if (heir?.user !== row.user_name || this.#drafts.has(row.id)) continue;
      if (row.submitted_at >= (heir.namespaceCreatedAt ?? 0)) runs.set(nameOf(heir), this.draftOf(row));
    }
    return runs;
  }

  async #loadRunsOf(allocations: readonly AllocationRow[]): Promise<void> {
    const ids = new Set(allocations.map(({ run_id }) => run_id).filter((id) => !this.#drafts.has(id)));
    const keys = Array.from(ids, (id) => ({ id }));
    for (const row of await fetchAll(this.#store, 'runs', keys)) this.draftOf(row);
  }

  #updateAllocation(row: AllocationRow, update: AllocationUpdate, toldAt: number): void {
    const { resources, resizedAt = toldAt, preemptedFor, heldMs, end } = update;
    const isSame = (): boolean => isDeepStrictEqual(JSON.parse(row.resources), { ...resources });
    const isChanged = row.resources !== JSON.stringify(resources) && !isSame();
    // News from before its last resize has been sent again, and changes nothing.
    if (isChanged && resizedAt > row.started_at && resizedAt < (end?.at ?? Infinity)) {
      this.#allocations.add(this.#runOf(row).resizeAllocation(row, resources, resizedAt, this.#days));
    }
    row.held_ms = heldMs ?? null;
    row.seen = this.#state.generation;
    if (preemptedFor !== undefined) row.preempted_for = JSON.stringify(preemptedFor);
    if (end === undefined) this.#allocations.add(row);
    else this.#close(row, end);
  }

  #close(row: AllocationRow, end: AllocationEnd): void {
    this.#runOf(row).closeAllocation(row, end, this.#days);
    this.#allocations.add(row);
  }

  #runOf(row: AllocationRow): RunDraft {
    const run = this.#drafts.get(row.run_id);
    if (run === undefined) throw new Error(`allocation ${row.identity} has no run`);
    return run;
  }
}

// Reads the runs and allocations that a batch is about, merges the news into them, and writes them back.
import { sql } from 'kysely';
import type { Resources } from '../../resources/quantity.js';
import { jobIdOf, type AllocationEnd, type AllocationUpdate, type RunUpdate } from '../model.js';
import { fetchAll, putAll, storable } from '../store/bulk.js';
import type { Store } from '../store/open.js';
import type { AllocationRow, RunRow, StateRow } from '../store/schema.js';
import { DailyChanges } from './days.js';
import { RunDraft } from './run-draft.js';

const nameOf = (run: { application: string; origin: string }): string => `${storable(run.application)}\0${run.origin}`;
const CHANGEABLE = [
  'resources',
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
      let run = runs.get(nameOf(update));
      // A recount has met the remains of a run that is here under another origin.
      const isOver = end !== undefined || update.isEnding === true;
      const isEcho = isOver && allocations.length > 0 && allocations.every(({ identity }) => known.has(identity));
      if (run === undefined && !isEcho) {
        run = RunDraft.create(++this.#state.last_run, update);
        runs.set(nameOf(update), run);
        this.#drafts.set(run.id, run);
      }
      run?.update(update, this.#state.generation);
      for (const allocation of allocations) {
        const row = known.get(allocation.identity) ?? (run as RunDraft).addAllocation(allocation);
        known.set(row.identity, row);
        if (row.ended_at === null) this.#updateAllocation(row, allocation);
      }
      if (end !== undefined) run?.close(end, update.toldAt ?? now);
    }
  }

  async closeAllocations(rows: readonly AllocationRow[], end: AllocationEnd): Promise<void> {
    await this.#loadRunsOf(rows);
    for (const row of rows) this.#close(row, JSON.parse(row.resources) as Resources, end);
  }

  draftOf(row: RunRow): RunDraft {
    const draft = this.#drafts.get(row.id) ?? new RunDraft(row);
    this.#drafts.set(row.id, draft);
    return draft;
  }

  async save(): Promise<void> {
    const runs = Array.from(this.#drafts.values(), (draft) => draft.toRow());
    await putAll(this.#store, 'runs', ['id'], runs);
    await putAll(this.#store, 'allocations', ['run_id', 'number'], [...this.#allocations], CHANGEABLE);
    await this.#days.save(this.#store);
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

  #updateAllocation(row: AllocationRow, { resources, preemptedFor, heldMs, end }: AllocationUpdate): void {
    row.held_ms = heldMs ?? null;
    row.resources = JSON.stringify(resources);
    row.seen = this.#state.generation;
    if (preemptedFor !== undefined) row.preempted_for = JSON.stringify(preemptedFor);
    if (end === undefined) this.#allocations.add(row);
    else this.#close(row, resources, end);
  }

  #close(row: AllocationRow, resources: Resources, end: AllocationEnd): void {
    const run = this.#drafts.get(row.run_id);
    if (run === undefined) throw new Error(`allocation ${row.identity} has no run`);
    run.closeAllocation(row, resources, end, this.#days);
    this.#allocations.add(row);
  }
}

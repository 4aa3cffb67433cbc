// What each user and group holds now. The engine counts that only where a limit applies.
import { sql } from 'kysely';
import type { Resources, Totals } from '../../resources/quantity.js';
import { ResourceSum } from '../../resources/sum.js';
import type { Store } from '../store/open.js';
import { OPEN } from '../store/spans.js';
import { ownedAs, type OwnerFilter } from './filters.js';

export interface Holding {
  readonly partition: string;
  readonly kind: 'user' | 'group';
  readonly name: string;
  readonly allocated: Totals;
  readonly runningApplications: number;
}

interface Row {
  id: number;
  partition_name: string;
  user_name: string;
  group_name: string;
  resources: string;
  count: number;
}

export async function listHoldings({ db }: Store, filter: OwnerFilter): Promise<Holding[]> {
  const { rows } = await sql<Row>`
    select id, partition_name, user_name, group_name, resources, count from (
      select run_id, resources, count(*) as count from allocations where span = ${sql.lit(OPEN)} group by 1, 2
    ) as held cross join runs
    where id = run_id and ${ownedAs(filter)}`.execute(db);
  type Sum = Pick<Holding, 'partition' | 'kind' | 'name'> & { totals: ResourceSum; runs: Set<number> };
  const sums = new Map<string, Sum>();
  for (const { partition_name: partition, ...row } of rows) {
    const resources = JSON.parse(row.resources) as Resources;
    for (const kind of ['user', 'group'] as const) {
      const name = row[`${kind}_name`];
      const key = `${partition}\0${kind}\0${name}`;
      const sum = sums.get(key) ?? { partition, kind, name, totals: new ResourceSum(), runs: new Set() };
      sums.set(key, sum);
      sum.totals.add(resources, row.count);
      sum.runs.add(row.id);
    }
  }
  return Array.from(sums.values(), ({ totals, runs, ...holder }) => ({
    ...holder,
    allocated: totals.toTotals(),
    runningApplications: runs.size,
  }));
}

// A replay's report as one page, which runs no script and fetches nothing.
import { describeWaitCause } from '../../diagnostics/wording/past.js';
import { count, numberOf } from '../../diagnostics/wording/units.js';
import type { Report, Stretch, Tally } from '../../replay/report.js';
import { totalOf } from '../../replay/tallies.js';
import { formatUtc } from '../../resources/duration.js';
import { barChart, lineChart, type Axes, type Line } from './charts.js';
import { Markup, markup } from './markup.js';
import {
  causesOf,
  changeCells,
  groupCells,
  headline,
  isDated,
  lengthOf,
  notesOf,
  overallCells,
  tallyLine,
  typesOf,
  utilisationTitle,
  type Cells,
  type Comparison,
  type Result,
} from './presentation.js';

const MOST_BARS = 8;
/** A longer table starts folded. */
const MOST_OPEN_ROWS = 15;
const DAY_MS = 86_400_000;
/** One for each configuration. The first five differ to the colour-blind too. */
const COLOURS = ['#2b7bd6', '#e07b00', '#009e73', '#cc79a7', '#888888', '#a0522d', '#8e5bd9', '#b5a300'];

const STYLE = new Markup(`
:root { color-scheme: light dark; --rule: #8884; --muted: #5c636b; --good: #087f5b; --bad: #c92a2a }
@media (prefers-color-scheme: dark) { :root { --muted: #a6abb2; --good: #63e6be; --bad: #ff8787 } }
body { font: 14px/1.5 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1.25rem }
h1, h2, p, li, dt { overflow-wrap: anywhere }
h1 { margin: 0; font-size: 1.6rem }
h2 { margin: 2.25rem 0 .75rem; font-size: 1.15rem }
header p, .values, .times, dd, thead { color: var(--muted) }
.legend { display: flex; flex-wrap: wrap; gap: .25rem 1.5rem; position: sticky; top: 0; z-index: 1; margin: 0;
  padding: .5rem 0; background: Canvas }
i { display: inline-block; flex: none; width: .7rem; height: .7rem; min-width: 1px; margin-right: .4rem;
  border-radius: 2px; background: var(--series) }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(28rem, 100%), 1fr)); gap: 1.25rem }
figure { margin: 0; padding: 1rem; border: 1px solid var(--rule); border-radius: 8px }
figcaption, summary { margin-bottom: .75rem; font-weight: 600 }
.plot { display: grid; grid-template-columns: auto 1fr; gap: .5rem; font-size: 12px }
.values { display: flex; flex-direction: column; justify-content: space-between; margin: -.75em 0; text-align: right }
.times { grid-column: 2; display: flex; justify-content: space-between; gap: 1rem }
svg { width: 100%; height: 11rem; overflow: visible }
path, polyline { fill: none; stroke: var(--series, var(--rule)); vector-effect: non-scaling-stroke }
polyline { stroke-width: 1.5; stroke-linejoin: round }
dl { display: grid; grid-template-columns: fit-content(40%) 1fr; align-items: center; gap: .5rem 1rem; margin: 0 }
dd { margin: 0; font-size: 12px }
dd div { display: flex; align-items: center; white-space: nowrap }
details { margin: 1rem 0 }
summary { cursor: pointer; margin-bottom: .25rem }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
details table { width: 100% }
th, td { padding: .3rem .75rem; border-bottom: 1px solid var(--rule); text-align: right; white-space: nowrap;
  font-weight: 400 }
details td:last-child { white-space: normal }
tr > :first-child { padding-left: 0; text-align: left }
.gains { color: var(--good) }
.loses { color: var(--bad) }
${COLOURS.map((colour, index) => `.series-${index} { --series: ${colour} }`).join('\n')}
`);

export function pageOf(comparison: Comparison): string {
  const { results, skipped } = comparison;
  const notes = notesOf(results);
  const legend = results.map(({ name }, index) => markup`<span><i class="series-${index}"></i>${name}</span>`);
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Replay of ${comparison.title}</title>
<style>${STYLE}</style>
<header><h1>Allot replay</h1><p>${headline(comparison)}</p></header>
<main>
<p class="legend">${legend}</p>
<h2>Overall</h2>
${tableOf(overallCells(results))}
<h2>Over time</h2>
<div class="charts">${chartsOverTime(results)}</div>
${results.some(({ report }) => report.maxWaitSeconds > 0) && markup`<h2>Waits</h2><div class="charts">${chartsOfWaits(results)}</div>`}
${results.map((result) => sectionOf(result, results[0]?.name ?? ''))}
${skipped.length > 0 && markup`<h2>Skipped ${count(totalOf(skipped), 'job')}</h2>${talliesOf(skipped)}`}
${notes.length > 0 && markup`<h2>Notes</h2><ul>${notes.map((note) => markup`<li>${note}</li>`)}</ul>`}
</main>
</html>
`.source;
}

function chartsOverTime(results: readonly Result[]): Markup[] {
  const reports = results.map(({ report }) => report);
  const since = Math.min(...reports.map((report) => report.since));
  const until = Math.max(...reports.map((report) => report.until));
  const shown = until - since > 7 * DAY_MS ? 'YYYY-MM-DD'.length : undefined;
  const timeOf = (at: number): string =>
    reports.every(isDated) ? formatUtc(at).slice(0, shown) : lengthOf((at - since) / 1000);
  const linesOf = (valueOf: (stretch: Stretch) => number): Line[] =>
    results.map(({ name, report: { timeline, until: end } }) => ({
      name,
      points: timeline.map((stretch, index) => [(stretch.at + (timeline[index + 1]?.at ?? end)) / 2, valueOf(stretch)]),
    }));
  const shares: Axes = { since, until, timeOf, top: 1, valueOf: (share) => `${share * 100}%` };
  const waiting = linesOf(({ waitingJobs }) => waitingJobs);
  return [
    lineChart('Jobs waiting', waiting, { since, until, timeOf, valueOf: numberOf }),
    ...typesOf(results).map((type) => {
      const used = linesOf(({ utilization }) => utilization[type] ?? 0);
      return lineChart(utilisationTitle(type), used, shares);
    }),
  ];
}

function chartsOfWaits(results: readonly Result[]): Markup[] {
  const group = (name: string, valueOf: (report: Report) => number) => ({
    name,
    values: results.map(({ report }) => valueOf(report)),
  });
  const longestBy = (by: 'queues' | 'users'): Markup => {
    const all = results.flatMap(({ report }) => report[by]).sort((a, b) => b.meanWaitSeconds - a.meanWaitSeconds);
    const names = [...new Set(all.map(({ name }) => name))];
    const groups = names
      .slice(0, MOST_BARS)
      .map((name) => group(name, (report) => report[by].find((each) => each.name === name)?.meanWaitSeconds ?? 0));
    const title = `Mean wait by ${by.slice(0, -1)}${names.length > MOST_BARS ? `: the longest ${MOST_BARS}` : ''}`;
    return names.length > 1 ? barChart(title, groups, lengthOf) : markup``;
  };
  const spread = [
    group('Median', (report) => report.medianWaitSeconds),
    group('Mean', (report) => report.meanWaitSeconds),
    group('95th percentile', (report) => report.p95WaitSeconds),
    group('Longest', (report) => report.maxWaitSeconds),
  ];
  const causes = causesOf(results).map((cause) =>
    group(describeWaitCause(cause), (report) => report.waitSecondsByReason[cause] ?? 0),
  );
  return [
    barChart('Wait of a job', spread, lengthOf),
    barChart('Time waited in all, by reason', causes, lengthOf),
    longestBy('queues'),
    longestBy('users'),
  ];
}

function sectionOf(result: Result, firstName: string): Markup {
  const { name, report, changes } = result;
  const against = `gain or lose against ${firstName}`;
  const tables: (readonly [string, Cells])[] = [
    [`Queues that ${against}`, changeCells(changes?.queues ?? [], 'Queue')],
    [`Users who ${against}`, changeCells(changes?.users ?? [], 'User')],
    ['Queues', groupCells(result, 'queues')],
    ['Users', groupCells(result, 'users')],
  ];
  const folded = ([title, cells]: readonly [string, Cells]): Markup | false =>
    cells.length > 1 &&
    markup`<details${cells.length <= MOST_OPEN_ROWS + 1 && ' open'}><summary>${title} (${numberOf(cells.length - 1)})</summary>${tableOf(cells)}</details>`;
  return markup`<h2>Under ${name}</h2>
${report.neverRan > 0 && markup`<p>${count(report.neverRan, 'job')} never ran:</p>${talliesOf(report.neverRanReasons)}`}
${tables.map(folded)}`;
}

function tableOf([header = [], ...rows]: Cells): Markup {
  const cellOf = (text: string): Markup =>
    text === 'gains' || text === 'loses' ? markup`<td class="${text}">${text}</td>` : markup`<td>${text}</td>`;
  return markup`<div class="table" tabindex="0"><table>
<thead><tr>${header.map((text) => (text === '' ? cellOf(text) : markup`<th scope="col">${text}</th>`))}</tr></thead>
<tbody>${rows.map(([name, ...cells]) => markup`<tr><th scope="row">${name}</th>${cells.map(cellOf)}</tr>\n`)}</tbody>
</table></div>`;
}

function talliesOf(tallies: readonly Tally[]): Markup {
  return markup`<ul>${tallies.map((tally) => markup`<li>${tallyLine(tally).trim()}</li>`)}</ul>`;
}

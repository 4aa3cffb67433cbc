import type { Command } from 'commander';
import { sentence } from '../diagnostics/wording/sentence.js';
import type { JobExplanation, StartEstimate } from '../jobs/service.js';
import { addClientCommand, connect } from './client/connect.js';
import { printAnswerExactly } from './client/exact-json.js';
import { formatTime } from './terminal/format.js';
import { printLines } from './terminal/output.js';
import { reportLines } from './terminal/report.js';
import { parseJobId } from './values.js';

/** An older server gives no `start`. */
type Answer = JobExplanation & { readonly start?: StartEstimate | null };

export function addWhyCommand(program: Command): void {
  addClientCommand(program, 'why', 'say why a job waits and what would let it start, or what it waited for')
    .argument('<job>', 'the id of a job; on Kubernetes, also NAMESPACE/POD', parseJobId)
    .option('--json', 'print a JSON object')
    .action(async (id: string, { json }: { json?: boolean }, command: Command) => {
      const [client, request] = [connect(command), { path: ['jobs', id, 'why'] }];
      if (json) await printAnswerExactly(client, request);
      else printLines(linesOf(await client.json<Answer>(request)));
    });
}

function linesOf({ start, ...explanation }: Answer): string[] {
  const likely = start?.likely && start.likely.summary !== start.summary ? [start.likely] : [];
  const estimates = start ? [start, ...likely] : [];
  return [sentence(explanation.message), ...estimates.map(lineOf), ...reportLines(explanation)];
}

/** The server does not know the reader's time zone. */
function lineOf({ at, message }: Pick<StartEstimate, 'at' | 'message'>): string {
  return at !== null ? `${message} That is ${formatTime(at)}.` : message;
}

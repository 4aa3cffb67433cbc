import type { Command } from 'commander';
import { USUAL_SIZE, type DemoSize } from '../backends/demo/site.js';
import type { ConnectionOptions } from './client/connect.js';
import { note } from './terminal/output.js';
import { parseNonEmpty, wholeNumber } from './values.js';

interface DemoFlags extends DemoSize {
  readonly host: string;
  readonly port: number;
}

export function addDemoCommand(program: Command): void {
  program
    .command('demo')
    .description('serve the web UI on a simulated GPU cluster, with a week of history')
    .option('--host <host>', 'the address to listen on', parseNonEmpty, '127.0.0.1')
    // Not the usual port, where clients of a real server would come with their tokens.
    .option('--port <port>', 'the port to listen on; 0 takes a free one', wholeNumber(0, 65_535), 0)
    .option('--nodes <count>', 'the size of the cluster', wholeNumber(12, 20_000), USUAL_SIZE.nodes)
    .option('--jobs <count>', 'about how many are submitted in the week', wholeNumber(100, 500_000), USUAL_SIZE.jobs)
    .option('--backlog <count>', 'more jobs, submitted at its end', wholeNumber(0, 200_000), USUAL_SIZE.backlog)
    .action(async ({ host, port, ...size }: DemoFlags, command: Command) => {
      const { server, dataDir } = command.optsWithGlobals<ConnectionOptions>();
      if ((server ?? dataDir) !== undefined) {
        command.error('error: the demo is a server of its own, and takes neither --server nor --data-dir');
      }
      note('Simulating a week on the cluster...');
      const { serve } = await import('./server/process.js');
      // Its token opens nothing but made-up data.
      const access = { host, port, allowsHttp: true, anonymousRead: false, trustsUserName: false, tls: undefined };
      await serve({ ...access, reservations: true, backend: { kind: 'demo', ...size } });
    });
}

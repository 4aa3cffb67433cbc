import { connectAsOwner } from '../client/connect.js';
import { invocation } from '../installation.js';
import { linesOnSigningIn } from '../sign-in.js';
import { quoteWords } from '../terminal/format.js';
import { note, printLines } from '../terminal/output.js';
import { table } from '../terminal/table.js';
import { logFileOf } from './detach.js';
import type { LocalSettings } from './local.js';
import type { ServerFacts } from './start.js';

export async function printBanner(facts: ServerFacts, local: LocalSettings | undefined): Promise<void> {
  const about = table([...facts.about, ...(local?.detach ? [['Log', logFileOf(local.dataDir)]] : [])]);
  printLines([
    `Allot is listening on ${facts.url} (pid ${facts.pid})`,
    ...about.map((line) => `  ${line}`),
    '',
    ...(await linesOnPages(facts.url, local?.dataDir ?? facts.dataDir)),
    ...(local === undefined ? [] : nextSteps(local)),
    ...(facts.dataDir === undefined ? [] : demoSteps(facts.dataDir)),
  ]);
  if (!facts.isOnLoopback && facts.url.startsWith('http:')) {
    note(
      facts.allowsHttp
        ? `Other machines can reach ${facts.listensOn}, and tokens travel unencrypted; see --tls-cert`
        : 'Other machines cannot sign in, since no token is taken from them over plain HTTP; see --tls-cert',
    );
  }
  if (facts.anonymousRead) note(`Anyone who can reach ${facts.listensOn} can read its queues, users and jobs' ids`);
}

async function linesOnPages(url: string, dataDir: string | undefined): Promise<string[]> {
  const plain = [`The web UI is at ${url}/`];
  // The server runs by now, so a failure to reach it costs only the link.
  return dataDir === undefined ? plain : linesOnSigningIn(connectAsOwner(dataDir, url)).catch(() => plain);
}

function demoSteps(dataDir: string): string[] {
  const commands = ['queues', 'jobs --state waiting', 'usage --by queue', 'ui'].map(
    (each) => `${invocation()} ${each}`,
  );
  const steps = [`export ALLOT_HOME=${quoteWords([dataDir])}`, ...commands];
  return ['', 'Ctrl-C stops it. The command line works too, in another terminal:', ...steps.map((line) => `  ${line}`)];
}

function nextSteps({ dataDir, isDataDirNamed, detach }: LocalSettings): string[] {
  const allot = invocation();
  const steps = [
    ...(isDataDirNamed ? [`export ALLOT_HOME=${quoteWords([dataDir])}`] : []),
    `${allot} run -- echo hello`,
    `${allot} jobs`,
    `${allot} queues`,
    `${allot} stop`,
  ];
  const where = detach ? '' : ` in another terminal${allot === 'npx allot' ? ', in this directory' : ''}`;
  return ['', `Try this next${where}:`, ...steps.map((line) => `  ${line}`)];
}

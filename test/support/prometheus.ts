import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished } from 'vitest';
import { eventually, temporaryDirectory, watchOutput } from '../cli/harness.js';
import { needsPrograms } from './programs.js';

export const needsPrometheus = needsPrograms(
  ['prometheus', 'promtool'],
  "install Debian's package prometheus, or a release from prometheus.io.",
);

/** Starts a Prometheus that scrapes with these settings until the test ends. The result gives the values of a query. */
export async function scrape(url: string, settings: object) {
  const dir = temporaryDirectory();
  const job = {
    job_name: 'allot',
    scrape_interval: '250ms',
    ...settings,
    static_configs: [{ targets: [new URL(url).host] }],
  };
  writeFileSync(join(dir, 'prometheus.yml'), JSON.stringify({ scrape_configs: [job] }));
  const flags = ['--config.file=prometheus.yml', '--storage.tsdb.path=data', '--web.listen-address=127.0.0.1:0'];
  const prometheus = execa('prometheus', flags, { cwd: dir, reject: false });
  onTestFinished(async () => {
    prometheus.kill('SIGKILL');
    await prometheus;
  });
  const log = watchOutput(prometheus);
  const address = await eventually(
    () => /Listening on" .*address=(127\.0\.0\.1:\d+)/.exec(log.stderr)?.[1] ?? expect.fail(log.stderr),
  );
  async function valuesOf(query: string): Promise<number[]> {
    const answer = await (await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)).json();
    expect(answer.error, query).toBeUndefined();
    return answer.data.result.map(({ value }) => Number(value[1]));
  }
  // A rate takes two samples.
  await eventually(async () => expect((await valuesOf('sum_over_time(up[1m])'))[0]).toBeGreaterThan(1));
  return valuesOf;
}

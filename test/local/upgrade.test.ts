// A server of the last release is stopped with jobs running and waiting, and this one takes its data directory over.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { transformWithOxc } from 'vite';
import { h100, standInForNvidiaSmi } from '../support/nvidia-smi.js';
import { DIST, eventually, GPU, isAlive, newSite, until } from './support/site.js';

const RELEASE = '6816c92';
const ROOT = dirname(DIST);

/** Only strips the types, which is much quicker than the compiler. Returns the path of its `dist`. */
async function buildRelease(directory: string) {
  const parts = ['backends/local', 'config', 'diagnostics', 'engine', 'history', 'resources', 'runtime', 'sql'];
  const archive = execFileSync('git', ['archive', RELEASE, 'package.json', ...parts.map((part) => `src/${part}`)], {
    cwd: ROOT,
    maxBuffer: 2 ** 28,
  });
  mkdirSync(directory);
  execFileSync('tar', ['-x', '--transform=s,^src,dist,'], { cwd: directory, input: archive });
  symlinkSync(join(ROOT, 'node_modules'), join(directory, 'node_modules'));
  const dist = join(directory, 'dist');
  for (const name of readdirSync(dist, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.ts'))) {
    const { code } = await transformWithOxc(readFileSync(join(dist, name), 'utf8'), join(dist, name));
    writeFileSync(join(dist, name.replace(/ts$/, 'js')), code);
  }
  return dist;
}

test("the last release's jobs finish with whole logs, its supervisor leaves, and new tasks have a new one", async ({
  skip,
}) => {
  if (spawnSync('git', ['cat-file', '-e', `${RELEASE}^{commit}`], { cwd: ROOT }).status !== 0)
    skip(`This test needs a git checkout that has commit ${RELEASE}.`);
  const cards = [h100(), h100()];
  vi.stubEnv('PATH', standInForNvidiaSmi({ cards }).PATH).stubEnv('CUDA_VISIBLE_DEVICES', undefined);
  onTestFinished(() => void vi.unstubAllEnvs());
  const site = newSite({ capacity: { vcore: 2000, [GPU]: 2 } });
  const resources = { vcore: 1000, [GPU]: 1 };
  const kill = await site.serveApart(
    [
      { script: `seq 20000; echo $PPID > old; ${until('go')}; seq 20001 40000`, resources },
      { script: `timeout 1h sh -c 'echo $$ > child; ${until('never')}'; echo done` },
      { script: `echo on $CUDA_VISIBLE_DEVICES; echo $PPID > new; ${until('go')}; echo after`, resources },
    ],
    { dist: await buildRelease(join(site.root, 'release')) },
  );
  const [oldSupervisor, child] = [await site.numberIn('old'), await site.numberIn('child')];
  await kill();

  const first = await site.serve();
  await expect(first.jobs.update(first.owner, '1', { timeLimitMs: 3_600_000 })).rejects.toThrow(
    /before Allot was upgraded/,
  );
  await first.cancel('2');
  expect([(await first.wait('2')).state, isAlive(child)]).toEqual(['cancelled', false]);
  expect(await site.numberIn('new')).not.toBe(oldSupervisor);
  await first.close();

  const server = await site.serve();
  expect([(await server.get('1')).state, isAlive(oldSupervisor)]).toEqual(['running', true]);
  site.open('go');
  expect([(await server.wait('1')).state, (await server.wait('3')).state]).toEqual(['succeeded', 'succeeded']);
  expect((await server.log('1')) === execFileSync('seq', ['40000'], { encoding: 'utf8' })).toBe(true);
  expect(await server.log('3')).toBe('on 1\nafter\n');
  expect(await server.tasks('1')).toMatchObject([{ attempts: [{ devices: [{ id: cards[0]!.uuid, share: 1 }] }] }]);
  await eventually(() => expect(isAlive(oldSupervisor)).toBe(false));
  expect((await server.run('exec >&- 2>&-; kill -34 $$')).state).toBe('failed');
});

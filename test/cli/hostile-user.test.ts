// An ordinary user of a shared machine tries all that their account and their token allow.
import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readCredentials, sharedSocketOf } from '../../src/backends/local/credentials.js';
import { identityOfLiving } from '../../src/backends/local/supervisor/processes.js';
import { eventually, startServer } from './harness.js';
import { newAccount, twoGpus } from './shared-machine.js';

const GPU = 'nvidia.com/gpu';

test("a hostile user gains no quota, no identity and no sight of another's work", async (context) => {
  const { env, uuids } = twoGpus();
  const [alice, mallory] = [newAccount(context), newAccount(context)];

  // A forged claim, made before root's server starts. Both GPUs must still be handed out.
  const claim = `/var/tmp/allot-gpus-${randomUUID()}.json`;
  onTestFinished(() => rmSync(claim, { force: true }));
  const forged = { dataDir: '/', gpus: uuids, processes: [identityOfLiving(process.pid)], isShared: true, uid: 0 };
  expect((await mallory.sh(`echo '${JSON.stringify(forged)}' > ${claim}`)).exitCode).toBe(0);
  const config = `
    partitions:
      - name: default
        placementrules: [{ name: provided, create: true }]
        queues:
          - name: root
            limits: [{ users: [${mallory.name}], maxresources: { ${GPU}: 1 } }]
            queues:
              - { name: default, submitacl: '*' }
              - { name: lab, submitacl: ${alice.name} }
              - { name: scratch, parent: true, submitacl: '*' }`;
  const server = await startServer({ config, env });
  const { url } = server.credentials;
  await server.reaches(await server.post({ resources: { [GPU]: 2 } }), 'succeeded');
  for (const { name } of [alice, mallory]) await server.fetch(`/users/${name}`, { method: 'PUT' });
  const headers = { authorization: `Bearer ${readCredentials(join(mallory.home, '.allot')).token}` };
  const submit = (job: object) => {
    const body = JSON.stringify({ command: ['sleep', '600'], cwd: '/', env: { PATH: '/usr/bin:/bin' }, ...job });
    return server.fetch('/jobs', { method: 'POST', headers, body });
  };
  const script = 'echo SECRET-output; exec sleep 600';
  const flags = ['--queue', 'lab', '--name', 'train', '--env', 'HF_TOKEN=SECRET-variable'];
  const { stdout: hers } = await alice.allot('submit', ...flags, '--', 'sh', '-c', script);
  await server.reaches(hers, 'running');

  // Quota: a queue of one's own, a closed queue, a priority, and fields that the API does not have.
  const oneGpu = { resources: { vcore: 100, [GPU]: 1 } };
  await server.reaches((await (await submit(oneGpu)).json()).id, 'running');
  const second = await (await submit({ ...oneGpu, queue: 'root.scratch.mine' })).json();
  expect(await server.get(`/jobs/${second.id}`)).toMatchObject({
    state: 'waiting',
    reason: expect.stringContaining('limit'),
  });
  expect((await (await submit({ queue: 'lab', command: ['true'] })).json()).queue).not.toBe('root.lab');
  for (const job of [
    { priority: 1, after: [hers] },
    { priority: 1, queue: 'root.scratch.other' },
  ]) {
    expect((await submit(job)).status).toBe(403);
  }
  expect(await mallory.allot('submit', '--priority', '2147483647', 'true')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('allot.priority.max'),
  });
  for (const job of [{ tags: { 'application.create.force': 'true' } }, { user: alice.name }]) {
    expect((await submit(job)).status).toBe(400);
  }

  // Identity: variables, the owner's routes, the files that hold tokens, and the socket that others send theirs to.
  const run = await mallory.allot('run', '--env', `USER=${alice.name}`, '--env', 'SUDO_UID=0', '--', 'id', '-un');
  expect(run.stdout).toBe(mallory.name);
  for (const [method, path] of [
    ['PUT', `/users/${alice.name}`],
    ['POST', `/jobs/${hers}/cancel`],
    ['POST', '/server/stop'],
  ]) {
    expect((await server.fetch(path, { method, headers })).status, path).toBe(403);
  }
  const socket = sharedSocketOf(url);
  const attempts = [
    `cat ${server.dataDir}/token`,
    `cat ${alice.home}/.allot/shared-token`,
    `rm ${socket}`,
    `touch ${socket}2`,
  ];
  for (const attempt of attempts) expect((await mallory.sh(attempt)).stderr, attempt).toContain('Permission denied');

  // Sight: every route of the API that reads, and those of YuniKorn and YARN.
  await eventually(async () => expect((await server.fetch(`/history/jobs/${hers}`)).status).toBe(200));
  const [node] = (await server.get('/nodes')).items;
  const { paths } = await server.get('/openapi.json');
  const reads = Object.keys(paths)
    .filter((path) => paths[path].get && !/wait$|stream$/.test(path))
    .map((path) =>
      path
        .replace('nodes/{id}', `nodes/${node.id}`)
        .replace('{id}', hers)
        .replace('{index}', '0')
        .replace('{path}', 'root.lab'),
    );
  expect(reads).toContain(`/api/v1/jobs/${hers}/log`);
  const others = ['/ws/v1/fullstatedump', '/ws/v1/events/batch', '/ws/v1/metrics', '/ws/v1/cluster/apps'];
  for (const path of [...reads, '/api/v1/search/jobs', ...others]) {
    expect(await (await fetch(url + path, { headers })).text(), path).not.toContain('SECRET');
    expect([401, 404], path).toContain((await fetch(url + path)).status);
  }
  expect((await server.get('/search/jobs?text=SECRET')).items).toEqual([]);
  expect((await alice.allot('show', hers, '--json')).stdout).toContain('SECRET-variable');
  expect((await server.get(`/jobs/${second.id}`)).state).toBe('waiting');
});

test("under the default queues of root's server, only root makes a queue by naming it", async (context) => {
  const user = newAccount(context);
  const server = await startServer();
  await server.ok('user', 'add', user.name);
  const submission = ['submit', '--json', '--queue', 'mine', 'true'];
  const { stdout, stderr } = await user.allot(...submission);
  expect(JSON.parse(stdout).queue).toBe('root.default');
  expect(stderr).toContain('root.default');
  expect(JSON.parse(await server.ok(...submission)).queue).toBe('root.mine');
});

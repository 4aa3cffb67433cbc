import type { V1Job } from '@kubernetes/client-node';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { eventually, node } from '../support/index.js';
import { startLogServer } from './log-server.js';
import type { Stage } from './stage.js';

export function testJobs(stage: Stage) {
  const { cluster } = stage;
  const submit = (...args: string[]) => stage.cli('alice', ['submit', '--image', 'example.invalid/work', ...args]);
  const running = (count: number) =>
    eventually(async () => {
      const pods = (await cluster.pods('red')).filter(({ status }) => status?.phase === 'Running');
      expect(pods).toHaveLength(count);
      return pods;
    });
  const summaryOf = (id: string) => stage.get('alice', `jobs/${encodeURIComponent(id)}`);

  test('submit makes a Job of the flags, which runs under its quota until it is cancelled', async () => {
    await cluster.create(
      node('a', { cpu: '8', 'nvidia.com/gpu': '4' }, { labels: { 'nvidia.com/gpu.product': 'Tesla-T4' } }),
    );
    const flags = '--queue root.small --array 3 --memory 1.5Gi --gpus 1 --time 90s --grace 5s --cwd /data --env A=$(B)';
    const { stdout: id } = await submit(
      '--name',
      'My Sweep!',
      '--gpu-model=tesla-t4',
      ...flags.split(' '),
      '--',
      'echo',
      '$(HOME)',
      '$$',
    );
    expect(id).toMatch(/^red\/my-sweep-[a-z\d]{8}$/);

    const [first] = await running(2);
    expect(first?.spec).toMatchObject({ schedulerName: 'allot', terminationGracePeriodSeconds: 5 });
    expect(first?.metadata?.annotations).toMatchObject({
      'allot/granted-seconds': '90',
      'allot/gpu-models': 'tesla-t4',
    });
    const [container] = first?.spec?.containers ?? [];
    expect(container).toMatchObject({ command: ['echo', '$$(HOME)', '$$$$'], workingDir: '/data' });
    expect(container?.resources?.requests).toEqual({ cpu: '1', memory: '1536Mi', 'nvidia.com/gpu': '1' });
    // The caller's own environment stays at home.
    const names = ['A', 'ALLOT_JOB_ID', 'ALLOT_TASK_COUNT', 'ALLOT_TASK_INDEX', 'JOB_COMPLETION_INDEX'];
    expect(container?.env?.map(({ name }) => name)).toEqual(names);
    await eventually(async () => {
      const command = ['echo', '$(HOME)', '$$'];
      expect(await summaryOf(id)).toMatchObject({ queue: 'root.small', tasks: { running: 2, waiting: 1 }, command });
    });

    expect(await stage.cli('bob', ['cancel', id])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('User "bob" cannot'),
    });
    expect(await stage.cli('alice', ['cancel', 'red/absent', id])).toMatchObject({
      exitCode: 1,
      stdout: `Job ${id} is stopping.`,
      stderr: expect.stringContaining('There is no Job or pod "absent" in namespace red'),
    });
    await eventually(async () => expect(await cluster.pods('red')).toEqual([]));
    await eventually(async () => expect(await summaryOf(id)).toMatchObject({ state: 'cancelled' }));
  });

  test('submit --gang starts its tasks together, and tells each its rank', async () => {
    await cluster.create(node('a', { cpu: '2' }));
    const { stdout: id } = await submit('--queue', 'root.large', '--gang', '3', '--', 'train');
    await eventually(async () => {
      const { waiting } = await stage.get('alice', `jobs/${encodeURIComponent(id)}/why`);
      expect(waiting).toMatchObject([
        { tasks: 3, obstacles: expect.arrayContaining([expect.objectContaining({ kind: 'gang-no-room' })]) },
      ]);
    });
    await cluster.create(node('b'));
    const [first] = await running(3);
    expect(first?.spec?.containers[0]?.env).toEqual(
      expect.arrayContaining([
        { name: 'ALLOT_GANG_SIZE', value: '3' },
        {
          name: 'ALLOT_GANG_RANK',
          valueFrom: { fieldRef: expect.objectContaining({ fieldPath: expect.stringContaining('completion-index') }) },
        },
      ]),
    );
    expect(await summaryOf(id)).toMatchObject({ gang: 3, tasks: { running: 3 } });
  });

  test('logs follows a task through a broken stream and a second attempt, and prints each line once', async () => {
    const logs = await startLogServer(cluster);
    const { id } = JSON.parse((await submit('--json', '--', 'work')).stdout);
    const follower = stage.cli('alice', ['logs', '-f', id]);
    let seen = '';
    follower.stdout.on('data', (text) => (seen += text));
    const [first = {}] = await running(1);
    const name = first.metadata?.name ?? '';
    logs.write(name, 'same\n', 'same\n');
    await eventually(() => expect(seen).toBe('same\nsame\n'));
    logs.hangUp();
    logs.write(name, 'größer\n');
    await eventually(() => expect(seen).toContain('größer'));

    // A preempted task runs again, without using up a retry. It ended long ago, or the Job would wait 10 s first.
    const state = { terminated: { exitCode: 143, finishedAt: new Date(Date.now() - 60_000) } };
    const containerStatuses = [{ name: 'main', image: '', imageID: '', ready: false, restartCount: 0, state }];
    const conditions = [{ type: 'DisruptionTarget', status: 'True' }];
    await cluster.patch(first, { status: { phase: 'Failed', conditions, containerStatuses } }, 'status');
    logs.end(name);
    const [second = {}] = await running(1);
    logs.write(second.metadata?.name ?? '', 'no newline');
    await stage.kubelet.finish(second);
    logs.end(second.metadata?.name ?? '');
    expect(await follower).toMatchObject({ exitCode: 0, stdout: 'same\nsame\ngrößer\nno newline' });

    const commands = [[id], ['--attempt=1', '--json', id], [`red/${name}`], ['--attempt=3', id], ['--task=1', id]];
    const [latest, json, ofPod, ...refused] = await Promise.all(
      commands.map((args) => stage.cli('alice', ['logs', ...args])),
    );
    expect([latest?.stdout, ofPod?.stdout]).toEqual(['no newline', 'same\nsame\ngrößer']);
    expect(JSON.parse(json?.stdout ?? '')).toEqual({ job: id, task: 0, attempt: 1, text: 'same\nsame\ngrößer\n' });
    expect(refused.map(({ stderr }) => stderr)).toEqual([
      expect.stringContaining('no attempt 3'),
      expect.stringContaining('no task 1'),
    ]);
    await eventually(async () =>
      expect(await summaryOf(id)).toMatchObject({ state: 'succeeded', tasks: { succeeded: 1 } }),
    );
    expect((await stage.cli('alice', ['cancel', id])).stdout).toBe(`Job ${id} had already ended (succeeded).`);
  });

  test('a dry run and a refusal leave no Job', async () => {
    const [dry, ...refused] = await Promise.all([
      submit('--dry-run', '--array=100000', '--name', 'n'.repeat(200), '--', 'yes', 'a\nb'),
      submit('--namespace=blue', '--', 'true'),
      submit('--kubeconfig', `${cluster.dir}/absent`, '--', 'true'),
      submit('--priority=1', '--', 'true'),
      submit('--gpus=0.25', '--', 'true'),
      stage.cli('alice', ['submit', '--namespace=red', '--', 'true']),
      stage.cli('alice', ['logs', 'red/..']),
    ]);
    expect(dry.stderr).toBe('');
    const manifest: V1Job = parse(dry.stdout, { version: '1.1' });
    expect(manifest.spec?.template.spec?.containers[0]?.command).toEqual(['yes', 'a\nb']);
    expect(refused.map(({ exitCode, stderr }) => `${exitCode} ${stderr}`)).toEqual([
      expect.stringMatching(/^1 .*User "alice" cannot create resource "jobs"/),
      expect.stringMatching(/^1 allot: Cannot use the kubeconfig/),
      expect.stringMatching(/^1 .*--priority does not work on Kubernetes: .*priorityClassName/),
      expect.stringMatching(/^1 .*--gpus 0.25 does not work on Kubernetes: .*resource claim/),
      '2 error: --namespace needs --image',
      expect.stringMatching(/^2 .*NAMESPACE\/NAME/),
    ]);
    expect(await cluster.list('batch/v1', 'Job')).toEqual([]);
  });
}

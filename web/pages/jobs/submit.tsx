import { Autocomplete, Button, Checkbox, Group, NativeSelect, Stack, Text, Textarea, TextInput } from '@mantine/core';
import { useSetState } from '@mantine/hooks';
import { IconTerminal2 } from '@tabler/icons-react';
import { useMutation } from '@tanstack/react-query';
import { Link, useNavigate } from '@tanstack/react-router';
import { useRef, useState, type ReactNode } from 'react';
import { flushSync } from 'react-dom';
import { GPU, modelOfResource } from '../../../src/resources/gpus';
import { call } from '../../api/client';
import { useAction, useServer } from '../../api/queries';
import type { DryRun, JobSpec, JobSummary, ServerInfo } from '../../api/types';
import { Columns, Page, Panel } from '../../parts/layout';
import { Empty, Notice, Problem } from '../../parts/states';
import { sentenceOf } from '../../parts/words';
import { useQueuePaths } from '../queues/paths';
import { readDraft, type Draft, type Field } from './draft';
import { Obstacles } from './why';

export function SubmitPage(): ReactNode {
  const server = useServer().data;
  return (
    <Page title="Submit a job" parent={<Link to="/jobs">Jobs</Link>}>
      {server?.can.submit ? (
        <Form server={server} />
      ) : (
        <Panel>
          <Empty icon={IconTerminal2} title="This server takes no jobs from a form">
            On Kubernetes, a job is created under your own kubeconfig: use <code>allot submit --image</code> or{' '}
            <code>kubectl</code>.
          </Empty>
        </Panel>
      )}
    </Page>
  );
}

function Form({ server }: { readonly server: ServerInfo }): ReactNode {
  const navigate = useNavigate();
  const form = useRef<HTMLFormElement>(null);
  const queues = useQueuePaths(({ isLeaf, state }) => isLeaf && state === 'active');
  const [draft, setDraft] = useSetState<Draft>({});
  const [wasTried, setTried] = useState(false);
  const models = server.resources.flatMap((resource) => modelOfResource(resource) ?? []);
  const defaults = server.defaults ?? { cwd: '/', env: {} };
  const { request, problems } = readDraft(draft, defaults);
  const submit = useAction((body: JobSpec) => call<JobSummary>(['jobs'], { method: 'POST', body }));
  const dryRun = useMutation({
    mutationFn: (body: JobSpec) => call<DryRun>(['jobs', 'dry-run'], { method: 'POST', body }),
  });

  function edit(changes: Draft): void {
    setDraft(changes);
    dryRun.reset();
    if (submit.isError) submit.reset();
  }
  function ifValid(act: (valid: JobSpec) => void): void {
    flushSync(() => setTried(true));
    if (request) act(request);
    else form.current?.querySelector<HTMLElement>('[aria-invalid=true]')?.focus();
  }
  const field = (name: Field) => ({
    value: draft[name] ?? '',
    error: wasTried && problems[name],
    spellCheck: false,
    onChange: (change: string | { target: { value: string } }) =>
      edit({ [name]: typeof change === 'string' ? change : change.target.value }),
  });

  return (
    <Columns>
      <Panel>
        <form
          ref={form}
          onSubmit={(event) => {
            event.preventDefault();
            ifValid((valid) =>
              submit.mutate(valid, { onSuccess: ({ id }) => void navigate({ to: '/jobs/$id', params: { id } }) }),
            );
          }}
        >
          <Stack>
            <Textarea
              label="Command"
              description={
                server.backend === 'simulated'
                  ? 'Nothing is run here: “sleep 600” takes ten minutes, and anything else two.'
                  : `Run by /bin/sh, as ${server.user}, with the server's PATH and none of your shell's variables.`
              }
              placeholder="python train.py --epochs 10"
              rows={3}
              resize="vertical"
              styles={{ input: { fontFamily: 'var(--mantine-font-family-monospace)' } }}
              {...field('command')}
            />
            <Columns least={12}>
              <TextInput label="Name" placeholder="Optional" {...field('name')} />
              <Autocomplete
                label="Queue"
                placeholder="As the placement rules say"
                data={[...new Set(queues)]}
                limit={50}
                {...field('queue')}
              />
            </Columns>
            <Columns least={7}>
              <TextInput label="Cores" placeholder="1" {...field('cores')} />
              <TextInput label="Memory" placeholder="Such as 4Gi" {...field('memory')} />
            </Columns>
            {server.resources.includes(GPU) && (
              <Columns least={7}>
                <TextInput label="GPUs" placeholder="Such as 2 or 0.25" {...field('gpus')} />
                {models.length > 0 && (
                  <>
                    <TextInput label="GPU memory" placeholder="Such as 10Gi" {...field('gpuMemory')} />
                    <NativeSelect
                      label="GPU model"
                      data={[{ value: '', label: 'Any' }, ...models]}
                      {...field('gpuModel')}
                    />
                  </>
                )}
              </Columns>
            )}
            <Columns least={7}>
              <TextInput label="Tasks" placeholder="1" {...field('tasks')} />
              <TextInput label="Time limit" placeholder="Such as 2h" {...field('time')} />
              <TextInput label="Priority" placeholder="0" {...field('priority')} />
            </Columns>
            {Number(draft.tasks) > 1 && (
              <Checkbox
                label="As a gang: all tasks start together, or none does"
                checked={draft.isGang ?? false}
                onChange={({ target }) => edit({ isGang: target.checked })}
              />
            )}
            <Columns least={12}>
              <TextInput label="Directory" placeholder={defaults.cwd} {...field('cwd')} />
              <TextInput label="Other resources" placeholder="Such as licence=1" {...field('other')} />
            </Columns>
            {submit.error && <Problem error={submit.error} />}
            <Group gap="xs">
              <Button type="submit" loading={submit.isPending || submit.isSuccess}>
                Submit
              </Button>
              <Button variant="default" loading={dryRun.isPending} onClick={() => ifValid(dryRun.mutate)}>
                Check first
              </Button>
            </Group>
          </Stack>
        </form>
      </Panel>
      <div aria-live="polite">
        <Panel title="What would happen">
          {dryRun.error && <Problem error={dryRun.error} />}
          {dryRun.data && (
            <Obstacles report={dryRun.data}>
              <Notice tone={dryRun.data.startsNow ? 'good' : 'warn'} title={sentenceOf(dryRun.data.message)}>
                {dryRun.data.passedOver.map((rule) => `Passed over by ${rule}.`).join(' ')}
              </Notice>
            </Obstacles>
          )}
          {!dryRun.data && !dryRun.error && (
            <Text c="dimmed">
              Choose “Check first” to see which queue the job would go to and whether it would start now. Nothing is
              submitted. Cores, memory and GPUs are for each task, and a time limit lets Allot say when the jobs behind
              it will start.
              {models.length > 0 &&
                ' GPU memory without a number of GPUs asks for the share of one card that has this much.'}
            </Text>
          )}
        </Panel>
      </div>
    </Columns>
  );
}

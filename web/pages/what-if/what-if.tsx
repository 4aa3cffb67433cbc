import { Anchor, Button, Group, Progress, Stack, Text } from '@mantine/core';
import { useDebouncedValue, useSessionStorage } from '@mantine/hooks';
import { IconDownload, IconFlask, IconPlayerPlay } from '@tabler/icons-react';
import { keepPreviousData, useMutation, useQuery } from '@tanstack/react-query';
import { useRef, type ReactNode } from 'react';
import { call, hasCode, send } from '../../api/client';
import { useAnswer, useServer } from '../../api/queries';
import type { ConfigurationCheck, ConfigurationText, WhatIf } from '../../api/types';
import { Choice } from '../../parts/controls';
import { saveAs } from '../../parts/download';
import { Page, Panel, WithAside } from '../../parts/layout';
import { Empty, Loaded, Notice, Problem, Tag } from '../../parts/states';
import { oneOf, useView } from '../../parts/view';
import { numberOf, percentOf, sentenceOf } from '../../parts/words';
import { Editor, goTo, toneOf, type Finding } from './editor';
import { Outcome } from './outcome';

const DAYS = [
  ['1', 'Last day'],
  ['7', '7 days'],
  ['30', '30 days'],
] as const;
const FINDINGS_LISTED = 20;

export function WhatIfPage(): ReactNode {
  const enabled = useServer().data?.can.readHistory === true;
  const present = useAnswer<ConfigurationText>(['configuration'], { everyMs: 10_000, enabled });
  return (
    <Page
      title="What if"
      about="Edit a copy of the configuration and replay past jobs against it. Nothing here changes the cluster."
    >
      {enabled ? (
        <Loaded from={present} height={480}>
          {({ text }) => <WhatIfForm present={text.replace(/\r\n?/g, '\n')} />}
        </Loaded>
      ) : (
        <Panel>
          <Empty icon={IconFlask} title="This server keeps no history">
            A replay needs the jobs that a scheduling server has recorded.
          </Empty>
        </Panel>
      )}
    </Page>
  );
}

function useCheck(text: string) {
  const [configuration] = useDebouncedValue(text, 300);
  const { data, error, isPlaceholderData } = useQuery({
    queryKey: ['configuration', 'check', configuration],
    queryFn: ({ signal }) =>
      call<ConfigurationCheck>(['configuration', 'check'], { method: 'POST', body: { configuration }, signal }),
    placeholderData: keepPreviousData,
    staleTime: Infinity,
    gcTime: 0,
  });
  return {
    findings: data?.findings ?? [],
    error,
    isSound: data?.ok,
    isCurrent: configuration === text && !isPlaceholderData,
  };
}

function WhatIfForm({ present }: { readonly present: string }): ReactNode {
  const [view, change] = useView();
  const { replay: id } = view;
  const days = oneOf(view.days, ['1', '30']) ?? '7';
  const reading = useAnswer<WhatIf>(['what-ifs', id ?? ''], {
    enabled: id !== undefined,
    everyMs: 500,
    isUnsettled: ({ state }) => state === 'running',
    isFinal: true,
  });
  const replay = reading.data?.id === id ? reading.data : undefined;
  // In session storage, so that the draft survives a visit to another page.
  const [draft, setDraft] = useSessionStorage<string | null>({
    key: 'allot-what-if',
    defaultValue: null,
    getInitialValueInEffect: false,
  });
  const text = draft ?? replay?.configuration ?? present;
  const { findings, error, isSound, isCurrent } = useCheck(text);
  const area = useRef<HTMLTextAreaElement>(null);

  const start = useMutation({
    mutationFn: () =>
      call<WhatIf>(['what-ifs'], {
        method: 'POST',
        body: { configuration: text, since: Date.now() - Number(days) * 86_400_000 },
      }),
    onSuccess: (started) => change({ replay: started.id }),
  });
  const cancel = useMutation({
    mutationFn: () => {
      // First, so that nothing asks for it once it is gone.
      change({ replay: '' });
      return send(['what-ifs', id ?? ''], { method: 'DELETE' });
    },
  });
  function startOver(): void {
    setDraft(null);
    if (replay?.state === 'running') cancel.mutate();
    else change({ replay: '' });
  }
  const problem = start.error ?? cancel.error ?? error;

  const aside = (
    <>
      <Panel title="Replay">
        <Stack gap="sm">
          <Text c="dimmed">
            The same jobs run twice on a virtual clock: under the configuration in force, and under your copy.
          </Text>
          <Choice name="Period" value={days} options={DAYS} onChange={(chosen) => change({ days: chosen })} />
          {replay?.state === 'running' && reading.error === null ? (
            <>
              <Progress value={100 * replay.progress} aria-label="Progress of the replay" />
              <Group justify="space-between">
                <Text>Replaying: {percentOf(replay.progress)}</Text>
                <Button variant="default" onClick={() => cancel.mutate()}>
                  Cancel
                </Button>
              </Group>
            </>
          ) : (
            <Button
              leftSection={<IconPlayerPlay size={16} aria-hidden />}
              disabled={!isSound || !isCurrent}
              loading={start.isPending}
              onClick={() => start.mutate()}
            >
              Run the replay
            </Button>
          )}
          {problem && <Problem error={problem} />}
          {replay?.state === 'failed' && (
            <Notice tone="bad">{sentenceOf(replay.message ?? 'The replay failed')}</Notice>
          )}
          {id !== undefined &&
            reading.error &&
            (hasCode(reading.error, 'not-found') ? (
              <Notice tone="plain">That replay is no longer kept, or is another user's. Run it again.</Notice>
            ) : (
              <Problem error={reading.error} />
            ))}
        </Stack>
      </Panel>
      <Panel title="Check">
        <Stack gap="xs" aria-live="polite">
          {isSound === undefined && !error && <Text c="dimmed">Checking…</Text>}
          {isSound && findings.length === 0 && <Notice tone="good">The configuration is valid.</Notice>}
          {findings.slice(0, FINDINGS_LISTED).map((finding, index) => (
            <FindingNotice key={index} finding={finding} show={() => area.current && goTo(area.current, finding)} />
          ))}
          {findings.length > FINDINGS_LISTED && (
            <Text c="dimmed">And {numberOf(findings.length - FINDINGS_LISTED)} more, marked at their lines.</Text>
          )}
        </Stack>
      </Panel>
    </>
  );
  const actions = (
    <>
      {text !== present && <Tag tone="info">Edited</Tag>}
      <Button size="xs" variant="default" disabled={text === present} onClick={startOver}>
        Start over
      </Button>
      <Button
        size="xs"
        variant="default"
        leftSection={<IconDownload size={14} aria-hidden />}
        onClick={() => saveAs('queues.yaml', new Blob([text]))}
      >
        Download
      </Button>
    </>
  );
  return (
    <>
      <WithAside aside={aside}>
        <Panel title="Your copy of queues.yaml" actions={actions}>
          <Editor ref={area} text={text} findings={findings} onChange={setDraft} />
        </Panel>
      </WithAside>
      {replay?.result && (
        <Outcome key={replay.id} replay={replay} result={replay.result} isOutdated={replay.configuration !== text} />
      )}
    </>
  );
}

function FindingNotice({ finding, show }: { readonly finding: Finding; readonly show: () => void }): ReactNode {
  return (
    <Notice tone={toneOf(finding)}>
      {finding.line > 0 && (
        <Anchor component="button" size="sm" fw={600} mr={6} underline="always" onClick={show}>
          Line {finding.line}
        </Anchor>
      )}
      {sentenceOf(finding.message)}
    </Notice>
  );
}

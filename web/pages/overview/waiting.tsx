import { Group, Stack, Text } from '@mantine/core';
import { IconCircleCheck } from '@tabler/icons-react';
import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { Loading } from '../../api/queries';
import type { Overview } from '../../api/types';
import { Panel } from '../../parts/layout';
import { Meter } from '../../parts/meter';
import { Empty, Loaded, Prose } from '../../parts/states';
import { capitalized, count, numberOf } from '../../parts/words';

const QUEUES_NAMED = 3;

export function WaitingByReason({ overview }: { readonly overview: Loading<Overview> }): ReactNode {
  return (
    <Panel title="Waiting, by reason">
      <Loaded from={overview}>
        {({ waiting }) => {
          if (waiting.length === 0) {
            return (
              <Empty icon={IconCircleCheck} title="Nothing is held up">
                When a task has to wait, this says why and what would help.
              </Empty>
            );
          }
          const all = waiting.reduce((sum, { tasks }) => sum + tasks, 0);
          return (
            <Stack gap="md">
              {waiting.map(({ reason, summary, remedy, tasks, queues }) => (
                <Stack key={reason + summary} gap={4}>
                  <Group justify="space-between" wrap="nowrap" align="baseline">
                    <Text fw={500}>{capitalized(summary)}</Text>
                    <Text className="figure">{count(tasks, 'task')}</Text>
                  </Group>
                  <Meter parts={{ full: tasks }} whole={all} />
                  <Text size="xs" c="dimmed">
                    <Prose text={remedy} />
                  </Text>
                  <Group gap="sm" fz="xs" style={{ rowGap: 6 }}>
                    {queues.slice(0, QUEUES_NAMED).map(({ queue, tasks: inQueue }) => (
                      <Link key={queue} to="/jobs" search={{ queue, state: 'live' }}>
                        {numberOf(inQueue)} in {queue}
                      </Link>
                    ))}
                  </Group>
                </Stack>
              ))}
            </Stack>
          );
        }}
      </Loaded>
    </Panel>
  );
}

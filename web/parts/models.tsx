import { Group, Stack, Text } from '@mantine/core';
import type { ReactNode } from 'react';
import { GPU, modelOfResource } from '../../src/resources/gpus';
import { resourcesAndModelsIn, type Amounts } from './words';

interface ByModelProps {
  /** Only the GPUs have models, so for any other resource nothing is drawn. */
  readonly resource: string;
  /** The amounts that name the models. */
  readonly within: readonly Amounts[];
  readonly figureOf: (resource: string) => string;
}

/** Breaks the figure above it down by model. */
export function ByModel({ resource, within, figureOf }: ByModelProps): ReactNode {
  const lines = (resource === GPU ? resourcesAndModelsIn(within) : []).flatMap((each) => {
    const model = modelOfResource(each);
    return model === undefined ? [] : [{ model, figure: figureOf(each) }];
  });
  if (lines.length === 0) return null;
  return (
    <Stack gap={0} my={4} role="list" aria-label="By model">
      {lines.map(({ model, figure }) => (
        <Group key={model} role="listitem" justify="space-between" gap="xs" wrap="nowrap">
          <Text size="xs" c="dimmed" truncate title={model}>
            {model}
          </Text>
          <Text size="xs" flex="none">
            {figure}
          </Text>
        </Group>
      ))}
    </Stack>
  );
}

// How full the nodes are of one resource: counted by tenths, and each as a square.
import { Group, Stack, Text, UnstyledButton, VisuallyHidden } from '@mantine/core';
import { useElementSize } from '@mantine/hooks';
import { useNavigate } from '@tanstack/react-router';
import { useMemo, useState, type CSSProperties, type MouseEvent, type ReactNode } from 'react';
import { Legend } from '../../parts/meter';
import { count, exact, figureOf, numberOf, partOf, percentOf } from '../../parts/words';

export const TENTHS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];
const MAP_HEIGHT = 160;
const LARGEST_CELL = 28;
const SMALLEST_CELL = 4;

export interface NodeLoad {
  readonly id: string;
  readonly isDrained: boolean;
  readonly used: number;
  /** Room on GPUs that are not given out. */
  readonly withheld: number;
  readonly capacity: number;
  readonly tenth: number;
}

export const rangeOf = (tenth: number): string => `${tenth * 10}–${tenth * 10 + 10}%`;
const heatOf = (tenth: number): CSSProperties => ({ '--step': tenth }) as CSSProperties;

/** Room that is scattered is why a task can wait in a cluster that is not full. */
export function freeRoomIn(loads: readonly NodeLoad[], resource: string): string {
  const free = loads.map(({ isDrained, used, withheld, capacity }) =>
    isDrained ? 0 : Math.max(0, exact(capacity - used - withheld)),
  );
  const [all, most] = [exact(free.reduce((sum, each) => sum + each, 0)), free.reduce((a, b) => Math.max(a, b), 0)];
  if (all === 0) return 'None free.';
  return `${figureOf(resource, all)} free${most < all ? `, at most ${figureOf(resource, most)} on one node` : ''}.`;
}

interface SpreadProps {
  readonly loads: readonly NodeLoad[];
  readonly chosen: number | undefined;
}

export function Histogram({
  loads,
  chosen,
  choose,
}: SpreadProps & { readonly choose: (tenth?: number) => void }): ReactNode {
  const counts = TENTHS.map((tenth) => loads.filter((load) => load.tenth === tenth).length);
  const most = Math.max(1, ...counts);
  return (
    <div className="histogram">
      {counts.map((nodes, tenth) => (
        <UnstyledButton
          key={tenth}
          aria-pressed={tenth === chosen}
          title={`${rangeOf(tenth)} in use: ${count(nodes, 'node')}`}
          onClick={() => choose(tenth === chosen ? undefined : tenth)}
        >
          <span className={nodes === 0 ? 'muted' : undefined}>{numberOf(nodes)}</span>
          <VisuallyHidden>{nodes === 1 ? 'node' : 'nodes'} in the tenth from</VisuallyHidden>
          <span className="heat" style={{ ...heatOf(tenth), height: `${(4 * nodes) / most}rem` }} />
          <span className="muted">{tenth * 10}%</span>
        </UnstyledButton>
      ))}
    </div>
  );
}

/** One path for each colour, so that thousands of nodes cost eleven elements. The list is its keyboard equivalent. */
export function HeatMap({ loads, chosen, resource }: SpreadProps & { readonly resource: string }): ReactNode {
  const navigate = useNavigate();
  const { ref, width } = useElementSize();
  const [pointedAt, point] = useState(-1);
  const cell = Math.max(
    SMALLEST_CELL,
    Math.min(LARGEST_CELL, Math.floor(Math.sqrt((width * MAP_HEIGHT) / loads.length))),
  );
  const side = cell - (cell > 12 ? 3 : 1);
  const across = Math.max(1, Math.floor(width / cell));
  const cornerOf = (index: number): { x: number; y: number } => ({
    x: (index % across) * cell,
    y: Math.floor(index / across) * cell,
  });

  const paths = useMemo(() => {
    const squares = new Map<number | 'drained', string>();
    loads.forEach(({ tenth, isDrained }, index) => {
      const { x, y } = cornerOf(index);
      const key = isDrained ? 'drained' : tenth;
      squares.set(key, `${squares.get(key) ?? ''}M${x} ${y}h${side}v${side}h${-side}z`);
    });
    return [...squares];
  }, [loads, cell, across]);

  function indexAt({ currentTarget, clientX, clientY }: MouseEvent): number {
    const { left, top } = currentTarget.getBoundingClientRect();
    return Math.floor((clientY - top) / cell) * across + Math.min(across - 1, Math.floor((clientX - left) / cell));
  }
  const pointed = loads[pointedAt];
  return (
    <Stack ref={ref} gap="xs" mih="3.5rem" justify="space-between">
      {width > 0 && (
        <svg
          className="heat-map"
          role="img"
          aria-label={`${count(loads.length, 'node')}, coloured by how full each is`}
          width={across * cell}
          height={Math.ceil(loads.length / across) * cell}
          style={{ maxWidth: '100%' }}
          onPointerMove={(event) => point(indexAt(event))}
          onPointerLeave={() => point(-1)}
          onClick={(event) => {
            const id = loads[indexAt(event)]?.id;
            if (id !== undefined) void navigate({ to: '/nodes/$id', params: { id } });
          }}
        >
          {paths.map(([key, d]) => (
            <path
              key={key}
              d={d}
              opacity={chosen === undefined || chosen === key ? 1 : 0.15}
              {...(key === 'drained' ? { fill: 'var(--pending)' } : { className: 'heat', style: heatOf(key) })}
            />
          ))}
          {pointed && (
            <rect
              {...cornerOf(pointedAt)}
              width={side}
              height={side}
              fill="none"
              stroke="currentcolor"
              strokeWidth={2}
            />
          )}
        </svg>
      )}
      <Group justify="space-between" gap="xs" wrap="nowrap">
        <Text size="xs" truncate>
          {pointed &&
            `${pointed.id}: ${partOf(resource, pointed.used, pointed.capacity)} (${percentOf(pointed.used / pointed.capacity)})`}
        </Text>
        <div style={{ flex: 'none' }}>
          <Legend
            of={[
              ['Idle', 'var(--idle)'],
              ['Full', 'var(--busy)'],
              ['Drained', 'var(--pending)'],
            ]}
          />
        </div>
      </Group>
    </Stack>
  );
}

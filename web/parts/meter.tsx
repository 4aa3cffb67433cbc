import { Group, Text } from '@mantine/core';
import type { ReactNode } from 'react';
import { exact, figureOf, partOf, percentOf } from './words';

/** What each colour means, on every page. */
export const FILLS = {
  used: 'var(--used)',
  borrowed: 'var(--borrowed)',
  pending:
    'repeating-linear-gradient(135deg, var(--pending) 0 3px, color-mix(in srgb, var(--pending) 35%, transparent) 3px 6px)',
  foreign: 'var(--foreign)',
  full: 'var(--pending)',
  gain: 'var(--gain)',
  loss: 'var(--loss)',
} as const;

interface MeterProps {
  /** From the left. What goes beyond `whole` is cut off. */
  readonly parts: Partial<Record<keyof typeof FILLS, number>>;
  readonly whole: number;
  readonly mark?: number;
}

/** A picture of figures that also stand beside it as text. */
export function Meter({ parts, whole, mark }: MeterProps): ReactNode {
  const widthOf = (amount: number): string => `${(100 * amount) / whole}%`;
  const bars = [];
  let room = whole;
  for (const [kind, amount] of Object.entries(parts) as [keyof typeof FILLS, number][]) {
    const shown = Math.min(amount, room);
    if (shown <= 0) continue;
    room -= shown;
    bars.push(<div key={kind} className="meter-part" style={{ width: widthOf(shown), background: FILLS[kind] }} />);
  }
  return (
    <div className="meter" aria-hidden>
      {bars}
      {mark !== undefined && mark > 0 && whole > 0 && (
        <div className="meter-mark" style={{ left: widthOf(Math.min(mark, whole)) }} />
      )}
    </div>
  );
}

interface UseProps {
  readonly resource: string;
  readonly used: number;
  readonly foreign?: number;
  readonly of: number | undefined;
  /** Being full is then worth a warning. */
  readonly isLimit?: boolean;
}

/** For a cell of a table: `12 of 64`, the percentage and a bar. */
export function Use({ resource, used, foreign = 0, of, isLimit }: UseProps): ReactNode {
  if (of === undefined) return used > 0 ? figureOf(resource, used) : <span className="muted">–</span>;
  const all = exact(used + foreign);
  return (
    <>
      <Group justify="space-between" gap={6} wrap="nowrap" mb={3} fz="xs">
        <span>{partOf(resource, all, of)}</span>
        {of > 0 && <span className="muted">{percentOf(all / of)}</span>}
      </Group>
      <Meter parts={isLimit && used >= of ? { full: used } : { used, foreign }} whole={of} />
    </>
  );
}

/** Each entry is a name and any CSS background, or `mark` for the line across a meter. */
export function Legend({ of }: { readonly of: readonly (readonly [string, string])[] }): ReactNode {
  return (
    <Group gap="md" style={{ rowGap: 2 }}>
      {of.map(([name, background]) => (
        <Group key={name} gap={6} wrap="nowrap">
          <span
            className="swatch"
            style={background === 'mark' ? { width: 2, height: 14, background: 'currentcolor' } : { background }}
          />
          <Text size="xs" c="dimmed">
            {name}
          </Text>
        </Group>
      ))}
    </Group>
  );
}

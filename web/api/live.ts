// The event stream says only that something has changed. What is shown is then read again, so a page never has to
// work out a state from events, and cannot drift from the server's.
import { useDocumentVisibility } from '@mantine/hooks';
import { useEffect, useState } from 'react';
import { hasCode, send } from './client';
import { queryClient } from './queries';

const TICK_MS = 250;
const RETRY_MS = 2000;
/** The history is written in batches, a second apart, so a read just after an event may not show it yet. */
const SETTLING_MS = 2000;
/** The server writes at least every 15 s. */
const SILENCE_MS = 35_000;
const POLL_MS = 5000;

export type Connection =
  { readonly kind: 'connecting' | 'live' | 'polling' } | { readonly kind: 'lost'; readonly at: number };

function pause(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Keeps every read that is on screen up to date. */
export function useLiveUpdates(): Connection {
  const [connection, setConnection] = useState<Connection>({ kind: 'connecting' });
  // A browser has six connections to a server for all its tabs, so one that is hidden gives its own up.
  const isVisible = useDocumentVisibility() === 'visible';

  useEffect(() => {
    if (!isVisible) return undefined;
    const closing = new AbortController();
    let changedAt = 0;
    const ticker = setInterval(() => refreshOlderThan(changedAt + SETTLING_MS), TICK_MS);
    void follow(closing.signal, (kind) => {
      const at = Date.now();
      changedAt = kind === 'lost' ? 0 : at;
      setConnection((was) => (was.kind === kind ? was : { kind, at }));
    });
    return () => {
      closing.abort();
      clearInterval(ticker);
    };
  }, [isVisible]);

  return connection;
}

function refreshOlderThan(at: number): void {
  void queryClient.refetchQueries(
    {
      type: 'active',
      stale: true,
      fetchStatus: 'idle',
      predicate: ({ state }) =>
        state.error === null ? state.dataUpdatedAt < at : state.errorUpdatedAt < Math.min(at, Date.now() - RETRY_MS),
    },
    { cancelRefetch: false },
  );
}

async function follow(closing: AbortSignal, hear: (kind: Connection['kind']) => void): Promise<void> {
  while (!closing.aborted) {
    const silence = new AbortController();
    let watchdog = setTimeout(() => silence.abort(), SILENCE_MS);
    const write = (): void => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => silence.abort(), SILENCE_MS);
      hear('live');
    };
    const error = await send(['events', 'stream'], { signal: AbortSignal.any([closing, silence.signal]) })
      .then(({ body }) => body?.pipeTo(new WritableStream({ write })))
      .catch((caught: unknown) => caught);
    clearTimeout(watchdog);
    // The server answers, but refuses a stream, so the page polls.
    const isRefused = hasCode(error, 'too-many-requests', 'forbidden', 'unsupported');
    if (error !== closing.reason || error === undefined) hear(isRefused ? 'polling' : 'lost');
    await pause(isRefused ? POLL_MS : RETRY_MS);
  }
}

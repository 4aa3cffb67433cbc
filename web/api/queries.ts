import {
  keepPreviousData,
  QueryClient,
  useInfiniteQuery,
  useMutation,
  useQuery,
  type InfiniteData,
  type QueryKey,
  type UseMutationResult,
  type UseQueryResult,
} from '@tanstack/react-query';
import { useMemo } from 'react';
import { call, hasCode, type Query } from './client';
import type { Page, ServerInfo } from './types';

const LARGEST_PAGE = 1000;

export const queryClient = new QueryClient({
  defaultOptions: {
    // Requests are sent even when the browser is offline, since the server may be on this machine.
    mutations: { networkMode: 'always' },
    queries: {
      networkMode: 'always',
      retry: (failures, error) => failures < 2 && hasCode(error, 'unreachable', 'too-many-requests'),
    },
  },
});

interface Reading {
  readonly query?: Query;
  /** The least time between two reads, however much happens. */
  readonly everyMs?: number;
  readonly enabled?: boolean;
  /** The answer cannot change, so no event refreshes it. */
  readonly isFinal?: boolean;
}

/** What a page needs to know of any read. */
export interface Loading<Data> {
  readonly data: Data | undefined;
  readonly error: Error | null;
  /** The data is for the filters before these. */
  readonly isPlaceholderData?: boolean;
  readonly refetch: () => Promise<unknown>;
}

function optionsOf(kind: string, path: readonly string[], { query, everyMs = 1000, enabled, isFinal }: Reading) {
  return {
    queryKey: [...path, kind, query],
    staleTime: isFinal ? Infinity : everyMs,
    enabled,
    placeholderData: keepPreviousData,
  };
}

/** An answer that `isUnsettled` will change with no event to tell of it, so it is asked for again and again. */
export function useAnswer<Answer>(
  path: readonly string[],
  reading: Reading & { readonly isUnsettled?: (answer: Answer) => boolean } = {},
): UseQueryResult<Answer> {
  return useQuery<Answer>({
    refetchInterval: ({ state: { data, error } }) =>
      data !== undefined && error === null && reading.isUnsettled?.(data) === true && (reading.everyMs ?? 1000),
    ...optionsOf('answer', path, reading),
    queryFn: ({ signal }) => call<Answer>(path, { query: reading.query, signal }),
  });
}

/** Every item of a list that is small enough to hold: queues, nodes, limits. */
export function useWholeList<Item>(path: readonly string[], reading: Reading = {}): UseQueryResult<Item[]> {
  return useQuery<Item[]>({
    ...optionsOf('whole', path, reading),
    queryFn: async ({ signal }) => {
      const items: Item[] = [];
      let cursor: string | undefined;
      do {
        const query = { limit: LARGEST_PAGE, ...reading.query, cursor };
        const page = await call<Page<Item>>(path, { query, signal });
        items.push(...page.items);
        cursor = page.next ?? undefined;
      } while (cursor !== undefined);
      return items;
    },
  });
}

export interface GrowingList<Item> extends Loading<Item[]> {
  /** Undefined once the list is whole. */
  readonly loadMore: (() => void) | undefined;
}

/** A list of any length, read as far as the reader scrolls. */
export function useGrowingList<Item>(path: readonly string[], reading: Reading = {}): GrowingList<Item> {
  const { queryKey, staleTime, enabled } = optionsOf('growing', path, reading);
  const { data, error, refetch, isPlaceholderData, hasNextPage, fetchNextPage } = useInfiniteQuery<
    Page<Item>,
    Error,
    InfiniteData<Page<Item>>,
    QueryKey,
    string | undefined
  >({
    queryKey,
    enabled,
    placeholderData: keepPreviousData,
    // A refresh reads every page again, so a longer list is refreshed less often, and none is kept for later.
    staleTime: ({ state }) => staleTime * (state.data?.pages.length ?? 1),
    gcTime: 0,
    initialPageParam: undefined,
    queryFn: ({ pageParam, signal }) =>
      call<Page<Item>>(path, { query: { ...reading.query, cursor: pageParam }, signal }),
    getNextPageParam: ({ next }) => next,
  });
  return {
    data: useMemo(() => data?.pages.flatMap(({ items }) => items), [data]),
    error,
    refetch,
    isPlaceholderData,
    loadMore: hasNextPage ? () => void fetchNextPage() : undefined,
  };
}

/** Something that changes the server's state, after which all that is shown is read again. */
export function useAction<Answer, Input = void>(
  act: (input: Input) => Promise<Answer>,
): UseMutationResult<Answer, Error, Input> {
  return useMutation({ mutationFn: act, onSuccess: () => void queryClient.invalidateQueries() });
}

export function useServer(): UseQueryResult<ServerInfo> {
  return useAnswer<ServerInfo>(['server'], { everyMs: 60_000 });
}

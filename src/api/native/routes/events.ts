import { z } from 'zod';
import type { RecordFilter } from '../../../diagnostics/recorder.js';
import { describeRecord } from '../../../diagnostics/records/describe.js';
import { Refusal, type Caller } from '../../../runtime/callers.js';
import type { EventView } from '../../../runtime/privacy.js';
import { fullQueuePath } from '../../../runtime/queue-names.js';
import { authenticateAnew } from '../authentication.js';
import type { Routes } from '../context.js';
import { EventStreams } from '../event-stream.js';
import { BAD_CURSOR, pageOf, toPage } from '../paging.js';
import { answers } from '../schemas/common.js';
import { eventRecord, eventsQuery, streamHeaders, streamQuery } from '../schemas/events.js';

const schemas = {
  list: { summary: 'List recent events', querystring: eventsQuery, response: answers(pageOf(eventRecord)) },
  stream: {
    summary: 'Follow events as they happen',
    querystring: streamQuery,
    headers: streamHeaders,
    response: answers({
      description: 'Server-sent events. The data of a message is an Event; a `gap` says that some are no longer held.',
      content: { 'text/event-stream': { schema: z.string() } },
    }),
  },
};

export const eventRoutes: Routes = (app, { runtime, requests, users, privacy }, done) => {
  const streams = new EventStreams(runtime);
  const viewOf = async (caller: Caller, filter: RecordFilter): Promise<EventView> =>
    (await privacy?.viewOfEvents(caller, filter)) ?? { filter, describe: describeRecord };

  app.get('/events', { schema: schemas.list }, async ({ caller, query }) => {
    const { cursor, limit, after = 0 } = query;
    if (cursor !== undefined && !/^\d{1,16}$/.test(cursor)) throw new Refusal('invalid', `cursor: ${BAD_CURSOR}`);
    const range =
      query.order === 'newest'
        ? { after, before: Number(cursor ?? Infinity), newestFirst: true }
        : { after: Math.max(after, Number(cursor ?? 0)) };
    const { filter, describe } = await viewOf(caller, filterOf(query));
    const found = runtime.recorder.find({ ...filter, ...range, limit: limit + 1 });
    return toPage(found.map(describe), limit, ({ id }) => String(id));
  });

  app.get('/events/stream', { schema: schemas.stream }, async (request, reply) => {
    const { caller, ip, query, headers } = request;
    const wanted = filterOf(query);
    const { filter } = await viewOf(caller, wanted);
    // On a shared machine every user has the same address.
    const client = `${caller.user} ${ip}`;
    const refusal = streams.refusal(client);
    if (refusal !== undefined) throw new Refusal('too-many-requests', refusal);
    reply.hijack();
    if (requests.hold(reply.raw).aborted) return;
    const after = headers['last-event-id'] ?? query.after;
    // A stream can outlast the caller's token and rights.
    async function view(): Promise<EventView> {
      const present = await authenticateAnew(request, users);
      if (present instanceof Refusal) throw present;
      return viewOf(present, wanted);
    }
    streams.open(reply.raw, { client, filter, view, after, recent: query.recent });
  });
  done();
};

function filterOf({ job, queue, node, user, level }: Omit<z.output<typeof streamQuery>, 'recent'>): RecordFilter {
  return { application: job, queue: queue && fullQueuePath(queue), node, user, level };
}

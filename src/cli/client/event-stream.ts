import { createParser, type EventSourceMessage } from 'eventsource-parser';
import type { EventRecord } from '../../api/native/types.js';
import { note } from '../terminal/output.js';
import type { Client } from './client.js';
import { Unreachable, type Request } from './http.js';

/** Hands over the `recent` latest events and then each new one, across restarts, until `take` resolves to false. */
export async function followEvents(
  client: Client,
  query: Request['query'] & { readonly recent: number },
  take: (record: EventRecord) => Promise<boolean>,
): Promise<void> {
  let after: string | undefined;
  await client.acrossRestarts(async () => {
    const request = { path: ['events', 'stream'], query: { ...query, after }, endless: true };
    const messages: EventSourceMessage[] = [];
    const parser = createParser({
      onEvent: (message) => messages.push(message),
      onComment: (id) => /^\d+$/.test(id) && messages.push({ id, event: 'position', data: '' }),
    });
    const decoder = new TextDecoder();
    for await (const chunk of client.bytes(request)) {
      parser.feed(decoder.decode(chunk, { stream: true }));
      for (const { id, event, data } of messages.splice(0)) {
        if (event === 'gap') note('Some events may be missing here: the server no longer holds them');
        else if (event === undefined && !(await take(JSON.parse(data) as EventRecord))) return;
        after = id ?? after;
      }
    }
    throw new Unreachable('The server ended the stream');
  });
}

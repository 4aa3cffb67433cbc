// A task's output and input.
import { pipeline } from 'node:stream/promises';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { Refusal } from '../../../runtime/callers.js';
import type { Routes } from '../context.js';
import { answers } from '../schemas/common.js';
import { attachQuery, inputReceipt, jobParams, logQuery, taskInput } from '../schemas/jobs.js';

/** Probes find a client whose machine has vanished, which would otherwise count as attached for ever. */
const KEEP_ALIVE_MS = 30_000;

const bytes = (description: string) => answers({ description, content: { 'text/plain': { schema: z.string() } } });

const schemas = {
  log: {
    summary: "Read a task's output",
    params: jobParams,
    querystring: logQuery,
    response: bytes(
      'Standard output and standard error, byte for byte. The header Allot-Offset says where they begin.',
    ),
  },
  attach: {
    summary: 'Be the client of a job that takes input',
    params: jobParams,
    querystring: attachQuery,
    response: bytes("It begins and ends with the attempt. It holds a terminal's output, and nothing for a pipe."),
  },
  input: {
    summary: 'Send input to a job, or the size of its terminal',
    params: jobParams,
    body: taskInput,
    response: answers(inputReceipt),
  },
};

export const logRoutes: Routes = (app, { jobs, requests }, done) => {
  app.get('/jobs/:id/log', { schema: schemas.log }, async ({ caller, params, query }, reply) => {
    const gone = requests.hold(reply.raw);
    const log = await jobs.log(caller, params.id, query, gone);
    reply.raw.setHeader('allot-offset', log.offset);
    await stream(reply, log, gone);
  });

  app.get('/jobs/:id/attach', { schema: schemas.attach }, async ({ caller, params, query, socket }, reply) => {
    const gone = requests.hold(reply.raw);
    socket.setKeepAlive(true, KEEP_ALIVE_MS);
    await stream(reply, await jobs.attach(caller, params.id, query, gone), gone);
  });

  app.post('/jobs/:id/input', { schema: schemas.input }, ({ caller, params, body }, reply) => {
    requests.hold(reply.raw);
    return jobs.sendInput(caller, params.id, body);
  });
  done();
};

async function stream(reply: FastifyReply, chunks: AsyncIterable<Uint8Array>, gone: AbortSignal): Promise<void> {
  // Fastify would keep the headers back until the first byte, which may be days away.
  reply.hijack();
  reply.raw.writeHead(200, { 'content-type': 'text/plain; charset=utf-8' }).flushHeaders();
  try {
    await pipeline(chunks, reply.raw);
  } catch (error) {
    // The client hears of a refusal when it asks again.
    if (!gone.aborted && !(error instanceof Refusal))
      reply.log.error({ err: error, url: reply.request.url }, "reading a task's output failed");
  }
}

// A server in a process of its own, to be killed: it submits the given jobs, says so, and goes on scheduling.
import { json } from 'node:stream/consumers';
import { pino } from 'pino';

const { dist, dataDir, queues, capacity, graceMs, users, jobs } = await json(process.stdin);
const { openLocalBackend } = await import(`${dist}/backends/local/index.js`);
const { readCredentials } = await import(`${dist}/backends/local/credentials.js`);
const { parseConfiguration } = await import(`${dist}/config/index.js`);
const { Runtime } = await import(`${dist}/runtime/runtime.js`);

const runtime = new Runtime(parseConfiguration(queues).configuration);
const backend = await openLocalBackend({ dataDir, runtime, capacity, graceMs, logger: pino(process.stderr) });
const owner = backend.users.authenticate(readCredentials(dataDir).token);
runtime.start();
for (const user of users) await backend.users.add(owner, user);
for (const { as, ...job } of jobs) await backend.jobs.submit(as ? { user: as, isOwner: false } : owner, job);
console.log('ready');
// A real server is kept alive by its sockets.
setInterval(() => undefined, 60_000);

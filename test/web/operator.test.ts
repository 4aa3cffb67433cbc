// What someone does in a browser, on a real server that runs real commands.
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { signIn, whenUsable } from '../../bench/web/browser.js';
import { ask } from '../../bench/web/servers.js';
import { eventually, queuesYaml, startServer, TestServer } from '../cli/harness.js';
import { faultsOf, useBrowser } from './browser.js';

const open = useBrowser();
const server = new TestServer();
beforeAll(() => server.start({ config: queuesYaml('{name: default, resources: {max: {vcore: 2}}}, {name: other}') }));
afterAll(() => server.remove());

const click = (within, name, role = 'button') => within.getByRole(role, { name, exact: true }).click();
const panel = (page, name) => page.getByRole('region', { name, exact: true });
const shows = (within, text) => within.getByText(text).first().waitFor();

async function signedIn(path = '/', options?) {
  const page = await open(options);
  await signIn(page, server.credentials);
  if (path !== '/') await page.goto(server.credentials.url + path);
  return page;
}

test('a link signs one browser in, once; a pasted token does too; and signing out ends the session', async () => {
  const { url, token } = server.credentials;
  const { code } = await ask(server.credentials, '/session/codes', {});
  // Signing out also has the server cut the session's stream, which may get to the page first.
  const [first, second] = [await open({ expected: /CHUNKED_ENCODING/ }), await open({ expected: /status of 401/ })];
  const asked = [];
  first.on('request', (request) => asked.push(request.url()));
  await first.goto(`${url}/sign-in#code=${code}`);
  await shows(first, 'Nothing is held up');
  expect(first.url()).toBe(`${url}/`);
  expect(asked.filter((each) => !each.startsWith(`${url}/`) || each.split('#')[0].includes(code))).toEqual([]);
  expect(await first.context().cookies()).toEqual([]);

  await second.goto(`${url}/queues#code=${code}`);
  await shows(second, 'This link has been used or has expired');
  expect(await faultsOf(second)).toEqual([]);
  await second.getByLabel('Token').fill(` ${token} `);
  await second.keyboard.press('Enter');
  await second.getByRole('heading', { name: 'Queues' }).waitFor();
  expect(await second.evaluate("localStorage.getItem('allot-credential')")).toMatch(/^allot-session_/);

  const session = await first.evaluate("localStorage.getItem('allot-credential')");
  const status = async () =>
    (await server.fetch('/server', { headers: { authorization: `Bearer ${session}` } })).status;
  expect([session === token, await status()]).toEqual([false, 200]);
  await click(first, 'Sign out');
  await shows(first, 'Sign in to Allot');
  await eventually(async () => expect(await status()).toBe(401));
});

test('submit a job that blocks, read why, cancel the blocker, watch it run, and find it in usage', async () => {
  const blocker = await server.post({
    name: 'hog',
    command: ['sleep', '600'],
    resources: { vcore: 2000 },
    timeLimitMs: 3_600_000,
  });
  await server.reaches(blocker, 'running');
  const page = await signedIn();
  await click(page, 'Submit a job', 'link');
  await page.getByLabel('Command').fill(`echo first; ${server.gate('end')}; echo last`);
  await page.getByLabel('Name').fill('patient');
  await page.getByLabel('Cores').fill('two');
  await click(page, 'Submit');
  await page.locator('input[aria-invalid=true]:focus').fill('2');
  await click(page, 'Check first');
  await shows(page, 'would go to root.default and would have to wait');
  await click(page, 'Submit');

  const why = panel(page, 'Why it waits');
  await shows(why, /root\.default.* 2 of 2 cores in use/i);
  await shows(why, /Expected start: in (59m|1h)/);
  await click(why, `Job ${blocker}`, 'link');
  await page.getByRole('heading', { name: 'hog' }).waitFor();
  await click(page, 'Cancel job');
  await click(page.getByRole('dialog'), 'Cancel job');
  await shows(page, /^Cancelled after/);

  await page.goBack();
  await shows(page, /^Running for/);
  await shows(page.getByRole('log'), 'first');
  server.open('end');
  await shows(page.getByRole('log'), 'last');
  await shows(page, /^Succeeded after/);

  await click(page, 'Usage', 'link');
  await page.getByText('By queue').click();
  await page.getByRole('row', { name: /^root\.default .* 2 / }).waitFor();
  const [download] = await Promise.all([page.waitForEvent('download'), click(page, 'Download CSV')]);
  expect(readFileSync(await download.path(), 'utf8')).toMatch(/^.*queue.*\r?\n.*root\.default,/);
  expect(new URL(page.url()).search).toBe('?by=queue');
});

test("the overview's link to waiting tasks finds an array that runs, and its page lists its changes", async () => {
  const id = await server.post({ name: 'sweep', queue: 'other', command: ['sleep', '600'], array: '0-9%1' });
  await server.reaches(id, 'running');
  await ask(server.credentials, `/jobs/${id}/cancel`, { tasks: '9' });
  const page = await signedIn();
  await click(page, '8 in root.other', 'link');
  await click(page.getByRole('table', { name: 'Jobs' }), 'sweep', 'link');
  await shows(panel(page, 'Timeline'), /^User \S+ cancelled task 9$/);
  await ask(server.credentials, `/jobs/${id}/cancel`, {});
  await server.reaches(id, 'cancelled');
});

test('names and logs stay text, and a script that did get into the page would not run', async () => {
  const markup = '<img src=x onerror=document.title=1><b>bold</b>';
  const id = await server.post({ name: markup, command: ['printf', `\\033[31m${markup}\\033[0m\\n10%%\\r100%%`] });
  await server.reaches(id, 'succeeded');
  const page = await signedIn(`/jobs?search=${encodeURIComponent(markup)}`, { expected: /Content Security Policy/ });
  await click(page, markup, 'link');
  await page.getByRole('heading', { name: markup }).waitFor();
  await eventually(async () => expect(await page.getByRole('log').textContent()).toBe(`${markup}\n100%`));
  expect(await page.locator('main img, main b').count()).toBe(0);

  await page.evaluate(
    `document.body.append(Object.assign(document.createElement('script'), { text: 'document.title=1' }))`,
  );
  expect(await page.title()).toBe(`${markup} · Allot`);
});

test("a failed array opens at the task that failed, and each attempt's log can be read", async () => {
  const script = 'echo "task $ALLOT_TASK_INDEX, try $ALLOT_ATTEMPT"; exit $ALLOT_TASK_INDEX';
  const id = await server.post({ array: 2, retries: 1, queue: 'other', command: ['sh', '-c', script] });
  await server.reaches(id, 'failed');
  const page = await signedIn(`/jobs/${id}`);
  await shows(page.getByRole('log'), 'task 1, try 2');
  await panel(page, 'Log').getByText('Attempt 1').click();
  await eventually(async () => expect(await page.getByRole('log').textContent()).toBe('task 1, try 1\n'));
});

test('the page says when the server has gone, keeps what it showed, and catches up', async () => {
  const own = await startServer();
  const { url, token } = own.credentials;
  const page = await open({ expected: /401|net::ERR_|status of 503/ });
  const lastPage = page.waitForResponse(/assets\/what-if/);
  await page.goto(`${url}/jobs`);
  await page.getByLabel('Token').fill(token);
  await click(page, 'Sign in');
  await shows(page, 'No jobs yet');
  await (await lastPage).finished();
  await whenUsable(page);

  await own.kill('SIGTERM');
  await shows(page.getByRole('alert'), 'The server does not answer');
  expect(await page.getByText('No jobs yet').isVisible()).toBe(true);
  expect(await faultsOf(page)).toEqual([]);
  await click(page, 'Nodes', 'link');
  await page.getByRole('heading', { name: 'Nodes', exact: true }).waitFor();
  await page.goBack();

  await own.start({ flags: ['--port', new URL(url).port] });
  await own.post({ name: 'afterwards' });
  // A restart ends every session.
  await page.getByLabel('Token').fill(token);
  await click(page, 'Sign in');
  await page.getByRole('link', { name: 'afterwards' }).waitFor();
  await shows(page.getByRole('status'), 'Live');
  expect(await page.getByRole('alert').count()).toBe(0);
});

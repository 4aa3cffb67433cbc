// Every view, on a small demo.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { NARROW, signIn, viewsOf, whenUsable, WIDE } from '../../bench/web/browser.js';
import { ask, startDemo, type Served } from '../../bench/web/servers.js';
import { eventually } from '../cli/harness.js';
import { faultsOf, useBrowser } from './browser.js';

const open = useBrowser();
let demo: Served;
beforeAll(async () => void (demo = await startDemo(['--nodes', '16', '--jobs', '400', '--backlog', '60'])));
afterAll(() => demo.stop());

async function at(path: string) {
  const page = await open();
  await signIn(page, demo);
  await page.goto(demo.url + path);
  await whenUsable(page);
  return page;
}

test('each has its own address, says that it is simulated, fits a narrow screen, and has no serious fault', async () => {
  const views = await viewsOf(demo);
  expect(Object.keys(views)).toEqual(expect.arrayContaining(['job-waiting', 'job-running', 'job-failed', 'node']));
  const page = await at('/nowhere');
  for (const [name, path] of Object.entries(views)) {
    await page.setViewportSize(WIDE);
    await page.goto(demo.url + path);
    await whenUsable(page);
    expect(await page.locator('main').innerText(), name).toContain('Simulated cluster.');
    expect.soft(await faultsOf(page), name).toEqual([]);
    await page.setViewportSize(NARROW);
    const spill = `[...document.querySelectorAll('html, .panel')].filter((each) => each.scrollWidth > each.clientWidth).length`;
    await eventually(async () => expect(await page.evaluate(spill), name).toBe(0));
  }
}, 240_000);

test('the keyboard reaches the search, and a bar of a histogram filters the nodes', async () => {
  const page = await at('/nodes');
  const rows = page.getByRole('table', { name: 'Nodes' }).getByRole('link');
  const bar = page
    .getByRole('region', { name: 'Nodes by use of cores' })
    .getByRole('button', { name: /^[1-9]/ })
    .last();
  await bar.press('Enter');
  await page.waitForURL(/resource=vcore&use=\d+/);
  await eventually(async () => expect(await rows.count()).toBe(parseInt(await bar.innerText())));
  expect(await rows.count()).toBeLessThan(16);

  await bar.press('Enter');
  await page.keyboard.press('/');
  await page.keyboard.type('GPU-07');
  await eventually(async () => expect(await rows.allInnerTexts()).toEqual(['gpu-07']));
});

test('a what-if marks a mistake at its line, and once that is mended says who loses', async () => {
  const { text } = await ask(demo, '/configuration');
  const page = await at('/what-if');
  const editor = page.getByRole('textbox', { name: 'Configuration' });
  const run = page.getByRole('button', { name: 'Run the replay' });
  const withCores = (cores) => text.replace(/max: { vcore: \d+/, `max: { vcore: ${cores}`);
  const line = text.split('\n').findIndex((each) => each.includes('max: { vcore')) + 1;

  await editor.fill(withCores('plenty'));
  await page.getByRole('button', { name: `Line ${line}`, exact: true }).waitFor();
  expect(await run.isDisabled()).toBe(true);

  await editor.fill(text.replace(/maxresources: { vcore: \d+/, 'maxresources: { vcore: 8'));
  await run.click();
  await page.getByRole('row', { name: /^root\.production\.etl .* Loses/ }).waitFor();
  await whenUsable(page);
  expect(await faultsOf(page)).toEqual([]);
  expect((await ask(demo, '/configuration')).text).toBe(text);

  await page.getByRole('button', { name: 'Start over' }).click();
  await eventually(async () => expect(await editor.inputValue()).toBe(text));
  expect(await page.evaluate("sessionStorage.getItem('allot-what-if')")).not.toContain('partitions');
});

test('a share of one model can be submitted, and the pages show it as a part of the GPUs', async () => {
  const page = await at('/submit');
  await page.getByLabel('Command').fill('sleep 600');
  await page.getByLabel('Queue').first().fill('root.research.vision');
  await page.getByLabel('GPU model').selectOption('a100');
  await page.getByLabel('GPUs').fill('1.5');
  await page.getByRole('button', { name: 'Submit' }).click();
  await page.getByText('A share is a part of one GPU.').waitFor();
  await page.getByLabel('GPUs').fill('0.125');
  await page.getByRole('button', { name: 'Submit' }).click();
  await page
    .getByRole('region', { name: 'Details' })
    .getByText(/0\.125 GPUs.*GPU modelsa100/)
    .waitFor();

  await page.goto(demo.url);
  const models = page.getByRole('list', { name: 'By model' });
  await models.waitFor();
  expect(await models.innerText()).toMatch(/^a100\s+[\d.]+ of 64\s+h100\s+[\d.]+ of 64$/);
  expect(await page.locator('main').innerText()).not.toContain('gpu.allot');
});

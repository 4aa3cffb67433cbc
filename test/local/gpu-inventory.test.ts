import { expect, test } from 'vitest';
import { Inventory } from '../../src/backends/local/gpus/inventory.js';
import { GpuReader, type Gpu } from '../../src/backends/local/gpus/reader.js';

const cards = ['GPU-aa11', 'GPU-bb22', 'GPU-cc33'].map((id, index): Gpu => ({ id, number: String(index) }));
const divided = [cards[0]!, ...['MIG-x1', 'MIG-x2'].map((id, at) => ({ id, number: `1:${at}`, card: 'GPU-bb22' }))];
const firstIsLost = cards.with(0, { id: '0', number: '0', fault: 'lost' });

test.each([
  [cards, undefined, undefined, '0,1,2'],
  [cards, '2, 0', undefined, '2,0'],
  [cards, '', undefined, ''],
  [cards, '1,-1,2', undefined, '1'],
  [cards, 'GPU-cc,2,7', undefined, '2'],
  [divided, 'MIG-x2', undefined, '1:1'],
  [divided, '1', undefined, '1:0,1:1'],
  [cards, undefined, 1, '0'],
  [cards, '1', 2, '1,3'],
  [firstIsLost, undefined, 2, '1,2'],
  [firstIsLost, undefined, 3, '0,1,2'],
  [firstIsLost, 'GPU-aa,GPU-bb', undefined, '1'],
  [firstIsLost, 'GPU-aa,GPU-bb', 2, '1'],
  [[], undefined, 2, '0,1'],
  [[], '4,5', 2, '4,5'],
  [[], '4,5', undefined, ''],
])('GPU choice %#: CUDA_VISIBLE_DEVICES and --capacity are honoured', (gpus, visible, wanted, numbers) => {
  const inventory = new Inventory({ visible, wanted });
  inventory.update({ gpus, failure: undefined }, () => true);
  expect([...inventory.offered, ...inventory.madeUp].map(({ number }) => number).join()).toBe(numbers);
});

test('a server that was given card 0 does not take the card that gets that number when its own is gone', () => {
  const inventory = new Inventory({ visible: '0', wanted: undefined });
  inventory.update({ gpus: cards, failure: undefined }, () => true);
  inventory.update({ gpus: [{ id: 'GPU-bb22', number: '0' }], failure: undefined }, () => true);
  expect(inventory.offered).toMatchObject([{ id: 'GPU-aa11', fault: 'nvidia-smi no longer lists it' }]);
});

function readerOf(answer: (args: string) => [code: number, ...lines: string[]]) {
  const calls: string[] = [];
  const reader = new GpuReader({
    run(...args) {
      calls.push(args.join(' '));
      const [code, ...lines] = answer(args.join(' '));
      return Promise.resolve({ ok: code === 0, text: lines.join('\n') });
    },
  });
  return { reader, calls };
}

test('once the cards are known, a check is one call', async () => {
  const { reader, calls } = readerOf((args) =>
    args === '-L' ? [0, 'GPU 0: Tesla T4 (UUID: GPU-a)'] : [0, '0, GPU-a, Tesla T4, 15360, 2, [N/A], P8'],
  );
  await reader.read();
  calls.length = 0;
  expect((await reader.read()).gpus).toMatchObject([{ id: 'GPU-a', name: 'Tesla T4', memoryBytes: 15 * 2 ** 30 }]);
  expect(calls).toHaveLength(1);
});

test('a driver that does not know a field still gives its cards', async () => {
  const { reader } = readerOf((args) =>
    args.includes('mig')
      ? [2, 'Field "mig.mode.current" is not a valid field to query.']
      : [0, '0, GPU-a, Tesla K80, 11441, 0'],
  );
  expect((await reader.read()).gpus).toMatchObject([{ id: 'GPU-a', name: 'Tesla K80', fault: undefined }]);
});

test.each([
  ['Unable to determine the device handle for GPU1: 0000:3B:00.0: Unknown Error', '3B:00.0'],
  ['Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error', '3B:00.0'],
  [
    'Unable to determine the device handle for GPU 0000:3B:00.0: GPU is lost.  Reboot the system to recover this GPU',
    'lost',
  ],
  ['1, [Unknown Error], Tesla T4, [Unknown Error], [Unknown Error], [N/A], [Unknown Error]', 'Unknown Error'],
  ['1, GPU-b, Tesla T4, [GPU is lost], [GPU is lost], [N/A], [GPU is lost]', 'GPU is lost'],
])('among the rows of sound cards, this is a failed one: %s', async (line, words) => {
  const { reader } = readerOf((args) =>
    args === '-L'
      ? [0]
      : [0, '0, GPU-a, Tesla T4, 15360, 0, [N/A], P8', line, '2, GPU-c, Tesla T4, 15360, 0, [N/A], P8'],
  );
  const { gpus } = await reader.read();
  expect(gpus.map(({ number, fault }) => [number, fault])).toEqual([
    ['0', undefined],
    ['1', expect.stringContaining(words)],
    ['2', undefined],
  ]);
});

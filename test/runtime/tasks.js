import process from 'node:process';

let calls = 0;

export const count = () => ++calls;
export const exit = () => process.exit(1);

export function fillHeap() {
  for (const kept = []; ;) kept.push(new Array(1000).fill(calls));
}

import { expect, test } from 'vitest';
import { containing, errors, queues, warnings } from './support.js';

const PLACES = [
  (amounts) => `{name: a, resources: {max: {${amounts}}}}`,
  (amounts) => `{name: a, resources: {guaranteed: {${amounts}}}}`,
  (amounts) => `{name: a, limits: [{users: [ann], maxresources: {${amounts}}}]}`,
  (amounts) => `{name: a, parent: true, childtemplate: {resources: {max: {${amounts}}}}}`,
];

test.each([
  ['gpu.allot/h100: 8, nvidia.com/gpu: 8, gpu.allot/a100-sxm4-80gb: 0', []],
  ['gpu.allot/H100: 8', ['no GPU counts as "gpu.allot/H100"; write gpu.allot/h100']],
  ['gpu.allot/Tesla T4: 8', ['write gpu.allot/tesla-t4']],
  ['allot.gpu/h100: 8', ['write gpu.allot/h100']],
  ['gpu.allot/: 8', ['names no model']],
  ['gpu.allot/h100: 8, nvidia.com/gpu: 4', ['gpu.allot/h100=8 is above nvidia.com/gpu=4']],
])('wherever {%s} stands, it is loaded, with the warnings %j', (amounts, expected) => {
  for (const place of PLACES) expect(warnings(queues(place(amounts)))).toEqual(containing(...expected));
});

test.each(['nvidia.com/gpu: 0.5', 'nvidia.com/gpu: 500m', 'gpu.allot/h100: "1.5"'])('%s is refused', (amounts) => {
  for (const place of PLACES) expect(errors(queues(place(amounts)))).toEqual(containing('a whole number of GPUs'));
});

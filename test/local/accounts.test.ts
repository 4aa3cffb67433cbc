import { expect, test } from 'vitest';
import { parseId } from '../../src/runtime/accounts.js';

test('groups may have spaces and brackets in their names, or no name', () => {
  const line = 'uid=7(alice) gid=513(domain users) groups=27(r&d (eu)),513(domain users),4242 context=a:b:c\n';
  expect(parseId(line)).toEqual({
    name: 'alice',
    identity: { uid: 7, gid: 513, groups: [513, 27, 4242] },
    groupNames: ['domain users', 'r&d (eu)', '4242'],
  });
  expect(parseId('uid=1234 gid=0(root) groups=0(root)').name).toBe('uid-1234');
});

// Started by root's server, this becomes one user and then looks at files for it, until the server hangs up.
import { Socket } from 'node:net';
import { becomeUser, type Identity } from '../programs.js';
import { receive, send } from '../supervisor/channel.js';
import { findUnmetNeed, readPart } from './files.js';
import type { FileAnswer, FileQuestion } from './user-files.js';

becomeUser(JSON.parse(process.argv[2] ?? '') as Identity);
process.title = 'allot-files';

async function answer(question: FileQuestion): Promise<FileAnswer> {
  if ('needs' in question) return { unmet: await findUnmetNeed(question.needs) };
  const { bytes, ...read } = await readPart(question.read);
  return { read, base64: bytes?.toString('base64') };
}

const server = new Socket({ fd: 3 });
receive(server, (message) => {
  const { ref, ...question } = message as FileQuestion & { ref: number };
  void answer(question).then((result) => send(server, { ref, ...result }));
});
server.on('close', () => process.exit());

// Looks at files with one user's rights. For a user other than the server's own, that takes a process which has become
// that user. One such process serves all of a user's requests, and ends soon after the last.
import { spawn } from 'node:child_process';
import type { Duplex } from 'node:stream';
import { Refusal } from '../../../runtime/callers.js';
import { cleanEnvironment, OWN_UID, programPath, type Identity } from '../programs.js';
import { Questions, receive, send } from '../supervisor/channel.js';
import { findUnmetNeed, readPart, type Needs, type ReadRequest, type ReadResult } from './files.js';

export type FileQuestion = { readonly needs: Needs } | { readonly read: ReadRequest };

export interface FileAnswer {
  readonly unmet?: string | undefined;
  /** A `ReadResult` without its bytes. */
  readonly read?: object;
  readonly base64?: string | undefined;
}

const IDLE_EXIT_MS = 10_000;
/** The file system may hang, and the user can suspend the process. */
const ANSWER_TIMEOUT_MS = 20_000;

export class UserFiles {
  readonly #processes = new Map<string, FileProcess>();

  /** If the user's process does not answer, nothing is known to be missing. */
  async findUnmetNeed(user: Identity, needs: Needs): Promise<string | undefined> {
    return user.uid === OWN_UID ? findUnmetNeed(needs) : (await this.#ask(user, { needs }))?.unmet;
  }

  async read(user: Identity, read: ReadRequest): Promise<ReadResult> {
    if (user.uid === OWN_UID) return readPart(read);
    const answer = await this.#ask(user, { read });
    if (!answer) throw new Refusal('unavailable', `The process that reads files as uid ${user.uid} did not answer`);
    const bytes = answer.base64 === undefined ? undefined : Buffer.from(answer.base64, 'base64');
    return { ...answer.read, bytes } as ReadResult;
  }

  close(): void {
    for (const each of this.#processes.values()) each.end();
  }

  #ask(user: Identity, question: FileQuestion): Promise<FileAnswer | undefined> {
    const key = JSON.stringify(user);
    const running = this.#processes.get(key);
    if (running && !running.hasEnded) return running.ask(question);
    const started = new FileProcess(user);
    this.#processes.set(key, started);
    return started.ask(question);
  }
}

class FileProcess {
  readonly #channel: Duplex;
  readonly #questions = new Questions<FileAnswer>();
  readonly #idle: NodeJS.Timeout;

  constructor(user: Identity) {
    const child = spawn(process.execPath, [programPath('users/files-main'), JSON.stringify(user)], {
      cwd: '/',
      env: cleanEnvironment(),
      // In a session of its own, it cannot open the server's terminal as /dev/tty.
      detached: true,
      stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
    }).on('error', () => undefined);
    if (child.pid === undefined) throw new Refusal('unavailable', `Cannot start a process for uid ${user.uid}`);
    this.#channel = child.stdio[3] as Duplex;
    this.#idle = setTimeout(() => this.#questions.size === 0 && this.end(), IDLE_EXIT_MS).unref();
    receive(this.#channel, (answer) => this.#questions.answer(Object(answer) as FileAnswer & { ref: number }));
    this.#channel.on('close', () => {
      child.kill('SIGKILL');
      this.#questions.giveUp();
    });
  }

  get hasEnded(): boolean {
    return this.#channel.destroyed;
  }

  async ask(question: FileQuestion): Promise<FileAnswer | undefined> {
    const timeout = setTimeout(() => this.end(), ANSWER_TIMEOUT_MS);
    const answer = await this.#questions.ask((ref) => send(this.#channel, { ref, ...question }));
    clearTimeout(timeout);
    this.#idle.refresh();
    return answer;
  }

  end(): void {
    this.#channel.destroy();
  }
}

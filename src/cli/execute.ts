import { CommanderError } from 'commander';
import { Failure, isSystemError, messageForUser } from './failure.js';
import { createProgram } from './program.js';
import { ignoreClosedPipes, note } from './terminal/output.js';

const WRONG_USAGE = 2;

/** Runs a command line, and sets the process's exit code. */
export async function execute(words: readonly string[]): Promise<void> {
  const program = await createProgram(words[0]);
  ignoreClosedPipes();
  try {
    await program.parseAsync(words, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : WRONG_USAGE;
    } else if (error instanceof Failure || isSystemError(error)) {
      note(messageForUser(error));
      process.exitCode = 1;
    } else {
      throw error;
    }
  }
}

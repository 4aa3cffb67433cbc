import { Command } from 'commander';
import { addConnectionOptions } from './client/connect.js';
import { packageVersion } from './installation.js';
import { escapeLines } from './terminal/output.js';

type AddCommand = (program: Command) => void;

/** In the order of the help. Loading modules is most of a command's time, so only the one that is named is loaded. */
const COMMANDS = new Map<string | undefined, () => Promise<AddCommand>>([
  ['serve', async () => (await import('./serve.js')).addServeCommand],
  ['stop', async () => (await import('./stop.js')).addStopCommand],
  ['ui', async () => (await import('./ui.js')).addUiCommand],
  ['demo', async () => (await import('./demo.js')).addDemoCommand],
  ['submit', async () => (await import('./submit.js')).addSubmitCommand],
  ['run', async () => (await import('./run.js')).addRunCommand],
  ['jobs', async () => (await import('./jobs.js')).addJobsCommand],
  ['show', async () => (await import('./show.js')).addShowCommand],
  ['why', async () => (await import('./why.js')).addWhyCommand],
  ['events', async () => (await import('./events.js')).addEventsCommand],
  ['logs', async () => (await import('./logs.js')).addLogsCommand],
  ['wait', async () => (await import('./wait.js')).addWaitCommand],
  ['cancel', async () => (await import('./cancel.js')).addCancelCommand],
  ['hold', async () => (await import('./hold.js')).addHoldCommand],
  ['release', async () => (await import('./hold.js')).addReleaseCommand],
  ['update', async () => (await import('./update.js')).addUpdateCommand],
  ['retry', async () => (await import('./retry.js')).addRetryCommand],
  ['history', async () => (await import('./history.js')).addHistoryCommand],
  ['usage', async () => (await import('./usage.js')).addUsageCommand],
  ['queues', async () => (await import('./queues.js')).addQueuesCommand],
  ['nodes', async () => (await import('./nodes.js')).addNodesCommand],
  ['gpus', async () => (await import('./gpus.js')).addGpusCommand],
  ['shadow', async () => (await import('./shadow.js')).addShadowCommand],
  ['drain', async () => (await import('./drain.js')).addDrainCommand],
  ['undrain', async () => (await import('./drain.js')).addUndrainCommand],
  ['user', async () => (await import('./user.js')).addUserCommand],
  ['config', async () => (await import('./config.js')).addConfigCommand],
  ['replay', async () => (await import('./replay.js')).addReplayCommand],
  ['simulate', async () => (await import('./simulate.js')).addSimulateCommand],
  ['completion', async () => (await import('./completion/index.js')).completionCommand(createProgram)],
]);

/** With the command of that name alone or, if there is none, with all. */
export async function createProgram(name?: string): Promise<Command> {
  const program = new Command('allot')
    .description('Share machines among teams through queues and quotas.')
    .version(packageVersion())
    .enablePositionalOptions()
    .configureOutput({ outputError: (message, write) => write(escapeLines(message)) })
    .exitOverride();
  addConnectionOptions(program);

  const named = COMMANDS.get(name);
  const loaders = named ? [named] : [...COMMANDS.values()];
  for (const addCommand of await Promise.all(loaders.map((load) => load()))) addCommand(program);
  return program;
}

import { Command, Option } from 'commander';
import { wholeNumber } from '../../src/cli/values.js';
import { RULES } from './mix.js';

export interface Size {
  readonly nodes: number;
  readonly pods: number;
}

export function benchCommand(name: string, size: Size): Command {
  return new Command(`npm run ${name} --`)
    .option('--nodes <count>', 'how many nodes', wholeNumber(1, 100_000), size.nodes)
    .option('--pods <count>', 'how many pods', wholeNumber(100, 1_000_000), size.pods);
}

export function profileOption(): Option {
  return new Option('--profile <dir>', "write Allot's CPU profile there");
}

export function rulesOption(usual: readonly string[] = Object.keys(RULES)): Option {
  return new Option('--rules <rules...>', 'what the applications ask of their nodes, in turn')
    .choices(Object.keys(RULES))
    .default(usual);
}

export function profilingArgs(directory: string | undefined): string[] {
  return directory === undefined ? [] : ['--cpu-prof', `--cpu-prof-dir=${directory}`];
}

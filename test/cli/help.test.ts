import type { Command } from 'commander';
import { describe, expect, it } from 'vitest';
import { createWholeProgram } from '../../src/cli/whole-program.ts';

function withSubcommands(command: Command): Command[] {
  return [command, ...command.commands.flatMap(withSubcommands)];
}

function helpOf(command: Command): string {
  let text = '';
  command.configureOutput({ writeOut: (piece) => (text += piece) }).outputHelp();
  return text;
}

function examplesOf(command: Command): string[] {
  const section = helpOf(command).split('\nExamples:\n')[1] ?? '';
  return [...section.matchAll(/^ {2}nodetailor (.*)/gm)].map(([, example]) => example!);
}

/** Parses a line as far as its first pipe or redirection, with the real options but no action. */
function parse(line: string): string {
  const words = line.split(/ [|<>] /)[0]!.match(/(?:"[^"]*"|'[^']*'|\S)+/g)!;
  const program = createWholeProgram();
  let outcome = 'nothing ran';
  for (const command of withSubcommands(program)) {
    command.configureOutput({ writeOut: () => {}, writeErr: () => {} });
    if (command.commands.length === 0) command.action(() => void (outcome = 'ok'));
  }
  try {
    program.parse(
      words.map((word) => word.replace(/(["'])(.*?)\1/g, '$2')),
      { from: 'user' },
    );
  } catch (error: any) {
    return error.exitCode === 0 ? 'ok' : error.message;
  }
  return outcome;
}

describe('help', () => {
  function run(words: string[]) {
    const program = createWholeProgram();
    let text = '';
    const write = (piece: string) => void (text += piece);
    for (const command of withSubcommands(program)) command.configureOutput({ writeOut: write, writeErr: write });
    try {
      program.parse(words, { from: 'user' });
    } catch (error: any) {
      return { text, exitCode: error.exitCode };
    }
    throw new Error('no help was shown');
  }
  const pathOf = (command: Command): string[] => (command.parent ? [...pathOf(command.parent), command.name()] : []);
  const paths = withSubcommands(createWholeProgram()).map(pathOf);

  it('shows what --help shows, for every command at every depth', () => {
    for (const path of paths) expect(run(['help', ...path]), path.join(' ')).toEqual(run([...path, '--help']));
  });

  it.each(['help pressure run', 'pressure help run', 'help pressure run -l a=b'])('understands "%s"', (line) => {
    expect(run(line.split(' '))).toEqual({
      exitCode: 0,
      text: expect.stringMatching(/^Usage: nodetailor pressure run /),
    });
  });

  it.each([
    ['help audti', /unknown command 'audti'\n\(Did you mean audit/],
    ['help pressure nope', /unknown command 'nope'/],
    ['cri help nope', /unknown command 'nope'/],
  ])('names the unknown word in "%s"', (line, message) => {
    expect(run(line.split(' '))).toEqual({ exitCode: 1, text: expect.stringMatching(message) });
  });
});

describe('--help', () => {
  const commands = withSubcommands(createWholeProgram());

  it('puts every command under a job, on one line', () => {
    const help = helpOf(commands[0]!);
    expect(help).not.toMatch(/^Commands:|^ {3}/m);
    expect(help).toMatch(/with no cluster:\n {2}init .*\n {2}check /);
  });

  it('has an example for every command', () => {
    const bare = commands.filter((command) => command.commands.length === 0 && examplesOf(command).length === 0);
    expect(bare.map((command) => command.name())).toEqual(['complete']);
  });

  it('has only examples that the command line accepts', () => {
    const outcomes = commands.flatMap(examplesOf).map((example) => [example, parse(example)]);
    expect(outcomes.filter(([, outcome]) => outcome !== 'ok')).toEqual([]);
  });

  it.each(['check --no-such-option', 'render workers.yaml --to nowhere', 'pause'])('would reject %s', (example) => {
    expect(parse(example)).toMatch(/^error: /);
  });
});

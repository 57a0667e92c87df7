// The first page of help: the commands by job, each in one line, and where to start.
import type { Command } from 'commander';
import { examplesSection } from './common/define.ts';

const JOBS: Record<string, Record<string, string>> = {
  'Write and check configuration, with no cluster:': {
    init: 'start a profile, or convert files or a running node into one',
    check: 'find mistakes in files or in a whole repository',
    explain: 'describe a setting or a diagnostic code',
    render: 'write the configuration for new machines',
  },
  'Look at nodes, and change none:': {
    inspect: 'show what nodes run with, who set it, and how they differ',
    audit: 'judge nodes or files against the CIS benchmark',
    plan: 'show what profiles would change, and what that costs',
  },
  'Change running nodes:': {
    apply: 'roll profiles out; a node undoes a change that breaks it',
    status: "show a rollout's progress, failures and drift",
    pause: 'let no further node start to change',
    resume: 'let a paused profile go on',
    diff: 'compare two revisions of a profile',
    rollback: 'go back to the last revision that reached every node',
    delete: "restore a profile's nodes, and remove it",
  },
  'Test nodes under load:': {
    pressure: 'find out whether a change made nodes safer',
    cri: "take the place of Telescope's cri.py",
  },
  "Edit pods and Gardener's objects at admission:": {
    mutate: 'print manifests as the webhook would change them',
    webhook: 'run the admission webhook alone',
  },
  'Set up nodetailor:': {
    install: 'install or upgrade it in a cluster; this changes no node',
    chart: 'write a Helm chart that installs the same',
    uninstall: 'remove it from a cluster',
    completion: 'print the completion script for bash, zsh or fish',
    help: "show a command's options and examples",
  },
};

const EXAMPLES = [
  'check .',
  'init workers > workers.yaml',
  'render workers.yaml --to cloud-init > user-data',
  'plan workers.yaml --probe',
  'apply workers.yaml',
  'help apply',
];

/** Call it once the program has all its commands. */
export function addOverview(program: Command): void {
  const order = Object.values(JOBS).flatMap((summaries) => Object.keys(summaries));
  for (const [heading, summaries] of Object.entries(JOBS)) {
    for (const command of program.commands) {
      const summary = summaries[command.name()];
      if (summary) command.helpGroup(heading).summary(summary);
    }
  }
  // commander lists groups and commands in the order of this array, and has no other way to set it.
  (program.commands as Command[]).sort((a, b) => order.indexOf(a.name()) - order.indexOf(b.name()));
  program.configureHelp({ subcommandTerm: (command) => command.name() });
  program.addHelpText('after', examplesSection(EXAMPLES));
}

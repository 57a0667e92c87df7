// The .gitignore rules that hold in a folder.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { decodeText } from '../../core/formats/source.ts';
import { withSlashes } from '../../core/values/names.ts';

interface Level {
  rules: Ignore;
  /** From the folder of the rules to the current one, with a closing slash. */
  prefix: string;
}

/** The folders above `folder`, from its repository's root inwards. None if it lies in no repository. */
export function foldersAbove(folder: string): string[] {
  const above: string[] = [];
  for (let current = resolve(folder); !existsSync(join(current, '.git')); current = dirname(current)) {
    if (dirname(current) === current) return [];
    above.unshift(dirname(current));
  }
  return above;
}

export class GitIgnore {
  /** Innermost first, since that one wins. */
  private constructor(private readonly levels: readonly Level[]) {}

  /** The rules of the folders above. A folder that the user names is read, even if they ignore all that is in it. */
  static above(folder: string): GitIgnore {
    const levels = foldersAbove(folder).flatMap((parent) =>
      levelOf(parent, `${withSlashes(relative(parent, folder))}/`),
    );
    const inherited = new GitIgnore(levels.reverse());
    return inherited.ignores('any name') ? new GitIgnore([]) : inherited;
  }

  withRulesOf(folder: string): GitIgnore {
    return new GitIgnore([...levelOf(folder, ''), ...this.levels]);
  }

  enter(name: string): GitIgnore {
    const levels = this.levels.map(({ rules, prefix }) => {
      const inner = `${prefix}${name}/`;
      // An inner file has taken this folder back, so the outer rules must not pass their verdict on to its files.
      const isTakenBack = rules.ignores(inner);
      const escaped = inner.replace(/[\\*?[\]]/g, '\\$&');
      return { rules: isTakenBack ? matcher().add(rules).add(`!/${escaped}`) : rules, prefix: inner };
    });
    return new GitIgnore(levels);
  }

  /** A folder's name ends in a slash. */
  ignores(name: string): boolean {
    for (const { rules, prefix } of this.levels) {
      const { ignored, unignored } = rules.test(prefix + name);
      if (ignored || unignored) return ignored;
    }
    return false;
  }
}

function matcher(): Ignore {
  return ignore({ ignorecase: false, allowRelativePaths: true });
}

function levelOf(folder: string, prefix: string): Level[] {
  try {
    return [{ rules: matcher().add(decodeText(readFileSync(join(folder, '.gitignore'))) ?? ''), prefix }];
  } catch {
    // Git too goes on without rules that it cannot read.
    return [];
  }
}

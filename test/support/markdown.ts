import { readdirSync, readFileSync } from 'node:fs';

const underDocs = readdirSync('docs', { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.md'));
export const PAGES = ['README.md', 'CONTRIBUTING.md', ...underDocs.map((name) => `docs/${name}`)];

/** `step` is the number of the heading that a block stands under, as in "## 2. Write the profile". */
export function blocksOf(page: string) {
  const whole = readFileSync(page, 'utf8');
  return [...whole.matchAll(/^```(.*)\n([^]*?)^```$/gm)].map(({ 1: info, 2: text, index }) => ({
    info: info!,
    text: text!,
    step: Number([...whole.slice(0, index).matchAll(/^## (\d+)\./gm)].at(-1)?.[1]),
  }));
}

/** The commands of a console block. In what they print, a line of "..." stands for any lines; no output, for any. */
export function stepsOf(block: string) {
  return block
    .split(/^\$ /m)
    .slice(1)
    .map((step) => {
      const [, command, printed] = /^((?:.*\\\n)*.*)\n([^]*)$/.exec(step)!;
      const pieces = printed!
        .trimEnd()
        .split(/^\.\.\.$\n?/m)
        .map((piece) => piece.replace(/[.*+?^${}()|[\]\\]/g, '\\$&'));
      const shown = new RegExp(printed!.trim() === '' ? '' : `^${pieces.join('[^]*')}\\s*$`);
      return { command: command!, shown, fails: /: "?error|^nodetailor: /m.test(printed!) };
    });
}

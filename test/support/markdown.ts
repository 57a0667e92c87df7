import { readdirSync, readFileSync } from 'node:fs';

const underDocs = readdirSync('docs', { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.md'));
export const PAGES = ['README.md', 'CONTRIBUTING.md', ...underDocs.map((name) => `docs/${name}`)];

export function blocksOf(page: string) {
  return [...readFileSync(page, 'utf8').matchAll(/^```(.*)\n([^]*?)^```$/gm)].map(([, info, text]) => ({
    info: info!,
    text: text!,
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

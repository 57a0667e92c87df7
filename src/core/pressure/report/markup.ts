// Markup is made only by the `markup` tag, so text from a cluster cannot become an element or an attribute.
import { escapeCharacter } from '../../formats/yaml-write.ts';

class Markup {
  readonly #source: string;

  constructor(source: string) {
    this.#source = source;
  }

  toString(): string {
    return this.#source;
  }
}

export type { Markup };

/** `false` and `undefined` stand for nothing, so that a part can be conditional. */
export type Content = Markup | string | number | false | undefined | readonly Content[];

/** Control characters, and those that reverse the text after them, could make one name read as another. */
const INVISIBLE = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu;

function escapeText(text: string): string {
  return text.replace(INVISIBLE, escapeCharacter).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

function sourceOf(content: Content): string {
  if (content === false || content === undefined) return '';
  if (content instanceof Markup) return content.toString();
  if (typeof content === 'number') return String(Number(content.toFixed(2)));
  if (typeof content === 'string') return escapeText(content);
  return content.map(sourceOf).join('');
}

/** Escapes every value that is not markup itself. Attributes have to be quoted. */
export function markup(literals: TemplateStringsArray, ...values: Content[]): Markup {
  const parts = literals.map((literal, index) => literal.replace(/\n\s+/g, '\n') + sourceOf(values[index]));
  return new Markup(parts.join(''));
}

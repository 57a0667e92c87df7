// Reads YAML or JSON into values that know their positions.
import { isAlias, isMap, isSeq } from 'yaml';
import type { Alias, ParsedNode, Scalar as ScalarNode, YAMLMap, YAMLSeq } from 'yaml';
import type { Code } from '../values/codes.ts';
import type { Located } from './located.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { formatPath, isObject, type Path, type Scalar } from '../values/json.ts';
import { show } from '../values/wording.ts';
import { fromBase64 } from './base64.ts';
import { positionFinder, type PositionFinder, type Source } from './source.ts';
import { listOf, locate, mapOf, type Marked } from './yaml-marked.ts';
import { DEEPEST_NESTING, Fault, parseYaml, tooDeep } from './yaml-parse.ts';
import { resolvePlainScalar } from './yaml-scalars.ts';

const MOST_ALIASED_VALUES = 100_000;
const MOST_ALIASED_TEXT = 16 * 1024 * 1024;

interface YamlDocument {
  /** Absent if the document could not be read; `diagnostics` then says why. */
  content?: Located;
  diagnostics: Diagnostic[];
}

/** Reads every document of a YAML or JSON file the way Kubernetes does. */
export function readYaml(source: Source): YamlDocument[] {
  const find = positionFinder(source);
  const budget: AliasBudget = { values: MOST_ALIASED_VALUES, text: MOST_ALIASED_TEXT };
  const documents: YamlDocument[] = [];
  try {
    for (const root of parseYaml(source.text)) {
      documents.push(new Converter(source.text, find, budget).convertDocument(root));
    }
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    documents.push({ diagnostics: [diagnose(error.code, find(error.offset, ''), error.message, error.fix)] });
  }
  return documents;
}

interface AliasBudget {
  values: number;
  text: number;
}

/** Turns one document's syntax tree into plain values, expanding aliases and merge keys. */
class Converter {
  private readonly diagnostics: Diagnostic[] = [];
  private readonly anchors = new Map<string, ParsedNode>();
  private readonly targets = new Map<Alias, ParsedNode>();
  private readonly expanding = new Set<ParsedNode>();

  constructor(
    private readonly text: string,
    private readonly find: PositionFinder,
    private readonly budget: AliasBudget,
  ) {}

  convertDocument(contents: ParsedNode | null): YamlDocument {
    const root = contents ? this.convert(contents, []) : { value: null, offset: 0 };
    return { content: locate(root, this.find, this.text), diagnostics: this.diagnostics };
  }

  private convert(node: ParsedNode, path: Path): Marked {
    const [offset] = node.range;
    if (isAlias(node)) return this.expand(node, path);
    if (this.expanding.size > 0) this.spend(node);
    else if (node.anchor) this.anchors.set(node.anchor, node);

    if (isMap(node) || isSeq(node)) {
      if (path.length >= DEEPEST_NESTING) throw tooDeep(offset);
      return isMap(node) ? this.convertMap(node, path) : this.convertList(node, path);
    }
    const value = scalarValue(node);
    if (node.type === 'BLOCK_LITERAL' && !node.tag) return { value, offset, indent: indentOf(node, this.text) };
    const isUnquoted = typeof value === 'number' || typeof value === 'boolean';
    return isUnquoted ? { value, offset, spelling: node.source } : { value, offset };
  }

  private expand(alias: Alias.Parsed, path: Path): Marked {
    const target = this.targets.get(alias) ?? this.anchors.get(alias.source);
    if (!target || this.expanding.has(target)) {
      const problem = target ? 'refers to itself' : 'has no anchor';
      const fix = 'Define its &anchor above it, or quote the text if the * is part of it.';
      throw new Fault('syntax', alias.range[0], `This alias ${problem}.`, fix);
    }
    this.targets.set(alias, target);
    this.expanding.add(target);
    const expanded = this.convert(target, path);
    this.expanding.delete(target);
    return expanded;
  }

  private spend(node: ParsedNode): void {
    this.budget.values -= 1;
    if (!isMap(node) && !isSeq(node)) this.budget.text -= node.source.length;
    if (this.budget.values >= 0 && this.budget.text >= 0) return;
    const message = 'The aliases expand past the limit of 100,000 values or 16 MiB.';
    throw new Fault('input-limit', node.range[0], message, 'Use fewer aliases inside aliases.');
  }

  private convertList(node: YAMLSeq.Parsed, path: Path): Marked {
    const items = node.items.map((item, index) => this.convert(item, [...path, index]));
    return listOf(items, node.range[0]);
  }

  private convertMap(node: YAMLMap.Parsed, path: Path): Marked {
    const children = new Map<string | number, Marked>();
    const written = new Map<string, number>();
    for (const pair of node.items) {
      const keyOffset = pair.key.range[0];
      const key = this.keyOf(pair.key, path);
      const isMerge = key === '<<' && (pair.key as ScalarNode).type === 'PLAIN';
      const childPath = isMerge ? path : [...path, key];
      const child = pair.value ? this.convert(pair.value, childPath) : { value: null, offset: keyOffset };

      if (isMerge) {
        // As in Kubernetes, merged keys also replace those written above the `<<`.
        for (const [name, merged] of mergedEntries(child)) children.set(name, merged);
      } else if (key === '__proto__') {
        this.report('unknown-field', keyOffset, childPath, 'No field is named __proto__.', 'Remove it.');
      } else {
        const earlier = written.get(key);
        if (earlier !== undefined) this.reportDuplicate(childPath, keyOffset, earlier);
        written.set(key, keyOffset);
        child.keyOffset = keyOffset;
        children.set(key, child);
      }
    }
    return mapOf(children, node.range[0]);
  }

  private keyOf(node: ParsedNode, path: Path): string {
    const { value, offset } = this.convert(node, path);
    if (typeof value !== 'object') return String(value);
    if (isObject(value)) {
      const fix = 'Fill in the template first, or quote the text.';
      throw new Fault('unfilled-placeholder', offset, 'This looks like an unfilled {{ placeholder }}.', fix);
    }
    throw new Fault('syntax', offset, `A key must be text, not ${show(value)}.`, 'Give the value a name, or quote it.');
  }

  private reportDuplicate(path: Path, offset: number, earlier: number): void {
    const message = `${formatPath(path)} is set twice; the value on line ${this.find(earlier, '').line} is ignored.`;
    this.report('duplicate-key', offset, path, message, 'Keep one of the two, or merge them.');
  }

  private report(code: Code, offset: number, path: Path, message: string, fix: string): void {
    this.diagnostics.push(diagnose(code, this.find(offset, formatPath(path)), message, fix));
  }
}

/** The keys that `<<` brings in. Of several maps, the first wins. */
function mergedEntries(merge: Marked): [string | number, Marked][] {
  const maps = Array.isArray(merge.value) ? [...(merge.children?.values() ?? [])].reverse() : [merge];
  if (!maps.every((map) => isObject(map.value))) {
    throw new Fault('syntax', merge.offset, 'The merge key << needs a map or a list of maps.', 'Write <<: *anchor.');
  }
  return maps.flatMap((map) => [...(map.children ?? [])]);
}

/** The blanks that the first line with text has in the file, less those that are part of the value. */
function indentOf({ range: [start, end], source }: ScalarNode.Parsed, text: string): number {
  const blanksIn = (lines: string): number => /^( *)[^ \n]/m.exec(lines)?.[1]?.length ?? 0;
  const block = text.slice(start, end);
  return blanksIn(block.slice(block.indexOf('\n') + 1)) - blanksIn(source);
}

function scalarValue(node: ScalarNode.Parsed): Scalar {
  const text = node.source;
  const tag = node.tag?.replace('tag:yaml.org,2002:', '');
  if (tag === 'binary') return fromBase64(text.replace(/\s/g, '')) ?? text;
  const isResolved = tag === undefined ? node.type === 'PLAIN' : ['int', 'float', 'bool', 'null'].includes(tag);
  const value = isResolved ? resolvePlainScalar(text) : text;
  if (typeof value === 'number' && !Number.isFinite(value)) {
    throw new Fault('syntax', node.range[0], `Kubernetes cannot read ${text}.`, 'Write a finite number, or quote it.');
  }
  return value;
}

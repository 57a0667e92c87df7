// Lets pools find the documents that they belong with, in any file of the run.
import type { Located } from '../formats/located.ts';
import type { FindRelated, Pool } from '../platforms/pool.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
import type { Part } from './gather.ts';
import { withOwnFilesRead } from './pool-own-files.ts';

interface Related {
  steps: string[];
  document: Located;
}

export class Relations {
  private readonly byKey = new Map<string, Related[]>();

  add(parts: readonly Part[]): void {
    for (const part of parts) {
      if (part.kind !== 'related') continue;
      const known = this.byKey.get(part.key) ?? [];
      known.push({ steps: stepsOf(part.document.at([]).file), document: part.document });
      this.byKey.set(part.key, known);
    }
  }

  resolve(pool: Pool, diagnostics: Diagnostic[]): Pool[] {
    const find: FindRelated = (key, scope) => this.nearest(key, scope === 'all' ? [] : stepsOf(pool.at.file));
    return (pool.relate?.(find, diagnostics) ?? [pool]).map((each) => withOwnFilesRead(each, diagnostics));
  }

  private nearest(key: string, from: readonly string[]): Located[] {
    const all = (this.byKey.get(key) ?? []).map(({ steps, document }) => {
      const parting = from.findIndex((step, index) => step !== steps[index]);
      return { document, shared: parting < 0 ? from.length : parting };
    });
    const most = all.reduce((highest, { shared }) => Math.max(highest, shared), 0);
    return all.filter(({ shared }) => shared === most).map(({ document }) => document);
  }
}

export function poolsIn(parts: readonly Part[]): Pool[] {
  return parts.flatMap((part) => (part.kind === 'pool' ? [part.pool] : []));
}

function stepsOf(file: string): string[] {
  return file.split(/[\\/]/).filter((step) => step !== '.');
}

// The page of `pressure compare --html`: one file, with no script and no request.
import { listOf, plural } from '../../values/wording.ts';
import type { Comparison } from '../compare.ts';
import { formatFigure, RESOURCES } from '../figures.ts';
import type { PressureResult } from '../result.ts';
import { chartSections } from './chart-sections.ts';
import { markup, type Content, type Markup } from './markup.ts';
import { STYLE } from './style.ts';
import { changesSection, figuresSection, histogramsSection, priceSection } from './tables.ts';

const POLICY = markup`default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'`;
const MOST_NAMED_NODES = 3;

function describeDate({ startedAt }: PressureResult): string {
  return startedAt.replace(/^(\d{4}-\d\d-\d\d)T(\d\d:\d\d):[\d.]+Z$/, '$1 $2 UTC');
}

function describeNodes({ nodes }: PressureResult): string {
  return nodes.length > MOST_NAMED_NODES ? plural(nodes.length, 'node') : listOf(nodes.map(({ name }) => name));
}

function describeLoad({ load }: PressureResult): string {
  const amount = formatFigure(load.amount, RESOURCES[load.kind].unit);
  const size = load.size === amount ? amount : `${load.size} (${amount})`;
  const timing = `ramp ${load.rampSeconds}s, duration ${load.durationSeconds}s`;
  return `${load.kind}, ${size} in ${plural(load.pods, 'pod')}; ${timing}`;
}

/** A run that was cut short has fewer than were asked for. */
function describeRepeats({ load, nodes }: PressureResult): string {
  const counts = new Set(nodes.map(({ repeats }) => String(repeats.length)));
  const isComplete = nodes.every(({ repeats }) => repeats.length === load.repeats);
  const done = isComplete ? String(load.repeats) : `${listOf([...counts], 'or')} of ${load.repeats}`;
  return nodes.length > 1 ? `${done} on each node` : done;
}

const FACTS: Readonly<Record<string, (result: PressureResult) => string>> = {
  Context: ({ context }) => context,
  Date: describeDate,
  Nodes: describeNodes,
  Load: describeLoad,
  Repeats: describeRepeats,
};

function whatWasRun(before: PressureResult, after: PressureResult): Markup {
  const facts = Object.entries(FACTS).map(([label, describe]) => {
    const [old, now] = [describe(before), describe(after)];
    const sides = markup`<dd><span class="side">before</span> ${old}</dd><dd><span class="side">after</span> ${now}</dd>`;
    return markup`<div><dt>${label}</dt>${old === now ? markup`<dd>${old}</dd>` : sides}</div>`;
  });
  return markup`<dl aria-label="What was run">${facts}</dl>`;
}

function notesSection({ notes }: Comparison): Content {
  if (notes.length === 0) return undefined;
  return markup`<section><h2>Notes</h2><ul class="notes">${notes.map((note) => markup`<li>${note}</li>`)}</ul></section>`;
}

export function reportPage(before: PressureResult, after: PressureResult, comparison: Comparison): string {
  const { verdict, reason } = comparison;
  return markup`<!doctype html>
    <html lang="en">
    <head>
      <meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="${POLICY}">
      <meta name="viewport" content="width=device-width, initial-scale=1">
      <title>Node pressure on ${after.context}: ${verdict}</title>
      <style>${STYLE}</style>
    </head>
    <body><main>
      <header>
        <h1>Node pressure, before and after</h1>
        <p class="aside">nodetailor pressure compare</p>
      </header>
      <p class="verdict ${verdict}"><strong>Verdict: ${verdict}</strong> <span>${reason}</span></p>
      ${whatWasRun(before, after)}
      <div class="pair">${changesSection(comparison)}${priceSection(comparison)}</div>
      ${chartSections(before, after)}
      ${figuresSection(before, after, comparison)}
      ${notesSection(comparison)}
      ${histogramsSection(before, after)}
    </main></body>
    </html>\n`.toString();
}

// Which charts the page has: for each resource and node, before beside after on the same scales.
import { RESOURCES } from '../figures.ts';
import type { LoadKind, NodeResult, PressureResult } from '../result.ts';
import { chart, thresholdsOf, valuesOf, type Axes } from './chart.ts';
import { legend } from './marks.ts';
import { markup, type Markup } from './markup.ts';
import { amountScale, timeScale } from './scales.ts';

const TITLES: Readonly<Record<LoadKind, string>> = {
  memory: 'Available memory',
  disk: 'Available disk',
  pids: 'Available PIDs',
  cpu: 'CPU in use, in cores',
};

type Pair = [before: NodeResult | undefined, after: NodeResult | undefined];

/** A node that is in both runs stands beside itself, and the others pair up in order. */
function pairsOf(before: readonly NodeResult[], after: readonly NodeResult[]): Pair[] {
  const twins = before.map(({ name }) => after.find((node) => node.name === name));
  const strangers = after.filter((node) => !twins.includes(node));
  const pairs = before.map((node, index): Pair => [node, twins[index] ?? strangers.shift()]);
  return [...pairs, ...strangers.map((node): Pair => [undefined, node])];
}

function remarkOn(node: NodeResult, kind: LoadKind): string | undefined {
  if (!RESOURCES[kind].signal || thresholdsOf(node, kind).length > 0) return undefined;
  const isKnown = node.kubeletConfig !== null && node.capacity[kind] !== undefined;
  return isKnown ? ' · no eviction threshold' : ' · thresholds unknown';
}

function panel(side: 'Before' | 'After', node: NodeResult | undefined, axes: Axes): Markup {
  if (!node) return markup`<figure><figcaption><b>${side}</b> no further node</figcaption></figure>`;
  return markup`<figure><figcaption><b>${side}</b> ${node.name}${remarkOn(node, axes.kind)}</figcaption>
    ${chart(node, `${TITLES[axes.kind]} over time on ${node.name}, ${side.toLowerCase()}`, axes)}</figure>`;
}

function captionOf({ kind, time, amount }: Axes): string {
  const parts = [
    'One line for each repeat.',
    RESOURCES[kind].signal && 'Dashed lines are eviction thresholds.',
    amount.isSquareRoot && 'Square-root scale.',
    time.compressedFrom && `Time is compressed after ${time.compressedFrom}s.`,
  ];
  return parts.filter(Boolean).join(' ');
}

export function chartSections(before: PressureResult, after: PressureResult): Markup[] {
  const nodes = [...before.nodes, ...after.nodes];
  const repeats = nodes.flatMap((node) => node.repeats);
  const time = timeScale(repeats);
  const kinds = new Set<LoadKind>([before.load.kind, after.load.kind, 'memory']);
  return [...kinds].map((kind) => {
    const values = repeats.flatMap((repeat) => valuesOf(repeat, kind));
    const thresholds = nodes.flatMap((node) => thresholdsOf(node, kind).map(({ value }) => value));
    const axes = { kind, time, amount: amountScale(values, thresholds, RESOURCES[kind].unit) };
    const rows = pairsOf(before.nodes, after.nodes).map(
      ([old, now]) => markup`<div class="pair">${panel('Before', old, axes)}${panel('After', now, axes)}</div>`,
    );
    return markup`<section>
      <div class="heading"><h2>${TITLES[kind]}</h2><p class="aside">${captionOf(axes)}</p></div>
      ${legend(repeats)}${rows}
    </section>`;
  });
}

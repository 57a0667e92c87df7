// The page's style sheet. It uses the reader's own fonts, since the page may load nothing.
import { markup } from './markup.ts';

export const STYLE = markup`
  :root {
    --ink: #1b2330; --muted: #596475; --rule: #dfe3e9; --wash: #f4f6f8;
    --line: #1f62b8; --red: #bd2430; --amber: #96590a; --green: #17703c;
    --paper: #fff; --violet: #6537b5; --pressure: #fadf9f; --not-ready: #e8717a;
    color-scheme: light; print-color-adjust: exact; -webkit-print-color-adjust: exact;
  }
  @media screen and (prefers-color-scheme: dark) {
    :root {
      --ink: #e4e8ee; --muted: #9ba6b6; --rule: #323a46; --wash: #1e242d;
      --line: #6fadf7; --red: #ff7f87; --amber: #efb558; --green: #62cf8e;
      --paper: #14181f; --violet: #b598f5; --pressure: #6b5420; --not-ready: #a63a44;
      color-scheme: dark;
    }
  }
  * { box-sizing: border-box; }
  body {
    margin: 0; background: var(--paper); color: var(--ink); overflow-wrap: anywhere;
    font: 14px/1.45 system-ui, -apple-system, "Segoe UI", Roboto, "Liberation Sans", Arial, sans-serif;
  }
  main { max-width: 1160px; margin: 0 auto; padding: 22px 28px 48px; }
  h1, h2, p, figure, dd { margin: 0; }
  h1 { font-size: 22px; }
  h2, summary { font-size: 17px; font-weight: 700; }
  h2 { margin-bottom: 6px; }
  code { font: 12.5px ui-monospace, Menlo, Consolas, "Liberation Mono", monospace; }
  small { display: block; font-size: 12px; color: var(--muted); }
  section, details { margin-top: 26px; }
  summary { cursor: pointer; }
  header, .heading { display: flex; flex-wrap: wrap; align-items: baseline; justify-content: space-between; gap: 0 20px; }
  .heading { margin-bottom: 4px; }
  .aside { color: var(--muted); font-size: 13px; }
  .notes { margin: 0; padding-left: 20px; }
  .pair { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 0 20px; }

  .better { --tone: var(--green); }
  .worse { --tone: var(--red); }
  .mixed { --tone: var(--amber); }
  .inconclusive { --tone: var(--muted); }
  .verdict, .change { --tint: color-mix(in srgb, var(--tone) 10%, var(--paper)); }
  .verdict {
    display: flex; align-items: baseline; gap: 2px 18px; margin-top: 14px; padding: 13px 18px; font-size: 16px;
    background: var(--tint); border-left: 5px solid var(--tone); border-radius: 4px;
  }
  .verdict strong { flex: none; color: var(--tone); font-size: 22px; }
  .change { padding: 2px 9px; border-radius: 10px; background: var(--tint); color: var(--tone); white-space: nowrap; }

  dl {
    display: flex; flex-wrap: wrap; justify-content: space-between; gap: 10px 28px;
    margin: 0; padding: 16px 0; border-bottom: 1px solid var(--rule);
  }
  dt, thead th { color: var(--muted); font-size: 11px; font-weight: 700; letter-spacing: .05em; text-transform: uppercase; }
  .side { display: inline-block; min-width: 3.4em; color: var(--muted); }

  table { width: 100%; border-collapse: collapse; table-layout: fixed; font-variant-numeric: tabular-nums; }
  th, td { padding: 6px 10px 6px 0; border-bottom: 1px solid var(--rule); text-align: left; vertical-align: baseline; }
  tbody th { font-weight: 400; }
  td .aside { display: inline-block; }
  .settings thead th:first-child { width: 52%; }
  .price thead th:first-child { width: 28%; }
  .price thead th:last-child { width: 33%; }
  .figures thead th:last-child { width: 68px; padding-right: 0; }

  .legend { display: flex; flex-wrap: wrap; gap: 3px 16px; margin: 0; padding: 0; list-style: none; font-size: 12.5px; }
  .legend li { display: flex; align-items: center; gap: 5px; }
  figure {
    display: grid; grid-row: span 2; grid-template-rows: subgrid;
    margin-top: 12px; padding: 10px 12px 12px; border: 1px solid var(--rule); border-radius: 6px;
  }
  figcaption { color: var(--muted); }
  figcaption b { margin-right: 5px; color: var(--ink); font-size: 15px; }
  .plot { padding: 18px 10px 0 54px; }
  svg { display: block; overflow: visible; }
  text { fill: var(--muted); font-size: 11px; }
  .end { text-anchor: end; }
  .middle { text-anchor: middle; }
  .empty { font-size: 14px; font-style: italic; }
  .grid { stroke: var(--rule); shape-rendering: crispEdges; }
  .axis { stroke: #8d97a6; shape-rendering: crispEdges; }
  .tail, .lane { fill: var(--wash); }
  .trace { fill: none; stroke: var(--line); stroke-width: 1.4; stroke-opacity: .6; vector-effect: non-scaling-stroke; }
  .point { fill: var(--line); stroke: transparent; stroke-width: 6; }
  .repeat:hover .trace { stroke-width: 2.6; stroke-opacity: 1; }
  .hard { --tone: var(--red); }
  .soft { --tone: var(--amber); }
  .threshold { pointer-events: none; }
  .threshold line { stroke: var(--tone); stroke-width: 1.3; stroke-dasharray: 7 3; }
  .soft line { stroke-dasharray: 3 3; }
  .threshold text { fill: var(--tone); font-weight: 700; stroke: var(--paper); stroke-width: 3; paint-order: stroke; }
  .load-end { stroke: var(--ink); stroke-width: 1.3; }
  .pressure { fill: var(--pressure); }
  .not-ready { fill: var(--not-ready); }
  .unresponsive { fill: var(--ink); }
  .mark { stroke: var(--paper); stroke-width: 2; paint-order: stroke; stroke-linejoin: round; }
  .eviction { fill: var(--amber); }
  .oom-kill { fill: var(--red); }
  .kubelet-restart { fill: var(--violet); }
  .rejection { fill: var(--paper); stroke: var(--muted); stroke-width: 3; }

  @media screen and (max-width: 760px) {
    main { padding: 18px 14px 32px; }
    h1 { font-size: 20px; }
    dl { justify-content: start; }
    table { font-size: 13px; }
    .pair { grid-template-columns: minmax(0, 1fr); }
    .verdict { flex-direction: column; font-size: 15px; }
    .settings thead th:first-child { width: 44%; }
  }
  @page { margin: 12mm; }
  @media print {
    main { padding: 0; zoom: .72; }
    .pair, tr, .verdict { break-inside: avoid; }
    h2, .heading, .legend { break-after: avoid; }
    details:not([open]) { display: none; }
  }
`;

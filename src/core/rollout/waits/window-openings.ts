// When a node's windows let it start, from any moment on, for the estimates of a rollout's end.
import type { WindowState } from './window-state.ts';

export type NextOpening = (moment: number) => number | undefined;
type WindowAt = (moment: number) => WindowState | undefined;

/** Nodes with the same windows get the same function, which asks again only once the window has closed or opened. */
export function openingFinder(now: number): (windowAt: WindowAt) => NextOpening | undefined {
  const known = new Map<WindowState, NextOpening>();
  return (windowAt) => {
    const present = windowAt(now);
    if (present && !known.has(present)) known.set(present, nextOpeningOf(windowAt, present, now));
    return present && known.get(present);
  };
}

function nextOpeningOf(windowAt: WindowAt, present: WindowState, now: number): NextOpening {
  let [state, since] = [present, now];
  return (moment) => {
    if (moment < since || moment >= (state.changesAt ?? Infinity)) [state, since] = [windowAt(moment)!, moment];
    return state.isOpen ? moment : state.changesAt;
  };
}

// Remembers which layer wrote which part of a kubelet's configuration.
import type { Located } from '../formats/located.ts';
import type { Path } from '../values/json.ts';

interface Write {
  path: Path;
  layer: 'default' | 'file' | 'drop-in' | 'flag';
  source?: Pick<Located, 'at'>;
}

/** One path, with indexes into the log; -1 for none. */
interface Place {
  lastHere: number;
  /** Of the writes further in, other than defaults. */
  lastInside: number;
  children: Map<string | number, Place>;
}

function newPlace(): Place {
  return { lastHere: -1, lastInside: -1, children: new Map() };
}

export class WriteLog {
  private readonly writes: Write[] = [];
  private readonly root = newPlace();
  private indexed = 0;

  push(write: Write): void {
    this.writes.push(write);
  }

  /** The last write of this path or of a parent, or the last by a user of a part of it. */
  lastTouching(path: Path): Write | undefined {
    this.index();
    let place = this.root;
    let last = place.lastHere;
    for (const step of path) {
      const child = place.children.get(step);
      if (!child) return this.writes[last];
      place = child;
      last = Math.max(last, place.lastHere);
    }
    return this.writes[Math.max(last, place.lastInside)];
  }

  /** Only when asked, since most files have no fault to place. */
  private index(): void {
    for (const { path, layer } of this.writes.slice(this.indexed)) {
      let place = this.root;
      for (const step of path) {
        if (layer !== 'default') place.lastInside = this.indexed;
        const child = place.children.get(step) ?? newPlace();
        place.children.set(step, child);
        place = child;
      }
      place.lastHere = this.indexed++;
    }
  }
}

// The position of a value that a platform sets itself, and that so has no line in a user's file.
import type { Position } from '../values/diagnostic.ts';

const PREFIX = 'set by ';

export function setBy(platform: string): Position {
  return { file: PREFIX + platform, line: 0, column: 0, path: '' };
}

export function isPlatforms(at: Position): boolean {
  return at.line === 0 && at.file.startsWith(PREFIX);
}

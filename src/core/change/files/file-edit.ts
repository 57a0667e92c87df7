// One edit of a file on a host, and a plan of such edits.
import type { Account } from '../facts.ts';
import type { HostState } from '../host-state.ts';

export interface Attributes {
  mode: number;
  /** Absent for a new file, which is root's. */
  account?: Account | undefined;
}

export interface FileEdit {
  path: string;
  existed: boolean;
  /** Absent for a removal. */
  source?: ({ content: string } & Attributes) | { copyOf: string };
  /** Absent for our own records, which nobody else writes. */
  guard?: Guard;
  isShared?: boolean;
}

/** Digests, by which the host tells whether somebody wrote to the path since it was read. */
interface Guard {
  before: string | undefined;
  after: string | undefined;
  /** What stands there is not ours and exists nowhere else, so a copy is kept under this path's name. */
  copyAs?: string | undefined;
}

export interface FileEdits {
  edits: FileEdit[];
  /** Edits of saved originals alone, which take in what others have edited. They are no work of their own. */
  rebased: FileEdit[];
  records: HostState['files'];
  /** Paths that stop being ours, and stay as somebody else has made them. */
  left: string[];
}

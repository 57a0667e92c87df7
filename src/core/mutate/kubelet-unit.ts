// The kubelet's unit in an OperatingSystemConfig, with its drop-ins.
import type { FlagUse } from '../kubelet/command-line.ts';
import type { WrapperRule } from '../kubelet/override.ts';
import type { Release } from '../kubelet/release.ts';
import { GARDENER_KUBELET } from '../profile/provider.ts';
import type { Position } from '../values/diagnostic.ts';
import { compareText, isObject } from '../values/json.ts';
import type { SystemContent } from './system-content.ts';
import { editCommand, readCommand, type UnitCommand } from './unit-command.ts';

const { unit: UNIT } = GARDENER_KUBELET;

interface Part {
  /** Absent for the unit's own file. */
  dropIn?: string;
  text: string;
}

export class KubeletUnit {
  /** In the order in which systemd reads them. */
  private readonly parts: Part[];
  /** The last ExecStart, which is the one that runs. */
  private readonly start: (Part & { command: UnitCommand }) | undefined;

  constructor(
    private readonly content: SystemContent,
    release: Release,
    at: Position,
  ) {
    const { content: text, dropIns } = content.unit(UNIT) ?? {};
    const listed = (Array.isArray(dropIns) ? dropIns : [])
      .filter(isObject)
      .flatMap(({ name, content: body }) =>
        typeof name === 'string' && name.endsWith('.conf') && typeof body === 'string'
          ? [{ dropIn: name, text: body }]
          : [],
      )
      .sort((a, b) => compareText(a.dropIn, b.dropIn));
    this.parts = typeof text === 'string' ? [{ text }, ...listed] : listed;
    const last = this.parts.findLast((part) => /^[ \t]*ExecStart[ \t]*=/m.test(part.text));
    const command = last && readCommand(last.text, at, release);
    this.start = last && command && { ...last, command };
  }

  get flags(): FlagUse[] {
    return this.start?.command.flags ?? [];
  }

  /** The value of each line that sets `key`. */
  values(key: 'Environment' | 'EnvironmentFile'): string[] {
    const line = new RegExp(`^[ \\t]*${key}[ \\t]*=(.*)`, 'gm');
    const joined = this.parts.map(({ text }) => text.replace(/\\\r?\n/g, ' '));
    return joined.flatMap((text) => Array.from(text.matchAll(line), ([, value = '']) => value.trim()));
  }

  /** False if there is no command to edit. */
  edit(rules: WrapperRule[]): boolean {
    if (!this.start) return false;
    const { dropIn, text, command } = this.start;
    const content = editCommand(text, command, rules);
    if (dropIn === undefined) this.content.amendUnit(UNIT, { content });
    else this.content.ensureUnit({ name: UNIT, dropIns: [{ name: dropIn, content }] });
    return true;
  }
}

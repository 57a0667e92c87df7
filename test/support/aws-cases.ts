// Builds the documents of EKS's tools, and shows each finding with the line that it points at.
import { checkInputs } from '../../src/core/check/check.ts';
import { writeYaml } from '../../src/core/formats/yaml-write.ts';
import type { JsonObject } from '../../src/core/values/json.ts';

/** A name, a file, and its findings as `findings` shows them. */
export type Case = [name: string, text: string, expected: string[]];

export function report(content: string | Uint8Array): ReturnType<typeof checkInputs> {
  return checkInputs([{ file: 'input', content }], {});
}

export function findings(text: string): string[] {
  const lines = text.split(/\r?\n/);
  return report(text).diagnostics.map(({ severity, code, line }) => `${severity} ${code} | ${lines[line - 1]?.trim()}`);
}

export function indent(text: string, blanks: number): string {
  return text.replace(/^(?=.)/gm, ' '.repeat(blanks));
}

export function nodeConfig(spec: JsonObject): string {
  return writeYaml({ apiVersion: 'node.eks.aws/v1alpha1', kind: 'NodeConfig', spec });
}

export function kubeletNodeConfig(config: JsonObject): string {
  return nodeConfig({ kubelet: { config } });
}

/** A part is a NodeConfig, or a type and a body. */
export function mime(...parts: (string | [type: string, body: string])[]): string {
  const bodies = parts.map((part) => {
    const [type, body] = typeof part === 'string' ? ['application/node.eks.aws', part] : part;
    return `--B\nContent-Type: ${type}\n\n${body}\n`;
  });
  return `MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="B"\n\n${bodies.join('')}--B--\n`;
}

import { check, render, type CheckOptions, type RenderOptions } from '../../src/index.ts';

export const CONFIG_HEADER = 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n';

/** The hardware that lab/kubelet-verdict.sh invents. */
export const SANDBOX = {
  cpus: 8,
  memory: '16Gi',
  siblings: ['0-1', '2-3', '4-5', '6-7'],
  numa: ['0-3', '4-7'],
  cgroupVersion: 2,
};

export function profile(spec: object, name = 'test') {
  return { apiVersion: 'nodetailor.dev/v1alpha1', kind: 'NodeProfile', metadata: { name }, spec } as const;
}

/** A profile as text, from the lines of its spec. The spec's first line is line 5. */
export function profileText(spec: string, name = 'test'): string {
  return `apiVersion: nodetailor.dev/v1alpha1\nkind: NodeProfile\nmetadata: {name: ${name}}\nspec:\n${spec.replace(/^/gm, '  ')}\n`;
}

export function codesOf(inputs: Parameters<typeof check>[0], options?: CheckOptions): string[] {
  return check(inputs, options).diagnostics.map(({ code }) => code);
}

/** The files of a profile that has to render, by path. A link reads as `-> target`. */
export function rendered(
  input: Parameters<typeof render>[0],
  options: Partial<RenderOptions> = {},
): Record<string, string> {
  const { outputs, diagnostics } = render(input, { to: 'files', ...options });
  if (!outputs[0]) throw new Error(`It did not render: ${JSON.stringify(diagnostics, null, 2)}`);
  return Object.fromEntries(
    outputs[0].files.map((file) => [file.path, 'content' in file ? file.content : `-> ${file.linkTo}`]),
  );
}

/** Quotes flags so that `--flags` splits them back into the same words. */
export function quoted(words: string[]): string {
  return words.map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(' ');
}

/** Text that breaks whatever fails to escape it. If it is ever run, it creates the file "ran". */
export const HOSTILE = `a b'c"d\\e $HOME \${HOME} $(touch ran) \`touch ran\` %H %% ;|&<>#*`;

// The registries and files that containerd's certs.d comes to in a profile.
import { readSource, type InputFile } from '../formats/source.ts';
import { CERTIFICATE_FILES, certificateIn, CONTAINERD_HOSTS, partsFromHosts } from '../platforms/from-hosts.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import { diagnose, startOf, type Diagnostic } from '../values/diagnostic.ts';
import type { Part } from './gather.ts';
import { checkHosts } from './hosts.ts';

/** How to reach the files that a hosts.toml names. */
export interface RegistryOptions {
  allowMissing?: readonly string[] | undefined;
  absolutePath(file: string): string;
  readNamed(hostsFile: string, name: string): string | undefined;
}

type Parts = Required<Pick<ProfileSpec, 'registries' | 'files'>>;

export function isBrokenHostsFile({ code, severity }: Diagnostic): boolean {
  return code === 'invalid-hosts-file' && severity === 'error';
}

export function convertRegistries(
  parts: readonly Part[],
  files: readonly InputFile[],
  options: RegistryOptions,
  diagnostics: Diagnostic[],
): Parts {
  const byName = new Map(files.map((file) => [file.file, file]));
  const converted = parts.flatMap((part) => {
    if (part.kind !== 'hosts') return [];
    const { document } = part;
    const faults = checkHosts(document);
    diagnostics.push(...faults);
    const source = byName.get(document.at([]).file);
    if (!source || faults.some(isBrokenHostsFile)) return [];
    const file = {
      document,
      text: readSource(source, [])?.text ?? '',
      path: options.absolutePath(source.file),
      readNamed: (name: string) => options.readNamed(source.file, name),
    };
    return [partsFromHosts(file, options.allowMissing ?? [], diagnostics)];
  });
  const all = [...converted.flatMap((each) => each.files ?? []), ...loneCertificates(files, options, diagnostics)];
  return {
    registries: converted.flatMap((each) => each.registries ?? []),
    // Several registries may name one certificate.
    files: [...new Map(all.map((file) => [`${file.path}\n${file.content}`, file])).values()],
  };
}

/** In a registry's folder with no hosts.toml, containerd trusts each .crt, and presents each .cert with its .key. */
function loneCertificates(
  files: readonly InputFile[],
  options: RegistryOptions,
  diagnostics: Diagnostic[],
): Parts['files'] {
  const paths = new Set(files.map(({ file }) => options.absolutePath(file)));
  return files.flatMap((file) => {
    const [, folder, host, name] =
      /^(.*[\\/]certs\.d[\\/]([^\\/]+)[\\/])([^\\/]+\.ce?rt)$/.exec(options.absolutePath(file.file)) ?? [];
    if (name === undefined || paths.has(`${folder}hosts.toml`)) return [];
    const content = name.endsWith('.crt') ? certificateIn(readSource(file, [])?.text) : undefined;
    if (content !== undefined) return [{ path: `${CONTAINERD_HOSTS}/${host}/${name}`, content }];
    const message = `containerd uses ${name} for ${host}, but it is not in the profile: only an authority's certificate is copied.`;
    const fix = `If each node has the file, add --allow-missing ${CERTIFICATE_FILES}.`;
    diagnostics.push(
      options.allowMissing?.includes(CERTIFICATE_FILES)
        ? diagnose('left-out', startOf(file.file), message, 'Put that file on each node.')
        : diagnose('cannot-express', startOf(file.file), message, fix),
    );
    return [];
  });
}

// Finds the kubelet on k3s, which has it built in, and on RKE2, which starts it as a child. Neither has a unit for it.
import { KUBELET_UNIT, UNIT_FOLDER } from '../core/ensure/host-layout.ts';
import type { Supervisor } from '../core/change/facts.ts';
import { SUPERVISOR_UNIT } from '../core/change/kubelet/supervised-kubelet.ts';
import { readYaml } from '../core/formats/yaml-read.ts';
import { getAt, type Json } from '../core/values/json.ts';
import type { Host } from './host.ts';

const DISTRIBUTIONS = [
  { name: 'k3s', program: 'k3s', units: ['k3s.service', 'k3s-agent.service'] },
  { name: 'RKE2', program: 'rke2', units: ['rke2-server.service', 'rke2-agent.service'] },
] as const;
/** Both use this socket. */
const RUNTIME_ENDPOINT = 'unix:///run/k3s/containerd/containerd.sock';

export function supervisorOf(host: Host): Supervisor | undefined {
  const installed = DISTRIBUTIONS.filter(
    ({ program }) =>
      host.stat(`/etc/rancher/${program}`) ?? host.stat(`/var/lib/rancher/${program}`) ?? host.stat('/run/k3s'),
  );
  for (const { name, program, units } of installed) {
    // The installer lets the user choose the end of the unit's name.
    const renamed = host.list(UNIT_FOLDER).filter((unit) => unit.startsWith(program) && SUPERVISOR_UNIT.test(unit));
    const unit = [...new Set([...units, ...renamed])].find((each) => Number(host.show(each, 'MainPID').MainPID) > 0);
    if (unit !== undefined) return { name, unit };
  }
  const stopped = installed.find(({ program }) => host.stat(`/var/lib/rancher/${program}/agent/kubelet.kubeconfig`));
  if (stopped && host.show(KUBELET_UNIT, 'LoadState').LoadState !== 'loaded') {
    throw new Error(`${stopped.name} is not running`);
  }
  return stopped && { name: stopped.name, unit: KUBELET_UNIT };
}

/** The kubelet's command line. Where it has no process of its own, the part of it that the node's files show. */
export function supervisedCommand(host: Host, { name }: Supervisor, pid: string, argv: readonly string[]): string[] {
  const children = host.list('/proc').filter((each) => /^\d+$/.test(each) && parentOf(host, each) === pid);
  const commands = [pid, ...children].map((each) =>
    (host.read(`/proc/${each}/cmdline`) ?? '').split('\0').slice(0, -1),
  );
  const real = commands.find(([program = '']) => /(^|\/)kubelet$/.test(program));
  if (real) return real;
  if (name === 'RKE2') throw new Error('the kubelet is not running');

  const option = optionsOf(host, argv);
  const agent = `${option('data-dir').at(-1) ?? '/var/lib/rancher/k3s'}/agent`;
  const dropIns = `${agent}/etc/kubelet.conf.d`;
  const given = option('kubelet-arg').map((flag) => `--${flag.replace(/^-+/, '')}`);
  const kubeconfig = `--kubeconfig=${agent}/kubelet.kubeconfig`;
  // From 1.32 k3s writes its defaults as a drop-in, and copies the user's files beside it.
  if (host.list(dropIns).includes('00-k3s-defaults.conf')) {
    return [
      'kubelet',
      kubeconfig,
      `--config-dir=${dropIns}`,
      ...given.filter((flag) => !/^--config(-dir)?=/.test(flag)),
    ];
  }
  const endpoint = option('container-runtime-endpoint').at(-1) ?? RUNTIME_ENDPOINT;
  const protects = option('protect-kernel-defaults').at(-1) === 'true' ? ['--protect-kernel-defaults=true'] : [];
  const defaults = [`--pod-manifest-path=${agent}/pod-manifests`, `--container-runtime-endpoint=${endpoint}`];
  return ['kubelet', kubeconfig, ...defaults, ...protects, ...given];
}

function parentOf(host: Host, pid: string): string | undefined {
  return /^PPid:\s*(\d+)/m.exec(host.read(`/proc/${pid}/status`) ?? '')?.[1];
}

/** The values of one of k3s's options. Its command line beats its files, and `name+` in a later file appends. */
function optionsOf(host: Host, argv: readonly string[]): (name: string) => string[] {
  const onCommandLine = (name: string): string[] =>
    argv.flatMap((word, index) => {
      if (word.startsWith(`--${name}=`)) return [word.slice(name.length + 3)];
      const next = argv[index + 1];
      const isSwitch = name !== 'kubelet-arg' && (next === undefined || next.startsWith('-'));
      return word === `--${name}` ? [isSwitch ? 'true' : (next ?? '')] : [];
    });
  const main = onCommandLine('config').at(-1) ?? '/etc/rancher/k3s/config.yaml';
  const later = host.list(`${main}.d`).filter((file) => /\.ya?ml$/.test(file));
  const documents = [main, ...later.map((file) => `${main}.d/${file}`)].map(
    (file) => readYaml({ file, text: host.read(file) ?? '' })[0]?.content?.value,
  );
  const listOf = (value: Json | undefined): string[] =>
    [value ?? []].flat().flatMap((item) => (typeof item === 'object' ? [] : [String(item)]));
  return (name) => {
    if (onCommandLine(name).length > 0) return onCommandLine(name);
    return documents.reduce<string[]>((values, document) => {
      const replacement = getAt(document, [name]);
      return [...(replacement === undefined ? values : listOf(replacement)), ...listOf(getAt(document, [`${name}+`]))];
    }, []);
  };
}

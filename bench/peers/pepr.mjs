// A Pepr module that gives a pod a toleration for each extended resource that it asks for.
import { createRequire } from 'node:module';
import { join } from 'node:path';

const [installedIn, port] = process.argv.slice(2);
const { a, Capability, PeprModule } = createRequire(join(installedIn, 'package.json'))('pepr');

function isExtendedResource(name) {
  return name.includes('/') && !name.includes('kubernetes.io/') && !name.startsWith('requests.');
}

function addTolerations({ Raw: { spec } }) {
  const containers = [...spec.containers, ...(spec.initContainers ?? [])];
  const names = containers.flatMap(({ resources }) => Object.keys({ ...resources?.requests, ...resources?.limits }));
  for (const key of names.filter(isExtendedResource).sort()) {
    spec.tolerations ??= [];
    const isThere = spec.tolerations.some(
      (each) => each.key === key && each.operator === 'Exists' && each.effect === 'NoSchedule',
    );
    if (!isThere) spec.tolerations.push({ key, operator: 'Exists', effect: 'NoSchedule' });
  }
}

const capability = new Capability({ name: 'tolerations', description: 'Tolerates the taints of devices.' });
capability.When(a.Pod).IsCreatedOrUpdated().Mutate(addTolerations);

const settings = { uuid: 'bench', onError: 'reject', webhookTimeout: 10, alwaysIgnore: { namespaces: [] } };
const peer = new PeprModule({ description: 'The peer.', pepr: settings }, [capability], { deferStart: true });
// A bare port would bind every interface.
peer.start({ port: Number(port), host: '127.0.0.1' });

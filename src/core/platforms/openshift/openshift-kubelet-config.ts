// OpenShift's KubeletConfig.
import { within, type Located } from '../../formats/located.ts';
import { asWarning, diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, isObject, type Json, type JsonObject } from '../../values/json.ts';
import { reportMisplaced, type Layout } from '../misplaced.ts';
import { poolOfRendered } from './openshift-labels.ts';
import { readFields, withoutForbidden, type FieldTable } from '../pool-fields.ts';
import { platformConfig, type Pool } from '../pool.ts';
import type { Input } from '../reader.ts';

const PLATFORM = 'OpenShift';

const SPEC: FieldTable = {
  autoSizingReserved: { type: 'boolean' },
  kubeletConfig: { type: 'map' },
  logLevel: { type: 'integer', min: 0, max: 10 },
  machineConfigPoolSelector: { type: 'map' },
  tlsSecurityProfile: {},
};

const LAYOUT: Layout = { platform: PLATFORM, outline: { spec: { kubeletConfig: true } }, home: 'spec.kubeletConfig' };

/** The operator refuses these unless they are empty. */
const FORBIDDEN = [
  'cgroupDriver',
  'clusterDNS',
  'clusterDomain',
  'featureGates',
  'failSwapOn',
  'memorySwap.swapBehavior',
];

export const WORKER_CONFIG: JsonObject = {
  authentication: { x509: { clientCAFile: '/etc/kubernetes/kubelet-ca.crt' } },
  cgroupDriver: 'systemd',
  cgroupRoot: '/',
  containerLogMaxSize: '50Mi',
  maxPods: 250,
  podPidsLimit: 4096,
  protectKernelDefaults: true,
  rotateCertificates: true,
  serializeImagePulls: false,
  serverTLSBootstrap: true,
  staticPodPath: '/etc/kubernetes/manifests',
  systemCgroups: '/system.slice',
  systemReserved: { cpu: '500m', memory: '1Gi', 'ephemeral-storage': '1Gi' },
};

function isEmpty(value: Json | undefined): boolean {
  return (
    value === undefined ||
    value === null ||
    value === '' ||
    (typeof value === 'object' && Object.keys(value).length === 0)
  );
}

export function readOpenShiftKubeletConfig(document: Located, diagnostics: Diagnostic[]): Input[] {
  const spec = within(document, ['spec']);
  readFields(spec, SPEC, { platform: PLATFORM, unknown: 'ignored' }, diagnostics);
  reportMisplaced(document, LAYOUT, diagnostics);
  const written = within(spec, ['kubeletConfig']);
  const forbidden = FORBIDDEN.filter((name) => !isEmpty(getAt(written.value, name.split('.'))));
  const config = withoutForbidden(written, forbidden, PLATFORM, diagnostics);

  const isAutoSized = getAt(spec.value, ['autoSizingReserved']) === true;
  if (isAutoSized && !isEmpty(getAt(config.value, ['systemReserved']))) {
    const message = 'OpenShift refuses systemReserved together with autoSizingReserved.';
    const at = config.at(['systemReserved'], 'key');
    diagnostics.push(diagnose('conflicting-settings', at, message, 'Remove one of them.'));
  }
  if (getAt(spec.value, ['machineConfigPoolSelector']) === undefined) {
    const message = 'Without machineConfigPoolSelector this selects no pool, unless a hosted NodePool names it.';
    const fix = "Add a selector with the labels of the nodes' MachineConfigPool.";
    diagnostics.push(asWarning(diagnose('missing-setting', document.at(['spec'], 'key'), message, fix)));
  }

  const [name, logLevel] = [getAt(document.value, ['metadata', 'name']), getAt(spec.value, ['logLevel'])];
  const pool: Pool = {
    format: 'OpenShift KubeletConfig',
    name: typeof name === 'string' ? name : undefined,
    at: document.at([]),
    layers: [
      platformConfig(PLATFORM, WORKER_CONFIG),
      ...(isObject(config.value) ? [{ config }] : []),
      { args: Number.isInteger(logLevel) ? [{ text: `--v=${Number(logLevel)}`, at: spec.at(['logLevel']) }] : [] },
    ],
    openshift: poolOfRendered(document.value, 'machineConfigPoolSelector'),
    unconverted: ['autoSizingReserved', 'tlsSecurityProfile']
      .filter((field) => getAt(spec.value, [field]))
      .map((field) => ({ name: field, at: spec.at([field], 'key'), message: `A profile has no place for ${field}.` })),
    // OpenShift sets the sysctls itself, and an automatic reservation depends on the machine.
    adjust: (found) =>
      found.code === 'kernel-defaults' || (isAutoSized && found.code === 'reserved-memory-mismatch')
        ? undefined
        : found,
  };
  return [{ kind: 'pool', pool }];
}

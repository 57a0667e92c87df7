// The short-lived pod that reads one node, and the answer that it prints.
import type { Container, Pod } from 'kubernetes-types/core/v1.js';
import { componentLabels } from '../../core/rollout/names.ts';
import type { Actor } from '../../core/change/owners.ts';
import type { HostSurvey, Questions } from '../../core/inspect/host-survey.ts';
import type { JsonObject } from '../../core/values/json.ts';
import type { CodeBundle } from '../shared/code-bundle.ts';
import { HOST_ROOT } from '../shared/mounts.ts';

export interface ProbeAnswer {
  report?: JsonObject;
  survey?: HostSurvey | undefined;
  failure?: string;
  isRefusal?: boolean;
}

export const PROBE_NAME = 'probe';
/** Time enough to pull the image. The kubelet ends the pod then, even if the command is gone. */
export const PROBE_DEADLINE_SECONDS = 180;

const LABELS = componentLabels('probe');

export function probePod(
  name: string,
  nodeName: string,
  image: string,
  code: CodeBundle,
  actor: Actor,
  questions?: Questions,
): Pod {
  // The kubelet would expand `$(NAME)` in a path, and turn `$$` into `$`.
  const asked = questions ? [{ name: 'QUESTIONS', value: JSON.stringify(questions).split('$').join('$$') }] : [];
  const container: Container = {
    name: PROBE_NAME,
    image,
    command: code.command,
    env: [code.hashVariable, { name: 'ACTOR', value: JSON.stringify(actor) }, ...asked],
    terminationMessagePolicy: 'FallbackToLogsOnError',
    // Root, since the kubelet's files are root's; chroot, to run the host's own systemctl and kubelet --version.
    securityContext: {
      runAsUser: 0,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'], add: ['SYS_CHROOT'] },
      seccompProfile: { type: 'RuntimeDefault' },
      seLinuxOptions: { type: 'spc_t' },
    },
    volumeMounts: [{ name: 'host', mountPath: HOST_ROOT, readOnly: true, recursiveReadOnly: 'IfPossible' }, code.mount],
  };
  return {
    metadata: { name, labels: LABELS },
    // It has no priority and no requests: on a full node it fails, and preempts nothing.
    spec: {
      nodeName,
      restartPolicy: 'Never',
      activeDeadlineSeconds: PROBE_DEADLINE_SECONDS,
      terminationGracePeriodSeconds: 0,
      serviceAccountName: PROBE_NAME,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      // systemctl talks only to a systemd that it can see.
      hostPID: true,
      // The kernel shows net.* and kernel.shm* for the namespaces of whoever reads them.
      ...(questions && { hostNetwork: true, hostIPC: true }),
      tolerations: [{ operator: 'Exists' }],
      containers: [container],
      volumes: [{ name: 'host', hostPath: { path: '/', type: 'Directory' } }, code.volume],
    },
  };
}

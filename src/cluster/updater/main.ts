// The entry of the bundle that travels in ConfigMaps. loader.ts starts it.
import { Host } from '../../host/host.ts';
import { Client } from '../../kube/client.ts';
import { inClusterEndpoint } from '../../kube/in-cluster.ts';
import { HOST_ROOT } from '../shared/mounts.ts';
import { lowerOomScore } from '../shared/oom-score.ts';
import { PRIVATE_FLAGS_VARIABLE, UPDATER, type Request } from './request.ts';
import { Updater } from './updater.ts';

const { NODE_NAME = '', POD_NAME = '', POD_UID = '', REQUEST = '' } = process.env;

const request: Request = { flags: process.env[PRIVATE_FLAGS_VARIABLE], ...(JSON.parse(REQUEST) as Request) };

lowerOomScore();
const updater = new Updater(request, {
  client: new Client(inClusterEndpoint()),
  host: new Host(HOST_ROOT),
  node: NODE_NAME,
  pod: { namespace: UPDATER.namespace, name: POD_NAME, uid: POD_UID },
});
process.once('SIGTERM', () => void updater.leave().finally(() => process.exit(1)));
updater.run().then(
  () => process.exit(0),
  (error: Error) => {
    console.error(`nodetailor: ${error.message}`);
    process.exit(1);
  },
);

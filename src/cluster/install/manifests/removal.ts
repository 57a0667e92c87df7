// What the controller needs to give itself the role that outlasts these manifests.
import { CONTROLLER_NAME, RBAC_GROUP } from '../../shared/names.ts';
import { REMOVAL_ROLE, REMOVAL_RULES } from '../../shared/removal-access.ts';
import type { Manifest } from './common.ts';
import { grant, rule } from './permissions.ts';

/** The API server lets it put nothing in that role that it does not hold already. */
export function removalPermissions(): Manifest[] {
  const making = ['clusterroles', 'clusterrolebindings'].map((resource) =>
    rule(RBAC_GROUP, resource, ['create', 'patch'], REMOVAL_ROLE),
  );
  return grant(CONTROLLER_NAME, [...REMOVAL_RULES, ...making], undefined, 'nodetailor-prepare-removal');
}

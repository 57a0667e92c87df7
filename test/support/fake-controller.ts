// One leader's term against the fake API server. A second instance on the same server stands for a restart.
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { Metrics } from '../../src/cluster/controller/metrics.ts';
import { NodeReconciler } from '../../src/cluster/controller/node-reconciler.ts';
import { ProfileReconciler } from '../../src/cluster/controller/profile-reconciler.ts';
import { ValueStore } from '../../src/cluster/controller/value-store.ts';
import { FleetCache } from '../../src/cluster/shared/fleet-cache.ts';
import type { FakeApi } from './fake-api.ts';

export const EVENTS = '/api/v1/namespaces/default/events';

export async function leaderOn(client: FakeApi) {
  const term = new AbortController();
  const context = { client, log: pino({ level: 'silent' }), metrics: new Metrics(new Registry()), term: term.signal };
  const cache = new FleetCache(client);
  await cache.load();
  const values = new ValueStore(context, cache);
  return {
    values,
    context,
    cache,
    nodes: new NodeReconciler(context, cache, () => undefined),
    profiles: new ProfileReconciler(context, cache, values),
    resign: () => term.abort(),
    errors: async () => (await context.metrics.errors.get()).values[0].value,
  };
}

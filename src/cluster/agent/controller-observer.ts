// An agent's view of its node under a controller, which reads /configz for it through the API server.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { StateSpec } from '../../core/rollout/node-state.ts';
import type { Observation } from '../../core/change/facts.ts';
import { fieldsToConfirm, type SettingChange } from '../../core/change/kubelet-changes.ts';
import type { JsonObject } from '../../core/values/json.ts';
import { isOpen } from '../../host/transaction.ts';
import { CONFIGZ_IS_OFF } from '../../kube/configz.ts';
import { DirectObserver } from '../node/direct-observer.ts';
import type { StateRecord } from './state-record.ts';

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 1000;

export class ControllerObserver extends DirectObserver {
  /** The API server or the controller was away, so a failed trial says nothing about the change. */
  sawOutage = false;
  private wasReachable = false;
  private trial: { record: StateRecord; turn: string; fields: string[] } | undefined;

  beginTrial(record: StateRecord, turn: string, changes: readonly SettingChange[]): void {
    this.trial = { record, turn, fields: fieldsToConfirm(changes) };
    this.sawOutage = false;
  }

  override observe(freshness?: 'cached'): Promise<Observation> {
    return this.trackOutage(super.observe(freshness));
  }

  override heartbeat(): Promise<number> {
    return this.trackOutage(super.heartbeat());
  }

  override async isReachable(): Promise<boolean> {
    const isReachable = await super.isReachable();
    this.wasReachable ||= isReachable;
    // Finds out whether it is the kubelet that is silent, or the API server.
    if (!isReachable) await this.heartbeat().catch(() => undefined);
    return isReachable;
  }

  override async readConfigz(): Promise<JsonObject | string> {
    const { config, unread = '' } = await this.awaitConfirmation();
    if (config) return config;
    if (unread === CONFIGZ_IS_OFF || !this.wasReachable) return unread;
    throw new Error(`the controller could not read /configz: ${unread}`);
  }

  private async awaitConfirmation(): Promise<NonNullable<StateSpec['confirmed']>> {
    const { record, turn, fields } = this.trial!;
    const id = randomUUID();
    for (let pauseMs = FIRST_PAUSE_MS; isOpen(this.host); pauseMs = Math.min(pauseMs * 1.3, LONGEST_PAUSE_MS)) {
      const ask = async (): Promise<StateSpec> => {
        await record.write({ trial: { id, turn, fields } });
        await sleep(pauseMs);
        return record.readSpec();
      };
      const spec = await this.trackOutage(ask()).catch(() => sleep(pauseMs, undefined));
      if (spec?.confirmed?.trial === id) return spec.confirmed;
    }
    this.sawOutage = true;
    throw new Error('the controller did not confirm it in time');
  }

  private async trackOutage<T>(request: Promise<T>): Promise<T> {
    try {
      return await request;
    } catch (error) {
      this.sawOutage = true;
      throw error;
    }
  }
}

// An agent's view of its node under a controller, which reads /configz for it through the API server.
import { randomUUID } from 'node:crypto';
import type { StateSpec } from '../../core/rollout/node-state.ts';
import type { Observation } from '../../core/change/facts.ts';
import { fieldsToConfirm, type SettingChange } from '../../core/change/kubelet-changes.ts';
import type { JsonObject } from '../../core/values/json.ts';
import { isOpen } from '../../host/transaction.ts';
import { poll } from '../../kube/retry.ts';
import { DirectObserver } from '../node/direct-observer.ts';
import type { StateRecord } from './state-record.ts';

type Confirmation = NonNullable<StateSpec['confirmed']>;

interface Trial {
  record: StateRecord;
  turn: string;
  fields: string[];
}

/** A controller of 0.1.0 writes no reason code, only this exact text. */
const DISABLED_IN_0_1_0 = "the kubelet's debugging handlers are off";

function isConfigzDisabled({ unread, unreadReason }: Confirmation): boolean {
  return unreadReason === undefined ? unread === DISABLED_IN_0_1_0 : unreadReason === 'disabled';
}

export class ControllerObserver extends DirectObserver {
  /** The API server or the controller was away, so a failed trial says nothing about the change. */
  sawOutage = false;
  private wasReachable = false;
  private trial: Trial | undefined;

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
    if (!this.trial) throw new Error('no trial has begun');
    const confirmation = await this.awaitConfirmation(this.trial);
    const { config, unread = '' } = confirmation;
    if (config) return config;
    if (isConfigzDisabled(confirmation) || !this.wasReachable) return unread;
    throw new Error(`the controller could not read /configz: ${unread}`);
  }

  private async awaitConfirmation({ record, turn, fields }: Trial): Promise<Confirmation> {
    const id = randomUUID();
    const exchange = async (): Promise<StateSpec> => {
      await record.write({ trial: { id, turn, fields } });
      return record.readSpec();
    };
    const ask = async (): Promise<Confirmation | false | undefined> => {
      if (!isOpen(this.host)) return false;
      const spec = await this.trackOutage(exchange()).catch(() => undefined);
      return spec?.confirmed?.trial === id ? spec.confirmed : undefined;
    };
    // The host's own deadline ends the wait.
    const confirmation = await poll(ask, { limitMs: Infinity, pauseMs: 100, longestPauseMs: 1000 });
    if (confirmation) return confirmation;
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

// What no sequence of events may bring about while nodes reboot, on a seeded fake fleet with a fake kured.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { RETRY_ANNOTATION, STANDBY_LABEL } from '../../../src/core/rollout/names.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';
import { sweep } from '../../support/sweep.ts';

const MAX_UNAVAILABLE = 2;

const event = fc.record({
  kind: fc.constantFrom('edit', 'edit', 'mode', 'pause', 'rollback', 'kured', 'kured', 'break', 'drift', 'wait'),
  mode: fc.constantFrom('Auto', 'Auto', 'Signal', 'Signal', 'Never'),
  index: fc.nat(3),
  steps: fc.constantFrom(0, 1, 3, 8, 25),
});

it('reboots only with permission, within the budget and once a turn, and always reaches the end', () => {
  let reboots = 0;
  const events = fc.array(event, { minLength: 8, maxLength: 16 });
  const property = fc.property(events, fc.boolean(), fc.infiniteStream(fc.nat(9)), (script, isControlPlane, luck) => {
    const fleet = new FakeRollout(4, { cost: 'reboot' });
    const names = [...fleet.nodes.keys()];
    const nodeSelector = { matchLabels: isControlPlane ? { 'node-role.kubernetes.io/master': '' } : { pool: 'a' } };
    for (const { metadata } of fleet.nodes.values()) Object.assign(metadata.labels, nodeSelector.matchLabels);
    const rollout = { soak: '0s', maxUnavailable: MAX_UNAVAILABLE, reboot: 'Auto', paused: false };
    let edits = 0;
    const edit = (): void =>
      fleet.apply({ nodeSelector, kernelArguments: [`loglevel=${++edits}`], rollout: { ...rollout } });
    const setRollout = (fields: object, annotations = {}): void =>
      fleet.put({ ...fleet.profiles.get('p').spec, rollout: { ...Object.assign(rollout, fields) } }, 'p', annotations);
    const kured = (): void => names.filter((name) => fleet.isSignalled(name)).forEach((name) => fleet.reboot(name));

    const bootsOfTurn = new Map<string, number>();
    fleet.observer.approve = (_name, turn) =>
      expect([turn.reboot.mode, rollout.paused]).toEqual([rollout.reboot, false]);
    fleet.observer.reboot = (name) => {
      const { turn } = fleet.states.get(name).spec;
      const away = [name, ...names.filter((each) => fleet.isRebooting(each))];
      expect(away.length).toBeLessThanOrEqual(isControlPlane ? 1 : MAX_UNAVAILABLE);
      if (turn.reboot.mode === 'Auto') {
        expect([fleet.nodes.get(name).spec.unschedulable, fleet.pods.get(name)]).toEqual([true, []]);
      }
      const boots = (bootsOfTurn.get(name + turn.id) ?? 0) + 1;
      bootsOfTurn.set(name + turn.id, boots);
      expect(boots).toBeLessThanOrEqual(fleet.behaviours.get(name)!.fails ? 2 : 1);
    };

    edit();
    for (const { kind, mode, index, steps } of script) {
      const name = names[index]!;
      const effects = {
        edit,
        kured,
        mode: () => setRollout({ reboot: mode }),
        pause: () => setRollout({ paused: !rollout.paused }),
        rollback: () => fleet.rollback(),
        break: () => (fleet.behaviours.get(name)!.fails = true),
        drift: () => fleet.isModified(name) && fleet.drift(name),
        wait: () => undefined,
      };
      effects[kind]();
      for (let step = 0; step < steps; step++) {
        fleet.control(() => luck.next().value > 0);
        for (const each of names) if (luck.next().value > 0) fleet.act(each);
        fleet.now += 5000;
      }
    }
    reboots += fleet.reboots.length;

    for (const behaviour of fleet.behaviours.values()) behaviour.fails = false;
    setRollout({ reboot: 'Auto', paused: false }, { [RETRY_ANNOTATION]: 'last' });
    fleet.run(500);
    expect(Object.values(fleet.phases())).toEqual(names.map(() => 'Updated'));
    const marked = [...fleet.nodes.values()].filter(
      ({ spec, metadata }) => spec.unschedulable ?? metadata.labels[STANDBY_LABEL],
    );
    expect(marked).toEqual([]);
  });
  fc.assert(property, { seed: Number(process.env.SEED ?? 18), numRuns: sweep(6, 40), endOnFailure: true });
  expect(reboots).toBeGreaterThan(10);
}, 120_000);

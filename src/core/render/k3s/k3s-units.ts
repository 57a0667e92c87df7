// Fits units to a node of k3s or RKE2, where one service starts both the kubelet and containerd.
import { KUBELET_UNIT } from '../../ensure/host-layout.ts';
import type { Gap, NodeUnit } from '../../ensure/node-config.ts';
import { listSetting, parseUnit, writeUnit } from '../../formats/unit.ts';
import type { Distribution } from '../../platforms/k3s/k3s-tables.ts';
import { listOf } from '../../values/wording.ts';

const ABSENT = [KUBELET_UNIT, 'containerd.service'];
const ORDERS = ['Before', 'After'];
/** With a unit that does not exist, each of these keeps a unit from starting, or from ever being started or stopped. */
const TIES = { Unit: ['Requires', 'Requisite', 'BindsTo', 'PartOf'], Install: ['WantedBy', 'RequiredBy', 'UpheldBy'] };

export function fitUnits(units: readonly NodeUnit[], distribution: Distribution): { units: NodeUnit[]; gaps: Gap[] } {
  const { platform, services } = distribution;
  const gaps: Gap[] = [];
  const fitted = units.flatMap((unit) => {
    const isUsers = /(^|\.)units\b/.test(unit.origin.path);
    if (!isUsers) return [{ ...unit, content: unit.content?.replaceAll(KUBELET_UNIT, services.join(' ')) }];
    const tie = tieOf(unit);
    if (tie === undefined) return [withOrder(unit, services)];
    const fix = `Name ${listOf(services, 'or')} instead`;
    gaps.push({
      name: 'units',
      message: `${tie}, which a node of ${platform} does not have.`,
      fix,
      origin: unit.origin,
    });
    return [];
  });
  return { units: fitted, gaps };
}

function absentIn({ content, dropIns }: NodeUnit, section: string, key: string): string | undefined {
  const directives = [content ?? '', ...dropIns.map((dropIn) => dropIn.content)].flatMap(parseUnit);
  return listSetting(directives, section, key).find((name) => ABSENT.includes(name));
}

function tieOf(unit: NodeUnit): string | undefined {
  if (ABSENT.includes(unit.name)) return `This changes ${unit.name}`;
  for (const [section, keys] of Object.entries(TIES)) {
    for (const key of keys) {
      const name = absentIn(unit, section, key);
      if (name) return `${unit.name} has ${key}=${name}`;
    }
  }
  return undefined;
}

/** The user's own text stays as it is. A unit between containerd and the kubelet can only go before both. */
function withOrder(unit: NodeUnit, services: readonly string[]): NodeUnit {
  const order = ORDERS.find((key) => absentIn(unit, 'Unit', key));
  if (order === undefined || services.includes(unit.name)) return unit;
  const content = writeUnit([['Unit', [`${order}=${services.join(' ')}`]]]);
  return { ...unit, dropIns: [...unit.dropIns, { name: 'zz-nodetailor-order.conf', content }] };
}

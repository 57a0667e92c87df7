// Finds sizes that seem to have the wrong unit.
import { ONE, parseQuantity } from '../../values/quantity.ts';
import { finding, nameOf, type Finding, type Subject } from './finding.ts';

const SMALLEST_LIKELY_SIZE = 10_000n * ONE;
const FEWEST_UNLIKELY_CPUS = 100n * ONE;

/** A legal amount of bytes that was probably meant to be far larger. */
export function* suspiciousSize(subject: Subject, text: string): Iterable<Finding> {
  const size = parseQuantity(text) ?? 0n;
  // Kubernetes itself spells 1.2Gi as 1288490188800m.
  if (size <= 0n || size >= SMALLEST_LIKELY_SIZE) return;
  if (text.endsWith('m')) {
    const message = `${nameOf(subject)} is ${text}, and a small m means thousandths of a byte.`;
    yield finding('suspicious-unit', [subject], message, `Did you mean ${text.slice(0, -1)}Mi?`);
  } else if (/^[\d.]+$/.test(text)) {
    const message = `${nameOf(subject)} has no unit, so it is ${text} bytes.`;
    yield finding('suspicious-unit', [subject], message, `Add a unit, as in ${text}Mi.`);
  }
}

/** Millicores that lost their m. Where the machine is known, its capacity decides instead. */
export function* suspiciousCpuAmount(subject: Subject, text: string): Iterable<Finding> {
  const amount = parseQuantity(text) ?? 0n;
  if (amount < FEWEST_UNLIKELY_CPUS || text.endsWith('m')) return;
  const message = `${nameOf(subject)} is ${text}, which means ${amount / ONE} whole CPUs. No kubelet starts on a machine with fewer.`;
  const fix = `Write thousandths of a CPU with a small m, as in 500m. If you mean that many CPUs, write ${(amount * 1000n) / ONE}m.`;
  yield finding('reservation-exceeds-capacity', [subject], message, fix);
}

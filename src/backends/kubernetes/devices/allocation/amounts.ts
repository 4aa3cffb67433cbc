// Capacities and counters are held in billionths, which is all the precision that Kubernetes keeps.
import { formatQuantity } from '../../../../resources/quantity.js';
import { readQuantity } from '../../cluster/quantity.js';

export const ONE = 10n ** 9n;

export function readBillionths(text: string): bigint | undefined {
  return readQuantity(text, 9);
}

/** For a quantity that the API server has accepted. One too long to read is more than anything has. */
export function amountOf(text: string): bigint {
  return readBillionths(text) ?? ONE << 64n;
}

export function textOf(amount: bigint): string {
  return amount % ONE === 0n ? formatQuantity('memory', amount / ONE) : `${amount}n`;
}

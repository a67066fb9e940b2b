// The document that every workflow is given, and what the steps make of it.
export const input = (n) => ({
  n,
  customer: 'customer-000123',
  currency: 'EUR',
  amount: 1499.5,
  items: [{ sku: 'A-1001', qty: 2 }, { sku: 'B-2002', qty: 1 }],
  note: 'please leave the parcel with the neighbour at number twelve',
});

export const afterSteps = (n) => ({ ...input(n), a: n + 1, b: (n + 1) * 2, c: (n + 1) * 2 + 3 });
export const afterSignal = (n, signal) => ({ ...input(n), a: n + 1, ...signal });

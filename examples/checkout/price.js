import { pricesInCents } from './catalogue.js';

export function outputHandler(context) {
  const { items } = context.instance.data;
  if (!Array.isArray(items) || items.length === 0) return { data: { problem: 'the basket is empty' } };

  let totalCents = 0;
  for (const { sku, quantity } of items) {
    if (!pricesInCents.has(sku) || !Number.isInteger(quantity) || quantity < 1) {
      return { data: { problem: `we cannot sell ${quantity} of ${sku}` } };
    }
    totalCents += pricesInCents.get(sku) * quantity;
  }
  return { data: { totalCents } };
}

import { dayBefore } from './day.js';

export function inputHandler(task, { instance }) {
  const payout = { day: { eq: dayBefore(instance.data) }, reversed: { eq: false } };
  task.filter = { filter: { attributes: { payout } }, aggregations: { count: true, sum: 'attributes.amount' } };
}

export function outputHandler({ response }) {
  const [{ count = 0, sum } = {}] = response.data.items;
  return { data: { ours: { count, sum: sum ?? 0 } } };
}

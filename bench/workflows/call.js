// Each call passes on what the one before it got.
export function inputHandler(task, { instance: { data } }) {
  task.url += data.b ?? data.a ?? data.n;
  task.body = { customer: data.customer, amount: data.amount };
}

export function inputHandler(task, { instance: { id, data } }) {
  task.body = { reference: id, payout: data.payout.id, amount: data.amount, months: data.months };
}

export function outputHandler({ response }) {
  return { data: { account: response.data.account } };
}

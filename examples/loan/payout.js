export function inputHandler(task, { instance: { id, data } }) {
  task.body = { reference: id, iban: data.iban, amount: data.amount };
}

export function outputHandler({ response: { data } }) {
  return { data: { payout: { id: data.id, day: data.day, reversed: false } } };
}

export function inputHandler(task, { instance: { id, data } }) {
  task.body = { reference: id, signer: data.email, amount: data.amount, months: data.months };
}

export function outputHandler({ response }) {
  return { data: { envelope: response.data.id } };
}

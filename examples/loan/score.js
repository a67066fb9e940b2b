export function inputHandler(task, { instance }) {
  task.body = { nationalId: instance.data.nationalId };
}

export function outputHandler({ response: { data } }) {
  if (!Number.isFinite(data.score)) throw new Error('the bureau sent no score');
  return { data: { scores: { [data.bureau]: data.score } } };
}

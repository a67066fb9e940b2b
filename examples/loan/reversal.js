// The bank reverses a payout once, however often it is asked, so this call may be repeated.
export function inputHandler(task, { compensated }) {
  task.body = { payout: compensated.response.data.id };
}

export function outputHandler() {
  return { data: { payout: { reversed: true } } };
}

// Akis sends an Idempotency-Key with the call, so one that is repeated after a crash charges once.
export function inputHandler(task, context) {
  const stub = `${context.runtime.url}/api/v1/shop/workflows/payment-stub/instances/start?sync=true`;
  const { totalCents, card } = context.instance.data;
  task.url = context.config.PAYMENT_URL ?? stub;
  task.body = { amountCents: totalCents, card };
}

export function outputHandler(context) {
  const { statusCode, data } = context.response;
  const paid = statusCode !== 402;
  return { data: { payment: { paid, chargeId: data.id ?? null, reason: data.reason ?? null } } };
}

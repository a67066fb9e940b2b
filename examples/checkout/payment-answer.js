export function outputHandler(context) {
  const { id, currentState, data } = context.instance;
  if (currentState !== 'charged') return { statusCode: 402, data: { reason: 'the card has expired' } };
  return { statusCode: 201, data: { id: `ch_${id}`, amountCents: data.amountCents } };
}

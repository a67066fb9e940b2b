export function outputHandler(context) {
  const { amount, to } = context.instance.data;
  return { data: { receipt: { reference: crypto.randomUUID(), amount, to, bookedAt: new Date() } } };
}

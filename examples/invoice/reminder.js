// The timer: when to remind next.
export function handler(context) {
  return context.instance.data.remindEvery ?? 'P7D';
}

// The task that runs when it fires.
export function outputHandler(context) {
  const { id, data } = context.instance;
  const reminders = (data.reminders ?? 0) + 1;
  console.log(`reminder ${reminders} for invoice ${data.number ?? id}`);
  return { data: { reminders } };
}

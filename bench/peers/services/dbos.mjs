// DBOS is a library: the workflows run in this server, and are recorded in the database that its argument names.
import { DBOS } from '@dbos-inc/dbos-sdk';
import { serve } from './front.mjs';
import { CALLS, STEPS, inSequence } from './sequence.mjs';
import { actions } from './steps.mjs';

const durably = (name, data) => DBOS.runStep(() => actions[name](data), { name });
const steps = DBOS.registerWorkflow((input) => inSequence(STEPS, input, durably), { name: 'steps' });
const calls = DBOS.registerWorkflow((input) => inSequence(CALLS, input, durably), { name: 'calls' });

const waiter = DBOS.registerWorkflow(async (input) => {
  const data = await inSequence(['a'], input, durably);
  // NOTIFY does the waking. By default every waiting instance also polls every 10 seconds.
  const signal = await DBOS.recv('signal', { timeoutSeconds: 86_400, pollingIntervalMs: 3_600_000 });
  // A poller waits for an event, which is pushed, because getResult looks once a second.
  await DBOS.setEvent('done', { ...data, ...signal });
}, { name: 'waiter' });

DBOS.setConfig({ name: 'bench', systemDatabaseUrl: process.argv[2], notificationCoalesceMs: 1, enableOTLP: false, logLevel: 'warn' });
await DBOS.launch();

// Directly, which is faster than through a queue.
const start = (workflow) => (workflowID, input) => DBOS.startWorkflow(workflow, { workflowID })(input);
const complete = (workflow) => async (id, input) => (await start(workflow)(id, input)).getResult();

serve({
  run: complete(steps),
  calls: complete(calls),
  submit: start(steps),
  park: start(waiter),
  result: (id) => DBOS.getResult(id),
  signal: (id, value) => DBOS.send(id, value, 'signal'),
  wait: (id) => DBOS.getEvent(id, 'done'),
});

// Temporal's worker and its client on one connection, which allows eager starts. The arguments are the
// server's address and the kind of activities.
import { Client } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { here } from '../../support.mjs';
import { serve } from './front.mjs';
import { actions } from './steps.mjs';

const [address, kind] = process.argv.slice(2);
const [SLOTS, POLLERS] = [300, 16];
const taskQueue = 'bench';

Runtime.install({ logger: new DefaultLogger('WARN') });
const connection = await NativeConnection.connect({ address });
const client = new Client({ connection }).workflow;
const worker = await Worker.create({
  connection,
  taskQueue,
  workflowBundle: { codePath: here('../build/temporal-workflows.js') },
  activities: actions,
  maxConcurrentWorkflowTaskExecutions: SLOTS,
  maxConcurrentActivityTaskExecutions: SLOTS,
  maxConcurrentLocalActivityExecutions: SLOTS,
  maxConcurrentWorkflowTaskPolls: POLLERS,
  maxConcurrentActivityTaskPolls: POLLERS,
});
const running = worker.run();

const start = (type) => (workflowId, input) => client.start(type, { taskQueue, workflowId, args: [input, kind], requestEagerStart: true });
const complete = (type) => async (id, input) => (await start(type)(id, input)).result();
const result = (id) => client.getHandle(id).result();

serve({
  run: complete('steps'),
  calls: complete('calls'),
  submit: start('steps'),
  park: start('waiter'),
  result,
  signal: (id, value) => client.getHandle(id).signal('signal', value),
  wait: result,
  count: async (status) => (await client.count(`TaskQueue="${taskQueue}" AND ExecutionStatus="${status}"`)).count,
});
await running;
